package ops

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/internal/calls"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// mode says what a walk believes.
type mode uint8

const (
	proving     mode = iota // what follows from the inputs, in the nodes that are certain to run
	checking                // declarations too, in every node
	asReference             // as checking, but without following shape arithmetic
)

// inference is the state that the walks of the main graph and of function bodies share.
type inference struct {
	mode      mode
	store     *ir.Store
	loaded    map[*ir.Tensor]*ir.Tensor // copies in memory
	faults    diag.List
	unknowns  int // named so far
	functions *calls.Index
	active    []*ir.Function // being inferred, outermost first
	budget    int            // of nodes in function bodies
	doubt     int            // the depth of branches that may not run
}

// walker infers the main graph, or one call of a function.
type walker struct {
	*inference
	opsets    ir.Opsets
	values    map[*ir.Value]Info
	arguments map[string]*ir.Attribute // of the call; nil outside one
	omitted   map[*ir.Value]bool       // the inputs that the call leaves out
	within    string                   // completes the place of a fault
}

func walkModel(m *ir.Model, store *ir.Store, mode mode) *walker {
	shared := &inference{
		mode: mode, store: store, budget: maxFunctionNodes,
		loaded: map[*ir.Tensor]*ir.Tensor{}, functions: calls.NewIndex(m.Functions),
	}
	w := &walker{inference: shared, opsets: m.Opsets}
	if m.Graph == nil {
		return w
	}
	w.values = make(map[*ir.Value]Info, m.Graph.Len())
	// The table holds what is true of a function's values in every call.
	for _, f := range m.Functions {
		body := walker{inference: shared, opsets: f.Opsets, values: w.values, within: fmt.Sprintf(" in function %q", f.Name)}
		body.graph(f.Body, nil)
	}
	w.graph(m.Graph, nil)
	return w
}

func (w *walker) of(v *ir.Value) Info {
	if v == nil {
		return Info{}
	}
	info, ok := w.values[v]
	switch {
	case isConstant(v) && info.Const != v.Const:
		// Most weights are read once, and a smaller table is much of the speed on a large graph.
		if info = w.constant(v.Const); len(v.Uses()) > 1 {
			w.values[v] = info
		}
	case !ok && v.Sparse != nil && v.Sparse.Values != nil:
		info.Type = ir.TensorType(v.Sparse.Values.Elem, v.Sparse.Dims...)
	}
	return info
}

// isConstant is false for the input of a subgraph, which is fed whatever its default.
func isConstant(v *ir.Value) bool {
	return v.Const != nil && (!v.IsInput() || v.Graph().Parent() == nil)
}

// constant brings a tensor into memory if it is small enough to be a shape, scales or the like.
func (w *inference) constant(t *ir.Tensor) Info {
	if t.Ref == nil || w.store == nil || len(t.Dims) > 1 || t.Count() > maxRank && (t.Elem != ir.Int64 || t.Count() > maxParts) {
		return Constant(t)
	}
	if w.loaded[t] == nil {
		w.loaded[t] = t
		if data, err := w.store.Bytes(t); err == nil {
			w.loaded[t] = &ir.Tensor{Elem: t.Elem, Dims: t.Dims, Raw: data}
		}
	}
	return Constant(w.loaded[t])
}

// graph infers a graph whose first inputs are as given, and returns its outputs.
func (w *walker) graph(g *ir.Graph, inputs []Info) []Info {
	for i, v := range g.Inputs() {
		var info Info
		if i < len(inputs) {
			info = inputs[i]
		}
		if !isConstant(v) {
			w.define(v, info, nil)
		}
	}
	if w.mode != proving {
		for _, v := range g.Initializers() {
			if v.Const != nil && v.Type != nil {
				w.checkDeclared(v, v.Const.Type(), nil)
			}
		}
	}
	var c call
	for n := range g.Nodes() {
		w.node(n, &c)
	}
	return mapped(g.Outputs(), w.of)
}

// node infers one node, in the buffers of c.
func (w *walker) node(n *ir.Node, c *call) {
	c.node, c.walk, c.in = n, w, c.in[:0]
	for _, v := range n.Inputs() {
		c.in = append(c.in, w.of(v))
	}
	c.reset()
	for _, f := range w.apply(c) {
		w.report(n.String(), f)
	}
	for i, v := range n.Outputs() {
		if v != nil {
			w.define(v, c.out[i], n)
		}
	}
}

func (w *walker) apply(c *call) []fault {
	n := c.node
	opset := w.opsets.Version(n.Domain)
	if c.sig = Lookup(n.Domain, n.Op, opset); c.sig != nil && !c.sig.Deprecated {
		faults := c.infer()
		if faults != nil && opset > Latest(n.Domain) {
			return nil // the operator may have changed since
		}
		return faults
	}
	if f := w.functions.Callee(n); f != nil {
		return w.callFunction(c, f)
	}
	for sub := range n.Subgraphs() {
		w.graph(sub, nil)
	}
	return missingOperator(c, opset)
}

// experimental lists operators that ONNX once had and its checker still lets pass.
const experimental = "ATen Affine ConstantFill Crop DynamicSlice GRUUnit GivenTensorFill ImageScaler " +
	"ParametricSoftplus Scale ScaledTanh"

// maxSuggestions bounds the searches for a near name, since each looks at every operator.
const maxSuggestions = 100

// missingOperator explains a node that has no signature in force, unless it is someone else's operator.
func missingOperator(c *call, opset int64) []fault {
	n, domain := c.node, ir.CanonicalDomain(c.node.Domain)
	if opset == 0 || opset > Latest(domain) || domain == "" && slices.Contains(strings.Fields(experimental), n.Op) {
		return nil
	}
	f := faultf(codeOperator, "opset %d has no operator %q", opset, n.Op)
	switch all := versions(domain, n.Op); {
	case c.sig != nil:
		f.message = fmt.Sprintf("%s was withdrawn in opset %d, and the model is at %d", n.Op, c.sig.Since, opset)
		c.infer() // runtimes still have it, and its readers deserve checking
	case all != nil:
		f.hint = fmt.Sprintf("it came in opset %d", all[0].Since)
	case len(c.walk.faults) < maxSuggestions:
		f.hint = diag.Suggest(n.Op, slices.Sorted(slices.Values(operatorNames(domain))))
	}
	return []fault{f}
}

func (w *walker) report(item string, f fault) {
	if w.mode == proving && w.doubt > 0 && f.code == codeShape {
		return
	}
	// In a call, only what depends on the arguments is news.
	if w.arguments != nil && f.code != codeShape && f.code != codeType {
		return
	}
	w.faults = append(w.faults, f.diagnostic().About(item+w.within))
}

// define records a value, with as much of its declaration as the walk believes.
func (w *walker) define(v *ir.Value, info Info, producer *ir.Node) {
	switch {
	case v.Type == nil:
	case w.mode != proving:
		if w.checkDeclared(v, info.Type, producer) {
			info.Type = merge(info.Type, v.Type)
		}
	case info.Type == nil && producer == nil:
		info.Type = believed(v.Type)
	case info.Type == nil:
		info.Type = reshaped(v.Type, func(t *ir.Type) { t.Shape = mapped(t.Shape, withoutName) })
	}
	if w.mode == proving && info.Type.Ranked() && slices.ContainsFunc(info.Type.Shape, anonymous) {
		info.Type = reshaped(info.Type, func(t *ir.Type) { t.Shape = mapped(t.Shape, w.named) })
	}
	w.values[v] = info
}

func (w *walker) checkDeclared(v *ir.Value, inferred *ir.Type, producer *ir.Node) bool {
	if compatible(v.Type, inferred) {
		return true
	}
	item := fmt.Sprintf("value %q", v.Name())
	if producer != nil {
		item = producer.String()
	}
	f := faultf(CodeDeclaration, "%q is declared as %v, but is %v", v.Name(), v.Type, public(inferred))
	if producer != nil && sameType(v.Type, inferred) {
		f.hint = "if the declaration is stale, the shapes stage infers it again"
	}
	w.report(item, f)
	return false
}

func (w *inference) named(d ir.Dim) ir.Dim {
	if !anonymous(d) {
		return d
	}
	w.unknowns++
	return ir.Free(invented + "#" + strconv.Itoa(w.unknowns))
}

func withoutName(d ir.Dim) ir.Dim { return ir.Dim{Size: d.Size} }

// believed drops the names that exporters give to unrelated dimensions, as in [None, 3, None, None].
func believed(declared *ir.Type) *ir.Type {
	return reshaped(declared, func(t *ir.Type) {
		uses := map[string]int{"None": 1, "-1": 1, "*": 1}
		for _, d := range t.Shape {
			uses[d.Name]++
		}
		t.Shape = mapped(t.Shape, func(d ir.Dim) ir.Dim {
			if uses[d.Name] > 1 || isInvented(d) || strings.Contains(d.Name, times) {
				return withoutName(d)
			}
			return d
		})
	})
}

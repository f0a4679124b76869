package onnx

import (
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// maxSuggestions bounds the searches for a near name, since each looks at every value.
const maxSuggestions = 10

// scope is the names that a node may read: those defined before it, in its graph and around it.
type scope struct {
	visible  map[string]*ir.Value
	hidden   []*ir.Value // the values of outer graphs that inputs and initializers shadow
	reported map[*ir.Value]bool
}

func newScope(g *ir.Graph) scope {
	return scope{visible: make(map[string]*ir.Value, g.Len()+len(g.Initializers())), reported: map[*ir.Value]bool{}}
}

// shadow defines an input or an initializer. It is false if the same graph has that name already.
func (s *scope) shadow(v *ir.Value) bool {
	if other := s.visible[v.Name()]; other != nil {
		if other.Graph() == v.Graph() {
			return false
		}
		s.hidden = append(s.hidden, other)
	}
	s.visible[v.Name()] = v
	return true
}

// leave forgets a subgraph's names. Hidden is the length that s.hidden had before it.
func (s *scope) leave(g *ir.Graph, hidden int) {
	for v := range g.Values() {
		if s.visible[v.Name()] == v {
			delete(s.visible, v.Name())
		}
	}
	for _, v := range s.hidden[hidden:] {
		s.visible[v.Name()] = v
	}
	s.hidden = s.hidden[:hidden]
}

func (c *checker) graph(g *ir.Graph) {
	if g.Name == "" {
		c.report(diag.Unrunnablef("onnx.unnamed", "a graph has no name"))
	}
	if slices.ContainsFunc(g.Inputs(), func(v *ir.Value) bool { return v.Name() == "" }) {
		c.report(diag.Errorf("onnx.unnamed", "an input has no name").About(fmt.Sprintf("graph %q", g.Name)))
	}
	c.inputs(g)
	for _, v := range g.Initializers() {
		c.initializer(v)
	}
	c.nodes(g)
	for _, v := range g.Outputs() {
		if !v.IsDefined() || v.Graph() != g {
			c.report(diag.Errorf("onnx.undefined-value", "nothing in graph %q gives it", g.Name).
				About(fmt.Sprintf("output %q", v.Name())).WithHint(c.suggest(v, g)))
		}
	}
}

func (c *checker) inputs(g *ir.Graph) {
	for _, v := range g.Inputs() {
		if !c.scope.shadow(v) {
			c.report(diag.Errorf("onnx.duplicate-name", "another input has the same name").About(fmt.Sprintf("input %q", v.Name())))
		}
	}
}

func (c *checker) initializer(v *ir.Value) {
	report := func(d diag.Diagnostic) { c.report(d.About(fmt.Sprintf("initializer %q", v.Name()))) }
	switch {
	case v.Name() == "":
		report(diag.Errorf("onnx.unnamed", "it has no name"))
	case v.IsInput():
	case !c.scope.shadow(v):
		report(diag.Errorf("onnx.duplicate-name", "another initializer has the same name"))
	case v.Const != nil && c.irVersion > 0 && c.irVersion < irFreeInitializers:
		report(diag.Unrunnablef("onnx.ir-version", "IR version %d needs it to be an input too", c.irVersion))
	}
	if err := c.checkTensors([]*ir.Tensor{v.Const}, []*ir.SparseTensor{v.Sparse}); err != nil {
		report(diag.Errorf("onnx.bad-tensor", "it %v", err))
	}
}

func (c *checker) nodes(g *ir.Graph) {
	for n := range g.Nodes() {
		c.operator(n)
		for _, v := range n.Inputs() {
			if v != nil && c.scope.visible[v.Name()] == nil {
				c.unseenInput(n, v)
			}
		}
		c.attributes(n)
		for sub := range n.Subgraphs() {
			hidden := len(c.scope.hidden)
			c.graph(sub)
			c.scope.leave(sub, hidden)
		}
		for _, v := range n.Outputs() {
			switch {
			case v == nil:
			case c.scope.visible[v.Name()] != nil:
				c.report(diag.Errorf("onnx.duplicate-name", "its output %q already has a value", v.Name()).About(n.String()))
			default:
				c.scope.visible[v.Name()] = v
			}
		}
	}
}

func (c *checker) operator(n *ir.Node) {
	if n.Op == "" {
		c.report(diag.Errorf("onnx.bad-node", "it names no operator").About(n.String()))
	}
	if len(n.Inputs())+len(n.Outputs()) == 0 {
		c.report(diag.Errorf("onnx.bad-node", "it has neither inputs nor outputs").About(n.String()))
	}
	if c.imports[n.Domain] {
		return
	}
	fault := diag.Errorf("onnx.opset-import", "its domain %q is not imported", n.Domain).About(n.String())
	if n.IsStandard() && (c.imports[""] || c.imports["ai.onnx"]) {
		fault.Severity, fault.Hint = diag.Unrunnable, `onnx.checker does not take "" and "ai.onnx" for the same domain`
	}
	c.report(fault)
	c.imports[n.Domain] = true // once is enough
}

// unseenInput reports the first node that reads a name which has no value yet.
func (c *checker) unseenInput(n *ir.Node, v *ir.Value) {
	if c.scope.reported[v] {
		return
	}
	c.scope.reported[v] = true
	if producer := v.Producer(); producer != nil {
		c.report(diag.Errorf("onnx.order", "it reads %q before %v computes it", v.Name(), producer).
			About(n.String()).WithHint("nodes must not form a cycle"))
		return
	}
	c.report(diag.Errorf("onnx.undefined-value", "nothing gives its input %q", v.Name()).
		About(n.String()).WithHint(c.suggest(v, n.Graph())))
}

func (c *checker) suggest(missing *ir.Value, g *ir.Graph) string {
	if c.count >= maxSuggestions {
		return ""
	}
	var names []string
	for ; g != nil; g = g.Parent() {
		for v := range g.Values() {
			if c.scope.visible[v.Name()] == v {
				names = append(names, v.Name())
			}
		}
	}
	return diag.Suggest(missing.Name(), names)
}

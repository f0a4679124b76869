package float16

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// need is the precision in which a node takes an input that was float32.
type need uint8

const (
	needSingle need = iota
	needHalf
	needWidened // float32, but a weight may be stored as float16 and cast
	needEither
)

// reason is why a node stays float32.
type reason string

const (
	byRequest   reason = "keep names them"
	byRange     reason = "float16 may not hold their values"
	byExactness reason = "they compute sizes or indices"
	byOperator  reason = "their operators have no float16 form here"
)

// plan is the choice of precisions, made before anything is changed.
type plan struct {
	Options
	opsets    ir.Opsets
	types     *ops.Table
	constants map[*ir.Value]*constant

	exact map[*ir.Value]bool // rounding it could change a size or an index
	reach map[*ir.Value]reach
	needs map[ir.Use]need
	half  map[*ir.Value]bool // it becomes float16 where it is defined

	converted int
	kept      map[reason][]*ir.Node
}

func newPlan(m *ir.Model, types *ops.Table, constants map[*ir.Value]*constant, o Options) *plan {
	p := &plan{
		Options: o, opsets: m.Opsets, types: types, constants: constants,
		exact: map[*ir.Value]bool{}, reach: map[*ir.Value]reach{}, needs: map[ir.Use]need{}, half: map[*ir.Value]bool{},
		kept: map[reason][]*ir.Node{},
	}
	for v, c := range constants {
		p.reach[v] = c.reach()
	}
	p.markExact(m.Graph)
	for _, v := range m.Graph.Inputs() {
		p.half[v] = v.Const == nil && p.halfAtEdge(v)
	}
	p.graph(m.Graph, false)
	for v, c := range constants {
		p.half[v] = p.storeAsHalf(v, c)
	}
	return p
}

// halfAtEdge reports whether an input or an output of a graph is to be float16. Those of a
// subgraph never are, so what a loop carries keeps its digits. Nor is one that is likely to overflow.
func (p *plan) halfAtEdge(v *ir.Value) bool {
	return !p.KeepIO && v.Graph().Parent() == nil && p.wasSingle(v) && p.reach[v] != beyond && !p.exact[v] &&
		(p.reach[v] == fits || !v.Producer().Is("ReduceSum", "ReduceL1", "ReduceSumSquare", "ReduceProd"))
}

// firstExactInput gives, by operator, the input from which on all are sizes or coordinates.
func firstExactInput(n *ir.Node) int {
	switch {
	case n.Is("Range"), n.Is("Cast") && ir.DataType(n.Int("to", 0)).IsInteger():
		return 0
	case n.Is("Resize", "Upsample", "GridSample"):
		return 1
	}
	return len(n.Inputs())
}

// markExact marks what sizes and indices are computed from, back as far as a layer with weights.
func (p *plan) markExact(g *ir.Graph) {
	for n := range g.Backward() {
		first := firstExactInput(n)
		if p.givesExact(n) {
			first = 0
		}
		for _, v := range n.Inputs()[min(first, len(n.Inputs())):] {
			if p.wasSingle(v) {
				p.exact[v] = true
			}
		}
		for sub := range n.Subgraphs() {
			p.markExact(sub)
		}
	}
}

func (p *plan) givesExact(n *ir.Node) bool {
	return !hasWeights(n) && slices.ContainsFunc(n.Outputs(), func(v *ir.Value) bool { return p.exact[v] })
}

func (p *plan) graph(g *ir.Graph, keepAll bool) {
	for n := range g.Nodes() {
		keep := keepAll || slices.Contains(p.Keep, n.Op) || n.Name != "" && slices.Contains(p.Keep, n.Name)
		worst := p.worstOf(n.Inputs())
		for sub := range n.Subgraphs() {
			for _, v := range sub.Inputs() {
				p.reach[v] = worst
			}
			p.graph(sub, keep)
		}
		if c := p.constants[n.Output(0)]; c == nil {
			p.node(n, worst, keep)
		} else if keep {
			p.exact[n.Output(0)] = true
		}
	}
}

func (p *plan) node(n *ir.Node, worst reach, keep bool) {
	result := p.reachOfOutputs(n, worst)
	for _, v := range n.Outputs() {
		if t := p.types.Of(v).Type; v != nil && result != fits && (t == nil || t.Kind != ir.KindTensor || t.Elem.IsFloat()) {
			p.reach[v] = result
		}
	}
	if n.Is("Shape", "Size", "Cast") {
		p.needs[ir.Use{Node: n}] = needEither
	}
	if n.Is("Shape", "Size") || !slices.ContainsFunc(slices.Concat(n.Inputs(), n.Outputs()), p.wasSingle) {
		return
	}
	var why reason
	switch {
	case keep:
		why = byRequest
	case p.givesExact(n) || firstExactInput(n) == 0:
		why = byExactness
	case max(worst, result) != fits, slices.ContainsFunc(n.Attributes, outOfRange), n.Is("ReduceMean", "ReduceL2") && p.sumsMany(n):
		why = byRange
	case p.failsInRuntime(n) || !p.convert(n):
		why = byOperator
	default:
		p.converted++
		return
	}
	p.kept[why] = append(p.kept[why], n)
	if !keep && hasWeights(n) {
		for i := range n.Inputs() {
			p.needs[ir.Use{Node: n, Index: i}] = needWidened
		}
	}
}

func (p *plan) wasSingle(v *ir.Value) bool { return isFloat32(p.types.Of(v).Type) }

// failsInRuntime finds the nodes that are valid as float16, but that ONNX Runtime 1.24 then refuses,
// gets wrong or crashes on.
func (p *plan) failsInRuntime(n *ir.Node) bool {
	return n.Is("Attention") || n.Is("ScatterND", "ScatterElements") && n.Text("reduction", "none") != "none" ||
		p.transposesBatchForMatMul(n)
}

// transposesBatchForMatMul finds a Transpose that moves the first axis of a MatMul's operand, when
// the other has fewer axes.
func (p *plan) transposesBatchForMatMul(n *ir.Node) bool {
	perm := n.Ints("perm")
	return n.Is("Transpose") && len(perm) > 2 && perm[0] == 1 && slices.ContainsFunc(n.Output(0).Uses(), func(use ir.Use) bool {
		if !use.Node.Is("MatMul") {
			return false
		}
		other := p.types.Of(use.Node.Input(1 - use.Index)).Type
		return !other.Ranked() || len(other.Shape) != len(perm)
	})
}

// convert makes float16 each of a node's type variables that is float32 and may be either. It
// reports false, and changes nothing, if there is none.
func (p *plan) convert(n *ir.Node) bool {
	if n.Is("Cast") {
		p.half[n.Output(0)] = p.wasSingle(n.Output(0))
		return true
	}
	signature := ops.Lookup(n.Domain, n.Op, p.opsets.Version(n.Domain))
	if signature == nil || !p.isPlain(n) {
		return false
	}
	variables := map[string]bool{} // those among the inputs, and whether they change
	for i, v := range n.Inputs() {
		if formal := signature.Input(i); formal != nil && p.wasSingle(v) {
			variables[formal.Variable] = formal.Variable != "" && formal.Types.HasTensor(ir.Float16) && i < firstExactInput(n)
		}
	}
	for i, v := range n.Outputs() {
		// An output with a variable of its own takes its type from an attribute, or by a special rule.
		if formal := signature.Output(i); formal != nil && p.wasSingle(v) && !variables[formal.Variable] {
			return false
		}
	}
	changed := false
	for i, v := range n.Inputs() {
		if formal := signature.Input(i); v != nil && formal != nil && variables[formal.Variable] {
			p.needs[ir.Use{Node: n, Index: i}], changed = needHalf, true
		}
	}
	for i, v := range n.Outputs() {
		if formal := signature.Output(i); v != nil && formal != nil && variables[formal.Variable] {
			p.half[v] = true
		}
	}
	return changed
}

// isPlain is false for a node whose types are tied to something other than its own tensors, or
// whose scales were chosen for float32.
func (p *plan) isPlain(n *ir.Node) bool {
	for range n.Subgraphs() {
		return false
	}
	return n.IsStandard() &&
		!n.Is("QuantizeLinear", "DequantizeLinear", "QLinearMatMul", "BitCast") &&
		!slices.ContainsFunc(slices.Concat(n.Inputs(), n.Outputs()), func(v *ir.Value) bool {
			t := p.types.Of(v).Type
			return t != nil && t.Kind != ir.KindTensor
		})
}

// storeAsHalf reports whether a constant fits, and nothing needs all its digits.
func (p *plan) storeAsHalf(v *ir.Value, c *constant) bool {
	if c.reach() != fits || p.exact[v] || v.IsOutput() && !p.halfAtEdge(v) {
		return false
	}
	return !slices.ContainsFunc(v.Uses(), func(use ir.Use) bool {
		need := p.needs[use]
		return need == needSingle || need == needWidened && c.single.Size() < ir.RefThreshold ||
			need == needEither && use.Node.Is("Cast") && !p.half[use.Node.Output(0)]
	})
}

package interp_test

import (
	"testing"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

func TestIfRunsOneBranch(t *testing.T) {
	for condition, want := range map[bool]float32{true: -3, false: 3} {
		g := ir.NewGraph("g")
		outer, then, otherwise := g.Add("Abs", "outer", in(g.Constant("x", ir.Scalar[float32](-3)))), g.NewSubgraph("then"),
			g.NewSubgraph("else")
		then.AddOutput(then.Add("Neg", "negated", in(outer)))
		otherwise.AddOutput(outer)
		g.AddOutput(g.Add("If", "y", in(g.Constant("if", ir.Scalar(condition))), ir.GraphAttr("then_branch", then),
			ir.GraphAttr("else_branch", otherwise)))
		expectOutputs(t, modelOf(g, 21), ir.Scalar(want))
	}
}

func TestLoop(t *testing.T) {
	// The loop adds each pass's number to a sum, goes on while that is below 6, and gathers the sums.
	for trips, sums := range map[int64][]int64{0: {}, 2: {0, 1}, 100: {0, 1, 3, 6}} {
		g := ir.NewGraph("g")
		body := g.NewSubgraph("body")
		i, _, before := addInput(body, "i", nil), addInput(body, "goOn", nil), addInput(body, "before", nil)
		sum := body.Add("Add", "sum", in(before, i))
		sum.Type = ir.TensorType(ir.Int64)
		body.SetOutputs(body.Add("Less", "below", in(sum, g.Constant("limit", ir.Scalar[int64](6)))), sum, sum)
		inputs := in(g.Constant("trips", ir.Scalar(trips)), g.Constant("yes", ir.Scalar(true)),
			g.Constant("zero", ir.Scalar[int64](0)))
		g.SetOutputs(node(g, "Loop", inputs, []string{"last", "all"}, ir.GraphAttr("body", body)).Outputs()...)
		expectOutputs(t, modelOf(g, 21), ir.Scalar(append([]int64{0}, sums...)[len(sums)]), ir.Vector(sums...))
	}
}

func TestScanAlongAnyAxisInEitherDirection(t *testing.T) {
	g := ir.NewGraph("g")
	body := g.NewSubgraph("body")
	sum := body.Add("Add", "sum", in(addInput(body, "before", nil), addInput(body, "column", nil)))
	body.SetOutputs(sum, sum, sum)
	inputs := in(g.Constant("zeros", ir.Vector[float32](0, 0)), g.Constant("x", array(floats(1, 2, 3, 10, 20, 30), 2, 3)))
	g.SetOutputs(node(g, "Scan", inputs, []string{"last", "rows", "columns"}, ir.GraphAttr("body", body),
		ir.IntAttr("num_scan_inputs", 1),
		ir.IntsAttr("scan_input_axes", -1), ir.IntsAttr("scan_input_directions", 1),
		ir.IntsAttr("scan_output_axes", 0, 1), ir.IntsAttr("scan_output_directions", 0, 1)).Outputs()...)
	expectOutputs(t, modelOf(g, 21), ir.Vector[float32](6, 60), array(floats(3, 30, 5, 50, 6, 60), 3, 2),
		array(floats(6, 5, 3, 60, 50, 30), 2, 3))
}

func TestSequencesAndOptionals(t *testing.T) {
	g := ir.NewGraph("g")
	number := func(v int64) *ir.Value { return g.Constant("number", ir.Scalar(v)) }
	body := g.NewSubgraph("body")
	body.AddOutput(body.Add("Neg", "negated", in(addInput(body, "item", nil))))
	parts := g.Add("SplitToSequence", "parts", in(g.Constant("x", ir.Vector[float32](1, 2, 3, 4, 5)), number(2)))
	last := g.Add("SequenceAt", "last", in(parts, number(-1)))
	edited := g.Add("SequenceErase", "erased", in(g.Add("SequenceInsert", "inserted", in(parts, last, number(0))), number(2)))
	mapped := g.Add("SequenceMap", "mapped", in(g.Add("OptionalGetElement", "got", in(g.Add("Optional", "some", in(edited))))),
		ir.GraphAttr("body", body))
	g.SetOutputs(
		g.Add("ConcatFromSequence", "joined", in(mapped), ir.IntAttr("axis", 0)),
		g.Add("ConcatFromSequence", "stacked", in(g.Add("SequenceConstruct", "pair", in(last, last))), ir.IntAttr("axis", -1),
			ir.IntAttr("new_axis", 1)),
		g.Add("SequenceLength", "length", in(g.Add("SequenceEmpty", "empty", nil))),
		g.Add("OptionalHasElement", "has", nil),
	)
	expectOutputs(t, modelOf(g, 21), ir.Vector[float32](-5, -1, -2, -5), array(floats(5, 5), 1, 2), ir.Scalar[int64](0),
		ir.Scalar(false))
	_, err := must(interp.New(modelOf(g, 21), newStore(t))).Run(t.Context(), nil, "parts")
	expectFaults(t, err, interp.CodeUnsupported, "only tensors can be fed and returned")
}

// withFunction returns an empty model that has local.F(x, top) = Min(LeakyRelu<alpha: @slope>(x), top),
// where top is optional and slope is 0.5 by default.
func withFunction() *ir.Model {
	float := modelpb.AttributeProto_FLOAT.Enum()
	m := ir.FromProto(&modelpb.ModelProto{Graph: &modelpb.GraphProto{}, Functions: []*modelpb.FunctionProto{{
		Name: new("F"), Domain: new("local"), Input: []string{"x", "top"}, Output: []string{"y"},
		AttributeProto: []*modelpb.AttributeProto{{Name: new("slope"), Type: float, F: new(float32(0.5))}},
		Node: []*modelpb.NodeProto{
			{OpType: new("LeakyRelu"), Input: []string{"x"}, Output: []string{"leaked"},
				Attribute: []*modelpb.AttributeProto{{Name: new("alpha"), Type: float, RefAttrName: new("slope")}}},
			{OpType: new("Clip"), Input: []string{"leaked", "", "top"}, Output: []string{"y"}},
		},
	}}})
	m.Opsets = ir.Opsets{{Version: 21}, {Domain: "local", Version: 1}}
	m.Functions[0].Opsets = m.Opsets
	return m
}

func callF(g *ir.Graph, inputs []*ir.Value, attributes ...*ir.Attribute) *ir.Value {
	y := g.Add("F", "y", inputs, attributes...)
	y.Producer().Domain = "local"
	return y
}

func TestFunctions(t *testing.T) {
	m := withFunction()
	g := m.Graph
	x := g.Constant("x", ir.Vector[float32](-8, 8))
	g.SetOutputs(callF(g, in(x)), callF(g, in(x, g.Constant("top", ir.Scalar[float32](6))), ir.FloatAttr("slope", 0.25)))
	expectOutputs(t, m, ir.Vector[float32](-4, 8), ir.Vector[float32](-2, 6))
}

func TestRecursiveFunctionIsRefused(t *testing.T) {
	m := withFunction()
	body := m.Functions[0].Body
	body.SetOutputs(callF(body, in(callF(body, body.Outputs()))))
	m.Graph.AddOutput(callF(m.Graph, in(m.Graph.Constant("x", ir.Scalar[float32](1)))))
	expectFaults(t, must(interp.New(m, newStore(t))).Check(), interp.CodeUnsupported, "may nest 100 deep")
}

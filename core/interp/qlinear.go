package interp

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

// qlinearOperators are those that ONNX Runtime's quantiser writes in its own domain. Each dequantises
// its operands, applies the standard operator of the same name, and quantises the result.
var qlinearOperators = []string{
	"QLinearAdd", "QLinearMul", "QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax", "QLinearConcat",
	"QLinearAveragePool", "QLinearGlobalAveragePool", "QGemm",
}

// qlinearFunction returns a function that computes a node, or nil if it is none of qlinearOperators in a known form.
func qlinearFunction(n *ir.Node) *ir.Function {
	if n.Domain != "com.microsoft" || !slices.Contains(qlinearOperators, n.Op) || len(n.Outputs()) != 1 ||
		n.Int("channels_last", 0) != 0 {
		return nil
	}
	g := ir.NewGraph(n.Op)
	for range n.Inputs() {
		g.AddInput(g.NewValue("operand"))
	}
	result := qlinearResult(g, n)
	if result == nil {
		return nil
	}
	g.AddOutput(result)
	// Softmax changed its meaning at opset 13, so QLinearSoftmax says which it has.
	return &ir.Function{Body: g, Opsets: ir.Opsets{{Version: max(n.Int("opset", 13), 11)}}}
}

func qlinearResult(g *ir.Graph, n *ir.Node) *ir.Value {
	if n.Op == "QGemm" {
		return qgemmResult(g, n)
	}
	// Each operand comes with its scale and zero point, and the result has those two.
	in := g.Inputs()
	if len(in)%3 != 2 {
		return nil
	}
	triples, grid := in[:len(in)-2], in[len(in)-2:]
	if n.Op == "QLinearConcat" {
		triples, grid = in[2:], in[:2]
	}
	var operands []*ir.Value
	for triple := range slices.Chunk(triples, 3) {
		operands = append(operands, g.Add("DequantizeLinear", "real", triple))
	}
	attributes := slices.DeleteFunc(slices.Clone(n.Attributes), func(a *ir.Attribute) bool {
		return a.Name() == "channels_last" || a.Name() == "opset"
	})
	exact := g.Add(n.Op[len("QLinear"):], "exact", operands, attributes...)
	return g.Add("QuantizeLinear", "result", []*ir.Value{exact, grid[0], grid[1]})
}

// qgemmResult stays in floats if the node gives the result no scale.
func qgemmResult(g *ir.Graph, n *ir.Node) *ir.Value {
	const scaleA, operandB, scaleB, bias, scale, zero = 1, 3, 4, 6, 7, 8
	in := g.Inputs()
	if len(in) < bias || n.Input(scale) != nil && n.Input(zero) == nil {
		return nil
	}
	operands := []*ir.Value{
		g.Add("DequantizeLinear", "a", in[:operandB]),
		g.Add("DequantizeLinear", "b", in[operandB:bias], ir.IntAttr("axis", 1-n.Int("transB", 0))),
	}
	if n.Input(bias) != nil {
		steps := g.Add("Cast", "steps", in[bias:scale], ir.IntAttr("to", int64(ir.Float32)))
		operands = append(operands, g.Add("Mul", "c", []*ir.Value{steps, g.Add("Mul", "step", []*ir.Value{in[scaleA], in[scaleB]})}))
	}
	exact := g.Add("Gemm", "exact", operands, append(slices.Clone(n.Attributes), ir.FloatAttr("beta", n.Float("alpha", 1)))...)
	if n.Input(scale) == nil {
		return exact
	}
	return g.Add("QuantizeLinear", "result", []*ir.Value{exact, in[scale], in[zero]})
}

package simplify

import (
	"math/rand/v2"
	"strings"

	"github.com/pipeline/pipeline/sdk/ir"
)

// ints is a list of dimensions, axes or indices. Given as an input, it becomes a constant.
type ints = []int64

// free stands for a dimension that is not fixed.
const free = -1

// A builder writes a graph as nested calls.
type builder struct {
	*ir.Graph
	model  *ir.Model
	random *rand.Rand
}

func newBuilder(opset int64) builder {
	m := &ir.Model{IRVersion: 8, Graph: ir.NewGraph("test")}
	m.Opsets.Set("", opset)
	return builder{m.Graph, m, rand.New(rand.NewPCG(1, 2))}
}

func (b builder) input(dims ...int64) *ir.Value {
	v := b.NewValue("x")
	v.Type = ir.TensorType(ir.Float32, dims...)
	b.AddInput(v)
	return v
}

// noise returns numbers between 0.5 and 1.5, which suit variances and divisors too.
func noise(random *rand.Rand, dims []int64) *ir.Tensor {
	values := make([]float32, ir.Count(dims))
	for i := range values {
		values[i] = 0.5 + random.Float32()
	}
	return ir.NewTensor(dims, values)
}

func (b builder) weights(dims ...int64) *ir.Value { return b.Constant("w", noise(b.random, dims)) }

// node adds a node. Its arguments are values, attributes, and numbers or tensors for constants.
func (b builder) node(op string, outputs int, arguments ...any) *ir.Node {
	n := ir.NewNode(op, nil)
	var inputs, results []*ir.Value
	for _, argument := range arguments {
		switch a := argument.(type) {
		case *ir.Attribute:
			n.SetAttr(a)
		case *ir.Value:
			inputs = append(inputs, a)
		case nil:
			inputs = append(inputs, nil)
		default:
			inputs = append(inputs, b.Constant("c", tensorOf(a)))
		}
	}
	for range outputs {
		results = append(results, b.NewValue(strings.ToLower(op)))
	}
	n.SetInputs(inputs...)
	n.SetOutputs(results...)
	b.Append(n)
	return n
}

func tensorOf(constant any) *ir.Tensor {
	switch c := constant.(type) {
	case ints:
		return ir.Vector(c...)
	case int:
		return ir.Scalar(int64(c))
	case float64:
		return ir.Scalar(float32(c))
	case bool:
		return ir.Scalar(c)
	}
	return constant.(*ir.Tensor)
}

func (b builder) op(op string, arguments ...any) *ir.Value {
	return b.node(op, 1, arguments...).Output(0)
}

func (b builder) batchNorm(x *ir.Value, channels int64) *ir.Value {
	return b.op("BatchNormalization", x, b.weights(channels), b.weights(channels), b.weights(channels), b.weights(channels))
}

func (b builder) cast(x *ir.Value, to ir.DataType) *ir.Value {
	return b.op("Cast", x, ir.IntAttr("to", int64(to)))
}

func (b builder) transpose(x *ir.Value, perm ...int64) *ir.Value {
	return b.op("Transpose", x, ir.IntsAttr("perm", perm...))
}

func (b builder) concat(axis int64, parts ...any) *ir.Value {
	return b.op("Concat", append(parts, ir.IntAttr("axis", axis))...)
}

// size computes a dimension as a list of one number, in the way that PyTorch exports it.
func (b builder) size(x *ir.Value, axis int) *ir.Value {
	return b.op("Unsqueeze", b.op("Gather", b.op("Shape", x), axis), ints{0})
}

// graph returns an attribute with a nested graph that returns what build does.
func (b builder) graph(name string, build func(builder) *ir.Value) *ir.Attribute {
	b.Graph = b.NewSubgraph(name)
	b.AddOutput(build(b))
	return ir.GraphAttr(name, b.Graph)
}

func (b builder) branch(condition any, then, otherwise func(builder) *ir.Value) *ir.Value {
	return b.op("If", condition, b.graph("then_branch", then), b.graph("else_branch", otherwise))
}

// positive is a condition that is known only when the model runs.
func (b builder) positive(x *ir.Value) *ir.Value {
	return b.op("Greater", b.op("ReduceSum", x, ir.IntAttr("keepdims", 0)), 0.0)
}

// unary returns a branch that applies one operator.
func unary(op string, x *ir.Value) func(builder) *ir.Value {
	return func(b builder) *ir.Value { return b.op(op, x) }
}

// operators lists a graph's operators in order, with those of nested graphs in braces.
func operators(g *ir.Graph) string {
	var words []string
	for n := range g.Nodes() {
		word := n.Op
		for sub := range n.Subgraphs() {
			word += "{" + operators(sub) + "}"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

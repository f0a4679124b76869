package simplify

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/internal/doctest"
	"github.com/pipeline/pipeline/sdk/ir"
)

// An example is a graph with one output, and the operators that must remain of it.
type example struct {
	name  string
	opset int64 // 17 if not set
	build func(b builder) *ir.Value
	want  string
}

func (e example) model() *ir.Model {
	b := newBuilder(17)
	if e.opset != 0 {
		b = newBuilder(e.opset)
	}
	b.AddOutput(e.build(b))
	return b.model
}

// examples holds, for each rewrite, graphs that need it.
var examples = map[Name][]example{
	"constant-nodes": {
		{"a list", 0, func(b builder) *ir.Value {
			return b.op("Mul", b.input(3, 2), b.op("Constant", ir.FloatsAttr("value_floats", 2, 3)))
		}, "Mul"},
	},
	"no-ops": {
		{"neutral operands", 0, func(b builder) *ir.Value {
			x := b.op("Relu", b.input(free, 3))
			return b.op("Max", math.Inf(-1), b.op("Pow", b.op("Div", b.op("Sub", b.op("Mul", 1.0, b.op("Add", x, 0.0)), 0.0), 1.0), 1.0))
		}, "Relu"},
		{"layout", 0, func(b builder) *ir.Value {
			x := b.op("Slice", b.op("Relu", b.input(free, 3)), ints{0, 0}, ints{math.MaxInt64, 3})
			x = b.op("Expand", b.op("Tile", b.op("Pad", b.transpose(x, 0, 1), ints{0, 0, 0, 0}), ints{1, 1}), ints{1, 3})
			return b.op("Gather", b.op("Flatten", b.op("Reshape", b.concat(0, x), ints{-1, 3})), ints{0, 1, 2}, ir.IntAttr("axis", 1))
		}, "Relu"},
		{"an input that is the output", 0, func(b builder) *ir.Value {
			return b.op("Dropout", b.cast(b.input(2, 3), ir.Float32))
		}, "Identity"},
		{"windows of one", 0, func(b builder) *ir.Value {
			x := b.op("MaxPool", b.op("Relu", b.input(2, 3, 4, 5)), ir.IntsAttr("kernel_shape", 1, 1))
			return b.op("Resize", x, nil, ir.Vector[float32](1, 1, 1, 1))
		}, "Relu"},
		{"a decided Where", 0, func(b builder) *ir.Value { return b.op("Where", false, 2.0, b.op("Relu", b.input(2, 3))) }, "Relu"},
	},
	"shapes": {
		{"a fixed dimension beside a free one", 0, func(b builder) *ir.Value {
			x := b.input(free, 3)
			return b.op("Mul", x, b.cast(b.size(x, 1), ir.Float32))
		}, "Mul"},
	},
	"constants": {
		{"transposed weights", 0, func(b builder) *ir.Value {
			return b.op("Add", b.input(40, 30), b.transpose(b.weights(30, 40), 1, 0))
		}, "Add"},
		{"weights cut into gates", 0, func(b builder) *ir.Value {
			w := b.weights(40, 50)
			gates := b.concat(0, b.op("Slice", w, ints{10}, ints{40}), b.op("Slice", w, ints{0}, ints{10}))
			return b.op("Add", b.input(40, 50), gates)
		}, "Add"},
		{"an output", 0, func(b builder) *ir.Value { return b.op("Sqrt", b.weights(3)) }, ""},
	},
	"branches": {
		{"nested, and decided by a shape", 0, func(b builder) *ir.Value {
			x := b.input(free, 3)
			return b.branch(b.op("Equal", b.size(x, 1), ints{3}), func(b builder) *ir.Value {
				y := b.op("Add", x, b.weights(3))
				return b.branch(false, unary("Sin", y), unary("Exp", y))
			}, unary("Cos", x))
		}, "Add Exp"},
		{"a negated condition", 0, func(b builder) *ir.Value {
			x := b.input(2, 3)
			return b.branch(b.op("Not", b.positive(x)), unary("Neg", x), unary("Exp", x))
		}, "ReduceSum Greater If{Exp}{Neg}"},
	},
	"reshape-targets": {
		{"heads of attention", 0, func(b builder) *ir.Value {
			x := b.input(free, free, 12)
			return b.op("Reshape", x, b.concat(0, b.size(x, 0), b.size(x, 1), ints{3, 4}))
		}, "Reshape"},
		{"a product", 0, func(b builder) *ir.Value {
			x := b.input(free, free, 12)
			return b.op("Reshape", x, b.concat(0, b.op("Mul", b.size(x, 0), b.size(x, 1)), ints{12}))
		}, "Reshape"},
		{"a rest beside the batch", 0, func(b builder) *ir.Value {
			x := b.input(free, 6, free)
			return b.op("Reshape", x, b.concat(0, b.size(x, 0), ints{-1, 2}))
		}, "Reshape"},
	},
	"reshape-chains": {
		{"a second target that copies", 0, func(b builder) *ir.Value {
			return b.op("Reshape", b.op("Reshape", b.input(2, 3, 4), ints{4, 6}), ints{0, 3, 2})
		}, "Reshape"},
		{"Unsqueeze twice", 0, func(b builder) *ir.Value {
			return b.op("Unsqueeze", b.op("Unsqueeze", b.input(free, free), ints{-2}), ints{3, 0})
		}, "Unsqueeze"},
		{"Squeeze twice, by attribute", 11, func(b builder) *ir.Value {
			return b.op("Squeeze", b.op("Squeeze", b.input(1, free, 1, free, 1), ir.IntsAttr("axes", 0)), ir.IntsAttr("axes", 1))
		}, "Squeeze"},
		{"there and back", 0, func(b builder) *ir.Value {
			return b.op("Neg", b.op("Squeeze", b.transpose(b.op("Unsqueeze", b.input(free, 3), ints{0}), 1, 0, 2), ints{1}))
		}, "Neg"},
	},
	"transpose-chains": {
		{"two", 0, func(b builder) *ir.Value { return b.transpose(b.transpose(b.input(2, 3, 4), 1, 0, 2), 0, 2, 1) }, "Transpose"},
		{"inverse", 0, func(b builder) *ir.Value {
			return b.op("Neg", b.transpose(b.transpose(b.input(2, 3, 4), 1, 2, 0), 2, 0, 1))
		}, "Neg"},
	},
	"transpose-pairs": {
		{"around ReLU6 and a factor", 0, func(b builder) *ir.Value {
			x := b.op("Clip", b.transpose(b.input(free, 3, 4, 5), 0, 2, 3, 1), 0.0, 1.0)
			return b.transpose(b.op("Mul", x, 3.0), 0, 3, 1, 2)
		}, "Clip Mul"},
	},
	"slice-chains": {
		{"one axis and another", 0, func(b builder) *ir.Value {
			x := b.op("Slice", b.input(free, 9), ints{2}, ints{math.MaxInt64}, ints{-1})
			return b.op("Slice", x, ints{1, -1}, ints{math.MaxInt64, -9}, ints{1, 0}, ints{2, -1})
		}, "Slice"},
		{"by attribute", 9, func(b builder) *ir.Value {
			x := b.op("Slice", b.input(9, 2), ir.IntsAttr("starts", 2), ir.IntsAttr("ends", 6))
			return b.op("Slice", x, ir.IntsAttr("starts", 1), ir.IntsAttr("ends", 8))
		}, "Slice"},
	},
	"concat-chains": {
		{"nested and empty", 0, func(b builder) *ir.Value {
			return b.concat(-1, b.concat(1, b.input(2, 3), b.input(2, 4)), b.weights(2, 0), b.input(2, 5))
		}, "Concat"},
	},
	"cast-chains": {
		{"wider and back", 0, func(b builder) *ir.Value {
			return b.op("Neg", b.cast(b.cast(b.input(3), ir.Float64), ir.Float32))
		}, "Neg"},
	},
	"keep-dims": {
		{"a reduction", 0, func(b builder) *ir.Value {
			return b.op("Unsqueeze", b.op("ReduceMean", b.input(2, 3, 4), ir.IntsAttr("axes", -1), ir.IntAttr("keepdims", 0)), ints{2})
		}, "ReduceMean"},
		{"a Gather", 0, func(b builder) *ir.Value { return b.op("Unsqueeze", b.op("Gather", b.input(3, 4), -1), ints{0}) }, "Gather"},
	},
	"broadcasts": {
		{"expand_as", 0, func(b builder) *ir.Value {
			x := b.input(free, 3)
			return b.op("Sub", b.op("Expand", b.weights(3), b.op("Shape", x)), x)
		}, "Sub"},
	},
	"zero-states": {
		{"an LSTM", 0, func(b builder) *ir.Value {
			x := b.input(5, free, 3)
			zeros := b.op("ConstantOfShape", b.concat(0, ints{1}, b.size(x, 1), ints{4}))
			return b.op("LSTM", x, b.weights(1, 16, 3), b.weights(1, 16, 4), nil, nil, zeros, zeros, ir.IntAttr("hidden_size", 4))
		}, "LSTM"},
	},
	"pad-conv": {
		{"uneven", 0, func(b builder) *ir.Value {
			x := b.op("Pad", b.input(free, 3, 5, 7), ints{0, 0, 1, 2, 0, 0, 3, 0})
			return b.op("Conv", x, b.weights(4, 3, 2, 3), ir.IntsAttr("pads", 1, 0, 0, 2))
		}, "Conv"},
		{"with axes", 18, func(b builder) *ir.Value {
			x := b.op("Pad", b.input(2, 3, 5, 7), ints{1, 2}, 0.0, ints{-1})
			return b.op("Conv", x, b.weights(4, 3, 2, 3), ir.StringAttr("auto_pad", "VALID"))
		}, "Conv"},
	},
	"matmul-add": {
		{"a linear layer", 0, func(b builder) *ir.Value {
			return b.op("Add", b.weights(5), b.op("MatMul", b.input(free, 3), b.weights(3, 5)))
		}, "Gemm"},
	},
	"transpose-gemm": {
		{"both operands", 0, func(b builder) *ir.Value {
			return b.op("MatMul", b.op("Transpose", b.input(3, 2)), b.op("Transpose", b.input(5, 3)))
		}, "Gemm"},
	},
	batchNorm: {
		{"after a grouped Conv", 0, func(b builder) *ir.Value {
			return b.batchNorm(b.op("Conv", b.input(free, 4, 5, 7), b.weights(6, 2, 2, 3), ir.IntAttr("group", 2)), 6)
		}, "Conv"},
		{"after a grouped ConvTranspose", 0, func(b builder) *ir.Value {
			y := b.op("ConvTranspose", b.input(free, 4, 5, 7), b.weights(4, 3, 2, 5), b.weights(6), ir.IntAttr("group", 2))
			return b.batchNorm(y, 6)
		}, "ConvTranspose"},
		{"after a Gemm that is larger than a buffer", 0, func(b builder) *ir.Value {
			return b.batchNorm(b.op("Gemm", b.input(free, 331), b.weights(331, 211), 3.0, ir.FloatAttr("beta", 2)), 211)
		}, "Gemm"},
		{"after a MatMul", 9, func(b builder) *ir.Value {
			return b.batchNorm(b.op("MatMul", b.input(2, 3), b.weights(3, 5)), 5)
		}, "Gemm"},
	},
	scale: {
		{"Caffe's BatchNorm and Scale", 0, func(b builder) *ir.Value {
			return b.op("Add", b.op("Mul", b.batchNorm(b.input(free, 3, 4, 5), 3), b.weights(3, 1, 1)), b.weights(1, 3, 1, 1))
		}, "BatchNormalization"},
		{"after a transposed Gemm", 0, func(b builder) *ir.Value {
			return b.op("Div", b.op("Gemm", b.input(2, 3), b.weights(5, 3), ir.IntAttr("transB", 1)), b.weights(5))
		}, "Gemm"},
	},
	bias: {
		{"a Conv taken from a constant", 0, func(b builder) *ir.Value {
			return b.op("Sub", b.weights(4, 1), b.op("Conv", b.input(2, 3, 7), b.weights(4, 3, 2), b.weights(4)))
		}, "Conv"},
	},
	"common-shapes": {
		{"of two values", 0, func(b builder) *ir.Value {
			x := b.input(free, free)
			y := b.op("Expand", 2.0, b.op("Shape", x))
			return b.concat(0, y, b.op("Expand", 3.0, b.op("Shape", b.op("Exp", y))))
		}, "Shape Expand Expand Concat"},
	},
	"common-subexpressions": {
		{"with operands swapped", 0, func(b builder) *ir.Value {
			x, y := b.input(2, 3), b.input(2, 3)
			return b.op("Sub", b.op("Exp", b.op("Add", x, y)), b.op("Exp", b.op("Add", y, x)))
		}, "Add Exp Sub"},
		{"from an outer graph, but not from a sibling", 0, func(b builder) *ir.Value {
			x := b.input(2, 3)
			chain := func(b builder) *ir.Value { return b.op("Neg", b.op("Abs", b.op("Exp", x))) }
			return b.branch(b.positive(b.op("Exp", x)), chain, chain)
		}, "Exp ReduceSum Greater If{Abs Neg}{Abs Neg}"},
	},
	duplicateWeights: {
		{"which lets nodes merge", 0, func(b builder) *ir.Value {
			x := b.input(300)
			w := noise(b.random, ints{300})
			return b.op("Sub", b.op("Mul", x, w), b.op("Mul", x, w))
		}, "Mul Sub"},
	},
	deadNodes: {
		{"a chain", 0, func(b builder) *ir.Value {
			x := b.input(3)
			b.op("Neg", b.op("Exp", x))
			return b.op("Abs", x)
		}, "Abs"},
	},
}

func TestEachRewrite(t *testing.T) {
	for _, r := range rewrites() {
		if len(examples[r.name]) == 0 {
			t.Errorf("%s has no example", r.name)
		}
		for _, e := range examples[r.name] {
			t.Run(string(r.name)+"/"+e.name, func(t *testing.T) {
				env := newEnv(t)
				m, applied := simplifyAndCompare(t, env, e.model())
				if got := operators(m.Graph); got != e.want || applied[r.name] == 0 {
					t.Errorf("left %q after %v, want %q", got, applied, e.want)
				}
				if _, applied := simplifyAndCompare(t, env, e.model(), r.name); applied[r.name] > 0 {
					t.Error("skip does not turn it off")
				}
			})
		}
	}
}

// traps look like work for a rewrite, which would change their results or make them larger.
var traps = []example{
	{name: "zeros that broadcast", build: func(b builder) *ir.Value {
		return b.op("Add", b.input(3), ir.NewTensor(ints{2, 3}, make([]float32, 6)))
	}},
	{name: "zero minus x", build: func(b builder) *ir.Value { return b.op("Sub", 0.0, b.input(3)) }},
	{name: "a reversing Slice", build: func(b builder) *ir.Value {
		return b.op("Slice", b.input(3), ints{-1}, ints{-9}, ints{0}, ints{-1})
	}},
	{name: "a shuffling Gather", build: func(b builder) *ir.Value { return b.op("Gather", b.input(3), ints{0, 2, 1}) }},
	{name: "a Pad that shifts", build: func(b builder) *ir.Value { return b.op("Pad", b.input(3), ints{1, -1}) }},
	{name: "a Cast that rounds", build: func(b builder) *ir.Value { return b.cast(b.cast(b.input(3), ir.Int32), ir.Float32) }},
	{name: "a Transpose before Reshape", build: func(b builder) *ir.Value {
		return b.op("Reshape", b.transpose(b.input(2, 3), 1, 0), ints{6})
	}},
	{name: "Transposes around a vector", build: func(b builder) *ir.Value {
		return b.transpose(b.op("Mul", b.transpose(b.input(3, 3), 1, 0), b.weights(3)), 1, 0)
	}},
	{name: "Concats on two axes", build: func(b builder) *ir.Value {
		return b.concat(0, b.concat(1, b.input(2, 3), b.input(2, 4)), b.input(5, 7))
	}},
	{name: "an Expand that alone gives a dimension", build: func(b builder) *ir.Value {
		return b.op("Add", b.op("Expand", b.input(3), ints{2, 3}), b.input(3))
	}},
	{name: "a Pad with ones", build: func(b builder) *ir.Value {
		return b.op("Conv", b.op("Pad", b.input(2, 3, 5), ints{0, 0, 1, 0, 0, 1}, 1.0), b.weights(4, 3, 2))
	}},
	{name: "a Pad before SAME padding", build: func(b builder) *ir.Value {
		x := b.op("Pad", b.input(2, 3, 5), ints{0, 0, 1, 0, 0, 1})
		return b.op("Conv", x, b.weights(4, 3, 2), ir.StringAttr("auto_pad", "SAME_UPPER"))
	}},
	{name: "a scale along the width, which equals the channels", build: func(b builder) *ir.Value {
		return b.op("Mul", b.op("Conv", b.input(2, 3, 5), b.weights(4, 3, 2)), b.weights(4))
	}},
	{name: "a constant divided by a Conv", build: func(b builder) *ir.Value {
		return b.op("Div", b.weights(4, 1), b.op("Conv", b.input(2, 3, 5), b.weights(4, 3, 2)))
	}},
	{name: "a Conv that is read twice", build: func(b builder) *ir.Value {
		conv := b.op("Conv", b.input(2, 3, 5), b.weights(4, 3, 2))
		return b.op("Add", b.batchNorm(conv, 4), conv)
	}},
	{name: "an addend of higher rank", build: func(b builder) *ir.Value {
		return b.op("Add", b.op("MatMul", b.input(2, 3), b.weights(3, 5)), b.weights(4, 1, 5))
	}},
	{name: "weights that two Convs share", build: func(b builder) *ir.Value {
		w := b.weights(8, 30, 5)
		return b.op("Add", b.batchNorm(b.op("Conv", b.input(2, 30, 7), w), 8), b.batchNorm(b.op("Conv", b.input(2, 30, 7), w), 8))
	}},
	{name: "tied embeddings", build: func(b builder) *ir.Value {
		w := b.weights(30, 40)
		return b.op("MatMul", b.op("MatMul", b.input(2, 3, 30), w), b.transpose(w, 1, 0))
	}},
	{name: "a large Expand", build: func(b builder) *ir.Value { return b.op("Expand", 2.0, ints{100, 200}) }},
	{name: "a large Tile", build: func(b builder) *ir.Value { return b.op("Tile", b.weights(2), ints{10000}) }},
	{name: "a large ConstantOfShape", build: func(b builder) *ir.Value { return b.op("ConstantOfShape", ints{100, 200}) }},
	{name: "quantised weights", build: func(b builder) *ir.Value {
		step := b.weights()
		return b.op("DequantizeLinear", b.op("QuantizeLinear", b.weights(3), step), step)
	}},
	{name: "branches that return outer values", build: func(b builder) *ir.Value {
		x := b.input(2, 3)
		return b.branch(b.positive(x), unary("Identity", b.op("Exp", x)), unary("Identity", x))
	}},
	{name: "one name for two lengths", build: func(b builder) *ir.Value {
		x, y := b.input(free), b.input(free)
		x.Type.Shape[0].Name, y.Type.Shape[0].Name = "length", "length"
		return b.op("Sub", b.op("Shape", x), b.op("Shape", y))
	}},
	{name: "a stale declaration", build: func(b builder) *ir.Value {
		y := b.op("Exp", b.input(free, 3))
		y.Type = ir.TensorType(ir.Float32, 1, 3)
		return b.op("Shape", y)
	}},
}

func TestTrapsAreLeftAlone(t *testing.T) {
	for _, e := range traps {
		t.Run(e.name, func(t *testing.T) {
			m, _ := simplifyAndCompare(t, newEnv(t), e.model())
			if got, want := operators(m.Graph), operators(e.model().Graph); got != want {
				t.Errorf("left %q, want %q", got, want)
			}
		})
	}
}

func TestManualListsTheRewrites(t *testing.T) {
	var table strings.Builder
	table.WriteString("| Rewrite | What it does |\n|---|---|\n")
	for _, r := range rewrites() {
		fmt.Fprintf(&table, "| `%s` | %s |\n", r.name, r.doc)
	}
	doctest.Section(t, "../../../docs/stages.md", "rewrites", table.String())
}

package interp_test

import (
	"io"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/sdk/ir"
)

// network builds a model of a real one's size, with random weights on disk.
type network struct {
	*ir.Graph
	store *ir.Store
	rng   *rand.Rand
}

func (n *network) random(mean, spread float64, dims ...int64) *ir.Tensor {
	t := &ir.Tensor{Elem: ir.Float32, Dims: dims}
	values := make([]float32, t.Count())
	for i := range values {
		values[i] = float32(mean + spread*(2*n.rng.Float64()-1))
	}
	t.Raw = rawbytes.Of(values)
	return t
}

func (n *network) onDisk(t *ir.Tensor) *ir.Value {
	return n.Constant("w", must(n.store.Write(t.Elem, t.Dims, func(w io.Writer) error {
		_, err := w.Write(t.Raw)
		return err
	})))
}

func (n *network) weights(fanIn int64, dims ...int64) *ir.Value {
	return n.onDisk(n.random(0, math.Sqrt(3/float64(fanIn)), dims...))
}

func (n *network) gains(dims ...int64) *ir.Value { return n.onDisk(n.random(1, 0.1, dims...)) }

func (n *network) op(op string, inputs ...*ir.Value) *ir.Value { return n.Add(op, op, inputs) }

func (n *network) conv(x *ir.Value, from, to, kernel, stride, groups int64) *ir.Value {
	w, pad := n.weights(from/groups*kernel*kernel, to, from/groups, kernel, kernel), kernel/2
	return n.Add("Conv", "conv", []*ir.Value{x, w, n.weights(100, to)},
		ir.IntsAttr("strides", stride, stride), ir.IntsAttr("pads", pad, pad, pad, pad), ir.IntAttr("group", groups))
}

// caffeNorm is BatchNorm and Scale as they are lowered, with nothing fused.
func (n *network) caffeNorm(x *ir.Value, channels int64) *ir.Value {
	x = n.op("BatchNormalization", x, n.gains(channels), n.weights(100, channels), n.weights(100, channels), n.gains(channels))
	return n.op("Add", n.op("Mul", x, n.gains(channels, 1, 1)), n.weights(100, channels, 1, 1))
}

func (n *network) maxPool(x *ir.Value, kernel int64) *ir.Value {
	return n.Add("MaxPool", "pool", []*ir.Value{x}, ir.IntsAttr("kernel_shape", kernel, kernel), ir.IntsAttr("strides", 2, 2),
		ir.IntAttr("ceil_mode", 1))
}

func (n *network) dense(x *ir.Value, from, to int64) *ir.Value {
	return n.Add("Gemm", "dense", []*ir.Value{n.op("Flatten", x), n.weights(from, to, from), n.weights(100, to)},
		ir.IntAttr("transB", 1))
}

func resNet50(n *network, x *ir.Value) *ir.Value {
	layer := func(x *ir.Value, from, to, kernel, stride int64) *ir.Value {
		return n.caffeNorm(n.conv(x, from, to, kernel, stride, 1), to)
	}
	x, channels := n.maxPool(n.op("Relu", layer(x, 3, 64, 7, 2)), 3), int64(64)
	for stage, blocks := range []int{3, 4, 6, 3} {
		for block := range blocks {
			width, stride, shortcut := int64(64)<<stage, int64(1), x
			if block == 0 {
				stride = min(int64(stage)+1, 2)
				shortcut = layer(x, channels, 4*width, 1, stride)
			}
			x = n.op("Relu", layer(n.op("Relu", layer(x, channels, width, 1, stride)), width, width, 3, 1))
			x, channels = n.op("Relu", n.op("Add", shortcut, layer(x, width, 4*width, 1, 1))), 4*width
		}
	}
	return n.op("Softmax", n.dense(n.op("GlobalAveragePool", x), channels, 1000))
}

func mobileNet(n *network, x *ir.Value) *ir.Value {
	x, channels := n.op("Relu", n.conv(x, 3, 32, 3, 2, 1)), int64(32)
	for _, to := range []int64{64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024} {
		x = n.op("Relu", n.conv(x, channels, channels, 3, to/max(channels, 64), channels))
		x, channels = n.op("Relu", n.conv(x, channels, to, 1, 1, 1)), to
	}
	return n.dense(n.op("GlobalAveragePool", x), channels, 1000)
}

func vgg16(n *network, x *ir.Value) *ir.Value {
	channels := int64(3)
	for stage, layers := range []int{2, 2, 3, 3, 3} {
		for range layers {
			to := min(int64(64)<<stage, 512)
			x, channels = n.op("Relu", n.conv(x, channels, to, 3, 1, 1)), to
		}
		x = n.maxPool(x, 2)
	}
	return n.dense(n.op("Relu", n.dense(n.op("Relu", n.dense(x, 25088, 4096)), 4096, 4096)), 4096, 1000)
}

func bidirectionalLSTM(n *network, x *ir.Value) *ir.Value {
	return n.Add("LSTM", "lstm", []*ir.Value{x, n.weights(256, 2, 1024, 256), n.weights(256, 2, 1024, 256)},
		ir.IntAttr("hidden_size", 256), ir.StringAttr("direction", "bidirectional"))
}

func bertBlock(n *network, x *ir.Value) *ir.Value {
	linear := func(x *ir.Value, from, to int64) *ir.Value {
		return n.op("Add", n.op("MatMul", x, n.weights(from, from, to)), n.weights(100, to))
	}
	reshape := func(x *ir.Value, dims ...int64) *ir.Value {
		return n.op("Reshape", x, n.Constant("shape", ir.Vector(dims...)))
	}
	transpose := func(x *ir.Value, perm ...int64) *ir.Value {
		return n.Add("Transpose", "t", []*ir.Value{x}, ir.IntsAttr("perm", perm...))
	}
	heads := func(perm ...int64) *ir.Value { return transpose(reshape(linear(x, 768, 768), 1, -1, 12, 64), perm...) }
	scores := n.op("Softmax", n.op("Div", n.op("MatMul", heads(0, 2, 1, 3), heads(0, 2, 3, 1)),
		n.Constant("root", ir.Scalar[float32](8))))
	mixed := reshape(transpose(n.op("MatMul", scores, heads(0, 2, 1, 3)), 0, 2, 1, 3), 1, -1, 768)
	x = n.op("LayerNormalization", n.op("Add", x, linear(mixed, 768, 768)), n.gains(768))
	return n.op("LayerNormalization", n.op("Add", x, linear(n.op("Gelu", linear(x, 768, 3072)), 3072, 768)), n.gains(768))
}

func BenchmarkRun(b *testing.B) {
	image := []int64{1, 3, 224, 224}
	for _, c := range []struct {
		name  string
		build func(*network, *ir.Value) *ir.Value
		input []int64
	}{
		{"ResNet50", resNet50, image}, {"MobileNet", mobileNet, image}, {"VGG16", vgg16, image},
		{"LSTM", bidirectionalLSTM, []int64{200, 1, 256}}, {"BERTBlock", bertBlock, []int64{1, 128, 768}},
	} {
		b.Run(c.name, func(b *testing.B) {
			n := &network{ir.NewGraph(c.name), newStore(b), rand.New(rand.NewPCG(1, 2))}
			n.AddOutput(c.build(n, addInput(n.Graph, "x", nil)))
			session, inputs := must(interp.New(modelOf(n.Graph, 20), n.store)),
				map[string]*ir.Tensor{"x": n.random(0, 1, c.input...)}
			b.ReportAllocs()
			for b.Loop() {
				must(session.Run(b.Context(), inputs))
			}
		})
	}
}

// BenchmarkNodes measures what a node costs apart from its arithmetic.
func BenchmarkNodes(b *testing.B) {
	g := ir.NewGraph("chain")
	x, one := addInput(g, "x", nil), g.Constant("one", ir.Vector[float32](1))
	for range 100_000 {
		x = g.Add("Add", "x", in(x, one))
	}
	g.AddOutput(x)
	session := must(interp.New(modelOf(g, 20), newStore(b)))
	for b.Loop() {
		must(session.Run(b.Context(), map[string]*ir.Tensor{"x": ir.Vector[float32](1, 2, 3)}))
	}
}

package raise

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pipeline/pipeline/internal/doctest"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// sketch is a model that is being built, with the input x.
type sketch struct {
	*ir.Graph
	x *ir.Value
}

func newSketch(dims ...int64) sketch {
	s := sketch{Graph: ir.NewGraph("")}
	s.x = s.input("x", dims...)
	return s
}

func (s sketch) input(name string, dims ...int64) *ir.Value {
	v := s.NewValue(name)
	v.Type = ir.TensorType(ir.Float32, dims...)
	s.AddInput(v)
	return v
}

// op adds a node named after its operator. An argument is a value, a constant or an attribute.
func (s sketch) op(op string, arguments ...any) *ir.Value {
	var inputs []*ir.Value
	var attributes []*ir.Attribute
	for _, argument := range arguments {
		switch a := argument.(type) {
		case *ir.Attribute:
			attributes = append(attributes, a)
		case *ir.Tensor:
			inputs = append(inputs, s.Constant("c", a))
		default:
			v, _ := a.(*ir.Value)
			inputs = append(inputs, v)
		}
	}
	y := s.Add(op, strings.ToLower(op), inputs, attributes...)
	y.Producer().Name = op
	return y
}

func (s sketch) raise(t *testing.T, options Options, outputs ...*ir.Value) (*net.Net, diag.List) {
	t.Helper()
	s.SetOutputs(outputs...)
	m := &ir.Model{IRVersion: 8, Graph: s.Graph}
	m.Opsets.Set("", 17)
	store := ir.NewStore(t.Context(), t.TempDir(), nil)
	t.Cleanup(func() { _ = store.Close() })
	return Net(m, store, options)
}

// outline gives each layer but the inputs on one line, with the shapes of its blobs.
func outline(n *net.Net) (lines []string) {
	for _, l := range n.Layers {
		line := fmt.Sprintf("%s: %s %s > %s", l.Name, l.Type, strings.Join(l.Bottoms, " "), strings.Join(l.Tops, " "))
		if block := l.Tree.Fields[len(l.Tree.Fields)-1]; len(block.Fields) > 0 {
			line += " " + block.Inline()
		}
		for _, blob := range l.Blobs {
			line += fmt.Sprint(" ", blob.Dims)
		}
		if l.Type != "Input" {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

func window(kernel, stride int64, pads ...int64) []any {
	return []any{ir.IntsAttr("kernel_shape", kernel, kernel), ir.IntsAttr("strides", stride, stride), ir.IntsAttr("pads", pads...)}
}

func shuffled(s sketch) *ir.Value {
	grouped := s.op("Reshape", s.x, ir.Vector[int64](2, 2, 3, 8, 10))
	return s.op("Reshape", s.op("Transpose", grouped, ir.IntsAttr("perm", 0, 2, 1, 3, 4)), ir.Vector[int64](2, 6, 8, 10))
}

func resNetPool(s sketch) *ir.Value { return s.op("MaxPool", append(window(3, 2, 1, 1, 1, 1), s.x)...) }

func doubled(s sketch) *ir.Value { return s.op("Resize", s.x, nil, ir.Vector[float32](1, 1, 2, 2)) }

func clipped(s sketch) *ir.Value {
	return s.op("Clip", s.x, ir.Scalar[float32](0), ir.Scalar[float32](6))
}

// The numbers that these layers give are held against real Caffe in conformance/.
func TestLayers(t *testing.T) {
	for _, c := range []struct {
		name    string
		build   func(s sketch) *ir.Value
		options Options
		want    []string
	}{
		{"names are kept and activations are in place", func(s sketch) *ir.Value {
			y := s.op("Add", s.op("Conv", s.x, filled(1, 4, 6, 3, 1)), filled(1, 4, 1, 1))
			return s.op("Relu", s.op("BatchNormalization", y, filled(2, 4), filled(0, 4), filled(0, 4), filled(1, 4)))
		}, Options{}, []string{
			"Conv: Convolution x > relu { num_output: 4 kernel_h: 3 kernel_w: 1 } [4 6 3 1] [4]",
			"BatchNormalization: BatchNorm relu > relu { use_global_stats: true } [4] [4] [1]",
			"BatchNormalization/scale: Scale relu > relu { bias_term: true } [4] [4]",
			"Relu: ReLU relu > relu",
		}},
		{"nothing is in place on a view", func(s sketch) *ir.Value { return s.op("Relu", s.op("Flatten", s.x)) }, Options{}, []string{
			"Flatten: Flatten x > flatten", "Relu: ReLU flatten > relu",
		}},
		{"pooling that rounds down", resNetPool, Options{}, []string{
			"MaxPool: Pooling x > MaxPool { pool: MAX kernel_size: 3 stride: 2 pad: 1 }",
			"MaxPool/crop_size: Pooling MaxPool > MaxPool/crop_size { pool: MAX kernel_size: 2 }",
			"MaxPool/crop: Crop MaxPool MaxPool/crop_size > maxpool",
		}},
		{"with round_mode", resNetPool, Options{Layers: []Extension{"round_mode"}}, []string{
			"MaxPool: Pooling x > maxpool { pool: MAX kernel_size: 3 stride: 2 pad: 1 round_mode: FLOOR }",
		}},
		{"without Crop", resNetPool, Options{DenyLayers: []string{"Crop"}}, []string{
			"MaxPool: Pooling x > MaxPool { pool: MAX kernel_size: 3 stride: 2 pad: 1 }",
			"MaxPool/slice: Slice MaxPool > MaxPool/slice MaxPool/slice_2 { axis: 2 slice_point: 4 }",
			"MaxPool/slice_2: Slice MaxPool/slice > maxpool MaxPool/slice_3 { axis: 3 slice_point: 5 }",
			"silence: Silence MaxPool/slice_2 MaxPool/slice_3 >",
		}},
		{"an average that leaves the padding out", func(s sketch) *ir.Value {
			return s.op("AveragePool", append(window(3, 1, 1, 1, 1, 1), s.x)...)
		}, Options{}, []string{
			"AveragePool: Pooling x > averagepool { pool: AVE kernel_size: 3 pad: 1 }",
			"AveragePool/scale: Scale averagepool > averagepool { axis: 2 num_axes: 2 } [8 10]",
		}},
		{"uneven padding", func(s sketch) *ir.Value {
			return s.op("Conv", append(window(3, 2, 0, 0, 1, 1), s.x, filled(1, 4, 6, 3, 3))...)
		}, Options{}, []string{
			"Conv: Convolution x > Conv { num_output: 4 bias_term: false kernel_size: 3 stride: 2 pad: 2 } [4 6 3 3]",
			"Conv/crop_size: Pooling Conv > Conv/crop_size { pool: MAX kernel_size: 2 }",
			"Conv/crop: Crop Conv Conv/crop_size > conv { offset: 1 }",
		}},
		{"grouped ConvTranspose", func(s sketch) *ir.Value {
			return s.op("ConvTranspose", s.x, filled(1, 6, 5, 2, 2), ir.IntAttr("group", 3))
		}, Options{}, []string{"ConvTranspose: Deconvolution x > convtranspose { num_output: 15 bias_term: false kernel_size: 2 group: 3 } [6 5 2 2]"}},
		{"squeeze and excite", func(s sketch) *ir.Value { return s.op("Mul", s.op("GlobalAveragePool", s.x), s.x) }, Options{}, []string{
			"GlobalAveragePool: Pooling x > globalaveragepool { pool: AVE global_pooling: true }",
			"Mul/flatten: Flatten globalaveragepool > Mul/flatten", "Mul: Scale x Mul/flatten > mul { axis: 0 }",
		}},
		{"Resize", doubled, Options{}, []string{
			"Resize: Deconvolution x > resize { num_output: 6 bias_term: false kernel_size: 2 stride: 2 group: 6 } [6 1 2 2]",
		}},
		{"with Upsample", doubled, Options{Layers: []Extension{"Upsample"}}, []string{"Resize: Upsample x > resize { scale: 2 }"}},
		{"Clip", clipped, Options{}, []string{
			"Clip/relu: ReLU x > Clip/relu", "Clip/power: Power Clip/relu > Clip/relu_2 { shift: -6 }",
			"Clip/relu_2: ReLU Clip/relu_2 > Clip/relu_2", "Clip: Eltwise Clip/relu Clip/relu_2 > clip { coeff: 1 coeff: -1 }",
		}},
		{"with ReLU6", clipped, Options{Layers: []Extension{"ReLU6", "Clip"}}, []string{"Clip: ReLU6 x > clip"}},
		{"with Swish", func(s sketch) *ir.Value { return s.op("Mul", s.op("Sigmoid", s.x), s.x) }, Options{Layers: []Extension{"Swish"}}, []string{
			"Mul: Swish x > mul",
		}},
		{"channel shuffle", shuffled, Options{}, []string{
			"Reshape/slice: Slice x > Reshape/slice Reshape/slice_2 { slice_point: 3 }",
			"Reshape/concat: Concat Reshape/slice Reshape/slice_2 > Reshape/concat { axis: 2 }",
			"Reshape: Reshape Reshape/concat > reshape_1 { shape { dim: 0 dim: 6 dim: 8 dim: 10 } }",
		}},
		{"with ShuffleChannel", shuffled, Options{Layers: []Extension{"ShuffleChannel"}}, []string{"Reshape: ShuffleChannel x > reshape_1 { group: 2 }"}},
	} {
		s := newSketch(2, 6, 8, 10)
		if n, faults := s.raise(t, c.options, c.build(s)); n == nil {
			t.Errorf("%s: %v", c.name, faults)
		} else if diff := cmp.Diff(c.want, outline(n)); diff != "" {
			t.Errorf("%s: %s", c.name, diff)
		}
	}
}

func TestOutputsAreTheBlobsThatNothingReads(t *testing.T) {
	s := newSketch(2, 3)
	s.input("idle", 4)
	inner := s.op("Tanh", s.x)
	n, faults := s.raise(t, Options{}, inner, s.op("Relu", inner), s.op("Identity", s.x))
	want := []string{"Tanh: TanH x > tanh_2", "Relu: ReLU tanh_2 > relu", "tanh: Split tanh_2 > tanh", "identity: Split x > identity", "silence: Silence idle >"}
	if diff := cmp.Diff(want, outline(n)); diff != "" || faults.Error() != "layer types: Input 2, ReLU 1, Silence 1, Split 2, TanH 1" {
		t.Error(diff, faults)
	}
}

func TestWeightsStayReferences(t *testing.T) {
	s := newSketch(2, 3, 4, 5)
	matrix := &ir.Tensor{Elem: ir.Float32, Dims: []int64{60, 7}, Ref: &ir.Ref{Path: "/never/read", Length: 60 * 7 * 4}}
	n, _ := s.raise(t, Options{}, s.op("MatMul", s.op("Flatten", s.x), matrix))
	want := []string{"MatMul: InnerProduct x > matmul { num_output: 7 bias_term: false transpose: true } [60 7]"}
	if diff := cmp.Diff(want, outline(n)); diff != "" || n.Layers[1].Blobs[0].Ref != matrix.Ref {
		t.Error(diff, n.Layers[1].Blobs[0].Ref)
	}
}

func TestEveryBlockerIsListed(t *testing.T) {
	s := newSketch(2, 3, 4, 5)
	free := s.input("free", 1, 3)
	free.Type.Shape[1] = ir.Free("width")
	y := s.op("Sigmoid", s.op("Erf", s.op("Transpose", s.op("Relu", s.x), ir.IntsAttr("perm", 0, 2, 3, 1))))
	_, faults := s.raise(t, Options{DenyLayers: []string{"Sigmoid"}}, y, s.op("Floor", s.op("Tanh", free)))
	wants := []string{`"free": [1, <width>]`, "layers=[Permute]", `extract: {outputs: ["transpose"]}`, "deny_layers forbids", "(Floor): Caffe has no layer"}
	if len(faults) != len(wants) {
		t.Fatal(faults)
	}
	for i, want := range wants {
		if !strings.Contains(faults[i].Error(), want) {
			t.Errorf("got %v, want %s", faults[i], want)
		}
	}
	if _, faults := s.raise(t, Options{DenyLayers: []string{"crop"}}, y); !strings.Contains(faults.Error(), `did you mean "Crop"`) {
		t.Errorf("got %v", faults)
	}
}

func TestManualIsCurrent(t *testing.T) {
	const page = "../../../../docs/onnx-to-caffe.md"
	doctest.Section(t, page, "operators", "`"+strings.Join(slices.Sorted(maps.Keys(operators)), "` `")+"`")
	table := []string{"| Name | Written for | Fields |", "|---|---|---|"}
	for _, name := range slices.Sorted(maps.Keys(extensions)) {
		table = append(table, fmt.Sprintf("| `%s` | %s | %s |", name, extensions[name].use, extensions[name].fields))
	}
	doctest.Section(t, page, "layers", strings.Join(table, "\n"))
}

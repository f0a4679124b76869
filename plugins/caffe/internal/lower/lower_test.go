package lower_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/plugins/caffe"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

func TestBlobsKeepTheirNames(t *testing.T) {
	x := input("x", 1, 2)
	for name, c := range map[string]struct {
		text, signature string
		want            values
	}{
		"the last write in place": {
			x + times("x -> a", 2) + times("a -> a", 3) + times("a -> y", 5),
			"x[1 2] -> y[1 2]", values{"a": {6, -12}, "y": {30, -60}},
		},
		"an input that is written in place": {x + times("x -> x", 2) +
			times("x -> y", 3), "x[1 2] -> y[1 2]", values{"y": {6, -12}}},
		"an input that ends as the output": {x + times("x -> x", 2), "x[1 2] -> x_out[1 2]", values{"x_out": {2, -4}}},
		"outputs that are one value": {
			x + layer("Split", "x -> a b") + layer("Dropout", "b -> b"),
			"x[1 2] -> a[1 2] b[1 2]", values{"a": {1, -2}, "b": {1, -2}},
		},
		"layers of one name or none": {
			x + times("x -> a", 2, `name: "same"`) + times("a -> b", 3, `name: "same"`) + times("b -> y", 5, `name: ""`),
			"x[1 2] -> y[1 2]", values{"b": {6, -12}, "y": {30, -60}},
		},
		"a blob named as a value on the way": {
			x + layer("Swish", "x -> a") + times("x -> a/Sigmoid", 2), "x[1 2] -> a[1 2] a/Sigmoid[1 2]",
			values{"a/Sigmoid": {2, -4}},
		},
		"a blob that is written twice": {x + times("x -> y", 2) + times("x -> y", 3), "x[1 2] -> y[1 2]", values{"y": {3, -6}}},
		"an input that nothing reads": {x + input("idle", 3) +
			times("x -> y", 2), "x[1 2] idle[3] -> idle[3] y[1 2]", values{"y": {2, -4}}},
	} {
		t.Run(name, func(t *testing.T) {
			m := source{text: c.text}.lower(t, nil)
			m.hasSignature(c.signature)
			m.gives(values{"x": {1, -2}}, c.want)
			named := map[string]bool{}
			for n := range m.Graph.Nodes() {
				if n.Name != "" && named[n.Name] {
					t.Errorf("two nodes are named %q", n.Name)
				}
				named[n.Name] = true
			}
		})
	}
}

func TestModelHasTheLowestVersionsAndEveryBlobsType(t *testing.T) {
	m := source{text: input("x", 2, 3, 4) + layer("Flatten", "x -> flat") + layer("TanH", "flat -> y")}.lower(t, nil)
	if m.IRVersion != 8 || len(m.Opsets) != 1 || m.Opsets.Version("") != 17 {
		t.Errorf("IR version %d and opsets %v, want 8 and only 17", m.IRVersion, m.Opsets)
	}
	if flat := m.Graph.Outputs()[0].Producer().Input(0); flat.Name() != "flat" || flat.Type.String() != "float32[2,12]" {
		t.Errorf("%s is %v", flat.Name(), flat.Type)
	}
}

func TestWeightsStayWhereTheyAre(t *testing.T) {
	path := filepath.Join(t.TempDir(), "weights")
	if err := os.WriteFile(path, make([]byte, 4<<10), 0o644); err != nil {
		t.Fatal(err)
	}
	onDisk := func(dims ...int64) *ir.Tensor {
		return &ir.Tensor{Elem: ir.Float32, Dims: dims, Ref: &ir.Ref{Path: path, Length: 4 << 10}}
	}
	m := source{
		text: input("x", 1, 1024, 1, 1) + layer("Scale", "x -> scaled") + layer("PReLU", "scaled -> bent") +
			dense("bent -> y", 1),
		weights: weights{"scaled": {onDisk(1024)}, "bent": {onDisk(1, 1, 1, 1024)}, "y": {onDisk(1, 1, 1, 1024)}},
	}.lower(t, nil)
	var got []string
	for _, v := range m.Graph.Initializers() {
		if v.Const.Ref == nil || v.Const.Ref.Path != path {
			t.Errorf("%s was copied", v.Name())
		}
		got = append(got, fmt.Sprint(v.Name(), v.Const.Dims))
	}
	if want := "[scaled/0[1024 1 1] bent/0[1024 1 1] y/0[1 1024]]"; fmt.Sprint(got) != want {
		t.Errorf("the constants are %v, want %s", got, want)
	}
}

func TestSharedWeightsAreHeldOnce(t *testing.T) {
	const shared = `param { name: "w" }`
	m := source{
		text:    input("x", 1, 2) + dense("x -> a", 2, shared) + dense("a -> b", 2, shared) + dense("b -> y", 2, shared),
		weights: weights{"a": {tensor([]int64{2, 2}, 9, 9, 9, 9)}, "b": {tensor([]int64{2, 2}, 0, 1, 2, 0)}},
	}.lower(t, nil)
	m.gives(values{"x": {1, 3}}, values{"a": {3, 2}, "b": {2, 6}, "y": {6, 4}})
	if count := len(m.Graph.Initializers()); count != 1 {
		t.Errorf("%d constants, want 1", count)
	}
}

func TestDoubleWeightsBecomeFloats(t *testing.T) {
	source{text: input("x", 1, 2) + layer("Scale", "x -> y"), weights: weights{"y": {ir.Vector(0.5, -3.0)}}}.
		lower(t, nil).gives(values{"x": {4, 2}}, values{"y": {2, -6}})
}

func TestSpareWeightsAreNamed(t *testing.T) {
	m := source{text: input("x", 1, 2) + times("x -> y", 2), weights: weights{"head": {vector(1)}}}.lower(t, nil)
	says(t, m.remarks, `0 warning spare-weights "head"`)
}

func TestShapeOptions(t *testing.T) {
	conv := layer("Convolution", "x -> conv", "convolution_param { num_output: 1 kernel_size: 3 pad: 1 bias_term: false }")
	s := source{
		text:    input("x", 10, 1, 0, 0) + input("extra", 10, 5) + conv + layer("Flatten", "conv -> y") + times("extra -> z", 2),
		weights: weights{"conv": {tensor([]int64{1, 1, 3, 3})}},
	}
	for want, o := range map[string]options{
		"x[10 1 x_2 x_3] extra[10 5] -> y[10 ?] z[10 5]": nil,
		"x[N 1 4 6] extra[N 5] -> y[N 24] z[N 5]":        {"batch": "N", "input_shapes": options{"x": []int{1, 1, 4, 6}}},
		"x[2 1 H W] -> conv[2 1 H W]":                    {"outputs": "conv", "input_shapes": options{"x": []any{2, 1, "H", "W"}}},
		"extra[3 5] -> z[3 5]":                           {"outputs": []string{"z", "z"}, "batch": 3},
	} {
		s.lower(t, o).hasSignature(want)
	}
}

func TestOutputsCutOffAnUnsupportedHead(t *testing.T) {
	s := source{text: input("x", 1, 2) + times("x -> body", 2) + layer("Region", "body ghost -> head") + dense("head -> y", 3)}
	m := s.lower(t, options{"outputs": "body"})
	m.hasSignature("x[1 2] -> body[1 2]")
	says(t, m.remarks)
}

func TestInputShapesDeclaresAMissingInput(t *testing.T) {
	source{text: times("x -> y", 2)}.lower(t, options{"input_shapes": options{"x": []int{2, 3}}}).hasSignature("x[2 3] -> y[2 3]")
}

// Whatever the text, lowering gives a sound model or a refusal.
func FuzzLower(f *testing.F) {
	paths, _ := filepath.Glob("../layers/testdata/*/*/model.prototxt")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	f.Add(trainingNet)
	f.Fuzz(func(t *testing.T, text string) { lowersSoundly(t, text) })
}

func lowersSoundly(t *testing.T, text string) {
	tree, err := prototxt.Parse(text, prototxt.Protobuf)
	if err != nil {
		return
	}
	h, m := formattest.New(t, caffe.Format), net.New(tree, net.BVLC).Model()
	h.WeightsOptional = true
	_ = h.Validate(m, "", nil) // only a panic is a fault
	if m, _ = h.Lower(m, nil); m != nil {
		if faults := ops.Check(m, h.Store); faults.Fails() {
			t.Errorf("%v\n%s", faults, text)
		}
	}
}

func BenchmarkLower(b *testing.B) {
	var text strings.Builder
	text.WriteString(input("b0", 1, 64, 56, 56))
	w, channels := weights{}, tensor([]int64{64})
	for i := range 100 {
		next := fmt.Sprint("b", i+1)
		inPlace := next + " -> " + next
		text.WriteString(layer("Convolution", fmt.Sprintf("b%d -> %s", i, next),
			"convolution_param { num_output: 64 kernel_size: 1 }") +
			layer("BatchNorm", inPlace, `name: "bn`+next+`"`) + layer("Scale", inPlace, `name: "scale`+next+`"`) +
			layer("ReLU", inPlace, `name: ""`))
		w[next], w["bn"+next], w["scale"+next] = []*ir.Tensor{tensor([]int64{64, 64, 1, 1}), channels},
			[]*ir.Tensor{channels, channels, vector(2)}, []*ir.Tensor{channels}
	}
	h, m := formattest.New(b, caffe.Format), source{text: text.String(), weights: w}.model(b)
	for b.Loop() {
		h.Must(h.Lower(m, nil))
	}
}

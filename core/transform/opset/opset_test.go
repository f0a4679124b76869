package opset

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/core/transform/transformtest"
	"github.com/pipeline/pipeline/internal/modeltext"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
	"github.com/pipeline/pipeline/sdk/option"
)

func parse(opset int64, text string) *ir.Model {
	return modeltext.Parse(opset, "input x float32[2,4,5,7] input n float32[N,3,H,W] "+text+" output y")
}

func move(t *testing.T, m *ir.Model, to int64) {
	t.Helper()
	if err := Apply(transformtest.Env(t), m, Options{Version: to}); err != nil {
		t.Fatal(err)
	}
	if got := m.Opsets.Version(""); got != to {
		t.Fatalf("the opset is %d, want %d", got, to)
	}
}

var conversions = []struct {
	from, to        int64
	text, operators string
}{
	{14, 13, `y = Relu(x)`, "Relu"},
	{13, 12, `y = Softmax(x) axis=1`, "Transpose Softmax Transpose"},
	{13, 9, `y = Softmax(x)`, "Softmax"},
	{12, 13, `y = Softmax(n)`, "Flatten Softmax Shape Reshape"},
	{12, 13, `a = GlobalMaxPool(n) y = LogSoftmax(a)`, "GlobalMaxPool LogSoftmax"},
	{7, 21, `y = Upsample(x) scales=[1.0,1.0,2.0,1.5]`, "Resize"},
	{7, 11, `y = Upsample(x) scales=[1.0,1.0,2.0,2.0] mode="linear"`, "Resize"},
	{10, 13, `y = Resize(x, [1.0,1.0,0.6,1.5])`, "Min Resize Max Resize"},
	{19, 9, `y = Resize(x, _, [2.0,3.0]) axes=[-1,2]`, "Upsample"},
	{13, 9, `y = Resize(x, _, _, [2,4,10,14])`, "Upsample"},
	{18, 13, `y = Resize(n, _, _, [4,9]) axes=[2,3] mode="linear"`, "Shape Concat Gather Resize"},
	{7, 18, `a = Slice(x) starts=[1] ends=[-1] axes=[3] y = Pad(a) pads=[0,0,1,0,0,0,0,2] value=2.0`, "Slice Pad"},
	{18, 9, `a = Slice(x, [1], [-1], [-1], [1]) y = Pad(a, [1,2], 2.0, [-2])`, "Slice Pad"},
	{9, 13, `a = Clip(x) max=1.0 b = Dropout(a) ratio=0.2 y, i = TopK(b) k=2`, "Clip Dropout TopK"},
	{13, 9, `a = Clip(x, _, 1.0) b = Dropout(a, 0.2, false) y, i = TopK(b, [2]) axis=-2`, "Clip Dropout TopK"},
	{13, 9, `top = ReduceMean(x) keepdims=0 y = Clip(x, 0.7, top)`, "ReduceMean Max Min"},
	{9, 18, `a = ReduceMean(x) axes=[1] b = Squeeze(a) axes=[1] c, y = Split(b)`, "ReduceMean Squeeze Split"},
	{18, 9, `a = ReduceMax(x, [-1]) b = Unsqueeze(a, [-1,0]) y = Concat(b, b) axis=-2`, "ReduceMax Unsqueeze Concat"},
	{18, 11, `y = ReduceSum(x) noop_with_empty_axes=1`, "Identity"},
	{18, 11, `a, y = Split(x) axis=-1 num_outputs=2`, "Split"},
	{18, 13, `a, y = Split(n) axis=2 num_outputs=2`, "Shape Gather Add Div Mul Sub Concat Split"},
	{15, 9, `y = Shape(n) start=-3 end=3`, "Shape Slice"},
	{13, 9, `a = Flatten(x) y = Gemm(a, float32[140,3])`, "Flatten Gemm"},
	{13, 9, `y = DepthToSpace(float32[1,8,2,3]) blocksize=2 mode="CRD"`, "Gather DepthToSpace"},
	{13, 9, `y = MaxPool(n) kernel_shape=[3,3] strides=[2,2] ceil_mode=1`, "MaxPool"},
	{13, 9, `y = AveragePool(x) kernel_shape=[4,3] strides=[2,2] pads=[1,1,1,1] ceil_mode=1 count_include_pad=1`, "Pad AveragePool"},
	{13, 11, `a = Transpose(x) perm=[0,1,3,2] i = ArgMax(x) axis=2 j = Transpose(i) perm=[0,1,3,2] y = GatherND(a, j) batch_dims=2`,
		"Transpose ArgMax Transpose Shape Slice Concat Gather Range Unsqueeze Expand Gather Range Unsqueeze Expand Concat GatherND"},
	{13, 9, `s = Shape(x) y = Clip(s, 3, 6)`, "Shape Greater Where Less Where"},
	{17, 21, `y = AveragePool(x) kernel_shape=[3,5] pads=[2,1,2,1] count_include_pad=1`, "Pad AveragePool"},
	{11, 13, `y = Resize(x, float32[0], [1.0,1.0,2.0,1.5]) coordinate_transformation_mode="tf_half_pixel_for_nn" nearest_mode="floor"`,
		"Resize"},
	{14, 11, `y = Trilu(n, -1)`, "Shape Gather Range Gather Range Unsqueeze Sub Less Where"},
	{14, 13, `a = Less(x, 0.5) y = Trilu(a) upper=0`, "Less Shape Gather Range Gather Range Unsqueeze Sub Greater Not And"},
	{14, 9, `y = HardSwish(x)`, "HardSigmoid Mul"},
	{20, 9, `y = Gelu(x)`, "Div Erf Add Mul Mul"},
	{20, 13, `y = Gelu(x) approximate="tanh"`, "Pow Mul Add Mul Tanh Add Mul Mul"},
	{17, 9, `y = LayerNormalization(x, float32[5,7], float32[5,7]) axis=-2`, "ReduceMean Sub Mul ReduceMean Add Sqrt Div Mul Add"},
	{16, 11, `y = LessOrEqual(x, 1.0)`, "Less Equal Or"},
	{13, 11, `y = If(true) then_branch={a = Unsqueeze(x, [0]) output a}
		else_branch={b = Unsqueeze(x, [1]) output b}`, "If Unsqueeze Unsqueeze"},
	{11, 13, `function F {input p q = Unsqueeze(p) axes=[1] output q} y = F(x)`, "F"},
	{13, 11, `function F {input p q = Softmax(p) axis=@along output q}
		a = F(x) along=1 y = F(a) along=-1`, "Transpose Softmax Transpose Softmax"},
}

func TestConversionsKeepResults(t *testing.T) {
	for _, c := range conversions {
		t.Run(fmt.Sprintf("%d to %d: %s", c.from, c.to, c.text), func(t *testing.T) {
			m := parse(c.from, c.text)
			want := transformtest.Sample(t, m, 5)
			move(t, m, c.to)
			if got := modeltext.Operators(m.Graph); got != c.operators {
				t.Errorf("got %s, want %s", got, c.operators)
			}
			transformtest.Same(t, transformtest.Sample(t, m, 5), want)
		})
	}
}

func TestAnyRouteKeepsResults(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		c := rapid.SampledFrom(conversions).Draw(r, "case")
		m, size := parse(c.from, c.text), rapid.Int64Range(3, 8).Draw(r, "size")
		want := transformtest.Sample(t, m, size)
		for _, to := range rapid.SliceOfN(rapid.Int64Range(max(min(c.from, c.to), oldestTarget), ops.Latest("")), 1, 3).Draw(r, "route") {
			if Apply(transformtest.Env(t), m, Options{Version: to}) != nil {
				return // what an earlier stop wrote may not go so far down
			}
			transformtest.Same(t, transformtest.Sample(t, m, size), want)
		}
	})
}

func TestEveryBlockerIsListed(t *testing.T) {
	m := parse(18, `input k int64[1]
		a = Round(x) b = Slice(x, [0], [4], [1], [2]) c = ReduceSum(x, k) d = Relu(k)
		e = Resize(x, _, [1.0,1.0,2.0,2.0]) mode="cubic" f = Reshape(float32[0,2], [2,0]) allowzero=1 y = Relu(x)`)
	blockers := diag.From(Apply(transformtest.Env(t), m, Options{Version: 9}), "")
	want := []string{"Round came in opset 11", "steps came in opset 10", "axes is not a constant", "is int64", "cubic", "allowzero"}
	if len(blockers) != len(want) {
		t.Fatalf("got %v", blockers)
	}
	for i, d := range blockers {
		if !strings.Contains(d.Message, want[i]) || d.Item == "" {
			t.Errorf("got %v, want %q and a node", d, want[i])
		}
	}
}

func TestRange(t *testing.T) {
	for _, c := range [][2]int64{{6, 13}, {13, 8}, {ops.Latest("") + 1, 13}} {
		if faults := diag.From(Apply(transformtest.Env(t), parse(c[0], `y = Relu(x)`), Options{Version: c[1]}), ""); len(faults) != 1 {
			t.Errorf("from %d to %d: got %v", c[0], c[1], faults)
		}
	}
	if limit := *option.Of[Options]().Properties["version"].Maximum; int64(limit) != ops.Latest("") {
		t.Errorf("the option goes up to %v, but the newest opset is %d", limit, ops.Latest(""))
	}
}

// The versions are those of the table in ONNX's docs/Versioning.md.
func TestIRVersionMatches(t *testing.T) {
	for to, want := range map[int64]int64{9: 4, 10: 5, 11: 6, 13: 7, 18: 8, 19: 9, 21: 10, 23: 11, 24: 12, 26: 13} {
		m := parse(16, `y = Relu(x)`)
		if move(t, m, to); m.IRVersion != want {
			t.Errorf("opset %d has IR version %d, want %d", to, m.IRVersion, want)
		}
	}
}

func TestInitializersStopBeingInputs(t *testing.T) {
	m := parse(8, `y = Add(x, 1.0)`)
	m.IRVersion = 3
	m.Graph.AddInput(m.Graph.Initializers()[0])
	if move(t, m, 13); len(m.Graph.Inputs()) != 2 {
		t.Errorf("the model has %d inputs, want 2", len(m.Graph.Inputs()))
	}
}

func TestChangesNameRealVersions(t *testing.T) {
	for v := range allChanges() {
		if s := ops.Lookup("", v.op, v.since); s == nil || s.Since != v.since {
			t.Errorf("%s has no version %d", v.op, v.since)
		}
	}
}

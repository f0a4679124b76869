package float16_test

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/core/transform/float16"
	"github.com/pipeline/pipeline/core/transform/transformtest"
	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// usualHalfError is what the conversion adds to most models. The default of verify leaves room for the rest.
const usualHalfError = 0.02

var constants = transformtest.Tensors{
	"w": transformtest.Noise(1, 300, 300), "image_scales": ir.Vector[float32](1, 1.1),
	"last": ir.Vector[int64](-1), "first": ir.Vector[int64](0),
	"yes": ir.Scalar(true),
}

func apply(t testing.TB, env transform.Env, m *ir.Model, o float16.Options) *ir.Model {
	t.Helper()
	if err := float16.Apply(env, m, o); err != nil {
		t.Fatal(err)
	}
	return transformtest.Reread(t, env, m)
}

// halves lists the model's own nodes that give float16, and its weights that are.
func halves(m *ir.Model) string {
	types, _ := ops.Infer(m, nil)
	var names []string
	for g := range m.Graphs() {
		for v := range g.Values() {
			if types.Of(v).Type.Elem != ir.Float16 {
				continue
			}
			if n := v.Producer(); n != nil && n.Name != "" {
				names = append(names, n.Name)
			} else if n == nil && (v.Const == nil || v.Const.Count() > 1) {
				names = append(names, v.Name())
			}
		}
	}
	return strings.Join(names, " ")
}

func TestWhatBecomesFloat16(t *testing.T) {
	for name, test := range map[string]struct{ model, want string }{
		"plain layers":             {"a = MatMul(x, w); y = Relu(a)", "w a y"},
		"Resize's scales":          {"a = Relu(x); y = Resize(a, _, image_scales)", "a y"},
		"computed scales":          {"s = Mul(image_scales, 2.0); y = Resize(x, _, s)", "y"},
		"Cast's to":                {"b = Greater(x, 0.0); c = Cast(b) to=1; y = Mul(c, x)", "c y"},
		"a Cast that does nothing": {"a = Relu(x); b = Cast(a) to=1; c = CastLike(b, a); y = Neg(c)", "a b c y"},
		"a size as a float":        {"s = Shape(x); f = Cast(s) to=1; h = Mul(f, 0.5); i = Cast(h) to=7; z = ConstantOfShape(i); y = Neg(z)", "z y"},
		"a Constant node":          {"c = Constant() value=tensor[1.0]; y = Add(x, c)", "c y"},
		"a type by attribute":      {"r = RandomUniformLike(x); y = Add(x, r)", "y"},
		"a sequence":               {"a = Relu(x); s = SequenceConstruct(a, a); c = ConcatFromSequence(s) axis=0; y = Neg(c)", "a y"},
		"a constant beyond 65504":  {"a = Mul(x, 1.0e6); b = MatMul(a, w); c = Tanh(b); y = Neg(c)", "w y"},
		"a mask":                   {"b = Less(x, 0.0); a = Where(b, -1.0e9, x); s = Softmax(a); y = MatMul(s, w)", "w y"},
		"no upper bound":           {"a = Clip(x, 0.0, 3.0e38); y = MatMul(a, w)", "w y"},
		"an epsilon":               {"a = Abs(x); b = Add(a, 1.0e-12); c = Sqrt(b); d = Div(x, c); y = Neg(d)", "a y"},
		"a long sum":               {"a = Abs(x); s = ReduceSum(a, last); y = Mul(s, 0.5)", "a"},
		"a short sum":              {"s = ReduceSum(x, first); y = Mul(s, 0.5)", "s y"},
		"a long mean":              {"s = ReduceMean(x) axes=[1]; y = Mul(s, 0.5)", "y"},
		"a norm":                   {"q = Mul(x, x); m = ReduceMean(q); r = Sqrt(m); i = Reciprocal(r); n = Mul(x, i); y = MatMul(n, w)", "w y"},
		"branches": {`a = Relu(x)
			i = If(yes) then_branch={t = MatMul(a, w); output t} else_branch={e = Mul(a, 1.0e6); output e}; y = Neg(i)`, "w a t"},
	} {
		t.Run(name, func(t *testing.T) {
			m := transformtest.Model(t, "input x float32[2,300];"+test.model+"; output y", constants)
			m = apply(t, transformtest.Env(t), m, float16.Options{KeepIO: true})
			if got := halves(m); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
			in, out := m.Graph.Inputs()[0], m.Graph.Outputs()[0]
			if in.Type.Elem != ir.Float32 || out.Type.Elem != ir.Float32 || out.Name() != "y" {
				t.Errorf("the model now takes %v and gives %q, %v", in.Type, out.Name(), out.Type)
			}
		})
	}
}

func TestOptions(t *testing.T) {
	const model = "input x float32[2,300]; a = MatMul(x, w); b = Relu(a); y = Sigmoid(b); big = Mul(y, 1.0e6); output y; output big"
	for want, o := range map[string]float16.Options{
		"x w a b y": {},
		"b":         {KeepIO: true, Keep: []string{"a", "Sigmoid", "Softmax"}},
	} {
		if got := halves(apply(t, transformtest.Env(t), transformtest.Model(t, model, constants), o)); got != want {
			t.Errorf("%+v: got %q, want %q", o, got, want)
		}
	}
	err := float16.Apply(transformtest.Env(t), transformtest.Model(t, model, constants), float16.Options{Keep: []string{"Sigmod"}})
	if err == nil || !strings.Contains(err.Error(), `did you mean "Sigmoid"?`) {
		t.Errorf("got %v", err)
	}
}

func TestElements(t *testing.T) {
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	// Ties go to even. The expected bits are those of IEEE 754's binary16.
	values := []float32{1, -2, 65504, 1 + 1.0/2048, 1 + 3.0/2048, 1.0 / (1 << 24), -inf, float32(math.Copysign(0, -1))}
	want := []uint16{0x3c00, 0xc000, 0x7bff, 0x3c00, 0x3c02, 0x0001, 0xfc00, 0x8000}
	const repeats = transform.ChunkLen/8 + 3
	env := transformtest.Env(t)
	m := apply(t, env, transformtest.Model(t, "input x float32[1]; y = Add(x, fits); z = Add(x, hidden); output y; output z", transformtest.Tensors{
		"fits": ir.Vector(slices.Repeat(values, repeats)...), "hidden": ir.Vector(slices.Repeat([]float32{nan, 65505, inf, nan}, 16)...),
	}), float16.Options{KeepIO: true})
	got, err := env.Store.Bytes(m.Graph.Initializers()[0].Const)
	if err != nil || !slices.Equal(rawbytes.As[uint16](got), slices.Repeat(want, repeats)) {
		t.Errorf("wrong elements, or %v", err)
	}
	if m.Graph.Initializers()[1].Const.Elem != ir.Float32 {
		t.Error("a number out of range hid among NaNs")
	}
}

func TestRandomGraphsKeepTheirResults(t *testing.T) {
	steps := []string{
		"Relu(%[1]s)", "Tanh(%[1]s)", "Add(%[1]s, %[2]s)", "Sub(%[1]s, 0.25)", "MatMul(%[1]s, small)", "Max(%[1]s, %[2]s)",
		"Mul(%[1]s, 1.0e6); %[3]s_ = Div(%[3]s, 1.0e6)", "Mul(%[1]s, 1.0e-9); %[3]s_ = Mul(%[3]s, 1.0e9)",
		"Cast(%[1]s) to=11; %[3]s_ = Cast(%[3]s) to=1",
	}
	env, inputs := transformtest.Env(t), transformtest.Tensors{"x": transformtest.Noise(2, 3, 4)}
	rapid.Check(t, func(r *rapid.T) {
		text, values := "input x float32[3,4]", []string{"x"}
		for i := range rapid.IntRange(1, 6).Draw(r, "length") {
			name, step := fmt.Sprint("v", i), rapid.SampledFrom(steps).Draw(r, "step")
			operand := rapid.SampledFrom(values)
			text += "; " + name + " = " + fmt.Sprintf(step, operand.Draw(r, "a"), operand.Draw(r, "b"), name)
			if strings.Contains(step, ";") {
				name += "_"
			}
			values = append(values, name)
		}
		text += fmt.Sprintf("; y = Add(x, %[1]s); output y; output %[1]s", values[len(values)-1])
		m := transformtest.Model(t, text, transformtest.Tensors{"small": transformtest.Noise(3, 4, 4)})
		want := transformtest.Run(t, env, m, inputs, "y")
		m = apply(t, env, m, float16.Options{KeepIO: true})
		if off := transformtest.Deviation(transformtest.Run(t, env, m, inputs, "y"), want); !(off < usualHalfError) {
			r.Fatalf("%s: off by %v", text, off)
		}
	})
}

func BenchmarkWeights(b *testing.B) {
	env, block := transformtest.Env(b), transformtest.Noise(1, 2048, 2048)
	weights, err := env.Store.Write(ir.Float32, block.Dims, func(w io.Writer) error {
		_, err := w.Write(block.Raw)
		return err
	})
	if err != nil {
		b.Fatal(err)
	}
	b.SetBytes(2 * weights.Size())
	for b.Loop() {
		m := transformtest.Model(b, "input x float32[1,2048]; a = MatMul(x, v); y = MatMul(a, w); output y",
			transformtest.Tensors{"v": weights, "w": weights})
		apply(b, env, m, float16.Options{})
	}
}

package quantize_test

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/core/npz"
	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/core/transform/quantize"
	"github.com/pipeline/pipeline/core/transform/transformtest"
	"github.com/pipeline/pipeline/sdk/ir"
)

type tensors = transformtest.Tensors

func apply(t *testing.T, env transform.Env, m *ir.Model, calibration ...string) *ir.Model {
	t.Helper()
	if err := quantize.Apply(env, m, quantize.Options{Calibration: calibration}); err != nil {
		t.Fatal(err)
	}
	return transformtest.Reread(t, env, m)
}

func sampleFile(t *testing.T, arrays tensors) string {
	var file bytes.Buffer
	path := filepath.Join(t.TempDir(), "sample.npz")
	err := npz.Write(&file, nil, arrays)
	if err == nil {
		err = os.WriteFile(path, file.Bytes(), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func initializer[T ir.Element](t *testing.T, env transform.Env, m *ir.Model, name string) []T {
	t.Helper()
	for _, v := range m.Graph.Initializers() {
		if values, err := ir.Read[T](env.Store, v.Const); v.Name() == name && err == nil {
			return values
		}
	}
	t.Fatalf("no %q among %s", name, transformtest.Names(m.Graph.Initializers()))
	return nil
}

func TestScalesFollowTheOutputChannels(t *testing.T) {
	// The largest magnitudes are 127 times 2 and 4 by row, and times 1, 2 and 4 by column.
	values := []float32{127, -254, 3, -2.5, 5, 508}
	for name, test := range map[string]struct {
		model  string
		dims   []int64
		scales []float32
		steps  []int8
	}{
		"MatMul":          {"input x float32[5,2]; y = MatMul(x, w)", []int64{2, 3}, []float32{1, 2, 4}, []int8{127, -127, 1, -2, 2, 127}},
		"Gemm":            {"input x float32[5,2]; y = Gemm(x, w)", []int64{2, 3}, []float32{1, 2, 4}, []int8{127, -127, 1, -2, 2, 127}},
		"transposed Gemm": {"input x float32[5,3]; y = Gemm(x, w) transB=1", []int64{2, 3}, []float32{2, 4}, []int8{64, -127, 2, -1, 1, 127}},
		"Conv":            {"input x float32[5,3,7]; y = Conv(x, w)", []int64{2, 3, 1}, []float32{2, 4}, []int8{64, -127, 2, -1, 1, 127}},
		"ConvTranspose":   {"input x float32[5,2,7]; y = ConvTranspose(x, w)", []int64{2, 3, 1}, []float32{1, 2, 4}, []int8{127, -127, 1, -2, 2, 127}},
		"a batch":         {"input x float32[5,2]; y = MatMul(x, w)", []int64{1, 2, 3}, []float32{4}, []int8{32, -64, 1, -1, 1, 127}},
		"shared both ways": {
			"input x float32[5,2]; a = Gemm(x, w); y = Gemm(a, w) transB=1", []int64{2, 3}, []float32{4}, []int8{32, -64, 1, -1, 1, 127},
		},
		"in a branch": {
			"input x float32[5,2]; y = If(yes) then_branch={a = MatMul(x, w); output a} else_branch={b = Gemm(x, w); output b}",
			[]int64{2, 3}, []float32{1, 2, 4}, []int8{127, -127, 1, -2, 2, 127},
		},
	} {
		env := transformtest.Env(t)
		m := apply(t, env, transformtest.Model(t, test.model+"; output y",
			tensors{"w": ir.NewTensor(test.dims, values), "yes": ir.Scalar(true)}))
		scales, steps := initializer[float32](t, env, m, "w_scale"), initializer[int8](t, env, m, "w_quantized")
		if !slices.Equal(scales, test.scales) || !slices.Equal(steps, test.steps) {
			t.Errorf("%s: got %v times %v, want %v times %v", name, steps, scales, test.steps, test.scales)
		}
	}
}

func TestEachWeightIsWithinHalfAStep(t *testing.T) {
	env := transformtest.Env(t)
	rapid.Check(t, func(r *rapid.T) {
		// The largest have channels that straddle the chunks in which weights are streamed.
		dims := []int64{3, rapid.Int64Range(1, 5).Draw(r, "channels"), rapid.SampledFrom([]int64{1, 7, 7919}).Draw(r, "kernel")}
		w := transformtest.Noise(rapid.Uint64().Draw(r, "seed"), dims...)
		m := apply(t, env, transformtest.Model(t, "input x float32[1,3,2]; y = ConvTranspose(x, w); output y", tensors{"w": w}))
		want, _ := ir.Read[float32](env.Store, w)
		scales, steps := initializer[float32](t, env, m, "w_scale"), initializer[int8](t, env, m, "w_quantized")
		for i, x := range want {
			if off := x/scales[int64(i)/dims[2]%dims[1]] - float32(steps[i]); max(off, -off) > 0.5 {
				r.Fatalf("element %d is off by %v steps", i, off)
			}
		}
	})
}

func TestCalibration(t *testing.T) {
	// The second channel's weights have died, so its bias would overflow an int32 in their steps.
	env := transformtest.Env(t)
	m := transformtest.Model(t, "input x float32[1,2]; a = Gemm(x, w, b); r = Relu(a); y = MatMul(r, v); output y", tensors{
		"w": ir.NewTensor([]int64{2, 2}, []float32{1, 1e-12, -1, 0}), "b": ir.Vector[float32](0, 100), "v": transformtest.Noise(1, 2, 3),
	})
	input := tensors{"x": ir.NewTensor([]int64{1, 2}, []float32{40, -20})}
	want := transformtest.Run(t, env, m, input, "y")
	m = apply(t, env, m,
		sampleFile(t, tensors{"x": ir.NewTensor([]int64{2, 2}, []float32{0, 0, 200, -55})}), // two samples, stacked
		sampleFile(t, tensors{"x": ir.NewTensor([]int64{1, 2}, []float32{-55, 7})}))
	for name, zero := range map[string]int8{"x": -128 + 55, "r": -128} {
		scale, got := initializer[float32](t, env, m, name+"_scale")[0], initializer[int8](t, env, m, name+"_zero_point")[0]
		if math.Abs(float64(scale-1)) > 1e-6 || got != zero {
			t.Errorf("%s spans 255 and has its zero at %d, but got the scale %v and %d", name, zero, scale, got)
		}
	}
	if off := transformtest.Deviation(transformtest.Run(t, env, m, input, "y"), want); off > 0.01 {
		t.Errorf("off by %v", off)
	}
}

func TestBiasMakesUpForRoundedWeights(t *testing.T) {
	// Each 0.4 rounds to 0. The input is the same everywhere, so a bias can make up for all of that.
	for model, test := range map[string]struct {
		weight, input *ir.Tensor
		want          []float32
	}{
		"input x float32[1,2]; y = Gemm(x, w, b)": {
			ir.NewTensor([]int64{2, 2}, []float32{127, 0.4, 0.4, 127}), ir.NewTensor([]int64{1, 2}, []float32{5, 255}),
			[]float32{737, 32387},
		},
		"input x float32[1,2,2]; y = Conv(x, w, b) group=2": {
			ir.NewTensor([]int64{2, 1, 2}, []float32{127, 0.4, 0.4, 127}), ir.NewTensor([]int64{1, 2, 2}, []float32{5, 5, 255, 255}),
			[]float32{637, 32487},
		},
	} {
		env, input := transformtest.Env(t), tensors{"x": test.input}
		m := apply(t, env, transformtest.Model(t, model+"; output y",
			tensors{"w": test.weight, "b": ir.Vector[float32](0, 0)}), sampleFile(t, input))
		if got := transformtest.Run(t, env, m, input, "y"); transformtest.Deviation(got, test.want) > 1e-5 {
			t.Errorf("%s: got %v, want %v", model, got, test.want)
		}
	}
}

func TestOldOpsetsAreRaised(t *testing.T) {
	m := transformtest.Model(t, "input x float32[1,2]; y = MatMul(x, w); output y", tensors{"w": transformtest.Noise(1, 2, 3)})
	m.Opsets.Set("", 9)
	if got := apply(t, transformtest.Env(t), m).Opsets.Version(""); got != 13 {
		t.Errorf("got opset %d", got)
	}
}

func TestRefusals(t *testing.T) {
	sound := transformtest.Noise(1, 2, 3)
	for want, test := range map[string]struct {
		weight *ir.Tensor
		sample tensors
	}{
		"an infinity or a NaN":    {ir.NewTensor([]int64{2, 1}, []float32{float32(math.NaN()), 1}), tensors{"x": transformtest.Noise(2, 1, 2)}},
		`input "x": is missing`:   {sound, tensors{"arr_0": transformtest.Noise(2, 1, 2)}},
		"sample.npz: input \"x\"": {sound, tensors{"x": transformtest.Noise(2, 1, 5)}},
		"float64":                 {sound, tensors{"x": ir.NewTensor([]int64{1, 2}, []float64{1, 2})}},
	} {
		m := transformtest.Model(t, "input x float32[1,2]; a = MatMul(x, w); y = Neg(a); output y", tensors{"w": test.weight})
		err := quantize.Apply(transformtest.Env(t), m, quantize.Options{Calibration: []string{sampleFile(t, test.sample)}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

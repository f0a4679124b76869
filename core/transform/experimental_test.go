package transform_test

import (
	"slices"
	"testing"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/core/transform/transformtest"
	"github.com/pipeline/pipeline/internal/modeltext"
	"github.com/pipeline/pipeline/sdk/ir"
)

func TestReplaceExperimental(t *testing.T) {
	x := ir.NewTensor([]int64{1, 2, 2, 3}, []float32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11})
	// The results are ONNX Runtime's.
	for node, want := range map[string][]float32{
		`ImageScaler(x) scale=2.0 bias=[1.0,-1.0]`: {1, 3, 5, 7, 9, 11, 11, 13, 15, 17, 19, 21},
		`Affine(x) alpha=-1.0 beta=3.0`:            {3, 2, 1, 0, -1, -2, -3, -4, -5, -6, -7, -8},
		`Crop(x) border=[1,0,0,1]`:                 {1, 2, 7, 8},
		`Crop(x) border=[0,1,0,0] scale=[1,2]`:     {3, 4, 9, 10},
	} {
		env, m := transformtest.Env(t), modeltext.Parse(7, "input x float32[1,2,2,3] y = "+node+" output y")
		transform.ReplaceExperimental(m, env.Store)
		got := transformtest.Run(t, env, transformtest.Reread(t, env, m), transformtest.Tensors{"x": x}, "y")
		if !slices.Equal(got, want) {
			t.Errorf("%s gives %v, want %v", node, got, want)
		}
	}
}

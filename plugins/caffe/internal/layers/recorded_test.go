package layers_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/core/npz"
	"github.com/pipeline/pipeline/plugins/caffe"
	"github.com/pipeline/pipeline/plugins/caffe/internal/layers"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// recordings are nets with what real Caffe computes, or numpy for the layers that it lacks.
// docs/conformance.md says how to record them.
func recordings(t *testing.T) []string { return must(filepath.Glob("testdata/*/*/model.prototxt"))(t) }

func TestLayersGiveTheRecordedResults(t *testing.T) {
	for _, path := range recordings(t) {
		folder := filepath.Dir(path)
		inputs := must(npz.ReadFile(filepath.Join(folder, "inputs.npz")))(t)
		want := must(npz.ReadFile(filepath.Join(folder, "outputs.npz")))(t)
		variants := map[string]formattest.Options{"declared": nil, "free": {"input_shapes": freed(folder, inputs)}}
		for shapes, options := range variants {
			t.Run(strings.TrimPrefix(filepath.ToSlash(folder), "testdata/")+"/"+shapes, func(t *testing.T) {
				h := formattest.New(t, caffe.Format)
				m := h.Must(h.Lower(h.Must(h.Decode(path, nil)), options))
				if faults := ops.Check(m, h.Store); len(faults) > 0 {
					t.Fatal(faults)
				}
				got := must(must(interp.New(m, h.Store))(t).Run(t.Context(), inputs))(t)
				for name := range got {
					if want[name] == nil && inputs[name] == nil {
						t.Errorf("%s is an output too", name)
					}
				}
				for name := range want {
					compare(t, h.Store, name, got[name], want[name])
				}
			})
		}
	}
}

// needFixedSizes are the nets with a layer that reads its bottom's height and width.
var needFixedSizes = []string{"pooling", "convolution", "proposal"}

// freed returns the inputs' shapes with a name for the first dimension, and for an image's last two.
func freed(folder string, inputs map[string]*ir.Tensor) map[string][]any {
	shapes := map[string][]any{}
	for name, input := range inputs {
		for axis, size := range input.Dims {
			var dim any = size
			spatial := axis > 1 && len(input.Dims) == 4 && !slices.Contains(needFixedSizes, filepath.Base(folder))
			if spatial || axis == 0 && size > 1 {
				dim = fmt.Sprintf("size%d", size)
			}
			shapes[name] = append(shapes[name], dim)
		}
	}
	return shapes
}

func compare(t *testing.T, store *ir.Store, name string, got, want *ir.Tensor) {
	t.Helper()
	if got == nil || !slices.Equal(got.Dims, want.Dims) {
		t.Errorf("%s is %v, want %v", name, got, want.Type())
		return
	}
	values := must(ir.Read[float32](store, got))(t)
	for i, expected := range must(ir.Read[float32](store, want))(t) {
		if difference := math.Abs(float64(values[i] - expected)); !(difference <= 2e-5*max(1, math.Abs(float64(expected)))) {
			t.Errorf("%s[%d] is %v, want %v", name, i, values[i], expected)
			return
		}
	}
}

func TestEveryLayerHasARecording(t *testing.T) {
	var all string
	for _, path := range recordings(t) {
		all += string(must(os.ReadFile(path))(t))
	}
	for _, kind := range layers.Table() {
		if !strings.Contains(all, fmt.Sprintf("type: %q", kind.Type)) && !strings.HasPrefix(kind.Note, "As Normalize") {
			t.Errorf("no net under testdata has a %s layer", kind.Type)
		}
	}
}

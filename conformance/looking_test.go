package conformance

import (
	"encoding/json"
	"encoding/xml"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pipeline/pipeline/core/inspect"
	"github.com/pipeline/pipeline/core/npz"
)

func TestEveryModelCanBeLookedAt(t *testing.T) {
	picture := filepath.Join(t.TempDir(), "model.svg")
	for _, family := range []string{"onnx", "caffe", "mycaffe", "bees"} {
		for _, c := range corpusCases(t, family) {
			for _, args := range [][]string{{"inspect", c.Path, "--layers"}, {"diff", c.Path, c.Path}, {"graph", c.Path, picture}} {
				if result := pipeline(t, args...); result.ExitCode != 0 {
					t.Errorf("%s of %s: %s%s", args[0], c.ID, result.Stdout, result.Stderr)
				}
			}
			if err := xml.Unmarshal(must(os.ReadFile(picture))(t), new(struct{})); err != nil {
				t.Errorf("the picture of %s: %v", c.ID, err)
			}
		}
	}
}

// The nets are inspected without their weights, and held against the blobs that Caffe computed.
func TestInspectGivesCaffesShapes(t *testing.T) {
	compared := 0
	for _, c := range corpusCases(t, "caffe") {
		if c.oracle() != "caffe" {
			continue
		}
		var report inspect.Report
		noError(t, json.Unmarshal([]byte(pipeline(t, "inspect", c.Path, "--weights", "none", "--json").Stdout), &report))
		blobs := must(npz.ReadFile(filepath.Join(c.reference(t), "taps.npz")))(t)
		maps.Copy(blobs, must(npz.ReadFile(filepath.Join(c.reference(t), "outputs.npz")))(t))
		for _, layer := range report.Layers {
			for _, top := range layer.Outputs {
				if blob := blobs[top.Name]; blob != nil && top.Shape != nil && allSizes(top.Shape) {
					if compared++; top.Type != blob.Type().String() {
						t.Errorf("%s: %q is %s, and in Caffe %v", c.ID, top.Name, top.Type, blob.Type())
					}
				}
			}
		}
	}
	if t.Logf("%d blobs", compared); compared == 0 {
		t.Error("no blob was compared")
	}
}

func allSizes(shape []any) bool {
	return !slices.ContainsFunc(shape, func(dim any) bool {
		_, isSize := dim.(float64)
		return !isSize
	})
}

func TestDiffFindsNothingAcrossFormats(t *testing.T) {
	for _, c := range corpusCases(t, "caffe") {
		if c.trainedWeights() == "" {
			continue
		}
		for _, name := range []string{"model.npk", "model.onnx", "model.prototxt"} {
			if other, err := converted(t, c.Path, []string{name}); err == nil {
				if result := pipeline(t, "diff", c.Path, other); result.ExitCode != 0 {
					t.Errorf("%s against its %s: %s%s", c.ID, name, result.Stdout, result.Stderr)
				}
			}
		}
	}
}

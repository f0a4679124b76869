package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/internal/modeltext"
	"github.com/pipeline/pipeline/sdk/ir"
)

// exportedModel writes, in a folder of its own, a model that flattens as exporters spell it.
func exportedModel(t *testing.T) (path string) {
	wire, err := ir.Marshal(modeltext.Parse(17, `input x float32[N,3,4,5]
		shape = Shape(x); batch = Gather(shape, [0]); target = Concat(batch, [-1]) axis=0
		flat = Reshape(x, target); y = MatMul(flat, float32[60,7]); output y float32[N,7]`))
	if path = filepath.Join(t.TempDir(), "model.onnx"); err == nil {
		err = os.WriteFile(path, wire, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func mustConvert(t *testing.T, args ...string) string {
	output, err := exec.CommandContext(t.Context(), "pipeline", append([]string{"convert"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

func TestShapeArithmeticIsFoldedForCaffe(t *testing.T) {
	log := mustConvert(t, exportedModel(t), filepath.Join(t.TempDir(), "net.prototxt"), "--verify")
	if want := "layer types: InnerProduct 1, Input 1\n"; !strings.Contains(log, want) {
		t.Errorf("want %q in:\n%s", want, log)
	}
}

// A folder's time shows even a file that was made and removed again.
func TestNothingIsWrittenBesideTheInput(t *testing.T) {
	model, past := exportedModel(t), time.Unix(1e9, 0)
	if err := os.Chtimes(filepath.Dir(model), past, past); err != nil {
		t.Fatal(err)
	}
	mustConvert(t, model, filepath.Join(t.TempDir(), "out.onnx"), "--stage", "float16", "--verify")
	if info, err := os.Stat(filepath.Dir(model)); err != nil || !info.ModTime().Equal(past) {
		t.Errorf("the input's folder has changed, or %v", err)
	}
}

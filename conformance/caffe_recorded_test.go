package conformance

import (
	"os"
	"path/filepath"
	"testing"
)

// The nets whose results are committed beside the layer table, under the name of what computed
// them, give those results in ONNX Runtime too, and the committed results are the reference's.
// UPDATE_RECORDINGS=1 records them again.
func TestRecordedCaffeLayers(t *testing.T) {
	oracle(t, "onnx")
	verdicts := newTally(t)
	for _, text := range must(filepath.Glob("../plugins/caffe/internal/layers/testdata/*/*/model.prototxt"))(t) {
		committed := must(filepath.Abs(filepath.Dir(text)))(t)
		source, name := filepath.Base(filepath.Dir(committed)), filepath.Base(committed)
		t.Run(source+"/"+name, func(t *testing.T) {
			fresh := t.TempDir()
			noError(t, os.WriteFile(filepath.Join(fresh, "model.prototxt"), must(os.ReadFile(text))(t), 0o644))
			if source == "caffe" {
				runScript(t, "caffe", "caffe_reference.py", fresh, fresh)
			} else {
				noError(t, oracle(t, "onnx").call(nil, "fork_reference.record", fresh, fresh, 0))
			}
			if os.Getenv("UPDATE_RECORDINGS") != "" {
				for _, file := range []string{"model.caffemodel", "inputs.npz", "outputs.npz"} {
					noError(t, os.WriteFile(filepath.Join(committed, file), must(os.ReadFile(filepath.Join(fresh, file)))(t),
						0o644))
				}
			}
			model := filepath.Join(t.TempDir(), "model.onnx")
			if run := pipeline(t, "convert", text, model); run.ExitCode != 0 {
				t.Fatal(run.Stderr)
			}
			verdicts.judged(t, name+", as recorded now", judge(t, model, fresh, 1e-4))
			verdicts.judged(t, name+", as committed", judge(t, model, committed, 1e-4))
		})
	}
}

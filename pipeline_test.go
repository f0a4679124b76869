package pipeline_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline"
	"github.com/pipeline/pipeline/plugins/caffe"
	"github.com/pipeline/pipeline/plugins/onnx"
)

var runner *pipeline.Runner

func TestMain(m *testing.M) {
	runner = pipeline.New(caffe.Format, onnx.Format)
	m.Run()
}

func TestRun(t *testing.T) {
	folder := t.TempDir()
	file := filepath.Join(folder, "pipeline.yaml")
	const text = `{input: [tinynet.prototxt, missing.prototxt], state: state, jobs: 1, stages: [encode: {path: "${name}.onnx"}]}`
	if err := os.CopyFS(folder, os.DirFS("examples/models")); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, skipped := range []bool{false, true} {
		jobs, err := runner.Run(t.Context(), file)
		if err != nil || len(jobs) != 2 {
			t.Fatalf("got %v, %v", jobs, err)
		}
		if good := jobs[0]; good.Skipped != skipped || !slices.Equal(good.Outputs, []string{filepath.Join(folder, "tinynet.onnx")}) {
			t.Errorf("got %+v", good)
		}
		if err := jobs[1].Diagnostics.Err(); err == nil || !strings.Contains(err.Error(), "no such file") {
			t.Errorf("a missing input gives %v", err)
		}
	}
}

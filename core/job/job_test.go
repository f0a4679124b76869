package job_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/builtin"
	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/plugins/caffe"
	"github.com/pipeline/pipeline/plugins/onnx"
	"github.com/pipeline/pipeline/plugins/pickle"
)

var builtins []host.Builtin

func TestMain(m *testing.M) {
	builtins = builtin.Register(caffe.Format, onnx.Format, pickle.Format)
	m.Run()
}

// run decodes a file, and then calls use.
func run(t *testing.T, input string, use func(*job.Job) error) *job.Result {
	engine := job.NewEngine(host.Config{Builtins: builtins})
	defer engine.Close()
	decode := func(j *job.Job) error { return j.Decode("", nil) }
	return engine.Run(t.Context(), job.Spec{Input: input, Stages: []job.Stage{{Name: "decode", Run: decode}, {Name: "use", Run: use}}})
}

// example copies the example model, and returns its prototxt.
func example(t *testing.T) string {
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS("../../examples/models")); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(folder, "tinynet.prototxt")
}

func codes(r *job.Result) (codes []string) {
	for _, d := range r.Diagnostics {
		codes = append(codes, d.Severity.String()+" "+d.Code)
	}
	return codes
}

func TestAnEmptyCompanionIsBlamedOnlyForItsOwnFaults(t *testing.T) {
	input := example(t)
	empty := filepath.Join(filepath.Dir(input), "empty.data")
	if err := os.WriteFile(empty, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for failure, want := range map[string][]string{
		"empty.data is too short": {"error input.empty"},
		"the disk is full":        {"warning input.empty", "error job.failed"},
	} {
		r := run(t, input, func(j *job.Job) error { return errors.Join(j.Reads(empty), errors.New(failure)) })
		if !slices.Equal(codes(r), want) {
			t.Errorf("%s: got %v", failure, r.Diagnostics)
		}
	}
}

func TestAnInputThatChangesPublishesNothing(t *testing.T) {
	input := example(t)
	output := filepath.Join(filepath.Dir(input), "out", "net.npk")
	r := run(t, input, func(j *job.Job) error {
		return errors.Join(j.Encode(output, "", nil), os.WriteFile(input, []byte(`name: "other"`), 0o600))
	})
	if _, err := os.Stat(filepath.Dir(output)); err == nil || !slices.Equal(codes(r), []string{"error input.changed"}) {
		t.Errorf("got %v, and for the output's folder %v", r.Diagnostics, err)
	}
}

func TestCheckEncodeFindsDamagedWeights(t *testing.T) {
	input := example(t)
	packed := input + ".npk"
	run(t, input, func(j *job.Job) error { return j.Encode(packed, "", nil) })
	data, err := os.ReadFile(packed)
	if err != nil {
		t.Fatal(err)
	}
	data[len(data)-300] ^= 1 // the weights come last
	if err := os.WriteFile(packed, data, 0o600); err != nil {
		t.Fatal(err)
	}
	r := run(t, packed, func(j *job.Job) error { return j.CheckEncode("caffe", nil) })
	if r.FailedStage != "use" || !strings.Contains(r.Diagnostics.Error(), "checksum") {
		t.Errorf("got %v in %s", r.Diagnostics, r.FailedStage)
	}
}

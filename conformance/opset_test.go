package conformance

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/core/transform/opset"
	"github.com/pipeline/pipeline/plugins/onnx"
	"github.com/pipeline/pipeline/sdk/formattest"
)

// judgeOpsets converts a file to several opsets. The stage may refuse to go down, but not up.
func judgeOpsets(t *testing.T, verdicts *tally, c corpusCase, versions []int, flags ...string) {
	out := filepath.Join(t.TempDir(), "model.onnx")
	for _, version := range versions {
		id, stage := fmt.Sprintf("%s at %d", c.ID, version), fmt.Sprintf("opset: {version: %d}", version)
		switch run := pipeline(t, append([]string{"convert", c.Path, out, "--stage", stage}, flags...)...); {
		case run.ExitCode == 0:
			verdicts.judged(t, id, judge(t, out, c.reference(t), defaultTolerance))
		case strings.Contains(run.Stderr, "cannot go to opset") && version < 21:
			verdicts.refused(t, id, run.Stderr)
		default:
			verdicts.judged(t, id, errors.New(run.Stderr))
		}
	}
}

func TestOpsetONNXCorpus(t *testing.T) {
	verdicts := newTally(t)
	for _, c := range corpusCases(t, "onnx") {
		judgeOpsets(t, verdicts, c, []int{9, 11, 13, 18, 21})
	}
}

func TestOpsetCaffeCorpus(t *testing.T) {
	verdicts := newTally(t)
	for i, c := range corpusCases(t, "caffe") {
		if c.oracle() != "" && (!testing.Short() || i%8 == 0) {
			judgeOpsets(t, verdicts, c, []int{11, 13, 21}, "--weights", c.weights(t))
		}
	}
}

// Each of the onnx package's models goes down as far as it can and then up again, and is judged at
// every stop. That happens in this process, since there are thousands.
func TestOpsetBackendModels(t *testing.T) {
	verdicts, folder, h := newTally(t), t.TempDir(), formattest.New(t, onnx.Format)
	env := transform.Env{Context: t.Context(), Store: h.Store, Log: hclog.NewNullLogger()}
	for i, path := range must(filepath.Glob(filepath.Join(backendData(t), "*", "*", "model.onnx")))(t) {
		for _, bake := range []bool{false, true} {
			name := fmt.Sprintf("%s-%v", filepath.Base(filepath.Dir(path)), bake)
			prepared, usable := filepath.Join(folder, name), false
			if testing.Short() && i%10 != 0 ||
				oracle(t, "onnx").call(&usable, "simplify_peer.prepare_backend_case", filepath.Dir(path), prepared, bake) != nil || !usable {
				continue
			}
			last := filepath.Join(prepared, "model.onnx")
			for stop, version := range []int64{19, 17, 13, 12, 10, 9, 11, 13, 21, 24} {
				m, id := h.Must(h.Decode(last, nil)), fmt.Sprintf("%s at %d, stop %d", name, version, stop)
				if from := m.Opsets.Version(""); from < 7 || from == version {
					continue
				}
				if err := opset.Apply(env, m, opset.Options{Version: version}); err != nil {
					verdicts.refused(t, id, err.Error())
					continue
				}
				last = filepath.Join(prepared, fmt.Sprint(stop, ".onnx"))
				problem := h.Encode(m, last, nil).Err()
				if problem == nil {
					problem = judge(t, last, prepared, defaultTolerance)
				}
				// ONNX Runtime lacks kernels for many types at older opsets, and for float16 it may abort.
				// The checker has passed the model by then.
				if problem == nil || !strings.HasPrefix(problem.Error(), "NotImplemented") && !errors.Is(problem, errOracleDied) {
					verdicts.judged(t, id, problem)
				}
			}
		}
	}
}

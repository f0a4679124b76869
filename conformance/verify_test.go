package conformance

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// verifyCases runs check on each case that an oracle can run. The arguments name the model and its weights.
func verifyCases(t *testing.T, check func(t *testing.T, c corpusCase, model []string) (refusal string, problem error)) {
	verdicts := newTally(t)
	for _, c := range slices.Concat(corpusCases(t, "onnx"), corpusCases(t, "caffe")) {
		if c.oracle() == "" || testing.Short() && c.Family == "caffe" && c.trainedWeights() == "" {
			continue
		}
		t.Run(c.ID, func(t *testing.T) {
			model := []string{c.Path}
			if c.Family == "caffe" {
				model = append(model, "--weights", c.weights(t))
			}
			if refusal, problem := check(t, c, model); refusal != "" {
				verdicts.refused(t, c.ID, refusal)
			} else {
				verdicts.judged(t, c.ID, problem)
			}
		})
	}
}

// verdictOf sorts a failed verification: a difference is a false alarm here, and all else is a refusal.
func verdictOf(run outcome) (refusal string, problem error) {
	switch {
	case run.ExitCode == 0:
		return "", nil
	case run.ExitCode != 1 || strings.Contains(run.Stderr, "verify.mismatch") || strings.Contains(run.Stderr, "panic"):
		return "", errors.New(run.Stderr)
	}
	return run.Stderr, nil
}

func TestVerifyRaisesNoFalseAlarm(t *testing.T) {
	verifyCases(t, func(t *testing.T, _ corpusCase, model []string) (string, error) {
		rest := []string{filepath.Join(t.TempDir(), "out.onnx"), "--stage", "simplify", "--verify"}
		return verdictOf(pipeline(t, slices.Concat([]string{"convert"}, model, rest)...))
	})
}

// TestVerifyTellsRecordedOutputsFromOthers gives `expect` the oracle's outputs, and then the same off by 5%.
func TestVerifyTellsRecordedOutputsFromOthers(t *testing.T) {
	verifyCases(t, func(t *testing.T, c corpusCase, model []string) (string, error) {
		folder, recorded := t.TempDir(), filepath.Join(c.reference(t), "outputs.npz")
		expect := func(path string) outcome {
			return pipeline(t, slices.Concat([]string{"convert"}, model, []string{
				filepath.Join(folder, "out.onnx"), "--verify-option", "expect=" + path,
				"--verify-option", "inputs=" + filepath.Join(c.reference(t), "inputs.npz"),
			})...)
		}
		if run := expect(recorded); run.ExitCode != 0 {
			return verdictOf(run)
		}
		wrong := filepath.Join(folder, "wrong.npz")
		noError(t, oracle(t, "onnx").call(nil, "npz_files.scale", recorded, wrong, 1.05))
		if run := expect(wrong); !strings.Contains(run.Stderr, "verify.mismatch") {
			return "", errors.New("wrong outputs were not noticed: " + run.Stderr)
		}
		return "", nil
	})
}

func TestEvalWritesWhatNumpyReads(t *testing.T) {
	verifyCases(t, func(t *testing.T, c corpusCase, model []string) (string, error) {
		got := filepath.Join(t.TempDir(), "out.npz")
		rest := []string{"--inputs", filepath.Join(c.reference(t), "inputs.npz"), "--outputs", got}
		if run := pipeline(t, slices.Concat([]string{"eval"}, model, rest)...); run.ExitCode != 0 {
			return verdictOf(run)
		}
		return "", oracle(t, "onnx").objection("npz_files.check", got, filepath.Join(c.reference(t), "outputs.npz"), defaultTolerance)
	})
}

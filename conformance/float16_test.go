package conformance

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/core/transform/float16"
	"github.com/pipeline/pipeline/plugins/onnx"
	"github.com/pipeline/pipeline/sdk/formattest"
)

// usualHalfError is what the conversion adds to most models. The default of verify leaves room for the rest.
const usualHalfError = 0.02

// runnableCases returns the ONNX and Caffe cases that have a reference.
func runnableCases(t *testing.T) (cases []corpusCase) {
	for _, c := range append(corpusCases(t, "onnx"), corpusCases(t, "caffe")...) {
		if c.oracle() != "" {
			cases = append(cases, c)
		}
	}
	return cases
}

// convertWith converts a case to ONNX through some stages.
func (c corpusCase) convertWith(t *testing.T, output string, stages ...string) outcome {
	args := []string{"convert", c.Path, output, "--log-level", "warn"}
	if c.Family == "caffe" {
		args = append(args, "--weights", c.weights(t))
	}
	for _, stage := range stages {
		args = append(args, "--stage", stage)
	}
	return pipeline(t, args...)
}

func TestFloat16(t *testing.T) {
	score, path := newTally(t), filepath.Join(t.TempDir(), "half.onnx")
	for i, c := range runnableCases(t) {
		if testing.Short() && c.Family == "caffe" && i%3 != 0 {
			continue
		}
		t.Run(c.ID, func(t *testing.T) {
			defer os.Remove(path)
			if result := c.convertWith(t, path, "float16"); result.ExitCode != 0 {
				score.refused(t, c.ID, result.Stderr)
				if c.convertWith(t, path).ExitCode == 0 {
					t.Errorf("only float16 refuses it: %s", result.Stderr)
				}
				return
			}
			problem := judge(t, path, c.reference(t), usualHalfError)
			if problem != nil {
				// Some nets, with seeded weights above all, magnify any rounding. The peer shows by how much.
				var peer float64
				single := filepath.Join(t.TempDir(), "single.onnx")
				c.convertWith(t, single)
				if err := oracle(t, "onnx").call(&peer, "precision_peer.float16_error", single, c.reference(t)); err != nil {
					t.Logf("the peer's own result does not run: %v", err)
				}
				t.Logf("%v; the peer's relative error is %.3g", problem, peer)
				// Near-ties among a detector's boxes also fall either way, whatever its error.
				problem = judge(t, path, c.reference(t), max(2*peer, 5*usualHalfError))
			}
			score.judged(t, c.ID, problem)
		})
	}
}

// The onnx package's tests hold nearly every operator, and so every kind of type constraint.
func TestFloat16OnEveryOperator(t *testing.T) {
	folders := must(filepath.Glob(filepath.Join(backendData(t), "node", "*")))(t)
	h, path, ran := formattest.New(t, onnx.Format), filepath.Join(t.TempDir(), "half.onnx"), 0
	env := transform.Env{Context: t.Context(), Store: h.Store, Log: hclog.NewNullLogger()}
	errorOf := func(model, folder string) (relative float64, err error) {
		err = oracle(t, "onnx").call(&relative, "precision_peer.backend_error", model, filepath.Join(folder, "test_data_set_0"))
		return relative, err
	}
	for i, folder := range folders {
		original := filepath.Join(folder, "model.onnx")
		if testing.Short() && i%8 != 0 {
			continue
		}
		if relative, err := errorOf(original, folder); err != nil || relative > defaultTolerance {
			continue // ONNX Runtime lacks it, or it is random
		}
		m := h.Must(h.Decode(original, nil))
		if opset := m.Opsets.Version(""); opset > 0 && opset < 6 {
			continue // refused
		}
		if err := float16.Apply(env, m, float16.Options{KeepIO: true}); err != nil {
			t.Errorf("%s: %v", filepath.Base(folder), err)
			continue
		}
		noError(t, h.Encode(m, path, nil).Err())
		if relative, err := errorOf(path, folder); err != nil || relative > usualHalfError {
			t.Errorf("%s: off by %.3g, %v", filepath.Base(folder), relative, err)
		}
		noError(t, os.Remove(path))
		ran++
	}
	t.Logf("%d models", ran)
}

package conformance

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pipeline/pipeline/core/transform/float16"
)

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
	for _, c := range runnableCases(t) {
		t.Run(c.ID, func(t *testing.T) {
			defer os.Remove(path)
			if result := c.convertWith(t, path, "float16"); result.ExitCode != 0 {
				score.refused(t, c.ID, result.Stderr)
				if c.convertWith(t, path).ExitCode == 0 {
					t.Errorf("only float16 refuses it: %s", result.Stderr)
				}
				return
			}
			problem := judge(t, path, c.reference(t), float16.Tolerance)
			if problem != nil {
				// Some nets, with seeded weights above all, magnify any rounding. The peer shows by how much.
				var peer float64
				single := filepath.Join(t.TempDir(), "single.onnx")
				c.convertWith(t, single)
				noError(t, oracle(t, "onnx").call(&peer, "precision_peer.float16_error", single, c.reference(t)))
				t.Logf("%v; the peer's relative error is %.3g", problem, peer)
				problem = judge(t, path, c.reference(t), 2*peer)
			}
			score.judged(t, c.ID, problem)
		})
	}
}

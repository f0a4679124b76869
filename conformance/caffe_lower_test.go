package conformance

import (
	"path/filepath"
	"testing"
)

// Every net that an oracle runs converts, and gives the oracle's results.
func TestCaffeCorpusMatchesItsOracles(t *testing.T) {
	verdicts := newTally(t)
	for _, c := range corpusCases(t, "caffe") {
		if c.oracle() == "" {
			continue
		}
		t.Run(c.ID, func(t *testing.T) {
			model := filepath.Join(t.TempDir(), "model.onnx")
			if run := pipeline(t, "convert", c.Path, model, "--weights", c.weights(t)); run.ExitCode != 0 {
				verdicts.refused(t, c.ID, run.Stderr)
				t.FailNow()
			}
			verdicts.judged(t, c.ID, judge(t, model, c.reference(t), defaultTolerance))
		})
	}
}

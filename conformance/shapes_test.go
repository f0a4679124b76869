package conformance

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
)

// With a free batch, a model still gives its reference, and gives it twice for a batch of two copies.
func TestShapesFreesTheBatch(t *testing.T) {
	verdicts, out := newTally(t), filepath.Join(t.TempDir(), "model.onnx")
	for _, c := range corpusCases(t, "onnx") {
		stage := "shapes: {batch: N}"
		switch c.ID {
		case "qlstm":
			continue // its first axis is time
		case "silero_vad":
			stage = "shapes: {inputs: {input: [N, samples], state: [2, N, 128]}}" // nothing marks the state's batch
		}
		switch run := pipeline(t, "convert", c.Path, out, "--stage", stage); {
		case strings.Contains(run.Stderr, "shapes.baked"):
			verdicts.refused(t, c.ID, strings.SplitN(run.Stderr, "\n", 2)[0])
		case run.ExitCode != 0:
			verdicts.judged(t, c.ID, errors.New(run.Stderr))
		default:
			verdicts.judged(t, c.ID, errors.Join(judge(t, out, c.reference(t), defaultTolerance),
				oracle(t, "onnx").call(nil, "onnx_batch.check_doubled", out, c.reference(t))))
		}
	}
}

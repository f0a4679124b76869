package conformance

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/plugins/onnx"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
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

func TestShapesMendsStaleDeclarations(t *testing.T) {
	c, h, folder := corpusCases(t, "onnx")[0], formattest.New(t, onnx.Format), t.TempDir()
	stale, mended := filepath.Join(folder, "stale.onnx"), filepath.Join(folder, "mended.onnx")
	m := h.Must(h.Decode(c.Path, nil))
	for n := range m.Graph.Nodes() {
		if n.Is("Constant") {
			n.Output(0).Type = ir.TensorType(ir.Int64, 7, 7, 7)
		}
	}
	noError(t, h.Encode(m, stale, nil).Err())
	if run := pipeline(t, "validate", stale); !strings.Contains(run.Stderr+run.Stdout, "onnx.declared-type") {
		t.Errorf("validate missed the stale declaration: %v", run)
	}
	if run := pipeline(t, "convert", stale, mended, "--stage", "shapes"); run.ExitCode != 0 {
		t.Fatal(run.Stderr)
	}
	noError(t, judge(t, mended, c.reference(t), defaultTolerance))
}

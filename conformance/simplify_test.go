package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/core/transform/simplify"
	"github.com/pipeline/pipeline/plugins/onnx"
	"github.com/pipeline/pipeline/sdk/formattest"
)

func simplifyFile(t *testing.T, from, to string, flags ...string) {
	t.Helper()
	if run := pipeline(t, append([]string{"convert", from, to, "--stage", "simplify"}, flags...)...); run.ExitCode != 0 {
		t.Fatalf("%s: %s", from, run.Stderr)
	}
}

func countNodes(t *testing.T, function, path string) (nodes int) {
	t.Helper()
	noError(t, oracle(t, "onnx").call(&nodes, "simplify_peer."+function, path))
	return nodes
}

func TestSimplifyONNXCorpus(t *testing.T) {
	verdicts, folder := newTally(t), t.TempDir()
	var total, peerTotal int
	for _, c := range corpusCases(t, "onnx") {
		out, again := filepath.Join(folder, c.ID+".onnx"), filepath.Join(folder, c.ID+"-again.onnx")
		simplifyFile(t, c.Path, out)
		simplifyFile(t, c.Path, again)
		verdicts.judged(t, c.ID, judge(t, out, c.reference(t), defaultTolerance))

		nodes, peer := countNodes(t, "nodes", out), countNodes(t, "nodes_after_onnxslim", c.Path)
		before, after := must(os.ReadFile(c.Path))(t), must(os.ReadFile(out))(t)
		t.Logf("%s: %d nodes, onnxslim %d; %d bytes from %d", c.ID, nodes, peer, len(after), len(before))
		total, peerTotal = total+nodes, peerTotal+peer
		if nodes > peer {
			t.Errorf("%s has more nodes than onnxslim leaves", c.ID)
		}
		if len(after) > len(before)+len(before)/50+1024 {
			t.Errorf("%s grew", c.ID)
		}
		if !bytes.Equal(after, must(os.ReadFile(again))(t)) {
			t.Errorf("%s differs from one run to the next", c.ID)
		}
	}
	if t.Logf("%d nodes in all, onnxslim %d", total, peerTotal); total >= peerTotal {
		t.Error("that is not fewer")
	}
}

func TestSimplifyCaffeCorpus(t *testing.T) {
	verdicts, out := newTally(t), filepath.Join(t.TempDir(), "model.onnx")
	for i, c := range corpusCases(t, "caffe") {
		if c.oracle() == "" || testing.Short() && i%4 != 0 {
			continue
		}
		weights := c.weights(t)
		if run := pipeline(t, "validate", c.Path, "--weights", weights, "--to", "onnx"); run.ExitCode != 0 {
			verdicts.refused(t, c.ID, "it does not convert")
			continue
		}
		simplifyFile(t, c.Path, out, "--weights", weights)
		verdicts.judged(t, c.ID, judge(t, out, c.reference(t), defaultTolerance))
	}
}

// The onnx package's models cover every operator, and its expanded functions are full of shape
// arithmetic. They are simplified in this process, since there are thousands.
func TestSimplifyBackendModels(t *testing.T) {
	verdicts, folder, h := newTally(t), t.TempDir(), formattest.New(t, onnx.Format)
	env := transform.Env{Context: t.Context(), Store: h.Store, Log: hclog.NewNullLogger()}
	for i, path := range must(filepath.Glob(filepath.Join(backendData(t), "*", "*", "model.onnx")))(t) {
		if testing.Short() && i%10 != 0 {
			continue
		}
		for _, bake := range []bool{false, true} {
			id := fmt.Sprintf("%s-%v", filepath.Base(filepath.Dir(path)), bake)
			prepared, usable := filepath.Join(folder, id), false
			err := oracle(t, "onnx").call(&usable, "simplify_peer.prepare_backend_case", filepath.Dir(path), prepared, bake)
			if errors.Is(err, errOracleDied) || err == nil && !usable {
				continue // ONNX Runtime cannot run the model as it is
			}
			noError(t, err)
			m, out := h.Must(h.Decode(filepath.Join(prepared, "model.onnx"), nil)), filepath.Join(prepared, "simplified.onnx")
			noError(t, simplify.Apply(env, m, simplify.Options{}))
			noError(t, h.Encode(m, out, nil).Err())
			verdicts.judged(t, id, judge(t, out, prepared, defaultTolerance))
		}
	}
}

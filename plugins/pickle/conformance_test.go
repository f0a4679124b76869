package pickle

import (
	"path/filepath"
	"testing"

	"github.com/pipeline/pipeline/sdk/formattest"
)

func TestConformance(t *testing.T) {
	const text = "testdata/wobble.scn.json"
	h, scene := formattest.New(t, Format), filepath.Join(t.TempDir(), "wobble.scn")
	if faults := h.Encode(h.Must(h.Decode(text, nil)), scene, nil); faults.Fails() {
		t.Fatal(faults)
	}
	formattest.Run(t, Format, "testdata/v1/bees.npk", "testdata/v1/caffe.npk", "testdata/v1/onnx.npk", text, scene)
}

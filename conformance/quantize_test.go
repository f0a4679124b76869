package conformance

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
)

// convolutionalCases are CNNs whose outputs have fixed sizes. The quick ones come first.
var convolutionalCases = []string{
	"mnist", "ultraface_slim320_raw", "mtcnn-det3", "yunet_dynamic", "ultraface_rfb320",
	"cifar10-quick", "mobilenet-v2", "shufflenet-v2", "resnet10-preact", "open-nsfw", "squeezenet-v1.1",
}

func TestQuantizeIsAsCloseAsThePeer(t *testing.T) {
	ids := convolutionalCases
	if testing.Short() {
		ids = ids[:3]
	}
	for _, c := range runnableCases(t) {
		if !slices.Contains(ids, c.ID) {
			continue
		}
		t.Run(c.ID, func(t *testing.T) {
			folder, peer := t.TempDir(), oracle(t, "onnx")
			convert := func(name string, stages ...string) string {
				path := filepath.Join(folder, name+".onnx")
				if result := c.convertWith(t, path, stages...); result.ExitCode != 0 {
					t.Fatal(result.Stderr)
				}
				return path
			}
			// The peer fails on the Gemm that simplify makes in mnist.
			prepare := []string{"opset: {version: 17}", "simplify: {skip: matmul-add}"}
			original, theirs := convert("original", prepare...), filepath.Join(folder, "theirs.onnx")
			noise := func(path string) (ratio float64) {
				noError(t, peer.call(&ratio, "precision_peer.noise", original, path, folder))
				return ratio
			}
			noError(t, peer.call(nil, "precision_peer.write_samples", c.reference(t), folder, 3))
			noError(t, peer.call(nil, "precision_peer.quantize", original, folder, theirs))
			calibrated := fmt.Sprintf("quantize: {calibration: %q}", filepath.Join(folder, "*.npz"))
			weights, all, bar := noise(convert("weights", "quantize")), noise(convert("all", append(prepare, calibrated)...)), noise(theirs)
			t.Logf("noise: weights only %.4f, calibrated %.4f, the peer %.4f", weights, all, bar)
			// Rounding is noise, so two equally good results differ by chance.
			if !(max(weights, all) <= 1.1*bar) {
				t.Error("the peer is closer")
			}
		})
	}
}

package caffe

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/sdk/formattest"
)

// deepNet writes a net of about as many layers as ResNet-152, and returns its prototxt.
func deepNet(b *testing.B) string {
	b.Helper()
	const block = `
layer { name: "conv%[1]d" type: "Convolution" bottom: "x%[1]d" top: "x%[2]d"
  convolution_param { num_output: 32 kernel_size: 3 pad: 1 stride: 1 bias_term: false } }
layer { name: "scale%[1]d" type: "Scale" bottom: "x%[2]d" top: "x%[2]d" scale_param { bias_term: true } }
layer { name: "relu%[1]d" type: "ReLU" bottom: "x%[2]d" top: "x%[2]d" }`
	var text, weights strings.Builder
	text.WriteString(`input: "x0" input_dim: [1, 32, 8, 8]`)
	kernels, channels := wireBytes(7, wireShape(32, 32, 3, 3), wireFloats(make([]float32, 32*32*9)...)), wireVector(make([]float32, 32)...)
	for i := range 220 {
		fmt.Fprintf(&text, block, i, i+1)
		weights.WriteString(wireLayer(fmt.Sprint("conv", i), kernels) + wireLayer(fmt.Sprint("scale", i), channels, channels))
	}
	path := filepath.Join(b.TempDir(), "deep.prototxt")
	for name, content := range map[string]string{path: text.String(), sibling(path, extWeights): weights.String()} {
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			b.Fatal(err)
		}
	}
	return path
}

func BenchmarkDecode(b *testing.B) {
	h, path := formattest.New(b, Format), deepNet(b)
	for b.Loop() {
		h.Must(h.Decode(path, nil))
	}
}

func BenchmarkRaiseAndEncode(b *testing.B) {
	h := formattest.New(b, Format)
	lowered := h.Must(h.Lower(h.Must(h.Decode(deepNet(b), nil)), nil))
	for b.Loop() {
		raised, path := h.Must(h.Raise(lowered, nil)), filepath.Join(b.TempDir(), "out.prototxt")
		h.Must(nil, h.Validate(raised, path, nil))
		h.Must(nil, h.Encode(raised, path, nil))
	}
}

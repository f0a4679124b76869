package caffe

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pipeline/pipeline/sdk/formattest"
)

var weightless = formattest.Options{"weights": "none"}

func TestRewriteKeepsEverything(t *testing.T) {
	const text = `# a fork's net
name: "n"
layer {
  name: "ip1"  # the only one
  type: "MarginProduct"
  top: "y"
  margin_param {
    base: 1000.
  }
}
`
	kept := wireBytes(2, "MarginProduct") + wireVector(1, 2)
	weights := wireBytes(1, "n") + wireLayer("gone", wireVector(3)) + wireLayer("ip1", kept)
	f := newFolder(t, map[string]string{"n.prototxt": text, "n.caffemodel": weights})
	f.Must(nil, f.rewrite("n.prototxt", "out.prototxt", nil, nil))
	if diff := cmp.Diff([]string{text, weights}, []string{f.content("out.prototxt"), f.content("out.caffemodel")}); diff != "" {
		t.Error(diff)
	}
	// The fork's fields have no numbers, so the caffemodel must not pass for the net.
	alone := newFolder(t, map[string]string{"out.caffemodel": weights})
	if faults := alone.net("out.caffemodel", nil).Check(); !strings.Contains(faults.Error(), "holds only weights") {
		t.Errorf("got %v", faults)
	}
	if n := f.net("out.caffemodel", nil); len(n.Layers) != 1 || !n.Layers[0].Has("margin_param") {
		t.Errorf("the prototxt of the same name was not read: %s", n.Tree.Inline())
	}
}

func TestCaffemodelDescribesAStockNet(t *testing.T) {
	f := newFolder(t, map[string]string{"n.prototxt": denseText, "n.caffemodel": wireLayer("ip1", wireVector(1))})
	f.Must(nil, f.rewrite("n.prototxt", "out.prototxt", nil, nil))
	want := wireLayer("ip1", wireBytes(2, "InnerProduct"), wireBytes(3, "x"), wireBytes(4, "y"), wireBytes(117, wireNumber(1, 1)), wireVector(1))
	if got := f.content("out.caffemodel"); got != want {
		t.Errorf(" got %q\nwant %q", got, want)
	}
}

func TestMyCaffeWeightsAreAsMyCaffeWritesThem(t *testing.T) {
	weights := wireLayer("ip1", wireBytes(7, wireShape(1, 2), wireFloats(1, -2)), wireVector(0.5))
	f := newFolder(t, map[string]string{"n.prototxt": `name: "n"` + denseText, "n.caffemodel": weights})
	f.Must(nil, f.rewrite("n.prototxt", "a.prototxt", nil, formattest.Options{"dialect": "mycaffe"}))
	f.Must(nil, f.rewrite("n.prototxt", "b.mycaffemodel", nil, nil))
	f.Must(nil, f.rewrite("b.mycaffemodel", "c.prototxt", nil, nil))
	for _, name := range []string{"a", "b", "c"} {
		if got := f.content(name + extMyCaffeWeights); got != myCaffeVector() {
			t.Errorf("%s: got %x", name, got)
		}
	}
	if want := "name: \"n\"\nlayer \n{\n   name: \"ip1\"\n"; !strings.HasPrefix(f.content("c.prototxt"), want) {
		t.Errorf("got %q", f.content("c.prototxt"))
	}
}

const (
	bvlcText = `layer { type: "LRN" lrn_param { beta: .5f engine: 0 } }
		layer { type: "Pooling" pooling_param { pool: 1 stride: 0x2 global_pooling: f round_mode: FLOOR } }
		layer { type: "Normalize" norm_param { } } layer { type: "SPP" spp_param { pool: AVE } }
		layer { name: "bn" type: "BatchNorm" top: "y" }`
	myCaffeText = `layer { type: lrn } layer { type: "Pooling" pooling_param { reshape_algorithm: ONNX dilation: 1 } }
		layer { name: "bn" type: "batch_norm" top: "y" freeze_learning: True batch_norm_param { scale_bias: TRUE } }`
)

func TestChangingDialect(t *testing.T) {
	for _, c := range []struct{ text, weights, from, to, want, blobs string }{
		{
			bvlcText, wireLayer("bn", wireVector(2, 4), wireVector(6, 8), wireVector(2)), "bvlc", "mycaffe",
			`layer { type: "LRN" lrn_param { beta: 0.5 alpha: 1 k: 1 } } ` +
				`layer { type: "Pooling" pooling_param { pool: AVE stride: 2 global_pooling: False reshape_algorithm: ONNX } } ` +
				`layer { type: "Normalization2" normalization2_param { } } layer { type: "SPP" spp_param { method: AVE } } ` +
				`layer { name: "bn" type: "BatchNorm" top: "y" }`,
			"[[1 2] [3 4] [1 1]]",
		},
		{
			myCaffeText, wireLayer("bn", wireVector(1, 2), wireVector(3, 4), wireVector(9, 9), wireVector(5, 6), wireVector(7, 8)), "mycaffe", "bvlc",
			`layer { type: "LRN" lrn_param { alpha: 0.0001 k: 2 } } layer { type: "Pooling" pooling_param { round_mode: FLOOR } } ` +
				`layer { name: "bn" type: "BatchNorm" top: "y" batch_norm_param { } } ` +
				`layer { name: "bn/scale" type: "Scale" bottom: "y" top: "y" scale_param { bias_term: true } }`,
			"[[1 2] [3 4] [1]][[5 6] [7 8]]",
		},
		{
			`layer { name: "bn" type: "BatchNorm" top: "y" forward_type: FLOAT16 }`,
			wireLayer("bn", wireVector(1), wireBytes(7, wireShape(1), wireNumber(10, 2), wireBytes(12, "\x00\x40")), wireVector(0)), "nvcaffe", "bvlc",
			`layer { name: "bn" type: "BatchNorm" top: "y" }`, "[[1] [2] [1]]",
		},
	} {
		f := newFolder(t, map[string]string{"n.prototxt": c.text, "n.caffemodel": c.weights})
		f.Must(nil, f.rewrite("n.prototxt", "out.prototxt", formattest.Options{"dialect": c.from}, formattest.Options{"dialect": c.to}))
		n, blobs := f.net("out.prototxt", nil), ""
		for _, l := range n.Layers {
			if len(l.Blobs) > 0 {
				blobs += fmt.Sprint(f.values(l))
			}
			if l.Doubt != "" {
				t.Errorf("to %s: %s", c.to, l.Doubt)
			}
		}
		if got := n.Tree.Inline(); got != "{ "+c.want+" }" || blobs != c.blobs || string(n.Flavour()) != c.to {
			t.Errorf("%s to %s:\n got %s %s %s\nwant { %s } %s", c.from, c.to, got, blobs, n.Flavour(), c.want, c.blobs)
		}
	}
}

func TestAStatedDialectSurvivesARewrite(t *testing.T) {
	const text = `layer { name: "bn" type: "BatchNorm" top: "y" }`
	for dialect, factor := range map[string]float32{"bvlc": 0, "mycaffe": 9, "nvcaffe": 9} {
		f := newFolder(t, map[string]string{"n.prototxt": text, "n.caffemodel": wireLayer("bn", wireVector(1), wireVector(2), wireVector(factor))})
		f.Must(nil, f.rewrite("n.prototxt", "a.prototxt", formattest.Options{"dialect": dialect}, nil))
		f.Must(nil, f.rewrite("a.prototxt", "b.prototxt", nil, nil))
		if n := f.net("b.prototxt", nil); string(n.Flavour()) != dialect || n.Layers[0].Doubt != "" || f.content("a.prototxt") != f.content("b.prototxt") {
			t.Errorf("%s: got %s from\n%s", dialect, n.Flavour(), f.content("b.prototxt"))
		}
	}
}

func TestWhatADialectLacksIsRefused(t *testing.T) {
	for _, c := range []struct{ text, to, want string }{
		{`layer { name: "a b" type: "ReLU" }`, "mycaffe", `cannot read the ' ' in name: "a b"`},
		{`layer { type: "Python" }`, "mycaffe", "MyCaffe has no Python layer"},
		{`layer { type: "ReLU" relu_param { cap: 6 } }`, "mycaffe", "unknown field cap"},
		{`layer { type: "Dropout" dropout_param { scale_train: false } }`, "mycaffe", "would ignore scale_train"},
		{`layer { type: "Eltwise" eltwise_param { operation: DIV } }`, "bvlc", "operation: DIV is MyCaffe's own"},
		{`layer { type: "Softmax" softmax_param { algorithm: LOG } }`, "bvlc", "algorithm: LOG is MyCaffe's own"},
		{`layer { type: "GELU" group_start: True }`, "bvlc", "has no GELU layer"},
		{`layer { type: "LRN" group_start: True }`, "bvlc", "set the decode option dialect"},
	} {
		f := newFolder(t, map[string]string{"n.prototxt": c.text})
		faults := f.rewrite("n.prototxt", "out.prototxt", weightless, formattest.Options{"dialect": c.to})
		if !faults.Fails() || !strings.Contains(faults.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.text, faults, c.want)
		}
	}
}

func TestEngineOption(t *testing.T) {
	const text = `layer { type: "ReLU" relu_param { engine: CAFFE } } layer { type: "TanH" } layer { type: "Dropout" }`
	for _, c := range []struct{ dialect, engine, want string }{
		{"bvlc", "DEFAULT", `layer { type: "ReLU" } layer { type: "TanH" } layer { type: "Dropout" }`},
		{"bvlc", "CUDNN", `layer { type: "ReLU" relu_param { engine: CUDNN } } layer { type: "TanH" tanh_param { engine: CUDNN } } layer { type: "Dropout" }`},
		{"mycaffe", "CAFFE", `layer { type: "Dropout" dropout_param { engine: CAFFE } }`},
	} {
		f := newFolder(t, map[string]string{"n.prototxt": text})
		f.Must(nil, f.rewrite("n.prototxt", "out.prototxt", weightless, formattest.Options{"dialect": c.dialect, "engine": c.engine}))
		if got := f.net("out.prototxt", weightless).Tree.Inline(); !strings.HasSuffix(got, c.want+" }") {
			t.Errorf("%s:\n got %s\nwant %s", c.engine, got, c.want)
		}
	}
	f := newFolder(t, map[string]string{"n.prototxt": myCaffeText, "n.caffemodel": wireLayer("bn", wireVector(1))})
	faults := f.rewrite("n.prototxt", "out.prototxt", nil, formattest.Options{"engine": "CAFFE"})
	if !faults.Fails() || !strings.Contains(faults.Error(), "would read this layer's weights otherwise") {
		t.Errorf("got %v", faults)
	}
}

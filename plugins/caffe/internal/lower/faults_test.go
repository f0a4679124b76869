package lower_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/plugins/caffe"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
)

func TestFaults(t *testing.T) {
	x, image := input("x", 2, 3), input("x", 2, 3, 5, 7)
	for name, c := range map[string]struct {
		source
		options         options
		validate, lower []string // lower is validate's, if nil
	}{
		"a missing bottom is reported once": {
			source:   source{text: x + times("x -> conv1", 2) + times("conv_1 -> a", 2) + layer("Eltwise", "a conv_1 -> y")},
			validate: []string{`3 error missing-bottom did you mean "conv1"?`},
		},
		"an unknown layer is the culprit, not the next": {
			source:   source{text: x + layer("Fancy", "x -> a", "fancy_param { n: 1 }") + layer("ReLU", "a -> y")},
			validate: []string{`2 warning unknown-layer "Fancy"`},
			lower:    []string{`2 error unknown-layer outputs: ["x"]`},
		},
		"a misspelt type": {
			source:   source{text: x + layer("Sofmtax", "x -> y") + layer("Relu", "x -> z")},
			validate: []string{`2 error misspelt-layer did you mean "Softmax"?`, `3 error misspelt-layer did you mean "ReLU"?`},
		},
		"an unknown field on a known layer": {
			source:   source{text: x + layer("ReLU", "x -> y", "relu_param { ceiling: 6 }")},
			validate: []string{"2 error unknown-field ceiling"},
		},
		"every blocker at once, past unknown layers": {
			source: source{weights: weights{}, text: x + layer("Fancy", "x -> a") + dense("a -> b", 2) + layer("Tile", "b -> c") +
				layer("Python", "c -> d", `python_param { layer: "Head" }`) +
				layer("Softmax", "x -> e", "softmax_param { axis: 2 }")},
			validate: []string{"2 warning unknown-layer", "3 error missing-weights", "4 error parameter tiles",
				"5 warning unknown-layer Head", "6 error shape"},
			lower: []string{"2 error unknown-layer", "3 error missing-weights", "4 error parameter tiles",
				"5 error unknown-layer Head", "6 error shape"},
		},
		"shapes that do not fit, with no weights": {
			source:   source{text: x + dense("x -> a", 4) + layer("Eltwise", "x a -> y")},
			validate: []string{`3 error shape "x" is [2 3], "a" is [2 4]`},
			lower:    []string{"3 error shape", `0 error missing-weights need them: "a"`},
		},
		"weights under another name": {
			source:   source{text: x + dense("x -> fc8", 4), weights: weights{"fc_8": {tensor([]int64{4, 3})}}},
			validate: []string{`2 error missing-weights did you mean "fc_8"?`},
		},
		"weights of another shape, or too many": {
			source: source{
				text:    x + dense("x -> a", 4) + dense("a -> y", 1),
				weights: weights{"a": {tensor([]int64{3, 4})}, "y": {tensor([]int64{1, 4}), vector(1)}},
			},
			validate: []string{"2 error weights is [3 4], but the layer needs [4 3]",
				"3 error weights 2 blobs for it, but it takes 1"},
		},
		"five blobs in BVLC's BatchNorm": {
			source:   source{text: x + layer("BatchNorm", "x -> y"), weights: weights{"y": fiveBlobs}},
			validate: []string{"2 error weights option dialect"},
		},
		"a placeholder size": {
			source:   source{text: input("x", 1, 3, 1, 1) + layer("Pooling", "x -> y", "pooling_param { kernel_size: 3 }")},
			validate: []string{"2 error shape input_shapes"},
		},
		"an input with no shape": {
			source: source{text: "input: \"x\"\n" + times("x -> y", 2)},
			lower:  []string{"1 error input input_shapes"},
		},
		"an input too large": {
			source:   source{text: input("x", 1<<30, 1<<30, 1<<30) + times("x -> y", 2)},
			validate: []string{"1 error shape at most 32 axes"},
		},
		"a wrong number of bottoms": {
			source:   source{text: x + layer("Eltwise", "x -> y")},
			validate: []string{"2 error parameter 2 or more bottoms, not 1"},
		},
		"a reduction in place, which Caffe reshapes first": {
			source:   source{text: input("x", 2, 3) + times("x -> y", 2) + layer("Reduction", "y -> y") + layer("ArgMax", "x -> x")},
			validate: []string{"3 warning unsupported in place", "4 warning unsupported in place"},
			lower:    []string{"3 error unsupported in place", "4 error unsupported in place"},
		},
		"fields that forks read in different ways": {
			source: source{text: input("x", 1, 1, 1, 2) + layer("Upsample", "x -> y", "upsample_param { scale: 2 upsample_h: 1 }") +
				layer("Reverse", "x -> z", "reshape_param { shape { dim: 2 } }")},
			validate: []string{"2 warning unsupported upsample_h", "3 warning unsupported reshape_param"},
			lower:    []string{"2 error unsupported upsample_h", "3 error unsupported reshape_param"},
		},
		"a sum in place, which Caffe zeroes first": {
			source:   source{text: x + times("x -> a", 2) + layer("Eltwise", "a x -> a")},
			validate: []string{"3 warning unsupported in place"},
			lower:    []string{"3 error unsupported in place"},
		},
		"a gate that Caffe does not broadcast": {
			source: source{text: image + input("gate", 2, 3, 1, 1) + layer("Scale", "x gate -> y", "scale_param { axis: 0 }") +
				layer("Eltwise", "gate x -> z", "eltwise_param { operation: PROD }")},
			validate: []string{"3 error shape through a Flatten", "4 error shape through a Flatten"},
		},
		"depthwise outputs that are no multiple of the channels": {
			source: source{text: image +
				layer("ConvolutionDepthwise", "x -> y", "convolution_param { num_output: 4 kernel_size: 1 }")},
			validate: []string{"2 error shape set it to the number of channels"},
		},
		"a depthwise multiplier that the fork ignored": {
			source: source{
				text:    image + layer("ConvolutionDepthwise", "x -> y", "convolution_param { num_output: 6 kernel_size: 1 bias_term: false }"),
				weights: weights{"y": {tensor([]int64{3, 1, 1, 1})}},
			},
			validate: []string{"2 error weights is [3 1 1 1], but the layer needs [6 1 1 1]"},
		},
		"sizes of an Interp that disagree": {
			source:   source{text: image + layer("Interp", "x -> y", "interp_param { zoom_factor: 2 height: 10 width: 14 }")},
			validate: []string{"2 warning unsupported two ways"},
			lower:    []string{"2 error unsupported two ways"},
		},
		"an Upsample that may not be nearest neighbour": {
			source: source{text: image + layer("Upsample", "x -> y", "upsample_param { mode: BILINEAR scale: 2 }") +
				layer("Upsample", "x -> z", "upsample_param { height_scale: 2 width_scale: 2 }") +
				layer("Upsample", "x x -> like", "upsample_param { mode: NEAREST }")},
			validate: []string{"2 warning unsupported BILINEAR", "3 warning unsupported no mode", "4 warning unsupported mode"},
			lower:    []string{"2 error unsupported BILINEAR", "3 error unsupported no mode", "4 error unsupported mode"},
		},
		"a top with too many axes": {
			source:   source{text: x + layer("Reshape", "x -> y", "reshape_param { shape {", strings.Repeat("dim: 1 ", 32), "dim: 6 } }")},
			validate: []string{"2 error shape at most 32 axes"},
		},
		"dropout that stays on": {
			source:   source{text: x + layer("Dropout", "x -> y", "phase: TRAIN")},
			validate: []string{"2 warning unsupported at random"},
			lower:    []string{"2 error unsupported at random"},
		},
		"a pyramid over free sizes": {
			source:   source{text: image + layer("SPP", "x -> y", "spp_param { pyramid_height: 2 }")},
			options:  options{"input_shapes": options{"x": []any{1, 3, "H", "W"}}},
			validate: []string{"2 warning free-size"},
			lower:    []string{"2 error free-size input_shapes"},
		},
		"options that name nothing": {
			source:   source{text: x + times("x -> prob", 2)},
			options:  options{"input_shapes": options{"data": []int{1}}, "outputs": "porb"},
			validate: []string{`0 error option the inputs are "x"`, `0 error option did you mean "prob"?`},
		},
		"a bottom of another stage": {
			source:   source{text: x + times("x -> a", 2, `include { stage: "deploy" }`) + times("a -> y", 2)},
			validate: []string{"3 warning other-phase"},
			lower:    []string{`3 error other-phase include { stage: "deploy" }`},
		},
		"a misspelt field in a layer that is left out": {
			source: source{text: x + times("x -> y", 2) +
				layer("Accuracy", "y x -> a", "accuracy_param { topk: 5 fork_only: 1 }")},
			validate: []string{"3 error unknown-field top_k", "3 warning unknown-field fork_only"},
			lower:    []string{},
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := formattest.New(t, caffe.Format)
			says(t, h.Validate(c.model(t), "", c.options), c.validate...)
			if c.lower == nil {
				c.lower = c.validate
			}
			_, faults := h.Lower(c.model(t), c.options)
			says(t, faults, c.lower...)
		})
	}
}

var fiveBlobs = []*ir.Tensor{vector(1, 2, 3), vector(4, 4, 4), vector(0), vector(2, 2, 2), vector(1, 1, 1)}

// Each layer of the recorded nets, with one of its numbers or bottoms made absurd, lowers to a sound
// model or is refused.
func TestAbsurdLayersNeverPanic(t *testing.T) {
	paths, _ := filepath.Glob("../layers/testdata/*/*/model.prototxt")
	random := rand.New(rand.NewPCG(1, 2))
	numbers := []string{"0", "1", "-1", "2", "5", "-7", "33", "2147483647", "4294967295", "9223372036854775807"}
	number, bottom := regexp.MustCompile(`-?\b[\d.]+\b`), regexp.MustCompile(`bottom: "\w+"`)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		text := string(data)
		bottoms := append(bottom.FindAllString(text, -1), "")
		for round := range 12 {
			pattern, with := number, numbers
			if round%3 == 0 {
				pattern, with = bottom, bottoms
			}
			places := pattern.FindAllStringIndex(text, -1)
			at := places[random.IntN(len(places))]
			lowersSoundly(t, strings.Join([]string{text[:at[0]], with[random.IntN(len(with))], text[at[1]:]}, ""))
		}
	}
}

package lower_test

import (
	"testing"

	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/ir"
)

func TestBatchNormOfEachFlavour(t *testing.T) {
	mean, variance, scale, shift := vector(2, 4), vector(16, 64), vector(3, 5), vector(1, -1)
	for name, c := range map[string]struct {
		flavour net.Flavour
		fields  string
		blobs   []*ir.Tensor
		want    []float32
	}{
		"BVLC divides":            {net.BVLC, "eps: 0", []*ir.Tensor{mean, variance, vector(4)}, []float32{4.75, 4.75}},
		"BVLC with a factor of 0": {net.BVLC, "eps: 4", []*ir.Tensor{mean, variance, vector(0)}, []float32{5, 10}},
		"NVCaffe does not divide": {net.NVCaffe, "use_global_stats: false", []*ir.Tensor{mean, variance, vector(0)},
			[]float32{2, 2}},
		"NVCaffe's scale and bias": {net.NVCaffe, "scale_bias: true", []*ir.Tensor{mean, variance, vector(7), scale, shift},
			[]float32{7, 9}},
		"early NVCaffe's order": {net.NVCaffe, "", []*ir.Tensor{scale, shift, mean, variance, vector(7)}, []float32{7, 9}},
		"MyCaffe with a filler": {net.MyCaffe, "bias_filler { }", []*ir.Tensor{mean, variance, vector(4, 4), scale, shift},
			[]float32{7, 9}},
		"MyCaffe's CAFFE engine": {
			net.MyCaffe, "engine: CAFFE scale_bias: True eps: 0", []*ir.Tensor{mean, variance, vector(4, 1)}, []float32{4.75, 4.75},
		},
	} {
		t.Run(name, func(t *testing.T) {
			text := input("x", 1, 2) + layer("BatchNorm", "x -> y", "batch_norm_param {", c.fields, "}")
			source{text, weights{"y": c.blobs}, c.flavour}.lower(t, nil).gives(values{"x": {10, 20}}, values{"y": c.want})
		})
	}
}

func TestMyCaffesArithmetic(t *testing.T) {
	text := input("x", 1, 1, 1, 3) + times("x -> ten", 10) +
		layer("LRN", "ten -> lrn", "lrn_param { local_size: 1 beta: 1 }") +
		layer("Pooling", "x -> down", "pooling_param { kernel_h: 1 kernel_w: 2 stride_h: 1 stride_w: 2 reshape_algorithm: ONNX }") +
		layer("Pooling", "x -> up", "pooling_param { kernel_h: 1 kernel_w: 2 stride_h: 1 stride_w: 2 round_mode: FLOOR }") +
		layer("Eltwise", "x ten -> least", "eltwise_param { operation: MIN }") +
		layer("Eltwise", "x ten -> ratio", "eltwise_param { operation: DIV }") +
		layer("Eltwise", "x ten -> less", "eltwise_param { operation: SUB }") +
		layer("Softmax", "x -> log", "softmax_param { axis: 3 algorithm: LOG }") +
		layer("ArgMax", "x -> place", "argmax_param { axis: 3 operation: MIN }") +
		layer("SPP", "x -> mean", "spp_param { pyramid_height: 1 method: AVE }") +
		layer("Normalization2", "x -> unit", "normalization2_param { across_spatial: False }") +
		layer("EXP", "least -> spelt", "exp_param { base: 2 scale: 0.1 }")
	source{text, weights{"unit": {vector(4)}}, net.MyCaffe}.lower(t, nil).gives(values{"x": {2, -1, 5}}, values{
		"lrn": {20 / 2.04, -10 / 2.01, 50 / 2.25}, "down": {2}, "up": {2, 5},
		"least": {2, -10, 5}, "ratio": {0.1, 0.1, 0.1}, "less": {-18, 9, -45},
		"log": {-3.050946, -6.050946, -0.050946}, "place": {1}, "mean": {2}, "unit": {4, -4, 4}, "spelt": {1.148698, 0.5, 1.414214},
	})
}

func TestFractionsOfPriorSizes(t *testing.T) {
	s := source{text: input("x", 1, 1, 1, 1) + layer("PriorBox", "x x -> y", "prior_box_param { min_size: 4.8 img_size: 10 clip: false }")}
	kept := s.lower(t, nil)
	kept.gives(nil, values{"y": {0.26, 0.26, 0.74, 0.74, 0.1, 0.1, 0.1, 0.1}})
	says(t, kept.remarks, "2 warning caveat truncate_priors")
	s.lower(t, options{"truncate_priors": true}).gives(nil, values{"y": {0.3, 0.3, 0.7, 0.7, 0.1, 0.1, 0.1, 0.1}})
}

func TestOpenCVsPriorsAndClipping(t *testing.T) {
	text := input("offsets", 1, 8) + input("scores", 1, 4) + input("x", 1, 1, 1, 1) +
		layer("PriorBox", "x x -> priors", "prior_box_param { width: 4 height: 2 img_size: 10 offset_w: [0.5, 0.5] offset_h: [0.5, 1] }") +
		layer("DetectionOutput", "offsets scores priors -> y", "detection_output_param { num_classes: 2 clip: true }")
	source{text: text}.lower(t, nil).gives(values{"scores": {0, 0.8, 0, 0.9}},
		values{"y": {0, 1, 0.9, 0.3, 0.9, 0.7, 1, 0, 1, 0.8, 0.3, 0.4, 0.7, 0.6}})
}

func TestPriorsWithoutClipAreNotClipped(t *testing.T) {
	text := input("x", 1, 1, 1, 1) + layer("PriorBox", "x x -> y", "prior_box_param { min_size: 20 img_size: 10 }")
	m := source{text: text}.lower(t, nil)
	m.gives(nil, values{"y": {-0.5, -0.5, 1.5, 1.5, 0.1, 0.1, 0.1, 0.1}})
	says(t, m.remarks, "2 warning caveat OpenCV clips them")
}

func TestEarlySpellingsOfSSD(t *testing.T) {
	text := input("offsets", 1, 12) + input("scores", 1, 6) + input("priors", 1, 2, 12) + input("x", 1, 2) +
		layer("NormalizeBBox", "x -> unit", "normalize_bbox_param { channel_shared: false }") +
		layer("DetectionOutput", "offsets scores priors -> y", "detection_output_param { num_classes: 2 nms_threshold: 0.6 top_k: 2 }")
	// The first two boxes overlap by 0.5, and the third is not among the best two.
	source{text: text, weights: weights{"unit": {vector(10, 20)}}}.lower(t, nil).gives(
		values{"x": {3, 4}, "scores": {0, 0.9, 0, 0.8, 0, 0.7}, "priors": {0, 0, 1, 1, 0, 0, 1, 0.5, 2, 2, 3, 3}},
		values{"unit": {6, 16}, "y": {0, 1, 0.9, 0, 0, 1, 1, 0, 1, 0.8, 0, 0, 1, 0.5}})
}

// inPixels is the end of OpenCV's Faster R-CNN: the priors are regions, and have no variances.
var inPixels = input("offsets", 1, 8) + input("scores", 1, 4) + input("regions", 1, 1, 8, 1) +
	layer("DetectionOutput", "offsets scores regions -> y",
		"detection_output_param { num_classes: 2 code_type: CENTER_SIZE variance_encoded_in_target: true normalized_bbox: false }")

func TestOpenCVsBoxesInPixels(t *testing.T) {
	m := source{text: inPixels}.lower(t, nil)
	// A region from 0 to 9 is 10 wide, so half a width moves it by 5.
	m.gives(values{"offsets": {0.5}, "scores": {0, 0.9, 0, 0.8}, "regions": {0, 0, 9, 3, 20, 20, 21, 21}},
		values{"y": {0, 1, 0.9, 5, 0, 15, 4, 0, 1, 0.8, 20, 20, 22, 22}})
	// With their last column these overlap by 2/6, which is above the threshold, and without it by 1/5.
	m.gives(values{"scores": {0, 0.9, 0, 0.8}, "regions": {0, 0, 2, 9, 2, 0, 4, 9}}, values{"y": {0, 1, 0.9, 0, 0, 3, 10}})
}

func TestOpenCVKeepsSmallProposals(t *testing.T) {
	text := input("objectness", 1, 2, 1, 1) + input("shifts", 1, 4, 1, 1) + input("info", 1, 3) +
		layer("Proposal", "objectness shifts info -> rois", "proposal_param { ratio: 1 scale: 0.5 }")
	fed := values{"objectness": {0, 1}, "info": {100, 100, 1}}
	source{text: text}.lower(t, nil).gives(fed, values{"rois": nil})
	source{text: text + inPixels}.lower(t, nil).gives(fed, values{"rois": {0, 4, 4, 12, 12}})
}

func TestUpsampleWhoseSizeAgreesWithItsFactor(t *testing.T) {
	text := input("x", 1, 1, 1, 2) + layer("Upsample", "x -> y", "upsample_param { scale: 2 upsample_h: 2 upsample_w: 4 }")
	source{text: text}.lower(t, nil).gives(values{"x": {1, 2}}, values{"y": {1, 1, 2, 2, 1, 1, 2, 2}})
}

func TestLRNThatIsSwitchedOffOnlyScales(t *testing.T) {
	m := source{text: input("x", 1, 2, 1, 1) + layer("LRN", "x -> y", "lrn_param { alpha: 0 beta: 0.5 k: 4 }")}.lower(t, nil)
	m.gives(values{"x": {2, 6}}, values{"y": {1, 3}})
	if !m.Graph.Outputs()[0].Producer().Is("Mul") {
		t.Error("it is not a Mul")
	}
}

func TestSSDsDemoDrawsOnItsFourthBottom(t *testing.T) {
	text := input("offsets", 1, 4) + input("scores", 1, 2) + input("priors", 1, 2, 4) + input("image", 1, 3, 2, 5) +
		layer("DetectionOutput", "offsets scores priors image -> y", "transform_param { mean_value: 104 }",
			`detection_output_param { num_classes: 2 visualize: true save_output_param { label_map_file: "labels" } }`)
	source{text: text}.lower(t, nil).gives(values{"scores": {0.1, 0.9}, "priors": {0.1, 0.2, 0.3, 0.4}},
		values{"y": {0, 1, 0.9, 0.1, 0.2, 0.3, 0.4}})
}

func TestDepthwiseMultiplierKeepsEachChannelsFiltersTogether(t *testing.T) {
	text := input("x", 1, 2, 1, 1) +
		layer("ConvolutionDepthwise", "x -> y", "convolution_param { num_output: 4 kernel_size: 1 bias_term: false }")
	source{text: text, weights: weights{"y": {tensor([]int64{4, 1, 1, 1}, 1, 2, 3, 4)}}}.lower(t, nil).
		gives(values{"x": {1, 10}}, values{"y": {1, 2, 30, 40}})
}

func TestInterpWhoseSizesAgree(t *testing.T) {
	text := input("x", 1, 1, 1, 2) + layer("Interp", "x -> y", "interp_param { zoom_factor: 2 height: 1 width: 3 }")
	source{text: text}.lower(t, nil).gives(values{"x": {1, 2}}, values{"y": {1, 1.5, 2}})
}

func TestAForksFieldInAFillerIsOnlyRemarkedOn(t *testing.T) {
	text := input("x", 1, 1) + layer("Scale", "x -> y", "scale_param { filler { diag_val: 1 } }")
	m := source{text: text, weights: weights{"y": {vector(3)}}}.lower(t, nil)
	m.gives(values{"x": {2}}, values{"y": {6}})
	says(t, m.remarks, "2 warning unknown-field diag_val")
}

func TestUpsampleWithAFactorForEachAxis(t *testing.T) {
	text := input("x", 1, 1, 1, 2) + layer("Upsample", "x -> y", "upsample_param { mode: NEAREST height_scale: 2 width_scale: 3 }")
	source{text: text}.lower(t, nil).gives(values{"x": {1, 2}}, values{"y": {1, 1, 1, 2, 2, 2, 1, 1, 1, 2, 2, 2}})
}

func TestReLU6WithAnEngine(t *testing.T) {
	text := input("x", 1, 3) + layer("ReLU6", "x -> y", "relu6_param { engine: CAFFE }")
	source{text: text}.lower(t, nil).gives(values{"x": {-1, 2, 7}}, values{"y": {0, 2, 6}})
}

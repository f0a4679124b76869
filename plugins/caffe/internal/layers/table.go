package layers

import (
	"fmt"
	"math"
	"sync"
)

// Kind is a type of layer that computes.
type Kind struct {
	Type    string
	From    string // the Caffe that defines it
	Block   string // the field that holds its parameters, if any
	bottoms count
	tops    count
	Trait   Trait
	lower   func(*layer)
	Note    string // for the manual
}

// Trait is what must be known of a type without translating the layer.
type Trait uint8

// The traits.
const (
	Weighted Trait = iota + 1 // it always has weights
	// Viewing means that in Caffe the tops share the bottom's memory, if there is one bottom and its
	// values keep their order. Writing to one of them in place changes all.
	Viewing
)

// count is the least and the most.
type count [2]int

var (
	none      = count{0, 0}
	one       = count{1, 1}
	two       = count{2, 2}
	three     = count{3, 3}
	oneOrTwo  = count{1, 2}
	oneOrMore = count{1, math.MaxInt}
	twoOrMore = count{2, math.MaxInt}
)

const bvlc = "BVLC"

// Table returns every type that computes, in the manual's order.
var Table = sync.OnceValue(func() []Kind {
	return []Kind{
		{"AbsVal", bvlc, "", one, one, 0, unary("Abs"), ""},
		{"ArgMax", bvlc, "argmax_param", one, one, 0, argMax, "Places are float32. Among equal values the last wins."},
		{"BatchNorm", bvlc, "batch_norm_param", one, one, Weighted, batchNorm, "Also NVCaffe's and MyCaffe's, with `scale_bias`."},
		{"BatchReindex", bvlc, "", two, one, 0, batchReindex, ""},
		{"Bias", bvlc, "bias_param", oneOrTwo, one, 0, bias, ""},
		{"BNLL", bvlc, "", one, one, 0, unary("Softplus"), ""},
		{"Clip", bvlc, "clip_param", one, one, 0, clip, ""},
		{"Concat", bvlc, "concat_param", oneOrMore, one, Viewing, concat, ""},
		{"Convolution", bvlc, "convolution_param", oneOrMore, oneOrMore, Weighted, convolution,
			"Any number of spatial axes. Also DeepLab's `hole`."},
		{"Crop", bvlc, "crop_param", two, one, 0, crop, "The offset is as written: it is not derived, as early FCN forks did."},
		{"Deconvolution", bvlc, "convolution_param", oneOrMore, oneOrMore, Weighted, deconvolution, ""},
		{"Dropout", bvlc, "dropout_param", one, one, 0, dropout, "No node, unless Faster R-CNN's `scale_train` is false."},
		{"Eltwise", bvlc, "eltwise_param", twoOrMore, one, 0, eltwise, "Also MyCaffe's MIN, DIV and SUB."},
		{"ELU", bvlc, "elu_param", one, one, 0, elu, ""},
		{"Embed", bvlc, "embed_param", one, one, Weighted, embed, "The indices are float32, as in Caffe."},
		{"Exp", bvlc, "exp_param", one, one, 0, exp, ""},
		{"Filter", bvlc, "", twoOrMore, oneOrMore, 0, filter, ""},
		{"Flatten", bvlc, "flatten_param", one, one, Viewing, flatten, ""},
		{"Im2col", bvlc, "convolution_param", one, one, 0, im2col, ""},
		{"InnerProduct", bvlc, "inner_product_param", one, one, Weighted, innerProduct, ""},
		{"Log", bvlc, "log_param", one, one, 0, log, ""},
		{"LRN", bvlc, "lrn_param", one, one, 0, lrn, ""},
		{"LSTM", bvlc, "recurrent_param", count{2, 5}, count{1, 3}, Weighted, lstm, "A Scan that honours `cont` at each step."},
		{"LSTMUnit", bvlc, "", three, two, 0, lstmUnit, ""},
		{"MVN", bvlc, "mvn_param", one, one, 0, mvn, "The top has four axes."},
		{"Parameter", bvlc, "parameter_param", none, one, Weighted, parameter, ""},
		{"Pooling", bvlc, "pooling_param", one, oneOrTwo, 0, pooling,
			"Also `ceil_mode` and `torch_pooling`. A second top is the mask."},
		{"Power", bvlc, "power_param", one, one, 0, power, ""},
		{"PReLU", bvlc, "prelu_param", one, one, Weighted, prelu, ""},
		{"Reduction", bvlc, "reduction_param", one, one, 0, reduction, ""},
		{"ReLU", bvlc, "relu_param", one, one, 0, relu, ""},
		{"Reshape", bvlc, "reshape_param", one, one, Viewing, reshape, ""},
		{"RNN", bvlc, "recurrent_param", count{2, 4}, oneOrTwo, Weighted, rnn, "As LSTM."},
		{"Scale", bvlc, "scale_param", oneOrTwo, one, 0, scale, ""},
		{"Sigmoid", bvlc, "sigmoid_param", one, one, 0, unary("Sigmoid"), ""},
		{"Slice", bvlc, "slice_param", one, oneOrMore, Viewing, slice, ""},
		{"Softmax", bvlc, "softmax_param", one, one, 0, softmax, "Also MyCaffe's `algorithm: LOG`."},
		{"Split", bvlc, "", one, oneOrMore, Viewing, split, "No node."},
		{"SPP", bvlc, "spp_param", one, one, 0, spp, "Needs a fixed height and width."},
		{"Swish", bvlc, "swish_param", one, one, 0, swish, ""},
		{"TanH", bvlc, "tanh_param", one, one, 0, unary("Tanh"), ""},
		{"Threshold", bvlc, "threshold_param", one, one, 0, threshold, ""},
		{"Tile", bvlc, "tile_param", one, one, 0, tile, ""},

		{"Axpy", "SENet", "", three, one, 0, axpy, ""},
		{"BN", "SegNet, PSPNet", "bn_param", one, one, Weighted, bn, "Told apart by their fields and their number of blobs."},
		{"ContinuationIndicator", "CRNN", "continuation_indicator_param", none, one, 0, continuationIndicator, ""},
		{"ConvolutionDepthwise", "MobileNet", "convolution_param", one, one, Weighted, depthwise,
			"Ignores `group`. `num_output` may be a multiple of the channels."},
		{"CropCenter", "waifu2x", "crop_center_param", one, one, 0, cropCenter, ""},
		{"DepthwiseConvolution", "MobileNet", "convolution_param", oneOrMore, oneOrMore, Weighted, convolution, "As Convolution."},
		{"DetectionOutput", "SSD, RefineDet", "detection_output_param", count{3, 5}, one, 0, detectionOutput,
			"[1, 1, detections, 7]: image, label, score, box. No rows if nothing is found. " +
				"An image as a fourth bottom is ignored. Also OpenCV's `normalized_bbox: false`."},
		{"HardSwish", "MobileNet", "", one, one, 0, unary("HardSwish"), ""},
		{"Interp", "DeepLab, PSPNet", "interp_param", oneOrTwo, one, 0, interp, "A second bottom gives the size."},
		{"Mish", "YOLO", "mish_param", one, one, 0, mish, ""},
		{"NdConvolution", "video-caffe", "convolution_param", oneOrMore, oneOrMore, Weighted, convolution, ""},
		{"NdPooling", "video-caffe", "pooling_param", one, one, 0, ndPooling, "Sizes round down."},
		{"Normalization2", "MyCaffe", "normalization2_param", one, one, Weighted, normalize("normalization2_param"),
			"As Normalize."},
		{"Normalize", "SSD", "norm_param", one, one, Weighted, normalize("norm_param"), ""},
		{"NormalizeBBox", "OpenCV", "normalize_bbox_param", one, one, Weighted, normalize("normalize_bbox_param"), "As Normalize."},
		{"Permute", "SSD", "permute_param", one, one, Viewing, permute, ""},
		{"PixelShuffle", "super-resolution forks", "pixelshuffle_param", one, one, 0, pixelShuffle, "PyTorch's order."},
		{"PriorBox", "SSD", "prior_box_param", two, one, 0, priorBox,
			"See `truncate_priors`. Also OpenCV's `width`, `height`, `offset_h` and `offset_w`."},
		{"Proposal", "Faster R-CNN", "proposal_param", three, oneOrTwo, 0, proposal,
			"One image. Only the regions found: no padding. " +
				"In a net with `normalized_bbox: false`, `min_size` is ignored, as in OpenCV."},
		{"PSROIPooling", "R-FCN", "psroi_pooling_param", two, one, 0, psroiPooling, ""},
		{"ReLU6", "MobileNet", "relu6_param", one, one, 0, relu6, ""},
		{"Reorg", "YOLO", "reorg_param", one, one, 0, reorg, "Darknet's order."},
		{"Reverse", "CRNN", "reverse_param", one, one, 0, reverse, ""},
		{"ROIPooling", "Fast R-CNN", "roi_pooling_param", two, one, 0, roiPooling, ""},
		{"ShuffleChannel", "ShuffleNet", "shuffle_channel_param", one, one, 0, shuffleChannel, ""},
		{"Transpose", "CRNN", "transpose_param", one, one, 0, transpose, ""},
		{"Upsample", "YOLO, SegNet", "upsample_param", oneOrTwo, one, 0, upsample,
			"Nearest neighbour, or with a pooling mask, unpooling. Also `height_scale` and `width_scale` with `mode: NEAREST`."},
	}
})

var byType = sync.OnceValue(func() map[string]*Kind {
	kinds := map[string]*Kind{}
	for i := range Table() {
		kinds[Table()[i].Type] = &Table()[i]
	}
	return kinds
})

// Find returns the type of that name, or nil.
func Find(layerType string) *Kind { return byType()[layerType] }

// Types returns the names of all types.
func Types() []string {
	var names []string
	for _, k := range Table() {
		names = append(names, k.Type)
	}
	return names
}

func (c count) holds(n int) bool { return n >= c[0] && n <= c[1] }

// of says how many of a thing: "1 to 2 bottoms".
func (c count) of(thing string) string {
	switch {
	case c == one:
		return "1 " + thing
	case c[0] == c[1]:
		return fmt.Sprintf("%d %ss", c[0], thing)
	case c[1] == math.MaxInt:
		return fmt.Sprintf("%d or more %ss", c[0], thing)
	}
	return fmt.Sprintf("%d to %d %ss", c[0], c[1], thing)
}

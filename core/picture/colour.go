package picture

import (
	"slices"
	"strings"
)

type colour struct{ fill, border string }

var (
	endColour   = colour{"#f3f4f6", "#374151"} // of inputs, outputs and a scene's parameters
	otherColour = colour{"#ffffff", "#9ca3af"}
)

// kinds gives each kind of operator a colour. The names are ONNX's, Caffe's and BEES's, in lower
// case; one that ends in * is a prefix.
var kinds = []struct {
	name      string
	colour    colour
	operators string
}{
	{"weighted", colour{"#dbeafe", "#2563eb"},
		"conv* deconv* depthwiseconv* qlinearconv gemm matmul* qlinearmatmul einsum innerproduct embed lstm gru rnn attention"},
	{"activation", colour{"#fee2e2", "#dc2626"},
		"relu* prelu leakyrelu elu selu celu gelu sigmoid tanh hard* soft* logsoftmax swish mish clip bnll threshold*"},
	{"normalisation", colour{"#dcfce7", "#16a34a"},
		"batchnorm* bn instancenorm* layernorm* groupnorm* rmsnorm* lpnorm* normalize lrn mvn meanvariance* scale bias"},
	{"pooling", colour{"#ccfbf1", "#0d9488"},
		"pooling maxpool averagepool lppool global* roi* psroi* spp reduc* resize upsample interp argm* topk"},
	{"arithmetic", colour{"#fef3c7", "#d97706"},
		"add sub mul div* sum mean min max mod pow* sqrt exp log neg abs* erf eltwise axpy accum shl shr fade ll rand"},
	{"layout", colour{"#ede9fe", "#7c3aed"},
		"reshape flatten squeeze unsqueeze transpose permute concat split slice crop pad tile expand gather* scatter* shape cast " +
			"shufflechannel depthtospace spacetodepth y y4 route* list* mem*"},
	{"control", colour{"#fce7f3", "#db2777"},
		"if loop scan where equal less* greater* and or not " +
			"is logic thresh gate tog change metro delay timer iter preset ckdiv step mp ww kria life"},
	{"detection", colour{"#ffedd5", "#ea580c"}, "priorbox detectionoutput proposal region yolo* nonmaxsuppression"},
	{"data and devices", colour{"#e0f2fe", "#0284c7"},
		"input data imagedata hdf5* enc sw cv-in grid* arc hid serial midi* mout* screen bignum bars*"},
}

func colourOf(op string) colour {
	op = strings.ToLower(op)
	for _, kind := range kinds {
		if slices.ContainsFunc(strings.Fields(kind.operators), func(name string) bool {
			prefix, isPrefix := strings.CutSuffix(name, "*")
			return op == name || isPrefix && strings.HasPrefix(op, prefix)
		}) {
			return kind.colour
		}
	}
	return otherColour
}

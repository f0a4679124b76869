package net

import (
	"strings"
	"sync"
)

// sharedTypes are the layer types that MyCaffe and V1 nets share with BVLC and the forks, as those spell them.
const sharedTypes = `AbsVal Accuracy AnnotatedData ArgMax BatchNorm BatchReindex Bias BNLL Clip Concat ContrastiveLoss
	Convolution Crop Data Deconvolution DetectionEvaluate DetectionOutput Dropout DummyData Eltwise ELU Embed EuclideanLoss
	Exp Filter Flatten HDF5Data HDF5Output HingeLoss Im2col ImageData InfogainLoss InnerProduct Input Interp Log LRN LSTM LSTMUnit
	MemoryData Mish MultiBoxLoss MultinomialLogisticLoss MVN Normalization2 Parameter Permute Pooling Power PReLU PriorBox
	Reduction ReLU Reshape RNN Scale Sigmoid SigmoidCrossEntropyLoss Silence Slice Softmax SoftmaxWithLoss Split SPP Swish
	TanH Threshold Tile WindowData`

func folded(layerType string) string { return strings.ToLower(strings.ReplaceAll(layerType, "_", "")) }

var spellings = sync.OnceValue(func() map[string]string {
	byFolded := map[string]string{"softmaxloss": "SoftmaxWithLoss"}
	for layerType := range strings.FieldsSeq(sharedTypes) {
		byFolded[folded(layerType)] = layerType
	}
	return byFolded
})

// BVLCSpelling reads a layer type without regard to case and underscores, as MyCaffe does. That
// also gives the present name of a V1 type.
func BVLCSpelling(layerType string) string {
	if spelt, ok := spellings()[folded(layerType)]; ok {
		return spelt
	}
	return layerType
}

// IsShared reports whether a layer type, in BVLC's spelling, is one that MyCaffe or V1 nets have too.
func IsShared(layerType string) bool {
	return layerType != "" && spellings()[folded(layerType)] == layerType
}

// SharedTypes returns the types for which IsShared is true.
func SharedTypes() []string { return strings.Fields(sharedTypes) }

// Package caffe owns the Caffe format: prototxt and caffemodel files of BVLC Caffe, its forks,
// NVCaffe and MyCaffe, and their translation to and from ONNX operators.
package caffe

import (
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk"
)

const (
	extText           = ".prototxt"
	extWeights        = ".caffemodel"
	extMyCaffeWeights = ".mycaffemodel"
)

// Format is the plugin.
var Format = &sdk.Format{
	Name:    "caffe",
	Version: "1.0.0",
	Doc:     "Caffe nets, weights and solvers, of every generation, from BVLC Caffe, its forks, NVCaffe and MyCaffe.",
	FileTypes: []sdk.FileType{
		{Extension: extText, Companions: []string{extWeights, extMyCaffeWeights}},
		{Extension: extWeights, Companions: []string{extText}},
		{Extension: extMyCaffeWeights, Companions: []string{extText}},
	},
	Dialect: sdk.Dialect{Name: net.Dialect, Version: net.Version, Doc: "a list of Caffe layers"},
	Writes:  []string{net.Dialect},

	Decode: sdk.Decoder(decode),
	Encode: sdk.Encoder(encode),
	Raise:  sdk.Translator(raiseModel),

	Validate: sdk.Validator(validate),
	Lower:    sdk.Translator(lowerNet),
}

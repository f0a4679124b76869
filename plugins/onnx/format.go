// Package onnx owns the ONNX file format: reading, checking and writing it.
//
// The wire form of a model is itself ONNX, so decoding and encoding only swap each large tensor's
// data for a reference and back. They never build the graph; Validate does.
package onnx

import (
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/ir"
)

// dataExtension is that of the one file of external data that Encode may write.
const dataExtension = ".onnx.data"

// newestOpset is that of ONNX 1.21.
const newestOpset = 26

// Format is the ONNX plugin.
var Format = &sdk.Format{
	Name:      "onnx",
	Version:   "1.0.0",
	Doc:       "ONNX models, with their weights inside or as external data.",
	FileTypes: []sdk.FileType{{Extension: ".onnx", Companions: []string{dataExtension}}},
	Dialect:   sdk.Dialect{Name: ir.Standard, Version: newestOpset, Doc: "a graph of ONNX operators"},
	Writes:    []string{ir.Standard},
	Decode:    sdk.WireDecoder(decode),
	Validate:  sdk.Validator(validate),
	Encode:    sdk.WireEncoder(encode),
}

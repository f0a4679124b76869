// Package ir owns the model in memory and its wire form.
//
// A [Model] means what an ONNX model means and holds all that one can. In its [Graph] each [Value]
// knows its producer and its uses, and nodes can be added and removed while the graph is walked.
// A large [Tensor] is a [Ref] to bytes on disk, which only a [Store] reads.
//
// Whatever a caller does not change is written back as it was read, unknown fields included.
package ir

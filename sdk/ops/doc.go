// Package ops owns what is known about ONNX's standard operators without running them: their
// signatures, and the rules that give the types and shapes of their outputs.
//
// [Lookup] gives a signature. [Infer] works out every value of a model, [InferNode] the outputs of
// one node, and [Check] reports a model's faults. [Windows], [Ranges], [Scalings], [Pads] and [Axes]
// resolve a node's arguments in the same way for rules, kernels and rewrites.
//
// To add a rule, write a func(*call) in the file of its family and name it in that file's table.
// The signature has been checked by then, and has given the outputs the element types that it can.
package ops

//go:generate sh -c "$PIPELINE_ORACLES/onnx/bin/python generate.py > signatures.tsv"

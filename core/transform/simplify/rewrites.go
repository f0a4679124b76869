package simplify

import (
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/option"
)

// Name is the name of a rewrite.
type Name string

// The rewrites that the driver or another rewrite refers to.
const (
	deadNodes        Name = "dead-nodes"
	duplicateWeights Name = "duplicate-weights"
	batchNorm        Name = "batch-norm"
	scale            Name = "scale"
	bias             Name = "bias"
)

// WeightFolding returns the rewrites that compute a layer's weights anew. Without them, the weights
// of a convolution or a matrix product stay where they are on disk.
func WeightFolding() []Name { return []Name{batchNorm, scale, bias} }

// Schema implements [option.Declarer].
func (Name) Schema() *option.Schema {
	schema := &option.Schema{Type: "string"}
	for _, r := range rewrites() {
		schema.Enum = append(schema.Enum, string(r.name))
	}
	return schema
}

// A rule looks at a node and at those that feed it, and reports whether it changed the graph. It
// may edit the node, or leave its outputs unused; the driver removes whatever is then dead.
//
// A value that keeps its name must keep its meaning, since models are compared by name.
type rule func(s *simplifier, n *ir.Node) bool

// rules holds a rule for each standard operator, or one for anyOperator.
type rules map[string]rule

const anyOperator = "*"

// each gives several operators the same rule.
func each(r rule, operators ...string) rules {
	all := rules{}
	for _, op := range operators {
		all[op] = r
	}
	return all
}

type rewrite struct {
	name  Name
	doc   string
	rules rules // none if the driver applies it to the whole model
	// anyOpset is set if the rewrite does not depend on what operators mean. The others need oldestOpset.
	anyOpset bool
}

// oldestOpset is the first in which operators broadcast as they do today.
const oldestOpset = 7

// rewrites lists all rewrites, in the order in which they are tried on a node.
func rewrites() []rewrite {
	return []rewrite{
		{name: "constant-nodes", doc: "Turns Constant nodes into initializers.",
			rules: each(hoistConstant, "Constant"), anyOpset: true},
		{name: "no-ops", doc: "Removes nodes that return their input: Identity, Dropout, a Cast to the same type, adding 0, and the like.",
			rules: noOpRules()},
		{name: "shapes", doc: "Replaces shape arithmetic by its result, where the dimensions that it reads are fixed.",
			rules: each(foldShape, anyOperator)},
		{name: "constants", doc: "Computes nodes whose inputs are all constant.",
			rules: each(foldConstant, anyOperator)},
		{name: "branches", doc: "Replaces an If whose condition is known by the branch that it takes, and drops a Not before an If.",
			rules: each(simplifyIf, "If")},
		{name: "reshape-targets", doc: "Gives Reshape a constant target, with 0 and -1 for free dimensions, in place of a computed one.",
			rules: each(fixReshapeTarget, "Reshape")},
		{name: "reshape-chains", doc: "Merges runs of Reshape, Flatten, Squeeze, Unsqueeze, and Transpose that moves only dimensions of 1.",
			rules: each(mergeReshapes, "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose")},
		{name: "transpose-chains", doc: "Merges a Transpose of a Transpose.",
			rules: each(mergeTransposes, "Transpose")},
		{name: "transpose-pairs", doc: "Drops a Transpose and its inverse around activations and arithmetic with scalars.",
			rules: each(cancelTransposes, "Transpose")},
		{name: "slice-chains", doc: "Merges a Slice of a Slice.",
			rules: each(mergeSlices, "Slice")},
		{name: "concat-chains", doc: "Merges a Concat of Concats on one axis, and drops empty inputs.",
			rules: each(mergeConcats, "Concat")},
		{name: "cast-chains", doc: "Drops a Cast that loses nothing before another Cast.",
			rules: each(mergeCasts, "Cast")},
		{name: "keep-dims", doc: "Drops an Unsqueeze that puts back the axes that a reduction or a Gather took away.",
			rules: each(keepDims, "Unsqueeze")},
		{name: "broadcasts", doc: "Drops an Expand before an operator that broadcasts in the same way.",
			rules: each(dropExpand, "Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Equal", "Less", "Greater", "Where")},
		{name: "zero-states", doc: "Omits an initial state of zeros, which is the default, from LSTM, GRU and RNN.",
			rules: each(omitZeroStates, "LSTM", "GRU", "RNN")},
		{name: "pad-conv", doc: "Moves a Pad with zeros into the Conv that reads it.",
			rules: each(fusePad, "Conv")},
		{name: "matmul-add", doc: "Fuses a MatMul of two matrices and an Add into Gemm.",
			rules: each(fuseMatMulAdd, "Add")},
		{name: "transpose-gemm", doc: "Moves the Transpose of a matrix into the Gemm or MatMul that reads it.",
			rules: each(fuseTransposedOperand, "Gemm", "MatMul")},
		{name: batchNorm, doc: "Folds BatchNormalization into the Conv, ConvTranspose, Gemm or BatchNormalization before it.",
			rules: each(foldIntoLayer, "BatchNormalization")},
		{name: scale, doc: "Folds a Mul or Div by a constant for each channel into the same operators.",
			rules: each(foldIntoLayer, "Mul", "Div")},
		{name: bias, doc: "Folds an Add or Sub of a constant for each channel into the same operators.",
			rules: each(foldIntoLayer, "Add", "Sub")},
		{name: "common-shapes", doc: "Keeps one of several values that list the same dimensions, however they were computed.",
			rules: each(reuseEqualShape, anyOperator)},
		{name: "common-subexpressions", doc: "Keeps one of several nodes that compute the same thing.",
			rules: each(reuseEqualNode, anyOperator), anyOpset: true},
		{name: duplicateWeights, doc: "Keeps one of several initializers that hold the same thing.", anyOpset: true},
		{name: deadNodes, doc: "Removes nodes that no output depends on.", anyOpset: true},
	}
}

package simplify

import (
	"slices"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/ir"
)

// permutation returns a copy of the order in which a Transpose puts its input's axes.
func (s *simplifier) permutation(n *ir.Node) ([]int64, bool) {
	if n.Attr("perm") == nil {
		reversed := count(max(s.rank(n.Input(0)), 0))
		slices.Reverse(reversed)
		return reversed, s.rank(n.Input(0)) >= 0
	}
	perm := slices.Clone(n.Ints("perm"))
	return perm, slices.Equal(slices.Sorted(slices.Values(perm)), count(len(perm)))
}

// Transpose(Transpose(x, p), q) → Transpose(x, p[q])
func mergeTransposes(s *simplifier, n *ir.Node) bool {
	first := feeder(n, 0, "Transpose")
	if first == nil {
		return false
	}
	perm, ok := s.composed(first, n)
	if ok {
		become(n, "Transpose", first.Inputs(), ir.IntsAttr("perm", perm...))
	}
	return ok
}

// composed returns the permutation that does what two Transposes do.
func (s *simplifier) composed(first, second *ir.Node) ([]int64, bool) {
	before, firstKnown := s.permutation(first)
	perm, known := s.permutation(second)
	if !firstKnown || !known || len(before) != len(perm) {
		return nil, false
	}
	for i, axis := range perm {
		perm[i] = before[axis]
	}
	return perm, true
}

// maxRun bounds how far cancelTransposes looks back.
const maxRun = 8

// Transpose(Relu(Transpose(x, p)), inverse of p) → Relu(x), through any run of pointwise operators.
// Exports from TensorFlow go back to channels-last around each activation.
func cancelTransposes(s *simplifier, n *ir.Node) bool {
	var run []*ir.Node // last first
	at := n
	for len(run) < maxRun && usedOnce(at.Input(0)) && s.isPointwise(at.Input(0).Producer()) {
		at = at.Input(0).Producer()
		run = append(run, at)
	}
	first := feeder(at, 0, "Transpose")
	if len(run) == 0 || first == nil || first.Graph() != n.Graph() {
		return false
	}
	if perm, ok := s.composed(first, n); !ok || !slices.IsSorted(perm) {
		return false
	}
	// The values in between now have another layout, so they cannot keep their names.
	v := first.Input(0)
	for _, step := range slices.Backward(run[1:]) {
		v = transform.Insert(n, step.Op, step.Output(0).Name(), append([]*ir.Value{v}, step.Inputs()[1:]...), step.Attributes...)
		v.Producer().Name = step.Name
		s.infer(v.Producer())
	}
	n.Name = run[0].Name
	become(n, run[0].Op, append([]*ir.Value{v}, run[0].Inputs()[1:]...), run[0].Attributes...)
	return true
}

// isPointwise reports whether each element of a node's output follows from that of its first input, and from scalars.
func (s *simplifier) isPointwise(n *ir.Node) bool {
	return n.Is("Relu", "LeakyRelu", "Clip", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh", "Elu", "Selu", "Gelu", "Softplus",
		"Erf", "Exp", "Log", "Sqrt", "Abs", "Neg", "Cast", "Add", "Sub", "Mul", "Div", "Pow", "Min", "Max") &&
		all(n.Inputs()[1:], func(v *ir.Value) bool { return v == nil || s.rank(v) == 0 })
}

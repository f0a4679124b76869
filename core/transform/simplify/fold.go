package simplify

import (
	"slices"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/ir"
)

// maxFoldBytes bounds the inputs and results of a node that is computed, which are all in memory.
const maxFoldBytes = 48 << 20

func hoistConstant(s *simplifier, n *ir.Node) bool {
	t := transform.Constant(n.Output(0))
	if t != nil {
		s.setResults(n, t)
	}
	return t != nil
}

// setResults replaces a node by initializers that have the names of its outputs.
func (s *simplifier) setResults(n *ir.Node, results ...*ir.Tensor) {
	outputs := n.Outputs()
	n.SetOutputs()
	for i, v := range outputs {
		if v.IsUsed() {
			n.Graph().AddInitializer(v, results[i])
		}
	}
}

// Gather(Shape(x), 1) → 64
func foldShape(s *simplifier, n *ir.Node) bool {
	const largest = maxRank * 8
	if n.Is("Constant") {
		return false
	}
	var results []*ir.Tensor
	for _, v := range n.Outputs() {
		t := s.known.Of(v).Const
		if t == nil || t.Size() > largest || !t.Elem.IsInteger() && t.Elem != ir.Bool {
			return false
		}
		results = append(results, t)
	}
	s.setResults(n, results...)
	return true
}

func hasConstantInputs(n *ir.Node) bool {
	return all(n.Inputs(), func(v *ir.Value) bool { return v == nil || transform.Constant(v) != nil })
}

// isFoldable is false for quantisation, which tells a runtime to compute in integers.
func (s *simplifier) isFoldable(n *ir.Node) bool {
	return hasConstantInputs(n) && n.Input(0) != nil && n.IsStandard() && isDeterministic(n) &&
		(s.dequantizes || !n.Is("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"))
}

// resultBytes returns the size of a node's outputs, if all are tensors of numbers with known shapes.
func (s *simplifier) resultBytes(n *ir.Node) (size int64, ok bool) {
	for _, v := range n.Outputs() {
		if v == nil {
			continue
		}
		dims, known := s.typeOf(v).Dims()
		t := ir.Tensor{Elem: s.elem(v), Dims: dims}
		if !known || t.Elem.Bits() == 0 || t.Count() < 0 {
			return 0, false
		}
		size += t.Size()
	}
	return size, true
}

// Mul(2, 3) → 6
func foldConstant(s *simplifier, n *ir.Node) bool {
	if !s.isFoldable(n) {
		return false
	}
	size, ok := s.resultBytes(n)
	if !ok {
		return false
	}
	if t, ok := s.reshapedInput(n); ok && s.affordsFolding(n, size) {
		s.setResults(n, t)
		return true
	}
	inputs, held := make([]*ir.Tensor, len(n.Inputs())), size
	for i, v := range n.Inputs() {
		if inputs[i] = transform.Constant(v); v != nil {
			held += inputs[i].Size()
		}
	}
	if held > maxFoldBytes || !s.affordsFolding(n, size) {
		return false
	}
	results, err := interp.EvalNode(s.Context, s.Store, n, s.model.Opsets, inputs)
	if err != nil {
		// The node may be in a branch that never runs, or have no kernel. It is right as it stands.
		s.Log.Debug("left a constant node", "node", n, "reason", err)
		return false
	}
	if s.fail(s.Store.Spill(slices.DeleteFunc(slices.Clone(results), func(t *ir.Tensor) bool { return t == nil })...)) {
		return false
	}
	s.setResults(n, results...)
	return true
}

// reshapedInput returns the result of a node that only reshapes a constant, without reading that.
func (s *simplifier) reshapedInput(n *ir.Node) (*ir.Tensor, bool) {
	if !n.Is("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose") || !s.onlyReshapes(n) {
		return nil, false
	}
	dims, _ := s.typeOf(n.Output(0)).Dims()
	input := transform.Constant(n.Input(0))
	result := input.Reshaped(dims...)
	return result, result.Count() == input.Count()
}

package simplify

import (
	"slices"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// Reshape(x, Concat(Shape(x)[0], 12, 64)) → Reshape(x, [0, 12, 64])
func fixReshapeTarget(s *simplifier, n *ir.Node) bool {
	return n.Input(0) != nil && transform.Constant(n.Input(1)) == nil && s.reshapeFrom(n, n.Input(0))
}

// reshapeFrom makes n a Reshape of source with a constant target, if one gives n's output shape.
func (s *simplifier) reshapeFrom(n *ir.Node, source *ir.Value) bool {
	if s.rank(n.Output(0)) < 0 {
		return false
	}
	target := make([]int64, s.rank(n.Output(0)))
	rest, rests, copies := 0, 0, 0
	for i, d := range s.typeOf(n.Output(0)).Shape {
		switch {
		case d.Size == 0:
			return false
		case d.Known():
			target[i] = d.Size
		case ops.Same(d, s.dim(source, i)):
			target[i], copies = 0, copies+1
		default:
			target[i], rest, rests = -1, i, rests+1
		}
	}
	// Beside a copied dimension, -1 fails on an empty tensor. It stays only where it was before.
	if rests > 1 || rests == 1 && copies > 0 && !s.asksForRest(n, rest) {
		return false
	}
	become(n, "Reshape", []*ir.Value{source})
	s.setConstant(n, 1, "shape", ir.Vector(target...))
	return true
}

// asksForRest reports whether n is a Reshape whose target has -1 at an axis.
func (s *simplifier) asksForRest(n *ir.Node, axis int) bool {
	if !n.Is("Reshape") {
		return false
	}
	target, _ := s.known.Of(n.Input(1)).Elements()
	return axis < len(target) && target[axis].Known && target[axis].Value == -1
}

// Reshape(Squeeze(x), shape) → Reshape(x, shape), and so on for all operators that only reshape.
func mergeReshapes(s *simplifier, n *ir.Node) bool {
	first := feeder(n, 0, "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose")
	if first == nil || !s.onlyReshapes(first) || !s.onlyReshapes(n) {
		return false
	}
	source := first.Input(0)
	switch {
	case s.sameLayout(source, n.Output(0)) || s.undoes(n, first):
		return s.forward(n, source)
	case s.ignoresInputShape(n):
		n.SetInput(0, source)
		return true
	case !usedOnce(n.Input(0)):
		return false
	}
	return s.mergeAxes(first, n) || s.reshapeFrom(n, source)
}

// onlyReshapes is false for a Transpose that changes the order of elements.
func (s *simplifier) onlyReshapes(n *ir.Node) bool {
	if !n.Is("Transpose") {
		return true
	}
	perm, ok := s.permutation(n)
	return ok && slices.IsSorted(slices.DeleteFunc(perm, func(axis int64) bool { return s.dim(n.Input(0), int(axis)).Size == 1 }))
}

func (s *simplifier) ignoresInputShape(n *ir.Node) bool {
	if !n.Is("Reshape") {
		return false
	}
	target, ok := s.Ints(n.Input(1))
	return n.Int("allowzero", 0) != 0 || ok && !slices.Contains(target, 0)
}

// undoes reports whether two nodes are a Squeeze and an Unsqueeze of the same axes.
func (s *simplifier) undoes(second, first *ir.Node) bool {
	if first.Op == second.Op || !first.Is("Squeeze", "Unsqueeze") || !second.Is("Squeeze", "Unsqueeze") {
		return false
	}
	before, _ := s.list(first, squeezeAxes)
	after, _ := s.list(second, squeezeAxes)
	return len(before) > 0 && slices.Equal(before, after)
}

// Unsqueeze(Unsqueeze(x, a), b) → Unsqueeze(x, a and b), and the same for Squeeze.
func (s *simplifier) mergeAxes(first, second *ir.Node) bool {
	if first.Op != second.Op || !first.Is("Squeeze", "Unsqueeze") {
		return false
	}
	// One node counts axes in the tensor of highest rank, the other in the tensor between the two.
	outer, inner, widest := first, second, first.Input(0)
	if first.Is("Unsqueeze") {
		outer, inner, widest = second, first, second.Output(0)
	}
	merged, outerKnown := s.axes(outer, squeezeAxes, widest)
	between, innerKnown := s.axes(inner, squeezeAxes, second.Input(0))
	if !outerKnown || !innerKnown {
		return false
	}
	others := slices.DeleteFunc(count(2*maxRank), func(axis int64) bool { return slices.Contains(merged, axis) })
	for _, axis := range between {
		if axis >= int64(len(others)) {
			return false
		}
		merged = append(merged, others[axis])
	}
	slices.Sort(merged)
	second.SetInput(0, first.Input(0))
	s.setList(second, squeezeAxes, merged)
	return true
}

// Unsqueeze(ReduceSum(x, axes, keepdims=0), axes) → ReduceSum(x, axes)
// Unsqueeze(Gather(x, i, axis), [axis]) → Gather(x, [i], axis)
func keepDims(s *simplifier, n *ir.Node) bool {
	first := soleFeeder(n, 0, "Gather", "ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd",
		"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceSumSquare")
	if first == nil {
		return false
	}
	restored, _ := s.axes(n, squeezeAxes, n.Output(0))
	slices.Sort(restored)
	if len(restored) == 0 || !slices.Equal(restored, s.droppedAxes(first)) {
		return false
	}
	become(n, first.Op, first.Inputs(), first.Attributes...)
	if n.Is("Gather") {
		s.setConstant(n, 1, "index", transform.Constant(n.Input(1)).Reshaped(1))
	} else {
		n.SetAttr(ir.IntAttr("keepdims", 1))
	}
	return true
}

// droppedAxes returns, in order, the axes that a reduction or a Gather of one constant index takes away.
func (s *simplifier) droppedAxes(n *ir.Node) []int64 {
	if n.Is("Gather") {
		axis, ok := s.axisOf(n, n.Input(0))
		if index := transform.Constant(n.Input(1)); !ok || index == nil || len(index.Dims) > 0 {
			return nil
		}
		return []int64{axis}
	}
	if n.Int("keepdims", 1) != 0 {
		return nil
	}
	parameter := reduceAxes
	if n.Is("ReduceSum") {
		parameter = sumAxes
	}
	axes, _ := s.axes(n, parameter, n.Input(0))
	slices.Sort(axes)
	return axes
}

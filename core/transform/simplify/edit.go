package simplify

import (
	"slices"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/ir"
)

// usedOnce reports whether one input of one node is all that needs v.
func usedOnce(v *ir.Value) bool { return v != nil && len(v.Uses()) == 1 && !v.IsOutput() }

// feeder returns the node that gives an input of n, if it is one of the operators, and is in the
// same graph: work that is done once must not move into a loop.
func feeder(n *ir.Node, input int, operators ...string) *ir.Node {
	if from := n.Input(input).Producer(); from.Is(operators...) && from.Graph() == n.Graph() && from.Input(0) != nil {
		return from
	}
	return nil
}

// soleFeeder is feeder, for a node that nothing but n needs.
func soleFeeder(n *ir.Node, input int, operators ...string) *ir.Node {
	if !usedOnce(n.Input(input)) {
		return nil
	}
	return feeder(n, input, operators...)
}

// become makes n another operator that gives the same outputs.
func become(n *ir.Node, op string, inputs []*ir.Value, attributes ...*ir.Attribute) {
	n.Op, n.Attributes = op, slices.Clone(attributes)
	n.SetInputs(inputs...)
}

// forward replaces n's first output by an equal value.
func (s *simplifier) forward(n *ir.Node, with *ir.Value) bool {
	old := n.Output(0)
	if !transform.NeedsIdentity(old, with) {
		s.replace(old, with)
		return true
	}
	if n.Is("Identity") && len(old.Uses()) == 0 {
		return false
	}
	old.ReplaceUses(with)
	become(n, "Identity", []*ir.Value{with})
	n.SetOutputs(old)
	return true
}

// replace is [transform.Replace], and keeps what is known of the value that remains.
func (s *simplifier) replace(old, with *ir.Value) {
	if transform.Replace(old, with) == old {
		s.known.Set(old, s.known.Of(with))
	}
}

// setConstant gives n a new constant as an input.
func (s *simplifier) setConstant(n *ir.Node, input int, role string, t *ir.Tensor) {
	n.SetInput(input, n.Graph().Constant(n.Output(0).Name()+"_"+role, t))
}

// A list is a parameter of an operator that was an attribute, and became an input in some opset.
type list struct {
	name  string
	input int
	since int64
}

var (
	squeezeAxes = list{"axes", 1, 13} // of Unsqueeze too
	reduceAxes  = list{"axes", 1, 18}
	sumAxes     = list{"axes", 1, 13}
	sliceStarts = list{"starts", 1, 10}
	sliceEnds   = list{"ends", 2, 10}
	sliceAxes   = list{"axes", 3, 10}
	sliceSteps  = list{"steps", 4, 10}
)

// list returns a parameter of n, which is nil if omitted. It reports false if it is not constant.
func (s *simplifier) list(n *ir.Node, l list) ([]int64, bool) {
	if s.opset < l.since || n.Input(l.input) == nil {
		return n.Ints(l.name), true
	}
	return s.Ints(n.Input(l.input))
}

func (s *simplifier) setList(n *ir.Node, l list, values []int64) {
	if s.opset < l.since {
		n.SetAttr(ir.IntsAttr(l.name, values...))
	} else {
		s.setConstant(n, l.input, l.name, ir.Vector(values...))
	}
}

// axes returns the axes that n lists, counted from the front of v. It reports false if there are
// none, or if they are not constant.
func (s *simplifier) axes(n *ir.Node, l list, v *ir.Value) ([]int64, bool) {
	axes, ok := s.list(n, l)
	if !ok || len(axes) == 0 {
		return nil, false
	}
	return s.fromFront(axes, v)
}

// fromFront returns a copy of some axes of v in which none is negative. It reports false if that
// needs a rank that is not known, or if an axis is out of range or repeated.
func (s *simplifier) fromFront(axes []int64, v *ir.Value) ([]int64, bool) {
	if len(axes) > maxRank {
		return nil, false
	}
	rank := int64(s.rank(v))
	front := make([]int64, 0, len(axes))
	for _, axis := range axes {
		if axis < 0 {
			axis += rank
		}
		if axis < 0 || axis >= maxRank || rank >= 0 && axis >= rank || slices.Contains(front, axis) {
			return nil, false
		}
		front = append(front, axis)
	}
	return front, true
}

// axisOf is fromFront for the attribute "axis".
func (s *simplifier) axisOf(n *ir.Node, v *ir.Value) (int64, bool) {
	axes, ok := s.fromFront([]int64{n.Int("axis", 0)}, v)
	if !ok {
		return 0, false
	}
	return axes[0], true
}

// count returns 0, 1, ... up to length.
func count(length int) []int64 {
	numbers := make([]int64, length)
	for i := range numbers {
		numbers[i] = int64(i)
	}
	return numbers
}

func all[T any](values []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(values, func(v T) bool { return !holds(v) })
}

func allEqual[T comparable](values []T, want T) bool {
	return all(values, func(v T) bool { return v == want })
}

package simplify

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// A passThrough returns the input that a node gives back unchanged, or nil.
type passThrough func(s *simplifier, n *ir.Node) *ir.Value

func noOpRules() rules {
	table := map[string]passThrough{
		"Identity":    when(func(*simplifier, *ir.Node) bool { return true }),
		"Dropout":     when(notTraining),
		"Cast":        when(keepsType),
		"CastLike":    when(keepsType),
		"Reshape":     when(keepsLayout),
		"Flatten":     when(keepsRank),
		"Squeeze":     when(keepsRank),
		"Expand":      when(keepsShape),
		"Tile":        when(keepsShape),
		"Transpose":   when(keepsOrder),
		"Slice":       when(slicesNothing),
		"Gather":      when(gathersInOrder),
		"Pad":         when(padsNothing),
		"Resize":      when(resizesNothing),
		"MaxPool":     when(poolsNothing),
		"AveragePool": when(poolsNothing),
		"Relu":        when(repeatsItself),
		"Split":       when(func(_ *simplifier, n *ir.Node) bool { return len(n.Outputs()) == 1 }),
		"Concat":      when(hasOneInput),
		"Sum":         when(hasOneInput),
		"Mean":        when(hasOneInput),
		"Add":         neutral(0, 0, 1),
		"Sub":         neutral(0, 1),
		"Mul":         neutral(1, 0, 1),
		"Div":         neutral(1, 1),
		"Pow":         neutral(1, 1),
		"And":         neutral(1, 0, 1),
		"Or":          neutral(0, 0, 1),
		"Max":         neutral(math.Inf(-1), 0, 1),
		"Min":         neutral(math.Inf(1), 0, 1),
		"Where":       decidedWhere,
	}
	all := rules{}
	for op, passes := range table {
		all[op] = func(s *simplifier, n *ir.Node) bool {
			if n.Input(0) == nil || slices.ContainsFunc(n.Outputs()[1:], (*ir.Value).IsUsed) {
				return false
			}
			input := passes(s, n)
			return input != nil && s.forward(n, input)
		}
	}
	return all
}

// when passes the first input through if a condition holds.
func when(holds func(*simplifier, *ir.Node) bool) passThrough {
	return func(s *simplifier, n *ir.Node) *ir.Value {
		if !holds(s, n) {
			return nil
		}
		return n.Input(0)
	}
}

// neutral passes one of two operands through if the other, on one of the sides, is the neutral element.
func neutral(element float64, sides ...int) passThrough {
	return func(s *simplifier, n *ir.Node) *ir.Value {
		for _, side := range sides {
			constant, other := n.Input(side), n.Input(1-side)
			if len(n.Inputs()) == 2 && s.broadcastsInto(constant, other) && s.filledWith(constant, element) {
				return other
			}
		}
		return nil
	}
}

func decidedWhere(s *simplifier, n *ir.Node) *ir.Value {
	condition, taken, other := n.Input(0), n.Input(1), n.Input(2)
	if s.filledWith(condition, 0) {
		taken, other = other, taken
	} else if !s.filledWith(condition, 1) {
		return nil
	}
	if !s.broadcastsInto(condition, taken) || !s.broadcastsInto(other, taken) {
		return nil
	}
	return taken
}

func hasOneInput(_ *simplifier, n *ir.Node) bool { return len(n.Inputs()) == 1 }

func repeatsItself(_ *simplifier, n *ir.Node) bool { return n.Input(0).Producer().Is(n.Op) }

func notTraining(s *simplifier, n *ir.Node) bool {
	return n.Input(2) == nil || s.filledWith(n.Input(2), 0)
}

func keepsType(s *simplifier, n *ir.Node) bool {
	return s.elem(n.Input(0)) != ir.Undefined && s.elem(n.Input(0)) == s.elem(n.Output(0))
}

func keepsShape(s *simplifier, n *ir.Node) bool { return s.sameShape(n.Input(0), n.Output(0)) }

func keepsRank(s *simplifier, n *ir.Node) bool {
	return keepsShape(s, n) || n.Is("Flatten") && s.rank(n.Input(0)) == 2 && n.Int("axis", 1) == 1
}

func keepsLayout(s *simplifier, n *ir.Node) bool { return s.sameLayout(n.Input(0), n.Output(0)) }

// sameLayout is sameShape for values that have as many elements. One dimension then follows from
// the others, unless they may be 0.
func (s *simplifier) sameLayout(a, b *ir.Value) bool {
	if s.rank(a) < 0 || s.rank(a) != s.rank(b) {
		return false
	}
	unsure := 0
	for i, d := range s.typeOf(a).Shape {
		if d.Size <= 0 || !ops.Same(d, s.dim(b, i)) {
			unsure++
		}
	}
	return unsure <= 1 || s.sameShape(a, b)
}

func keepsOrder(s *simplifier, n *ir.Node) bool {
	perm, ok := s.permutation(n)
	return ok && slices.IsSorted(perm)
}

func slicesNothing(s *simplifier, n *ir.Node) bool {
	cuts, ok := s.cuts(n)
	return ok && len(cuts) == 0
}

func gathersInOrder(s *simplifier, n *ir.Node) bool {
	if s.rank(n.Input(1)) != 1 || !keepsShape(s, n) {
		return false
	}
	indices, ok := s.Ints(n.Input(1))
	return ok && slices.Equal(indices, count(len(indices)))
}

func padsNothing(s *simplifier, n *ir.Node) bool {
	pads, ok := s.pads(n)
	return ok && allEqual(pads, 0)
}

func resizesNothing(s *simplifier, n *ir.Node) bool {
	mode := n.Text("coordinate_transformation_mode", "half_pixel")
	if !slices.Contains([]string{"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"}, mode) {
		return false
	}
	if n.Input(3) != nil {
		return keepsShape(s, n) && n.Text("keep_aspect_ratio_policy", "stretch") == "stretch"
	}
	scales := n.Input(2)
	if s.opset < 11 {
		scales = n.Input(1)
	}
	return s.filledWith(scales, 1)
}

func poolsNothing(_ *simplifier, n *ir.Node) bool {
	kernel := n.Ints("kernel_shape")
	return len(kernel) > 0 && allEqual(kernel, 1) && allEqual(n.Ints("strides"), 1) && allEqual(n.Ints("pads"), 0)
}

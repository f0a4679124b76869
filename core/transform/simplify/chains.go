package simplify

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// maxConcatInputs keeps a long chain of Concats from being copied over and over.
const maxConcatInputs = 32

// Concat(Concat(a, b), empty, c) → Concat(a, b, c)
func mergeConcats(s *simplifier, n *ir.Node) bool {
	axis, ok := s.axisOf(n, n.Output(0))
	if !ok {
		return false
	}
	var inputs []*ir.Value
	for i, v := range n.Inputs() {
		if inner := soleFeeder(n, i, "Concat"); inner != nil && len(inputs)+len(inner.Inputs()) < maxConcatInputs {
			if innerAxis, ok := s.axisOf(inner, v); ok && innerAxis == axis {
				inputs = append(inputs, inner.Inputs()...)
				continue
			}
		}
		if s.dim(v, int(axis)).Size != 0 {
			inputs = append(inputs, v)
		}
	}
	if len(inputs) == 0 || slices.Equal(inputs, n.Inputs()) {
		return false
	}
	n.SetInputs(inputs...)
	return true
}

// Cast(Cast(x, wider), to) → Cast(x, to)
func mergeCasts(s *simplifier, n *ir.Node) bool {
	first := feeder(n, 0, "Cast")
	if first == nil {
		return false
	}
	from, via, to := s.elem(first.Input(0)), s.elem(n.Input(0)), s.elem(n.Output(0))
	// Text shows the type that it came from, and runtimes cast the narrowest types from few others.
	if !widens(from, via) || to != ir.Bool && !widens(ir.Bool, to) {
		return false
	}
	n.SetInput(0, first.Input(0))
	return true
}

// wider gives the narrowest types that hold every value of a type.
var wider = [...][]ir.DataType{
	ir.Bool:     {ir.Uint8, ir.Int8},
	ir.Uint8:    {ir.Uint16, ir.Int16, ir.Float16, ir.BFloat16},
	ir.Int8:     {ir.Int16, ir.Float16, ir.BFloat16},
	ir.Uint16:   {ir.Uint32, ir.Int32, ir.Float32},
	ir.Int16:    {ir.Int32, ir.Float32},
	ir.Uint32:   {ir.Uint64, ir.Int64, ir.Float64},
	ir.Int32:    {ir.Int64, ir.Float64},
	ir.Float16:  {ir.Float32},
	ir.BFloat16: {ir.Float32},
	ir.Float32:  {ir.Float64},
}

// widens reports whether every value of one type is a value of another.
func widens(from, to ir.DataType) bool {
	return from >= 0 && int(from) < len(wider) &&
		slices.ContainsFunc(wider[from], func(next ir.DataType) bool { return next == to || widens(next, to) })
}

// Add(Expand(x, Shape(y)), y) → Add(x, y)
func dropExpand(s *simplifier, n *ir.Node) bool {
	for i := range n.Inputs() {
		expand := feeder(n, i, "Expand")
		if expand == nil {
			continue
		}
		operands := slices.Clone(n.Inputs())
		operands[i] = expand.Input(0)
		if s.spans(operands, n.Input(i)) {
			n.SetInput(i, expand.Input(0))
			return true
		}
	}
	return false
}

// spans reports whether broadcasting the operands is sure to give every dimension that v has.
func (s *simplifier) spans(operands []*ir.Value, v *ir.Value) bool {
	for axis := range s.rank(v) {
		gives := func(operand *ir.Value) bool {
			at := axis + s.rank(operand) - s.rank(v)
			return s.rank(operand) >= 0 && at >= 0 && (s.dim(v, axis).Size == 1 || ops.Same(s.dim(operand, at), s.dim(v, axis)))
		}
		if !slices.ContainsFunc(operands, gives) {
			return false
		}
	}
	return s.rank(v) >= 0
}

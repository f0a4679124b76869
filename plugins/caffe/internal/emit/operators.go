package emit

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

// Reshape gives x another shape, in which [Keep] and [Rest] may stand.
func (b *Builder) Reshape(x *ir.Value, shape ...Size) *ir.Value { return b.Op("Reshape", x, shape) }

// ReshapeLike gives x the shape of another value.
func (b *Builder) ReshapeLike(x, like *ir.Value) *ir.Value {
	return b.Op("Reshape", x, b.Op("Shape", like))
}

// Transpose puts x's axes in another order.
func (b *Builder) Transpose(x *ir.Value, order ...int64) *ir.Value {
	return b.Op("Transpose", x, ir.IntsAttr("perm", order...))
}

// Unsqueeze inserts axes of size 1, at the places that they have in the result.
func (b *Builder) Unsqueeze(x *ir.Value, axes ...int64) *ir.Value {
	if len(axes) == 0 {
		return x
	}
	return b.Op("Unsqueeze", x, axes)
}

// Slice returns a range of one axis.
func (b *Builder) Slice(x *ir.Value, axis int, from, to int64) *ir.Value {
	return b.Op("Slice", x, []int64{from}, []int64{to}, []int64{int64(axis)})
}

// Reverse returns x with one axis backwards.
func (b *Builder) Reverse(x *ir.Value, axis int) *ir.Value {
	return b.Op("Slice", x, []int64{-1}, []int64{-Huge}, []int64{int64(axis)}, []int64{-1})
}

// Concat joins values along an axis.
func (b *Builder) Concat(axis int, parts ...*ir.Value) *ir.Value {
	if len(parts) == 1 {
		return parts[0]
	}
	return b.Op("Concat", parts, Axis(axis))
}

// Cast converts x's elements.
func (b *Builder) Cast(x *ir.Value, to ir.DataType) *ir.Value {
	return b.Op("Cast", x, ir.IntAttr("to", int64(to)))
}

// Zeros returns float32 zeros in a shape, which is a value or sizes.
func (b *Builder) Zeros(shape any) *ir.Value { return b.Op("ConstantOfShape", shape) }

// Floats returns sizes as a vector of float32.
func (b *Builder) Floats(sizes ...Size) *ir.Value {
	if slices.ContainsFunc(sizes, func(s Size) bool { return s.value != nil }) {
		return b.Cast(b.vector(sizes), ir.Float32)
	}
	values := make([]float32, len(sizes))
	for i, size := range sizes {
		values[i] = float32(size.Size)
	}
	return b.input(values)
}

// Range returns the float32 vector 0, 1, ... of n elements.
func (b *Builder) Range(n Size) *ir.Value {
	var limit any = n.Size
	if n.value != nil {
		limit = b.Op("Squeeze", n)
	}
	// ONNX Runtime 1.24 takes a limit that was cast from a shape for an integer still, so the cast comes last.
	return b.Cast(b.Op("Range", int64(0), limit, int64(1)), ir.Float32)
}

// Affine returns x * scale + shift, with no node for a step that changes nothing.
func (b *Builder) Affine(x *ir.Value, scale, shift float32) *ir.Value {
	if scale != 1 {
		x = b.Op("Mul", x, scale)
	}
	if shift != 0 {
		x = b.Op("Add", x, shift)
	}
	return x
}

// Mean averages over some axes, which stay with size 1.
func (b *Builder) Mean(x *ir.Value, axes []int64) *ir.Value {
	if len(axes) == 0 {
		return x // to ReduceMean, none means all
	}
	return b.Op("ReduceMean", x, ir.IntsAttr("axes", axes...))
}

// Sweep removes the nodes and constants that no output needs.
func Sweep(g *ir.Graph) {
	for n := range g.Backward() {
		if !slices.ContainsFunc(n.Outputs(), (*ir.Value).IsUsed) {
			n.Remove()
		}
	}
	g.RemoveInitializers(func(v *ir.Value) bool { return !v.IsUsed() })
}

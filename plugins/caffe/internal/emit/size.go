package emit

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

// Size is a dimension, or a number that is reckoned from dimensions.
type Size struct {
	ir.Dim

	// A size that the graph computes has the vector that holds it.
	value   *ir.Value
	builder *Builder
}

// Huge is where products stop growing, so that no reckoning with a file's numbers overflows.
const Huge = 1 << 60

// The two sizes that [Builder.Reshape] takes besides real ones.
var (
	Keep = Fixed(0)  // the input's dimension at the same place
	Rest = Fixed(-1) // whatever is left
)

// Fixed returns a known size.
func Fixed(n int64) Size { return Size{Dim: ir.Fixed(n)} }

// Unknown returns a size that only running the graph tells. It serves in types, not in nodes.
func Unknown(name string) Size { return Size{Dim: ir.Free(name)} }

// Sizes returns known sizes.
func Sizes(dims ...int64) []Size {
	sizes := make([]Size, len(dims))
	for i, n := range dims {
		sizes[i] = Fixed(n)
	}
	return sizes
}

// FloatType returns the type of a float32 tensor.
func FloatType(shape []Size) *ir.Type {
	t := &ir.Type{Elem: ir.Float32, Shape: make([]ir.Dim, len(shape))}
	for i, size := range shape {
		t.Shape[i] = size.Dim
	}
	return t
}

// Shape returns the dimensions of a value whose type is ranked.
func (b *Builder) Shape(x *ir.Value) []Size {
	shape := make([]Size, len(x.Type.Shape))
	for axis, dim := range x.Type.Shape {
		if !dim.Known() {
			shape[axis] = b.Measure(x, axis, axis+1)
		}
		shape[axis].Dim = dim
	}
	return shape
}

// Measure returns a run of x's dimensions as the graph finds them, even if they are known. That
// keeps a batch size out of constants, so that the model still works if its input is changed.
func (b *Builder) Measure(x *ir.Value, from, to int) Size {
	return b.computed(b.Op("Shape", x, ir.IntAttr("start", int64(from)), ir.IntAttr("end", int64(to))))
}

func (b *Builder) computed(v *ir.Value) Size { return Size{Dim: ir.Free(""), value: v, builder: b} }

// vector returns the sizes as one int64 tensor.
func (b *Builder) vector(sizes []Size) *ir.Value {
	var parts []*ir.Value
	var run []int64
	for _, size := range sizes {
		if size.value == nil {
			run = append(run, size.Size)
			continue
		}
		if len(run) > 0 {
			parts, run = append(parts, b.input(run)), nil
		}
		parts = append(parts, size.value)
	}
	if len(run) > 0 || len(parts) == 0 {
		parts = append(parts, b.input(run))
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return b.Op("Concat", parts, Axis(0))
}

// Is reports whether the size is known to be n.
func (s Size) Is(n int64) bool { return s.value == nil && s.Size == n }

// Below reports whether the size is known to be less than n.
func (s Size) Below(n int64) bool { return s.Known() && s.Size < n }

// Differs reports whether two sizes are known to differ.
func (s Size) Differs(t Size) bool { return s.Known() && t.Known() && s.Size != t.Size }

// Divides reports whether the size may be a multiple of n.
func (s Size) Divides(n int64) bool { return n > 0 && (!s.Known() || s.Size%n == 0) }

func (s Size) apply(op string, t Size, reckon func(a, b int64) int64) Size {
	switch {
	case s.builder != nil:
		return s.builder.computed(s.builder.Op(op, s, t))
	case t.builder != nil:
		return t.builder.computed(t.builder.Op(op, s, t))
	}
	return Fixed(max(reckon(s.Size, t.Size), 0)) // below 0 it would pass for a free size
}

// Add returns s + t, or 0 if that is negative.
func (s Size) Add(t Size) Size {
	if t.Is(0) {
		return s
	}
	return s.apply("Add", t, func(a, b int64) int64 { return min(a+b, Huge) })
}

// Mul returns s * t.
func (s Size) Mul(t Size) Size {
	switch {
	case s.Is(1):
		return t
	case t.Is(1):
		return s
	}
	return s.apply("Mul", t, func(a, b int64) int64 {
		if b > 0 && a > Huge/b {
			return Huge
		}
		return a * b
	})
}

// Min returns the smaller of s and t.
func (s Size) Min(t Size) Size { return s.apply("Min", t, func(a, b int64) int64 { return min(a, b) }) }

// Plus returns s + n, or 0 if that is negative.
func (s Size) Plus(n int64) Size { return s.Add(Fixed(n)) }

// Times returns s * n.
func (s Size) Times(n int64) Size { return s.Mul(Fixed(n)) }

// Over returns s / n, rounded down. The divisor must be positive.
func (s Size) Over(n int64) Size {
	if n == 1 {
		return s
	}
	return s.apply("Div", Fixed(n), func(a, b int64) int64 { return a / b })
}

// Product returns the number of elements in a shape.
func Product(shape []Size) Size {
	product := Fixed(1)
	for _, size := range shape {
		product = product.Mul(size)
	}
	return product
}

// With returns a copy of a shape with one dimension changed.
func With(shape []Size, axis int, size Size) []Size {
	shape = slices.Clone(shape)
	shape[axis] = size
	return shape
}

// Package tensor owns values as the interpreter holds them: their storage, its reuse, the ways to
// walk it, and conversion from and to the model's tensors.
//
// Elements are held in one of six Go types, the [Class]. A narrower type is held widened: float16
// as the float32 of the same value, int8 and bool as int32. So a kernel is written once for a
// class, and [Tensor.Narrow] then rounds or wraps its result to the type.
package tensor

import (
	"fmt"

	"github.com/pipeline/pipeline/sdk/ir"
)

// Float is a Go type in which floats are held.
type Float interface{ float32 | float64 }

// Integer is a Go type in which integers and bools are held.
type Integer interface{ int32 | int64 | uint64 }

// Number is a Float or an Integer.
type Number interface{ Float | Integer }

// Element is any Go type in which elements are held.
type Element interface{ Number | string }

// Class names the Go type in which elements are held.
type Class uint8

// The classes. None is for element types that the interpreter cannot hold.
const (
	None Class = iota
	Float32s
	Float64s
	Int32s
	Int64s
	Uint64s
	Strings
	Classes // how many there are
)

// Tensor is a value of a run. Only the kernel that allocates one may write to it.
type Tensor struct {
	Kind  ir.Kind // a tensor, a sequence, or an optional that is empty: a full one is its content
	Elem  ir.DataType
	Shape []int
	Items []*Tensor // of a sequence

	data  storage
	block *block // nil unless the memory goes back to a Pool
}

// storage is the operations that need no arithmetic, so that their callers need no type parameter.
type storage interface {
	len() int
	plain() any
	slice(lo, hi int) storage
	copyRuns(src storage, walk *Walk, to, from, lo, hi int)
	take(src storage, offsets []int, run int)
	zero()
}

type elements[T Element] []T

func (e elements[T]) len() int                 { return len(e) }
func (e elements[T]) plain() any               { return []T(e) }
func (e elements[T]) slice(lo, hi int) storage { return e[lo:hi:hi] }
func (e elements[T]) zero()                    { clear(e) }

// Of wraps values, whose type must be elem's class.
func Of[T Element](elem ir.DataType, shape []int, values []T) *Tensor {
	return &Tensor{Elem: elem, Shape: shape, data: elements[T](values)}
}

// Values returns the elements of t, whose class must be T. A nil tensor has none.
func Values[T Element](t *Tensor) []T {
	if t == nil {
		return nil
	}
	values, ok := t.data.(elements[T])
	if !ok {
		panic(fmt.Errorf("%v does not go with the other operands", t.Type()))
	}
	return values
}

// Count is the number of elements that a shape has.
func Count(shape []int) int {
	count := 1
	for _, size := range shape {
		count *= size
	}
	return count
}

// Len is the number of elements.
func (t *Tensor) Len() int { return t.data.len() }

// Rank is the number of dimensions.
func (t *Tensor) Rank() int { return len(t.Shape) }

// Dims returns the shape as the model writes one.
func (t *Tensor) Dims() []int64 { return Convert[int64](t.Shape) }

// Type returns the value's type.
func (t *Tensor) Type() *ir.Type {
	if t.Kind != ir.KindTensor {
		return &ir.Type{Kind: t.Kind, Inner: &ir.Type{Elem: t.Elem, Unranked: true}}
	}
	return ir.TensorType(t.Elem, t.Dims()...)
}

// Reshaped returns the same elements in another shape.
func (t *Tensor) Reshaped(shape ...int) *Tensor {
	if Count(shape) != t.Len() {
		panic(fmt.Errorf("%v cannot take the shape %v", t.Type(), shape))
	}
	return t.Part(0, shape...)
}

// Part returns the elements from an offset on, as many as shape has, without copying them.
func (t *Tensor) Part(offset int, shape ...int) *Tensor {
	return &Tensor{Elem: t.Elem, Shape: shape, data: t.data.slice(offset, offset+Count(shape)), block: t.block}
}

// Zero sets every element to zero.
func (t *Tensor) Zero() { t.data.zero() }

// Fill sets every element of dst to value.
func Fill[T any](dst []T, value T) {
	const seed = 16
	for i := range dst[:min(len(dst), seed)] {
		dst[i] = value
	}
	for done := seed; done < len(dst); done *= 2 {
		copy(dst[done:], dst[:done])
	}
}

type convertible interface {
	Number | int | int8 | int16 | uint8 | uint16 | uint32
}

// Convert returns a copy of values in another type.
func Convert[To, From convertible](values []From) []To {
	out := make([]To, len(values))
	convert(out, values)
	return out
}

func convert[To, From convertible](dst []To, src []From) {
	for i, v := range src[:len(dst)] {
		dst[i] = To(v)
	}
}

// As returns the numbers in t as type T. It copies unless T is t's class. A nil tensor has none.
func As[T convertible](t *Tensor) []T {
	if t == nil {
		return nil
	}
	if same, ok := t.data.plain().([]T); ok {
		return same
	}
	out := make([]T, t.Len())
	convertInto(out, t)
	return out
}

func convertInto[T convertible](dst []T, t *Tensor) {
	switch src := t.data.(type) {
	case elements[float32]:
		convert(dst, src)
	case elements[float64]:
		convert(dst, src)
	case elements[int32]:
		convert(dst, src)
	case elements[int64]:
		convert(dst, src)
	case elements[uint64]:
		convert(dst, src)
	default:
		panic(fmt.Errorf("%v holds no numbers", t.Type()))
	}
}

// Assign fills t with the numbers in src, as Go converts them.
func (t *Tensor) Assign(src *Tensor) {
	switch dst := t.data.(type) {
	case elements[float32]:
		convertInto(dst, src)
	case elements[float64]:
		convertInto(dst, src)
	case elements[int32]:
		convertInto(dst, src)
	case elements[int64]:
		convertInto(dst, src)
	default:
		convertInto(Values[uint64](t), src)
	}
}

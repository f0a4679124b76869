package tensor

import (
	"math"

	"github.com/tphakala/simd/f16"

	"github.com/pipeline/pipeline/sdk/ir"
)

// ClassOf returns the class in which elements of a type are held.
func ClassOf(elem ir.DataType) Class {
	switch {
	case elem == ir.Float64:
		return Float64s
	case elem.IsFloat():
		return Float32s
	case elem == ir.Uint64:
		return Uint64s
	case elem == ir.Int64 || elem == ir.Uint32:
		return Int64s
	case elem.IsInteger() || elem == ir.Bool:
		return Int32s
	case elem == ir.String:
		return Strings
	}
	return None
}

// Signed reports whether elem is a signed integer type.
func Signed(elem ir.DataType) bool {
	return elem == ir.Int2 || elem == ir.Int4 || elem == ir.Int8 || elem == ir.Int16 || elem == ir.Int32 || elem == ir.Int64
}

// Narrow rounds or wraps each element to a value that the tensor's type has.
func (t *Tensor) Narrow() {
	switch bits := t.Elem.Bits(); {
	case t.Elem == ir.Float16:
		narrowFloat16(Values[float32](t))
	case t.Elem == ir.BFloat16:
		values := Values[float32](t)
		for i, v := range values {
			values[i] = fromBFloat16(toBFloat16(v))
		}
	case t.Elem.IsFloat() && bits <= 8:
		t.NarrowMinifloat(true)
	case t.Elem == ir.Uint32:
		wrap(Values[int64](t), 32, false)
	case t.Elem.IsInteger() && bits < 32:
		wrap(Values[int32](t), bits, Signed(t.Elem))
	}
}

// NarrowMinifloat is Narrow for a float of eight bits or fewer. Unless it saturates, what is too
// large becomes infinity or NaN.
func (t *Tensor) NarrowMinifloat(saturate bool) {
	format, values := minifloats()[t.Elem], Values[float32](t)
	for i, v := range values {
		values[i] = format.decode(format.encode(v, saturate))
	}
}

func narrowFloat16(values []float32) {
	var buffer [1024]f16.Float16
	for len(values) > 0 {
		halves := buffer[:min(len(values), len(buffer))]
		f16.FromFloat32Slice(halves, values[:len(halves)])
		f16.ToFloat32Slice(values[:len(halves)], halves)
		values = values[len(halves):]
	}
}

func wrap[T int32 | int64](values []T, bits int, signed bool) {
	mask, half := T(1)<<bits-1, T(0)
	if signed {
		half = 1 << (bits - 1)
	}
	for i, v := range values {
		values[i] = (v+half)&mask - half
	}
}

func fromBFloat16(code uint16) float32 { return math.Float32frombits(uint32(code) << 16) }

func toBFloat16(v float32) uint16 {
	bits := math.Float32bits(v)
	if v != v {
		return uint16(bits>>16) | 0x40
	}
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

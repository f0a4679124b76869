package ops

import (
	"math"
	"slices"

	"github.com/tphakala/simd/f16"

	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/sdk/ir"
)

// maxRank bounds the shapes that rules make, and so the integer vectors that they follow.
const maxRank = 64

// Info is what is known of a value before the model runs. Any part may be absent.
type Info struct {
	Type *ir.Type
	// Const is the value, if it is a constant of any size or a short integer vector that follows
	// from shapes. Rules read it only if it is in memory.
	Const *ir.Tensor
	// Terms is the elements of an integer scalar or short vector of which some are not known.
	Terms []Term
}

// Term is one element of an integer tensor: a number, the size of a named dimension, or neither.
type Term struct {
	Known bool
	Value int64  // if Known
	Name  string // of the free dimension that it equals, if any
}

func number(n int64) Term { return Term{Known: true, Value: n} }

func termOf(d ir.Dim) Term {
	if d.Known() {
		return number(d.Size)
	}
	return Term{Name: d.Name}
}

// Dim returns the term as a dimension. A negative number gives an unknown one.
func (t Term) Dim() ir.Dim {
	if t.Known && t.Value >= 0 {
		return ir.Fixed(t.Value)
	}
	return ir.Free(t.Name)
}

// Constant returns what is known of a value that is the tensor t.
func Constant(t *ir.Tensor) Info { return Info{Type: t.Type(), Const: t} }

func (i Info) bytes() ([]byte, bool) {
	if i.Const == nil || i.Const.Ref != nil {
		return nil, false
	}
	data, err := new(ir.Store).Bytes(i.Const) // a tensor in memory needs no files
	return data, err == nil
}

// Ints returns the elements of an integer or bool constant in memory, which the caller must not change.
func (i Info) Ints() ([]int64, bool) {
	data, ok := i.bytes()
	if !ok {
		return nil, false
	}
	switch i.Const.Elem {
	case ir.Int64, ir.Uint64:
		return slices.Clip(rawbytes.As[int64](data)), true
	case ir.Int32:
		return widened[int32, int64](data), true
	case ir.Uint32:
		return widened[uint32, int64](data), true
	case ir.Int16:
		return widened[int16, int64](data), true
	case ir.Uint16:
		return widened[uint16, int64](data), true
	case ir.Int8:
		return widened[int8, int64](data), true
	case ir.Uint8, ir.Bool:
		return widened[uint8, int64](data), true
	}
	return nil, false
}

// Floats returns the elements of a constant in memory that has any ordinary numeric type.
func (i Info) Floats() ([]float64, bool) {
	data, ok := i.bytes()
	if !ok {
		return nil, false
	}
	switch i.Const.Elem {
	case ir.Float32:
		return widened[float32, float64](data), true
	case ir.Float64:
		return widened[float64, float64](data), true
	case ir.Uint64: // which Ints wraps
		return widened[uint64, float64](data), true
	case ir.Float16:
		return mapped(rawbytes.As[f16.Float16](data), func(h f16.Float16) float64 { return float64(f16.ToFloat32(h)) }), true
	case ir.BFloat16:
		return mapped(rawbytes.As[uint16](data), func(h uint16) float64 { return float64(math.Float32frombits(uint32(h) << 16)) }), true
	}
	ints, ok := i.Ints()
	return mapped(ints, func(n int64) float64 { return float64(n) }), ok
}

type numeric interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

func widened[From, To numeric](data []byte) []To {
	return mapped(rawbytes.As[From](data), func(v From) To { return To(v) })
}

// followed reports whether inference follows the elements of tensors of a type.
func followed(t *ir.Type) bool {
	if !t.Ranked() || t.Elem != ir.Int64 && t.Elem != ir.Int32 && t.Elem != ir.Bool {
		return false
	}
	return len(t.Shape) == 0 || len(t.Shape) == 1 && t.Shape[0].Known() && t.Shape[0].Size <= maxRank
}

// Elements returns the elements, known or not, of an int64, int32 or bool scalar or short vector.
func (i Info) Elements() ([]Term, bool) {
	if i.Terms != nil {
		return i.Terms, true
	}
	if !followed(i.Type) {
		return nil, false
	}
	if ints, ok := i.Ints(); ok {
		return mapped(ints, number), true
	}
	return make([]Term, product(i.Type.Shape...).Size), true
}

// withElements adds what is known of the elements to a value whose type is known.
func (i Info) withElements(terms []Term) Info {
	if !followed(i.Type) || product(i.Type.Shape...).Size != int64(len(terms)) {
		return i
	}
	if slices.ContainsFunc(terms, func(t Term) bool { return !t.Known }) {
		i.Terms = terms
		return i
	}
	switch dims, _ := i.Type.Dims(); i.Type.Elem {
	case ir.Int64:
		i.Const = ir.NewTensor(dims, mapped(terms, func(t Term) int64 { return t.Value }))
	case ir.Int32:
		i.Const = ir.NewTensor(dims, mapped(terms, func(t Term) int32 { return int32(t.Value) }))
	default:
		i.Const = ir.NewTensor(dims, mapped(terms, func(t Term) bool { return t.Value != 0 }))
	}
	return i
}

package simplify

import (
	"errors"
	"io"
	"math"
	"slices"

	"github.com/tphakala/simd/f16"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/sdk/ir"
)

// isPlainFloat reports whether weights of a type can be computed here.
func isPlainFloat(t ir.DataType) bool { return t == ir.Float32 || t == ir.Float16 || t == ir.Float64 }

// decode returns packed elements as new numbers, or nil if it does not know their type.
func decode(elem ir.DataType, data []byte) []float64 {
	switch elem {
	case ir.Float32:
		return convert[float64](rawbytes.As[float32](data))
	case ir.Float64:
		return convert[float64](rawbytes.As[float64](data))
	case ir.Float16:
		return convert[float64](fromHalves(rawbytes.As[uint16](data)))
	case ir.Int64:
		return convert[float64](rawbytes.As[int64](data))
	case ir.Int32:
		return convert[float64](rawbytes.As[int32](data))
	case ir.Bool, ir.Uint8:
		return convert[float64](data)
	}
	return nil
}

type number interface {
	float32 | float64 | int32 | int64 | uint8
}

func convert[To, From number](from []From) []To {
	to := make([]To, len(from))
	for i, x := range from {
		to[i] = To(x)
	}
	return to
}

// numbers returns a copy of all elements of a tensor that is not empty.
func (s *simplifier) numbers(t *ir.Tensor) ([]float64, bool) {
	data, err := s.Store.Bytes(t)
	if s.fail(err) {
		return nil, false
	}
	numbers := decode(t.Elem, data)
	return numbers, len(numbers) > 0
}

// filledWith reports whether v is a constant that is not empty and has x for every element.
func (s *simplifier) filledWith(v *ir.Value, x float64) bool {
	return s.tensorFilledWith(transform.Constant(v), x)
}

func (s *simplifier) tensorFilledWith(t *ir.Tensor, x float64) bool {
	if t == nil || t.Size() == 0 || t.Check() != nil {
		return false
	}
	// Most tensors differ in their first element, so the reads start small.
	in, length := s.Store.Open(t), int64(8)
	for left := t.Size(); left > 0; left, length = left-length, min(4*length, bufferBytes) {
		chunk := s.buffer()[:min(left, length)]
		if _, err := io.ReadFull(in, chunk); s.fail(err) {
			return false
		}
		if numbers := decode(t.Elem, chunk); numbers == nil || !allEqual(numbers, x) {
			return false
		}
	}
	return true
}

// floatVector returns numbers as a tensor of a plain float type. It reports false if one does not fit.
func floatVector(elem ir.DataType, numbers []float64) (*ir.Tensor, bool) {
	t, narrow := ir.Vector(numbers...), convert[float32](numbers)
	switch t.Elem = elem; elem {
	case ir.Float32:
		t.Raw = rawbytes.Of(narrow)
	case ir.Float16:
		halves := make([]uint16, len(numbers))
		t.Raw = rawbytes.Of(halves)
		return t, toHalves(halves, narrow) == nil
	}
	return t, all(numbers, func(x float64) bool { return math.Abs(x) <= math.MaxFloat32 })
}

func fromHalves(halves []uint16) []float32 {
	wide := make([]float32, len(halves))
	f16.ToFloat32Slice(wide, halves)
	return wide
}

var errOverflow = errors.New("a number does not fit in float16")

func toHalves(halves []uint16, wide []float32) error {
	const largest = 65504
	if slices.ContainsFunc(wide, func(x float32) bool { return x > largest || x < -largest }) {
		return errOverflow
	}
	f16.FromFloat32Slice(halves, wide)
	return nil
}

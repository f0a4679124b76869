package ir

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// RefThreshold is the size in bytes from which a tensor crosses a process boundary as a [Ref].
const RefThreshold = 1024

// maxElements keeps a tensor's size in bits within an int64.
const maxElements = 1 << 55

// Tensor is a constant array. Its elements are little-endian and packed, as in ONNX's raw_data, and
// are read through a [Store]. Tensors may be shared, so make another to change what one holds.
type Tensor struct {
	Name    string // of a tensor in an attribute; an initializer takes its value's name
	Elem    DataType
	Dims    []int64
	Ref     *Ref     // where the elements are, if on disk
	Raw     []byte   // the elements, if in memory and not in one of ONNX's typed fields
	Strings [][]byte // the elements of a String tensor

	source *modelpb.TensorProto
}

// Element is a Go type that has the layout of a [DataType].
type Element interface {
	float32 | float64 | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | bool
}

// DataTypeOf returns the data type whose elements are of type T.
func DataTypeOf[T Element]() DataType {
	switch any(*new(T)).(type) {
	case float32:
		return Float32
	case float64:
		return Float64
	case int8:
		return Int8
	case int16:
		return Int16
	case int32:
		return Int32
	case int64:
		return Int64
	case uint8:
		return Uint8
	case uint16:
		return Uint16
	case uint32:
		return Uint32
	case uint64:
		return Uint64
	}
	return Bool
}

// NewTensor returns a tensor in memory. It keeps values and does not copy them.
func NewTensor[T Element](dims []int64, values []T) *Tensor {
	return &Tensor{Elem: DataTypeOf[T](), Dims: dims, Raw: rawbytes.Of(values)}
}

// Vector returns a tensor of one dimension.
func Vector[T Element](values ...T) *Tensor { return NewTensor([]int64{int64(len(values))}, values) }

// Scalar returns a tensor of no dimensions.
func Scalar[T Element](value T) *Tensor { return NewTensor(nil, []T{value}) }

// Source returns the wire form that the tensor was read from, or nil. It is for reading.
func (t *Tensor) Source() *modelpb.TensorProto { return t.source }

// Type returns the tensor's type.
func (t *Tensor) Type() *Type { return TensorType(t.Elem, t.Dims...) }

// Count is the [Count] of the tensor's dimensions.
func (t *Tensor) Count() int64 { return Count(t.Dims) }

// Count is the number of elements in a shape, or -1 if a dimension is negative or the product is absurd.
func Count(dims []int64) int64 {
	if slices.ContainsFunc(dims, func(d int64) bool { return d < 0 }) {
		return -1
	}
	if slices.Contains(dims, 0) {
		return 0
	}
	count := int64(1)
	for _, d := range dims {
		if count > maxElements/d {
			return -1
		}
		count *= d
	}
	return count
}

// Size is the number of bytes that the type and dimensions call for. It is 0 for strings.
func (t *Tensor) Size() int64 { return t.Elem.Bytes(max(t.Count(), 0)) }

// Reshaped returns a tensor with the same elements, which are not copied, and other dimensions.
func (t *Tensor) Reshaped(dims ...int64) *Tensor {
	reshaped := *t
	reshaped.Dims = dims
	return &reshaped
}

// Check reports whether the tensor holds as much data as its type and dimensions call for.
// It reads no file.
func (t *Tensor) Check() error {
	var held int64
	switch {
	case t.Count() < 0:
		return fmt.Errorf("has the impossible dimensions %v", t.Dims)
	case t.Elem == String:
		if int64(len(t.Strings)) != t.Count() {
			return fmt.Errorf("holds %d strings, but its dimensions %v call for %d", len(t.Strings), t.Dims, t.Count())
		}
		return nil
	case t.Elem == Undefined:
		return errors.New("has no element type")
	case t.Elem.Bits() == 0:
		return fmt.Errorf("has the unknown element %v", t.Elem)
	case t.Ref != nil:
		held = t.Ref.Length
	default:
		held = int64(len(t.inline()))
	}
	if held != t.Size() {
		return fmt.Errorf("holds %d bytes, but %v calls for %d", held, t.Type(), t.Size())
	}
	return nil
}

// inline returns the elements of a tensor that is in memory.
func (t *Tensor) inline() []byte {
	if t.Raw != nil || t.source == nil {
		return t.Raw
	}
	// A typed integer field gives a whole number to each element, or to each byte of packed ones.
	width := max(t.Elem.Bits()/8, 1)
	switch t.Elem {
	case Float32, Complex64:
		return rawbytes.Of(t.source.FloatData)
	case Float64, Complex128:
		return rawbytes.Of(t.source.DoubleData)
	case Int64:
		return rawbytes.Of(t.source.Int64Data)
	case Uint32, Uint64:
		return lowBytes(t.source.Uint64Data, width)
	default:
		return lowBytes(t.source.Int32Data, width)
	}
}

func lowBytes[T int32 | uint64](values []T, width int) []byte {
	out := make([]byte, 0, len(values)*width)
	for i := range values {
		out = append(out, rawbytes.Of(values[i : i+1])[:width]...)
	}
	return out
}

// TensorFromProto wraps a tensor in its wire form, which the caller must not change afterwards.
func TensorFromProto(p *modelpb.TensorProto) *Tensor {
	if p == nil {
		return nil
	}
	t := &Tensor{Name: p.GetName(), Elem: DataType(p.GetDataType()), Dims: p.Dims, Raw: p.RawData, Strings: p.StringData, source: p}
	if p.GetDataLocation() == modelpb.TensorProto_EXTERNAL {
		t.Ref = refFromEntries(p.ExternalData)
	}
	return t
}

// Proto returns the tensor's wire form.
func (t *Tensor) Proto() *modelpb.TensorProto {
	if t == nil {
		return nil
	}
	src := orZero(t.source)
	p := &modelpb.TensorProto{
		Name:          present(t.Name, src.Name),
		DataType:      present(int32(t.Elem), src.DataType),
		Dims:          t.Dims,
		StringData:    t.Strings,
		Segment:       src.Segment,
		DocString:     src.DocString,
		MetadataProps: src.MetadataProps,
	}
	keepUnknown(p, t.source)
	if t.Ref != nil {
		p.DataLocation, p.ExternalData = modelpb.TensorProto_EXTERNAL.Enum(), t.Ref.Entries()
		return p
	}
	if src.GetDataLocation() != modelpb.TensorProto_EXTERNAL {
		p.DataLocation, p.ExternalData = src.DataLocation, src.ExternalData
	}
	p.RawData = t.Raw
	if t.Raw == nil || src.RawData != nil {
		p.FloatData, p.DoubleData = src.FloatData, src.DoubleData
		p.Int32Data, p.Int64Data, p.Uint64Data = src.Int32Data, src.Int64Data, src.Uint64Data
	}
	return p
}

// SparseTensor is an array that lists only the elements that are not zero.
type SparseTensor struct {
	Values, Indices *Tensor
	Dims            []int64

	source *modelpb.SparseTensorProto
}

func sparseFromProto(p *modelpb.SparseTensorProto) *SparseTensor {
	if p == nil {
		return nil
	}
	return &SparseTensor{Values: TensorFromProto(p.Values), Indices: TensorFromProto(p.Indices), Dims: p.Dims, source: p}
}

func (s *SparseTensor) proto() *modelpb.SparseTensorProto {
	if s == nil {
		return nil
	}
	p := &modelpb.SparseTensorProto{Values: s.Values.Proto(), Indices: s.Indices.Proto(), Dims: s.Dims}
	keepUnknown(p, s.source)
	return p
}

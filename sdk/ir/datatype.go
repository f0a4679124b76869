package ir

import "fmt"

// DataType is the type of a tensor's elements, numbered as in ONNX.
type DataType int32

// The element types.
const (
	Undefined DataType = iota
	Float32
	Uint8
	Int8
	Uint16
	Int16
	Int32
	Int64
	String
	Bool
	Float16
	Float64
	Uint32
	Uint64
	Complex64
	Complex128
	BFloat16
	Float8E4M3FN
	Float8E4M3FNUZ
	Float8E5M2
	Float8E5M2FNUZ
	Uint4
	Int4
	Float4E2M1
	Float8E8M0
	Uint2
	Int2
)

type family uint8

const (
	other family = iota
	floating
	integer
)

type dataTypeFacts struct {
	name   string
	bits   int
	family family
}

var dataTypes = [...]dataTypeFacts{
	Undefined:      {"undefined", 0, other},
	Float32:        {"float32", 32, floating},
	Uint8:          {"uint8", 8, integer},
	Int8:           {"int8", 8, integer},
	Uint16:         {"uint16", 16, integer},
	Int16:          {"int16", 16, integer},
	Int32:          {"int32", 32, integer},
	Int64:          {"int64", 64, integer},
	String:         {"string", 0, other},
	Bool:           {"bool", 8, other},
	Float16:        {"float16", 16, floating},
	Float64:        {"float64", 64, floating},
	Uint32:         {"uint32", 32, integer},
	Uint64:         {"uint64", 64, integer},
	Complex64:      {"complex64", 64, other},
	Complex128:     {"complex128", 128, other},
	BFloat16:       {"bfloat16", 16, floating},
	Float8E4M3FN:   {"float8e4m3fn", 8, floating},
	Float8E4M3FNUZ: {"float8e4m3fnuz", 8, floating},
	Float8E5M2:     {"float8e5m2", 8, floating},
	Float8E5M2FNUZ: {"float8e5m2fnuz", 8, floating},
	Uint4:          {"uint4", 4, integer},
	Int4:           {"int4", 4, integer},
	Float4E2M1:     {"float4e2m1", 4, floating},
	Float8E8M0:     {"float8e8m0", 8, floating},
	Uint2:          {"uint2", 2, integer},
	Int2:           {"int2", 2, integer},
}

func (d DataType) facts() dataTypeFacts {
	if d < 0 || int(d) >= len(dataTypes) {
		return dataTypeFacts{name: fmt.Sprintf("type(%d)", int32(d))}
	}
	return dataTypes[d]
}

// String gives numpy's name for the type.
func (d DataType) String() string { return d.facts().name }

// Bits is the size of one element. It is 0 for strings and for types that this package does not know.
func (d DataType) Bits() int { return d.facts().bits }

// Bytes is the size of count packed elements.
func (d DataType) Bytes(count int64) int64 { return (count*int64(d.Bits()) + 7) / 8 }

// IsFloat reports whether the type is a real floating-point type.
func (d DataType) IsFloat() bool { return d.facts().family == floating }

// IsInteger reports whether the type is a signed or unsigned integer type.
func (d DataType) IsInteger() bool { return d.facts().family == integer }

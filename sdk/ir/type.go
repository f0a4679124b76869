package ir

import (
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// Kind says what sort of thing a value is.
type Kind uint8

// The kinds of value.
const (
	KindTensor Kind = iota
	KindSparse
	KindSequence
	KindMap
	KindOptional
	KindOpaque
)

// Type describes a value. Types are shared, so never change one: make another.
// A nil *Type is an unknown type.
type Type struct {
	Kind     Kind
	Unranked bool     // a tensor whose number of dimensions is unknown
	Elem     DataType // of a tensor's elements, or of a map's keys
	Shape    []Dim
	Inner    *Type // of a sequence's or an optional's elements, or of a map's values
}

// Dim is one dimension of a shape: a size, or a free dimension that may have a name.
type Dim struct {
	Size int64 // negative if free
	Name string
}

// Fixed returns a dimension of the given size.
func Fixed(size int64) Dim { return Dim{Size: size} }

// Free returns a dimension of unknown size. The name may be empty.
func Free(name string) Dim { return Dim{Size: -1, Name: name} }

// Known reports whether the dimension has a size.
func (d Dim) Known() bool { return d.Size >= 0 }

func (d Dim) String() string {
	switch {
	case d.Known():
		return strconv.FormatInt(d.Size, 10)
	case d.Name != "":
		return d.Name
	}
	return "?"
}

// TensorType returns the type of a tensor with fixed dimensions.
func TensorType(elem DataType, dims ...int64) *Type {
	shape := make([]Dim, len(dims))
	for i, size := range dims {
		shape[i] = Fixed(size)
	}
	return &Type{Elem: elem, Shape: shape}
}

// Ranked reports whether t is a tensor type whose Shape means something.
func (t *Type) Ranked() bool { return t != nil && t.Kind <= KindSparse && !t.Unranked }

// Dims returns the sizes of a tensor's dimensions, if all are known.
func (t *Type) Dims() ([]int64, bool) {
	if !t.Ranked() {
		return nil, false
	}
	dims := make([]int64, len(t.Shape))
	for i, d := range t.Shape {
		if !d.Known() {
			return nil, false
		}
		dims[i] = d.Size
	}
	return dims, true
}

// String gives the type as messages show it: float32[N,3,224,224].
func (t *Type) String() string {
	if t == nil {
		return "unknown"
	}
	switch t.Kind {
	case KindSequence:
		return "sequence(" + t.Inner.String() + ")"
	case KindOptional:
		return "optional(" + t.Inner.String() + ")"
	case KindMap:
		return "map(" + t.Elem.String() + ", " + t.Inner.String() + ")"
	case KindOpaque:
		return "opaque"
	case KindSparse:
		return "sparse " + t.tensorString()
	default:
		return t.tensorString()
	}
}

func (t *Type) tensorString() string {
	if t.Unranked {
		return t.Elem.String()
	}
	dims := make([]string, len(t.Shape))
	for i, d := range t.Shape {
		dims[i] = d.String()
	}
	return t.Elem.String() + "[" + strings.Join(dims, ",") + "]"
}

func typeFromProto(p *modelpb.TypeProto) *Type {
	switch {
	case p == nil:
		return nil
	case p.TensorType != nil:
		return shapedType(KindTensor, p.TensorType.GetElemType(), p.TensorType.Shape)
	case p.SparseTensorType != nil:
		return shapedType(KindSparse, p.SparseTensorType.GetElemType(), p.SparseTensorType.Shape)
	case p.SequenceType != nil:
		return &Type{Kind: KindSequence, Inner: typeFromProto(p.SequenceType.ElemType)}
	case p.OptionalType != nil:
		return &Type{Kind: KindOptional, Inner: typeFromProto(p.OptionalType.ElemType)}
	case p.MapType != nil:
		return &Type{Kind: KindMap, Elem: DataType(p.MapType.GetKeyType()), Inner: typeFromProto(p.MapType.ValueType)}
	case p.OpaqueType != nil:
		return &Type{Kind: KindOpaque}
	}
	return nil
}

func shapedType(kind Kind, elem int32, shape *modelpb.TensorShapeProto) *Type {
	t := &Type{Kind: kind, Elem: DataType(elem), Unranked: shape == nil, Shape: make([]Dim, len(shape.GetDim()))}
	for i, d := range shape.GetDim() {
		if d.DimValue != nil && *d.DimValue >= 0 {
			t.Shape[i] = Fixed(*d.DimValue)
		} else {
			t.Shape[i] = Free(d.GetDimParam())
		}
	}
	return t
}

func (t *Type) proto() *modelpb.TypeProto {
	if t == nil {
		return nil
	}
	p, elem := &modelpb.TypeProto{}, new(int32(t.Elem))
	switch t.Kind {
	case KindTensor:
		p.TensorType = &modelpb.TypeProto_Tensor{ElemType: elem, Shape: t.shapeProto()}
	case KindSparse:
		p.SparseTensorType = &modelpb.TypeProto_SparseTensor{ElemType: elem, Shape: t.shapeProto()}
	case KindSequence:
		p.SequenceType = &modelpb.TypeProto_Sequence{ElemType: t.Inner.proto()}
	case KindOptional:
		p.OptionalType = &modelpb.TypeProto_Optional{ElemType: t.Inner.proto()}
	case KindMap:
		p.MapType = &modelpb.TypeProto_Map{KeyType: elem, ValueType: t.Inner.proto()}
	case KindOpaque:
		p.OpaqueType = &modelpb.TypeProto_Opaque{}
	}
	return p
}

func (t *Type) shapeProto() *modelpb.TensorShapeProto {
	if t.Unranked {
		return nil
	}
	dims := make([]modelpb.TensorShapeProto_Dimension, len(t.Shape))
	shape := &modelpb.TensorShapeProto{Dim: make([]*modelpb.TensorShapeProto_Dimension, len(dims))}
	for i := range t.Shape {
		if d := &t.Shape[i]; d.Known() {
			dims[i].DimValue = &d.Size
		} else if d.Name != "" {
			dims[i].DimParam = &d.Name
		}
		shape.Dim[i] = &dims[i]
	}
	return shape
}

package ir

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// AttrType says which of an attribute's accessors applies.
type AttrType = modelpb.AttributeProto_AttributeType

// The types of attribute.
const (
	AttrUndefined = modelpb.AttributeProto_UNDEFINED
	AttrFloat     = modelpb.AttributeProto_FLOAT
	AttrInt       = modelpb.AttributeProto_INT
	AttrString    = modelpb.AttributeProto_STRING
	AttrTensor    = modelpb.AttributeProto_TENSOR
	AttrGraph     = modelpb.AttributeProto_GRAPH
	AttrSparse    = modelpb.AttributeProto_SPARSE_TENSOR
	AttrTypeProto = modelpb.AttributeProto_TYPE_PROTO
	AttrFloats    = modelpb.AttributeProto_FLOATS
	AttrInts      = modelpb.AttributeProto_INTS
	AttrStrings   = modelpb.AttributeProto_STRINGS
	AttrTensors   = modelpb.AttributeProto_TENSORS
	AttrGraphs    = modelpb.AttributeProto_GRAPHS
)

// Attribute is a named constant of a node. It never changes, though a graph in it may.
// The accessors of a nil *Attribute return zero values.
type Attribute struct {
	source *modelpb.AttributeProto
	parts  *attributeParts
}

// attributeParts are the fields that have a form of their own in memory. Few attributes have any.
type attributeParts struct {
	tensor  *Tensor
	tensors []*Tensor
	sparse  *SparseTensor
	sparses []*SparseTensor
	graph   *Graph
	graphs  []*Graph
}

func newAttribute(name string, typ AttrType, p *modelpb.AttributeProto, parts *attributeParts) *Attribute {
	p.Name, p.Type = &name, &typ
	return &Attribute{source: p, parts: parts}
}

// IntAttr returns an attribute that holds an integer.
func IntAttr(name string, v int64) *Attribute {
	return newAttribute(name, AttrInt, &modelpb.AttributeProto{I: &v}, nil)
}

// FloatAttr returns an attribute that holds a float.
func FloatAttr(name string, v float32) *Attribute {
	return newAttribute(name, AttrFloat, &modelpb.AttributeProto{F: &v}, nil)
}

// StringAttr returns an attribute that holds a string of any bytes.
func StringAttr(name, v string) *Attribute {
	return newAttribute(name, AttrString, &modelpb.AttributeProto{S: []byte(v)}, nil)
}

// IntsAttr returns an attribute that holds a list of integers.
func IntsAttr(name string, v ...int64) *Attribute {
	return newAttribute(name, AttrInts, &modelpb.AttributeProto{Ints: v}, nil)
}

// FloatsAttr returns an attribute that holds a list of floats.
func FloatsAttr(name string, v ...float32) *Attribute {
	return newAttribute(name, AttrFloats, &modelpb.AttributeProto{Floats: v}, nil)
}

// StringsAttr returns an attribute that holds a list of strings.
func StringsAttr(name string, v ...string) *Attribute {
	return newAttribute(name, AttrStrings, &modelpb.AttributeProto{Strings: mapSlice(v, func(s string) []byte { return []byte(s) })}, nil)
}

// TensorAttr returns an attribute that holds a tensor.
func TensorAttr(name string, t *Tensor) *Attribute {
	return newAttribute(name, AttrTensor, &modelpb.AttributeProto{}, &attributeParts{tensor: t})
}

// GraphAttr returns an attribute that holds a graph made by [Graph.NewSubgraph].
func GraphAttr(name string, g *Graph) *Attribute {
	return newAttribute(name, AttrGraph, &modelpb.AttributeProto{}, &attributeParts{graph: g})
}

// Source returns the wire form that the attribute was read from or made with. It is for reading,
// and its tensors and graphs may be absent or out of date.
func (a *Attribute) Source() *modelpb.AttributeProto {
	if a == nil {
		return nil
	}
	return a.source
}

func (a *Attribute) held() *attributeParts {
	if a == nil || a.parts == nil {
		return &attributeParts{}
	}
	return a.parts
}

// Name returns the attribute's name.
func (a *Attribute) Name() string { return a.Source().GetName() }

// Type returns the attribute's declared type.
func (a *Attribute) Type() AttrType { return a.Source().GetType() }

// RefName returns, inside a function, the name of the function's attribute that this one stands for.
func (a *Attribute) RefName() string { return a.Source().GetRefAttrName() }

// Int returns the attribute's integer.
func (a *Attribute) Int() int64 { return a.Source().GetI() }

// Float returns the attribute's float.
func (a *Attribute) Float() float32 { return a.Source().GetF() }

// Text returns the attribute's string.
func (a *Attribute) Text() string { return string(a.Source().GetS()) }

// Ints returns the attribute's integers, which the caller must not change.
func (a *Attribute) Ints() []int64 { return slices.Clip(a.Source().GetInts()) }

// Floats returns the attribute's floats, which the caller must not change.
func (a *Attribute) Floats() []float32 { return slices.Clip(a.Source().GetFloats()) }

// Texts returns the attribute's strings.
func (a *Attribute) Texts() []string {
	return mapSlice(a.Source().GetStrings(), func(s []byte) string { return string(s) })
}

// Tensor returns the attribute's tensor.
func (a *Attribute) Tensor() *Tensor { return a.held().tensor }

// Tensors returns the attribute's list of tensors.
func (a *Attribute) Tensors() []*Tensor { return a.held().tensors }

// Sparse returns the attribute's sparse tensor.
func (a *Attribute) Sparse() *SparseTensor { return a.held().sparse }

// Sparses returns the attribute's list of sparse tensors.
func (a *Attribute) Sparses() []*SparseTensor { return a.held().sparses }

// Graph returns the attribute's graph.
func (a *Attribute) Graph() *Graph { return a.held().graph }

// Graphs returns the attribute's list of graphs.
func (a *Attribute) Graphs() []*Graph { return a.held().graphs }

// ValueType returns the type that the attribute holds as its value.
func (a *Attribute) ValueType() *Type { return typeFromProto(a.Source().GetTp()) }

// Renamed returns an attribute with the same value and another name.
func (a *Attribute) Renamed(name string) *Attribute {
	p := copyAttribute(a.source)
	p.Name = &name
	return &Attribute{source: p, parts: a.parts}
}

// copyAttribute copies all of an attribute but the fields in attributeParts.
func copyAttribute(src *modelpb.AttributeProto) *modelpb.AttributeProto {
	p := &modelpb.AttributeProto{
		Name: src.Name, Type: src.Type, DocString: src.DocString, RefAttrName: src.RefAttrName,
		F: src.F, I: src.I, S: src.S, Tp: src.Tp,
		Floats: src.Floats, Ints: src.Ints, Strings: src.Strings, TypeProtos: src.TypeProtos,
	}
	keepUnknown(p, src)
	return p
}

func (a *Attribute) proto() *modelpb.AttributeProto {
	if a.parts == nil {
		return a.source
	}
	p := copyAttribute(a.source)
	p.T, p.Tensors = a.parts.tensor.Proto(), mapSlice(a.parts.tensors, (*Tensor).Proto)
	p.SparseTensor, p.SparseTensors = a.parts.sparse.proto(), mapSlice(a.parts.sparses, (*SparseTensor).proto)
	p.G, p.Graphs = a.parts.graph.proto(), mapSlice(a.parts.graphs, (*Graph).proto)
	return p
}

package ir

import (
	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// Proto returns the model's wire form. It shares memory with the model, so treat it as read-only
// below the level of its tensors.
func (m *Model) Proto() *modelpb.ModelProto {
	src := orZero(m.source)
	p := &modelpb.ModelProto{
		IrVersion:       present(m.IRVersion, src.IrVersion),
		ProducerName:    present(m.Producer, src.ProducerName),
		ProducerVersion: present(m.ProducerVersion, src.ProducerVersion),
		Domain:          present(m.Domain, src.Domain),
		ModelVersion:    present(m.Version, src.ModelVersion),
		DocString:       present(m.Doc, src.DocString),
		Graph:           m.Graph.proto(),
		OpsetImport:     mapSlice(m.Opsets, Opset.proto),
		MetadataProps:   m.Metadata,
		TrainingInfo:    mapSlice(m.Training, (*Training).proto),
		Functions:       mapSlice(m.Functions, (*Function).proto),
		Configuration:   src.Configuration,
	}
	keepUnknown(p, m.source)
	return p
}

func (o Opset) proto() *modelpb.OperatorSetIdProto {
	src := orZero(o.source)
	p := &modelpb.OperatorSetIdProto{Domain: present(o.Domain, src.Domain), Version: present(o.Version, src.Version)}
	keepUnknown(p, o.source)
	return p
}

func (t *Training) proto() *modelpb.TrainingInfoProto {
	p := &modelpb.TrainingInfoProto{
		Initialization: t.Initialization.proto(), Algorithm: t.Algorithm.proto(),
		InitializationBinding: t.InitializationBindings, UpdateBinding: t.UpdateBindings,
	}
	keepUnknown(p, t.source)
	return p
}

func (f *Function) proto() *modelpb.FunctionProto {
	src, body := orZero(f.source), f.Body.proto()
	p := &modelpb.FunctionProto{
		Name: present(f.Name, src.Name), Domain: present(f.Domain, src.Domain), Overload: present(f.Overload, src.Overload),
		Input: mapSlice(f.Body.inputs, (*Value).Name), Output: mapSlice(f.Body.outputs, (*Value).Name),
		Attribute: f.AttributeNames, AttributeProto: mapSlice(f.Defaults, (*Attribute).proto),
		OpsetImport: mapSlice(f.Opsets, Opset.proto),
		Node:        body.Node, ValueInfo: body.ValueInfo, DocString: body.DocString, MetadataProps: body.MetadataProps,
	}
	keepUnknown(p, f.source)
	return p
}

func (g *Graph) proto() *modelpb.GraphProto {
	if g == nil {
		return nil
	}
	src := orZero(g.source)
	p := &modelpb.GraphProto{
		Name: present(g.Name, src.Name), DocString: present(g.Doc, src.DocString), MetadataProps: g.Metadata,
		Input: declareAll(g.inputs, g.declared.inputs), Output: declareAll(g.outputs, g.declared.outputs),
		ValueInfo: g.valueInfo(), QuantizationAnnotation: g.annotations(),
		Node: make([]*modelpb.NodeProto, 0, g.count),
	}
	for n := range g.Nodes() {
		p.Node = append(p.Node, n.proto())
	}
	for _, v := range g.initializers {
		var named *modelpb.TensorProto
		if v.Const != nil {
			named = v.Const.Proto()
			p.Initializer = append(p.Initializer, named)
		} else if sparse := v.Sparse.proto(); sparse != nil {
			named = sparse.Values
			p.SparseInitializer = append(p.SparseInitializer, sparse)
		}
		if named != nil {
			named.Name = present(v.name, named.Name)
		}
	}
	keepUnknown(p, g.source)
	return p
}

// annotations returns the quantization annotations whose values remain, under their present names.
func (g *Graph) annotations() (kept []*modelpb.TensorAnnotation) {
	for _, source := range g.source.GetQuantizationAnnotation() {
		a, whole := proto.CloneOf(source), true
		names := []*string{a.TensorName}
		for _, parameter := range a.QuantParameterTensorNames {
			names = append(names, parameter.Value)
		}
		for _, name := range names {
			if v := g.annotated[*orZero(name)]; v != nil && name != nil {
				*name, whole = v.name, whole && v.graph == g && v.IsDefined()
			}
		}
		if whole {
			kept = append(kept, a)
		}
	}
	return kept
}

func (n *Node) proto() *modelpb.NodeProto {
	src := orZero(n.source)
	p := &modelpb.NodeProto{
		Name: present(n.Name, src.Name), OpType: present(n.Op, src.OpType), Domain: present(n.Domain, src.Domain),
		Overload: present(n.Overload, src.Overload), DocString: present(n.Doc, src.DocString),
		Input: mapSlice(n.inputs, (*Value).Name), Output: mapSlice(n.outputs, (*Value).Name),
		Attribute: mapSlice(n.Attributes, (*Attribute).proto), MetadataProps: n.Metadata,
		DeviceConfigurations: src.DeviceConfigurations,
	}
	keepUnknown(p, n.source)
	return p
}

// present returns an optional field. A zero is written only if the file wrote that zero.
func present[T comparable](value T, was *T) *T {
	var zero T
	switch {
	case was != nil && *was == value:
		return was
	case value == zero:
		return nil
	}
	return new(value)
}

func keepUnknown(to, from proto.Message) {
	if unknown := from.ProtoReflect().GetUnknown(); len(unknown) > 0 {
		to.ProtoReflect().SetUnknown(unknown)
	}
}

func orZero[T any](p *T) *T {
	if p == nil {
		return new(T)
	}
	return p
}

func mapSlice[T, U any](in []T, f func(T) U) []U {
	if len(in) == 0 {
		return nil
	}
	out := make([]U, len(in))
	for i, item := range in {
		out[i] = f(item)
	}
	return out
}

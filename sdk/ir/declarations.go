package ir

import "github.com/pipeline/pipeline/sdk/proto/modelpb"

// declarations are a graph's ValueInfoProtos as they were read. They hold more than a Type does
// (doc strings, denotations, order, entries for names that nothing defines), so each is written
// back for as long as it is true.
type declarations struct {
	inputs, outputs, inner []declaration
}

type declaration struct {
	source *modelpb.ValueInfoProto
	value  *Value // nil if the graph defines no such name
	typ    *Type  // the value's type once the graph had been read
	inner  bool   // the value was neither an input nor an output then
}

// declare returns the value's declaration, keeping what it can of an earlier one.
func (d declaration) declare(v *Value) *modelpb.ValueInfoProto {
	sameType := d.source != nil && d.typ == v.Type
	if sameType && d.source.GetName() == v.name {
		return d.source
	}
	src := orZero(d.source)
	p := &modelpb.ValueInfoProto{Name: new(v.name), Type: src.Type, DocString: src.DocString, MetadataProps: src.MetadataProps}
	if !sameType {
		p.Type = v.Type.proto()
	}
	if p.Type == nil && v.Const != nil {
		p.Type = v.Const.Type().proto()
	}
	keepUnknown(p, d.source)
	return p
}

// declareAll declares a graph's inputs or outputs.
func declareAll(values []*Value, earlier []declaration) []*modelpb.ValueInfoProto {
	byValue := make(map[*Value]declaration, len(earlier))
	for _, d := range earlier {
		byValue[d.value] = d
	}
	infos := make([]*modelpb.ValueInfoProto, len(values))
	for i, v := range values {
		d := byValue[v]
		if i < len(earlier) && earlier[i].value == v {
			d = earlier[i] // one value may stand as two outputs
		}
		infos[i] = d.declare(v)
	}
	return infos
}

// valueInfo declares the inner values: first those that the file did, then the others that have a type.
func (g *Graph) valueInfo() []*modelpb.ValueInfoProto {
	var infos []*modelpb.ValueInfoProto
	done := make(map[*Value]bool, len(g.declared.inner))
	outputs := make(map[*Value]bool, len(g.outputs))
	for _, v := range g.outputs {
		outputs[v] = true
	}
	for _, d := range g.declared.inner {
		switch v := d.value; {
		case v == nil:
			if !g.names.handedOut(d.source.GetName()) {
				infos = append(infos, d.source)
			}
		case v.graph != g || !v.IsDefined():
		case v.Type == nil && d.typ != nil:
		case d.inner && (v.input || outputs[v]):
		case v.Const != nil && v.Type != nil && v.Type.Elem != v.Const.Elem && v.Const.source == nil:
		default:
			infos, done[v] = append(infos, d.declare(v)), true
		}
	}
	for n := range g.Nodes() {
		for _, v := range n.outputs {
			if v != nil && v.Type != nil && !v.IsOutput() && !done[v] {
				infos = append(infos, declaration{}.declare(v))
			}
		}
	}
	return infos
}

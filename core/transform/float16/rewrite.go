package float16

import (
	"slices"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/ir"
)

// rewrite carries out a plan, and returns the number of Casts that it added.
func rewrite(root *ir.Graph, p *plan) (casts int) {
	var values []*ir.Value
	for g := range root.Graphs() {
		values = slices.AppendSeq(values, g.Values())
	}
	for _, v := range values {
		if n := v.Producer(); n.Is("Cast", "CastLike") && p.half[v] && p.takesHalf(n) {
			// ONNX Runtime 1.24 cannot load a Cast from float16 to float16 between float32 kernels.
			n.Op, n.Attributes = "Identity", nil
			n.SetInputs(n.Input(0))
		}
	}
	for _, v := range values {
		// The uses that need the precision that v will not have.
		others := slices.DeleteFunc(slices.Clone(v.Uses()), func(use ir.Use) bool {
			return p.needs[use] == needEither || (p.needs[use] == needHalf) == p.half[v]
		})
		var twin *ir.Value
		switch {
		case v.IsOutput() && v.Producer() != nil && p.halfAtEdge(v) != p.half[v]:
			twin = p.castOutput(v)
		case len(others) > 0:
			p.define(v, v)
			twin = p.twin(v)
		default:
			p.define(v, v)
		}
		for _, use := range others {
			use.Node.SetInput(use.Index, twin)
		}
		if twin.Producer().Is("Cast") {
			casts++
		}
	}
	return casts
}

// takesHalf reports whether a node's first input will be float16.
func (p *plan) takesHalf(n *ir.Node) bool {
	need, was := p.needs[ir.Use{Node: n}], p.types.Of(n.Input(0)).Type
	return need == needHalf || need == needEither && p.half[n.Input(0)] || was != nil && was.Elem == ir.Float16
}

// twin returns a value in the precision that it does not have: a copy of a small constant, or a Cast.
func (p *plan) twin(v *ir.Value) *ir.Value {
	to := precision(!p.half[v])
	name := v.Name() + "_" + to.String()
	if c := p.constants[v]; c != nil && c.single.Size() < ir.RefThreshold && to == ir.Float16 && !v.Producer().Is("ConstantOfShape") {
		copied := v.Graph().Add("Constant", name, nil, ir.TensorAttr("value", c.half))
		v.Graph().Prepend(copied.Producer())
		return copied
	}
	return transform.Derive("Cast", name, []*ir.Value{v}, ir.IntAttr("to", int64(to)))
}

func precision(half bool) ir.DataType {
	if half {
		return ir.Float16
	}
	return ir.Float32
}

// castOutput puts a Cast between a graph's output, which keeps its name, and its producer.
func (p *plan) castOutput(v *ir.Value) *ir.Value {
	producer, to := v.Producer(), precision(!p.half[v])
	inner := v.Graph().NewValue(v.Name() + "_" + precision(p.half[v]).String())
	transform.SwapOutput(v, inner)
	v.ReplaceUses(inner)
	p.define(v, inner)
	cast := ir.NewNode("Cast", []*ir.Value{inner}, ir.IntAttr("to", int64(to)))
	cast.SetOutputs(v)
	producer.Graph().InsertAfter(producer, cast)
	v.Type = retyped(v.Type, to)
	return v
}

// define makes v float16 where it is defined, if the plan says so of the value that it stands for.
func (p *plan) define(planned, v *ir.Value) {
	if !p.half[planned] {
		return
	}
	v.Type = retyped(v.Type, ir.Float16)
	switch n, c := v.Producer(), p.constants[planned]; {
	case c != nil && n == nil:
		v.Const = c.half
	case c != nil:
		n.Attributes = []*ir.Attribute{ir.TensorAttr("value", c.half)}
	case n.Is("Cast"):
		n.SetAttr(ir.IntAttr("to", int64(ir.Float16)))
	}
}

func retyped(t *ir.Type, elem ir.DataType) *ir.Type {
	if t == nil || t.Elem == elem {
		return t
	}
	changed := *t
	changed.Elem = elem
	return &changed
}

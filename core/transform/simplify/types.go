package simplify

import (
	"strconv"

	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// maxRank bounds the lists of axes that are looked at. It is numpy's limit.
const maxRank = 64

// newTable returns a table that knows the model's inputs. Each free dimension gets a name of its
// own, because exporters give one name to sizes that differ, such as the lengths of two texts.
func newTable(m *ir.Model, store *ir.Store) *ops.Table {
	table, free := ops.NewTable(m, store), 0
	for _, v := range m.Graph.Inputs() {
		if v.IsInitializer() || v.Type == nil {
			continue
		}
		t := &ir.Type{Kind: v.Type.Kind, Elem: v.Type.Elem, Unranked: v.Type.Unranked}
		for _, d := range v.Type.Shape {
			if !d.Known() {
				free++
				d.Name = "?input" + strconv.Itoa(free)
			}
			t.Shape = append(t.Shape, d)
		}
		table.Set(v, ops.Info{Type: t})
	}
	return table
}

// infer works out a node's outputs. Those of a node that cannot run are unknown, so no rule applies to it.
func (s *simplifier) infer(n *ir.Node) { _ = s.known.Update(n) }

// typeOf returns what inference can prove of v's type. Declarations are often stale.
func (s *simplifier) typeOf(v *ir.Value) *ir.Type { return s.known.Of(v).Type }

// rank returns the number of v's dimensions, or -1 if that is not known.
func (s *simplifier) rank(v *ir.Value) int {
	if t := s.typeOf(v); t.Ranked() {
		return len(t.Shape)
	}
	return -1
}

// elem returns the type of a tensor's elements, or Undefined.
func (s *simplifier) elem(v *ir.Value) ir.DataType {
	if t := s.typeOf(v); t != nil && t.Kind == ir.KindTensor {
		return t.Elem
	}
	return ir.Undefined
}

// dim returns a dimension of v, which is free and has no name if nothing is known of it.
func (s *simplifier) dim(v *ir.Value, axis int) ir.Dim {
	if t := s.typeOf(v); t.Ranked() && axis >= 0 && axis < len(t.Shape) {
		return t.Shape[axis]
	}
	return ir.Free("")
}

// sameShape reports whether two values are sure to have the same shape.
func (s *simplifier) sameShape(a, b *ir.Value) bool { return ops.SameShape(s.typeOf(a), s.typeOf(b)) }

// broadcastsInto reports whether broadcasting small with big is sure to give the shape of big.
func (s *simplifier) broadcastsInto(small, big *ir.Value) bool {
	t := s.typeOf(small)
	if !t.Ranked() {
		return false
	}
	lead := s.rank(big) - len(t.Shape)
	for i, d := range t.Shape {
		if lead < 0 || d.Size != 1 && !ops.Same(d, s.dim(big, lead+i)) {
			return false
		}
	}
	return true
}

// correctDeclarations mends stale types. With shape arithmetic folded, a checker can see through them.
func (s *simplifier) correctDeclarations(g *ir.Graph) {
	for v := range g.Values() {
		if !v.IsInput() {
			s.known.Correct(v)
		}
	}
}

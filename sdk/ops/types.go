package ops

import (
	"slices"
	"strings"

	"github.com/pipeline/pipeline/sdk/ir"
)

const lastElem = ir.Int2

func unranked(elem ir.DataType) *ir.Type { return &ir.Type{Elem: elem, Unranked: true} }

func sequenceOf(t *ir.Type) *ir.Type { return &ir.Type{Kind: ir.KindSequence, Inner: t} }

func isTensor(t *ir.Type) bool { return t != nil && t.Kind <= ir.KindSparse }

// complete reports whether everything about a type but its shape is known.
func complete(t *ir.Type) bool {
	if isTensor(t) {
		return t.Elem != ir.Undefined
	}
	return t != nil && (t.Kind == ir.KindOpaque || complete(t.Inner))
}

// reshaped applies an edit to a copy of the tensor type that t is or holds.
func reshaped(t *ir.Type, edit func(tensor *ir.Type)) *ir.Type {
	if t == nil {
		return nil
	}
	edited := *t
	if isTensor(t) {
		edit(&edited)
	} else {
		edited.Inner = reshaped(t.Inner, edit)
	}
	return &edited
}

func shapeless(t *ir.Type) *ir.Type {
	return reshaped(t, func(tensor *ir.Type) { tensor.Unranked, tensor.Shape = true, nil })
}

// public returns a type without the names that inference invented.
func public(t *ir.Type) *ir.Type {
	if isTensor(t) && !slices.ContainsFunc(t.Shape, isInvented) {
		return t
	}
	return reshaped(t, func(tensor *ir.Type) { tensor.Shape = withoutInvented(tensor.Shape) })
}

// typeName spells a type without its shape, as the table of signatures does.
func typeName(t *ir.Type) string { return strings.ReplaceAll(shapeless(t).String(), ", ", ",") }

// sameType reports whether two types may be equal but for their shapes.
func sameType(a, b *ir.Type) bool {
	if a == nil || b == nil || a == b {
		return true
	}
	return a.Kind == b.Kind && (a.Elem == b.Elem || a.Elem == ir.Undefined || b.Elem == ir.Undefined) && sameType(a.Inner, b.Inner)
}

// compatible reports whether one value can have both types.
func compatible(a, b *ir.Type) bool {
	switch {
	case a == nil || b == nil:
		return true
	case !sameType(a, b):
		return false
	case a.Ranked() && b.Ranked():
		return slices.EqualFunc(a.Shape, b.Shape, func(x, y ir.Dim) bool { return !differ(x, y) })
	}
	return compatible(a.Inner, b.Inner)
}

// merge combines two compatible descriptions of one value. Where both say as much, a's stands.
func merge(a, b *ir.Type) *ir.Type {
	switch {
	case a == nil:
		return b
	case b == nil || a == b:
		return a
	case a.Elem == b.Elem && isTensor(a) && (b.Unranked || !a.Unranked && slices.Equal(a.Shape, b.Shape)):
		return a
	}
	merged := &ir.Type{Kind: a.Kind, Elem: max(a.Elem, b.Elem), Unranked: a.Unranked && b.Unranked, Inner: merge(a.Inner, b.Inner)}
	switch {
	case a.Unranked:
		merged.Shape = b.Shape
	case b.Unranked:
		merged.Shape = a.Shape
	default:
		merged.Shape = pairwise(a.Shape, b.Shape, better)
	}
	return merged
}

// union describes a value that has either of two types, which differ at most in shape.
func union(a, b *ir.Type) *ir.Type {
	switch {
	case a == nil:
		return shapeless(b)
	case b == nil:
		return shapeless(a)
	case !isTensor(a):
		return &ir.Type{Kind: a.Kind, Elem: a.Elem, Inner: union(a.Inner, b.Inner)}
	case a.Unranked || b.Unranked || len(a.Shape) != len(b.Shape):
		return shapeless(a)
	}
	return &ir.Type{Kind: a.Kind, Elem: a.Elem, Shape: pairwise(a.Shape, b.Shape, func(x, y ir.Dim) ir.Dim {
		if Same(x, y) {
			return x
		}
		return unknown
	})}
}

func pairwise(a, b []ir.Dim, f func(x, y ir.Dim) ir.Dim) []ir.Dim {
	out := make([]ir.Dim, len(a))
	for i := range a {
		out[i] = f(a[i], b[i])
	}
	return out
}

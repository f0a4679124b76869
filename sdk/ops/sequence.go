package ops

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

func sequenceRules() rules {
	return rules{
		"SequenceEmpty": sequenceEmpty, "SequenceConstruct": sequenceConstruct, "SequenceInsert": sequenceInsert,
		"SequenceAt": sequenceAt, "SequenceErase": sameTypeAsInput, "SequenceLength": scalar,
		"SplitToSequence": splitToSequence, "ConcatFromSequence": concatFromSequence,
		"Optional": optional, "OptionalHasElement": scalar, "OptionalGetElement": optionalGetElement,
	}
}

func scalar(c *call) { c.setShape(0) }

func sameTypeAsInput(c *call) { c.setType(0, c.input(0).Type) }

// setSequence makes an output a sequence. An invented name may stand for another size in each element.
func (c *call) setSequence(i int, element *ir.Type) { c.setType(i, sequenceOf(public(element))) }

// element returns the type of the elements of the first input.
func (c *call) element() *ir.Type {
	t := c.input(0).Type
	c.need(t != nil && complete(t.Inner))
	return t.Inner
}

func sequenceEmpty(c *call) { c.setSequence(0, unranked(c.elemAttr("dtype", ir.Float32))) }

func sequenceConstruct(c *call) {
	t := c.input(0).Type
	for _, in := range c.in {
		t = union(t, in.Type)
	}
	c.setSequence(0, t)
}

func sequenceInsert(c *call) { c.setSequence(0, c.either(0, c.element(), c.input(1).Type)) }

func sequenceAt(c *call) { c.setType(0, c.element()) }

func splitToSequence(c *call) {
	c.setSequence(0, shapeless(c.input(0).Type))
	x := c.shape(0)
	axis := c.axis(c.int("axis"), len(x))
	shape := with(x, axis, one)
	if c.has(1) {
		shape[axis] = c.commonPart(x[axis])
	} else if !c.flag("keepdims") {
		shape = without(x, axis)
	}
	c.setSequence(0, &ir.Type{Elem: c.elem(0), Shape: shape})
}

// commonPart returns the size of the parts of a SplitToSequence, if they all have the same.
func (c *call) commonPart(whole ir.Dim) ir.Dim {
	if c.input(1).Const == nil {
		return unknown
	}
	parts := c.sizes(1)
	if len(c.shape(1)) == 0 {
		if parts[0].Size == 0 {
			c.failf("split is 0")
		}
		if whole.Known() && whole.Size%parts[0].Size == 0 {
			return parts[0]
		}
		return unknown
	}
	if differ(total(parts), whole) {
		c.failf("the sizes %s do not add up to %d", shown(parts), whole.Size)
	}
	if parts = slices.Compact(parts); len(parts) == 1 {
		return parts[0]
	}
	return unknown
}

func concatFromSequence(c *call) {
	stack, t := c.bit("new_axis"), c.element()
	c.setElem(0, t.Elem)
	c.need(t.Ranked())
	if stack {
		c.setShape(0, inserted(t.Shape, c.axis(c.int("axis"), len(t.Shape)+1), unknown)...)
	} else {
		c.setShape(0, with(t.Shape, c.axis(c.int("axis"), len(t.Shape)), unknown)...)
	}
}

func optional(c *call) {
	t := c.input(0).Type
	if !c.has(0) {
		if t = c.given("type").ValueType(); t == nil {
			c.failAttrf("it needs an input or the attribute type")
		}
	}
	c.setType(0, &ir.Type{Kind: ir.KindOptional, Inner: t})
}

func optionalGetElement(c *call) {
	t := c.input(0).Type
	if t != nil && t.Kind == ir.KindOptional {
		t = t.Inner
	}
	c.setType(0, t)
}

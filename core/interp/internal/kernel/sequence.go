package kernel

import (
	"slices"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/ir"
)

const maxSequence = 1 << 20

func sequences() family {
	return family{
		"Identity":           func(c *Call) { c.set(0, c.in(0)) },
		"SequenceEmpty":      func(c *Call) { c.setSequence(0, ir.DataType(c.int("dtype", int(ir.Float32))), nil) },
		"SequenceConstruct":  func(c *Call) { c.setSequence(0, c.in(0).Elem, c.adopted(c.Inputs...)) },
		"SequenceLength":     func(c *Call) { c.set(0, integers([]int{len(c.items(0))}).Reshaped()) },
		"SequenceAt":         sequenceAt,
		"SequenceInsert":     sequenceInsert,
		"SequenceErase":      sequenceErase,
		"SequenceMap":        sequenceMap,
		"SplitToSequence":    splitToSequence,
		"ConcatFromSequence": concatFromSequence,

		"Optional":           optional,
		"OptionalHasElement": func(c *Call) { c.set(0, boolean(isPresent(c.optional(0)))) },
		"OptionalGetElement": optionalGetElement,
	}
}

// items returns the tensors of an input that must be a sequence.
func (c *Call) items(i int) []*tensor.Tensor {
	if c.in(i).Kind != ir.KindSequence {
		refuse("input %d is %v, not a sequence", i, c.in(i).Type())
	}
	return c.in(i).Items
}

// adopted leaves tensors to the garbage collector, since nothing counts the sequences that hold one.
func (c *Call) adopted(items ...*tensor.Tensor) []*tensor.Tensor {
	for _, t := range items {
		c.require(t != nil && t.Kind == ir.KindTensor, "a sequence holds only tensors")
		t.Hold()
	}
	return slices.Clone(items)
}

func (c *Call) setSequence(output int, elem ir.DataType, items []*tensor.Tensor) {
	c.require(len(items) <= maxSequence, "a sequence may hold %d tensors", maxSequence)
	mixed := slices.ContainsFunc(items, func(t *tensor.Tensor) bool { return t.Elem != elem })
	c.require(!mixed, "a sequence of %v is given another type", elem)
	c.set(output, &tensor.Tensor{Kind: ir.KindSequence, Elem: elem, Items: items})
}

func sequenceAt(c *Call) {
	items := c.items(0)
	c.set(0, items[position("position", scalar[int](c, c.in(1)), len(items))])
}

func sequenceInsert(c *Call) {
	items := c.items(0)
	place := scalarOr(c, 2, len(items))
	if place != len(items) {
		place = position("position", place, len(items))
	}
	c.setSequence(0, c.in(0).Elem, slices.Concat(items[:place], c.adopted(c.in(1)), items[place:]))
}

func sequenceErase(c *Call) {
	items := c.items(0)
	place := position("position", scalarOr(c, 1, -1), len(items))
	c.setSequence(0, c.in(0).Elem, slices.Concat(items[:place], items[place+1:]))
}

func sequenceMap(c *Call) {
	it, length := newIteration(c, nil), len(c.items(0))
	for pass := range length {
		inputs := slices.Clone(c.Inputs)
		for i := range inputs {
			if c.in(i).Kind == ir.KindSequence {
				c.require(len(c.items(i)) == length, "the sequences differ in length")
				inputs[i] = c.items(i)[pass]
			}
		}
		it.advance(c.subgraph("body", len(c.outputs), inputs...))
	}
	for i, items := range it.gathered {
		if length == 0 {
			c.setSequence(i, it.noPasses(c.Node.Attr("body").Graph().Outputs()[i].Type, 0).Elem, nil)
		} else {
			c.setSequence(i, items[0].Elem, c.adopted(items...))
		}
	}
}

func splitToSequence(c *Call) {
	x, axis, split := c.in(0), c.axis(0), c.optional(1)
	sizes := tensor.As[int](split)
	if split == nil || split.Rank() == 0 {
		size := scalarOr(c, 1, 1)
		c.require(size > 0 && x.Shape[axis]/size <= maxSequence, "%v cannot be split into parts of %d", x.Type(), size)
		sizes = nil
		for left := x.Shape[axis]; left > 0; left -= size {
			sizes = append(sizes, min(size, left))
		}
	}
	parts := c.split(x, axis, sizes)
	if split == nil && c.int("keepdims", 1) == 0 {
		for i, part := range parts {
			parts[i] = part.Reshaped(slices.Concat(x.Shape[:axis], x.Shape[axis+1:])...)
		}
	}
	c.setSequence(0, x.Elem, c.adopted(parts...))
}

func concatFromSequence(c *Call) {
	items := c.items(0)
	c.require(len(items) > 0, "the sequence is empty")
	if c.flag("new_axis") {
		c.set(0, c.stacked(items, c.int("axis", 0)))
	} else {
		c.set(0, c.joined(items, c.int("axis", 0)))
	}
}

func isPresent(t *tensor.Tensor) bool { return t != nil && t.Kind != ir.KindOptional }

func optional(c *Call) {
	if c.set(0, c.optional(0)) == nil {
		c.set(0, &tensor.Tensor{Kind: ir.KindOptional})
	}
}

func optionalGetElement(c *Call) {
	c.require(isPresent(c.optional(0)), "the optional value is empty")
	c.set(0, c.in(0))
}

package ops

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

// Range is the elements that a Slice takes along one axis: Count of them, from Start, Step apart.
type Range struct {
	Start, Step int64 // Start is -1 if it depends on a size that is not known
	Count       ir.Dim
}

// Ranges returns a range for each axis of a Slice's input, with its bounds clamped.
func Ranges(n *ir.Node, opsets ir.Opsets, inputs []Info) ([]Range, error) {
	return resolve(n, opsets, inputs, func(c *call) []Range {
		c.argument("starts", 1)
		c.argument("ends", 2)
		return c.ranges()
	})
}

func clampRange(start, end, step, size int64) Range {
	clamp := func(i, low, high int64) int64 {
		if i < 0 {
			i += size
		}
		return max(low, min(i, high))
	}
	var count int64
	if step > 0 {
		start, end = clamp(start, 0, size), clamp(end, 0, size)
		if end > start {
			count = (end-start-1)/step + 1
		}
	} else if start, end = clamp(start, 0, size-1), clamp(end, -1, size-1); start > end && size > 0 {
		count = (end-start+1)/step + 1
	}
	return Range{Start: start, Step: step, Count: ir.Fixed(count)}
}

// freeRange is clampRange where a bound or the size is not known.
func freeRange(start, end Term, step int64, size ir.Dim) Range {
	r := Range{Start: -1, Step: step, Count: unknown}
	if start.Known && start.Value >= 0 && step > 0 {
		r.Start = start.Value
	}
	// Exporters write "to the end" as the largest int32 or int64.
	toEnd := end.Known && end.Value >= math.MaxInt32 || Same(end.Dim(), size)
	bound := func(t Term) ir.Dim {
		if t.Known {
			return formula("bound", ir.Fixed(t.Value))
		}
		return t.Dim()
	}
	if r.Start == 0 && step == 1 && toEnd {
		r.Count = size
	} else {
		r.Count = formula("slice", size, bound(start), bound(end), ir.Fixed(step))
	}
	return r
}

func (c *call) bounds(name string, i int) []Term {
	if c.sig.Since == 1 {
		return mapped(c.attr(name).Ints(), number)
	}
	return c.terms(i)
}

func (c *call) ranges() []Range {
	x, starts, ends := c.shape(0), c.bounds("starts", 1), c.bounds("ends", 2)
	axes, given := c.argument("axes", 3)
	if !given {
		axes = firstAxes(len(starts))
	}
	steps, given := c.argument("steps", 4)
	if !given {
		steps = slices.Repeat([]int64{1}, len(starts))
	}
	if len(ends) != len(starts) || len(axes) != len(starts) || len(steps) != len(starts) {
		c.failf("starts, ends, axes and steps have the lengths %d, %d, %d and %d", len(starts), len(ends), len(axes), len(steps))
	}
	ranges := mapped(x, func(d ir.Dim) Range { return Range{Step: 1, Count: d} })
	for i, axis := range c.distinctAxes(axes, len(x)) {
		switch {
		case steps[i] == 0:
			c.failf("a step is 0")
		case starts[i].Known && ends[i].Known && x[axis].Known():
			ranges[axis] = clampRange(starts[i].Value, ends[i].Value, steps[i], x[axis].Size)
		default:
			ranges[axis] = freeRange(starts[i], ends[i], steps[i], x[axis])
		}
	}
	return ranges
}

func firstAxes(count int) []int64 {
	axes := make([]int64, count)
	for i := range axes {
		axes[i] = int64(i)
	}
	return axes
}

func slice(c *call) {
	c.setShape(0, unknowns(len(c.shape(0)))...)
	ranges := c.ranges()
	c.setShape(0, mapped(ranges, func(r Range) ir.Dim { return r.Count })...)
	if !c.follows() || len(ranges) != 1 || ranges[0].Start < 0 {
		return
	}
	terms, ok := c.input(0).Elements()
	c.need(ok)
	taken := make([]Term, ranges[0].Count.Size)
	for i := range taken {
		taken[i] = terms[ranges[0].Start+int64(i)*ranges[0].Step]
	}
	c.setElements(taken)
}

// Pads returns what a Pad adds to each axis of its input: all the beginnings, then all the ends.
func Pads(n *ir.Node, opsets ir.Opsets, inputs []Info) ([]int64, error) {
	return resolve(n, opsets, inputs, func(c *call) []int64 {
		return mapped(c.pads(), func(t Term) int64 {
			c.need(t.Known)
			return t.Value
		})
	})
}

func (c *call) pads() []Term {
	rank := len(c.shape(0))
	var given []Term
	switch c.sig.Since {
	case 1:
		given = mapped(c.attr("paddings").Ints(), number)
	case 2:
		given = mapped(c.attr("pads").Ints(), number)
	default:
		c.shapeOfRank(1, 1)
		given = c.terms(1)
	}
	axes, some := c.argument("axes", 3)
	if !some {
		axes = firstAxes(rank)
	}
	if len(given) != 2*len(axes) {
		c.failf("pads has %s, but must have %d", counted(len(given), "value"), 2*len(axes))
	}
	pads := slices.Repeat([]Term{number(0)}, 2*rank)
	for i, axis := range c.distinctAxes(axes, rank) {
		pads[axis], pads[rank+axis] = given[i], given[len(axes)+i]
	}
	return pads
}

func pad(c *call) {
	c.choice("mode", "constant", "reflect", "edge", "wrap")
	x := c.shape(0)
	c.setShape(0, unknowns(len(x))...)
	pads, shape := c.pads(), make([]ir.Dim, len(x))
	for i, d := range x {
		if added := addTerms(pads[i], pads[len(x)+i]); added.Known {
			shape[i] = c.grown(d, added.Value)
		} else {
			shape[i] = sum(d, added.Dim())
		}
	}
	c.setShape(0, shape...)
}

func centerCropPad(c *call) {
	shape := slices.Clone(c.shape(0))
	axes, given := c.argument("axes", 2)
	if !given {
		axes = firstAxes(len(shape))
	}
	c.expect(1, ir.Fixed(int64(len(axes))))
	sizes := c.sizes(1)
	c.need(len(sizes) == len(axes))
	for i, axis := range c.distinctAxes(axes, len(shape)) {
		shape[axis] = sizes[i]
	}
	c.setShape(0, shape...)
}

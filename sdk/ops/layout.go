package ops

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

// maxParts bounds the lists of sizes, such as Split's, that inference reads from disk.
const maxParts = 1 << 16

func layoutRules() rules {
	return rules{
		"Shape": shapeOf, "Size": sizeOf, "Reshape": reshape, "Flatten": flatten, "Squeeze": squeeze, "Unsqueeze": unsqueeze,
		"Transpose": transpose, "Concat": concat, "Split": split, "Expand": expand, "Tile": tile,
		"DepthToSpace": depthToSpace, "SpaceToDepth": spaceToDepth,
	}
}

// Axes returns the axes that a Squeeze, an Unsqueeze or a reduction names, by attribute or by input,
// counted from the front. If it names none they are those that it acts on, and may be empty.
func Axes(n *ir.Node, opsets ir.Opsets, inputs []Info) ([]int, error) {
	return resolve(n, opsets, inputs, func(c *call) []int {
		switch n.Op {
		case "Squeeze":
			return c.squeezedAxes()
		case "Unsqueeze":
			return c.insertedAxes()
		}
		return c.reducedAxes()
	})
}

func shapeOf(c *call) {
	if !c.ranked(0) {
		c.setShape(0, unknown)
		return
	}
	x := c.shape(0)
	rank := int64(len(x))
	end := rank
	if a := c.given("end"); a != nil {
		end = a.Int()
	}
	r := clampRange(c.int("start"), end, 1, rank)
	c.setShape(0, r.Count)
	c.setElements(mapped(x[r.Start:r.Start+r.Count.Size], termOf))
}

func sizeOf(c *call) {
	c.setShape(0)
	c.setElements([]Term{termOf(product(c.shape(0)...))})
}

func reshape(c *call) {
	var target []Term
	if c.sig.Since == 1 {
		target = mapped(c.attr("shape").Ints(), number)
	} else {
		target = c.terms(1)
	}
	shape, rest := mapped(target, Term.Dim), -1
	for i, t := range target {
		switch {
		case !t.Known:
		case t.Value == 0 && !c.flag("allowzero"):
			shape[i] = unknown
			if c.ranked(0) {
				shape[i] = c.shapeOfMinRank(0, i+1)[i]
			}
		case t.Value == -1 && rest < 0:
			rest, shape[i] = i, one
		case t.Value == -1:
			c.failf("the target shape has -1 twice")
		default:
			c.size("a size in the target shape", t)
		}
	}
	c.fitElements(shape, rest)
	c.setShape(0, shape...)
	c.keepElements()
}

// fitElements checks that a shape holds the first input's elements, and sizes its axis rest, if any, to do so.
func (c *call) fitElements(shape []ir.Dim, rest int) {
	have, placed := unknown, product(shape...)
	if c.ranked(0) {
		have = product(c.shape(0)...)
	}
	fits := !differ(have, placed)
	if rest >= 0 {
		fits = placed.Size != 0 && (!have.Known() || !placed.Known() || have.Size%placed.Size == 0)
		shape[rest] = quotient(have, placed)
	}
	if !fits && c.ranked(0) {
		if rest >= 0 {
			shape[rest] = ir.Free("-1")
		}
		c.failf("the shape %s cannot be reshaped to %s", shown(c.shape(0)), shown(shape))
	}
}

func flatten(c *call) {
	if c.sig.Since < 11 && c.int("axis") < 0 {
		c.failAttrf("axis is %d, but may be negative only from opset 11", c.int("axis"))
	}
	if !c.ranked(0) {
		c.setShape(0, unknown, unknown)
		return
	}
	x := c.shape(0)
	axis := len(x)
	if c.int("axis") != int64(axis) {
		axis = c.axis(c.int("axis"), len(x))
	}
	c.setShape(0, product(x[:axis]...), product(x[axis:]...))
}

func (c *call) squeezedAxes() []int {
	x := c.shape(0)
	if list, _ := c.argument("axes", 1); len(list) > 0 {
		return mapped(list, func(axis int64) int { return c.axis(axis, len(x)) })
	}
	var axes []int
	for i, d := range x {
		if c.need(d.Known()); d.Size == 1 {
			axes = append(axes, i)
		}
	}
	return axes
}

func squeeze(c *call) {
	x, axes := c.shape(0), c.squeezedAxes()
	for _, axis := range axes {
		if differ(x[axis], one) {
			c.failf("axis %d of the shape %s cannot be squeezed", axis, shown(x))
		}
	}
	c.setShape(0, without(x, axes...)...)
	c.keepElements()
}

func without(shape []ir.Dim, axes ...int) []ir.Dim {
	kept := make([]ir.Dim, 0, len(shape))
	for i, d := range shape {
		if !slices.Contains(axes, i) {
			kept = append(kept, d)
		}
	}
	return kept
}

func with(shape []ir.Dim, axis int, d ir.Dim) []ir.Dim {
	shape = slices.Clone(shape)
	shape[axis] = d
	return shape
}

func inserted(shape []ir.Dim, axis int, d ir.Dim) []ir.Dim {
	return slices.Concat(shape[:axis], []ir.Dim{d}, shape[axis:])
}

func (c *call) insertedAxes() []int {
	list, _ := c.argument("axes", 1)
	return c.distinctAxes(list, len(c.shape(0))+len(list))
}

func unsqueeze(c *call) {
	x, axes := c.shape(0), c.insertedAxes()
	shape := make([]ir.Dim, len(x)+len(axes))
	for _, axis := range axes {
		shape[axis] = one
	}
	for i := range shape {
		if shape[i] != one {
			shape[i], x = x[0], x[1:]
		}
	}
	c.setShape(0, shape...)
	c.keepElements()
}

func transpose(c *call) {
	if c.given("perm") == nil {
		shape := slices.Clone(c.shape(0))
		slices.Reverse(shape)
		c.setShape(0, shape...)
		return
	}
	perm := c.given("perm").Ints()
	if slices.ContainsFunc(perm, func(axis int64) bool { return axis < 0 }) {
		c.failAttrf("perm is %v, but may have no negative axis", perm)
	}
	x := c.shapeOfRank(0, len(perm))
	c.setShape(0, mapped(c.distinctAxes(perm, len(x)), func(axis int) ir.Dim { return x[axis] })...)
}

func concat(c *call) {
	first := slices.IndexFunc(c.in, func(in Info) bool { return in.Type.Ranked() })
	c.need(first >= 0 && c.given("axis") != nil)
	shape := slices.Clone(c.shape(first))
	axis := c.axis(c.int("axis"), len(shape))
	shape[axis] = ir.Fixed(0)
	for i := range c.in {
		for j, d := range c.shapeOfRank(i, len(shape)) {
			switch {
			case j == axis:
				shape[j] = sum(shape[j], d)
			case differ(shape[j], d):
				c.failf("the shapes %s and %s differ outside axis %d", shown(c.shape(first)), shown(c.shape(i)), axis)
			default:
				shape[j] = better(shape[j], d)
			}
		}
	}
	if c.setShape(0, shape...); c.follows() {
		var terms []Term
		for i := range c.in {
			terms = append(terms, c.terms(i)...)
		}
		c.setElements(terms)
	}
}

func split(c *call) {
	x := c.shape(0)
	axis := c.axis(c.int("axis"), len(x))
	terms, followed := c.input(0).Elements()
	for i, size := range c.splitSizes(x[axis]) {
		c.setShape(i, with(x, axis, size)...)
		if followed = followed && size.Known() && size.Size <= int64(len(terms)) && !c.asReference(); followed {
			c.out[i], terms = c.out[i].withElements(terms[:size.Size]), terms[size.Size:]
		}
	}
}

func (c *call) splitSizes(whole ir.Dim) []ir.Dim {
	count, counter := int64(len(c.out)), c.given("num_outputs")
	var sizes []ir.Dim
	switch {
	case c.sig.Since >= 18 && c.has(1) == (counter != nil):
		c.failAttrf("it needs either the input split or the attribute num_outputs, and not both")
	case counter != nil && counter.Int() != count:
		c.failAttrf("num_outputs is %d, but it has %s", counter.Int(), counted(len(c.out), "output"))
	case c.has(1) && c.input(1).Const == nil && c.input(1).Terms == nil:
		return unknowns(len(c.out))
	case c.has(1):
		sizes = c.sizes(1)
	case len(c.given("split").Ints()) > 0:
		sizes = mapped(c.given("split").Ints(), func(n int64) ir.Dim { return c.size("a size in split", number(n)) })
	default:
		return c.equalParts(whole, count, counter != nil)
	}
	if len(sizes) != len(c.out) || differ(total(sizes), whole) {
		c.failf("the sizes %s do not split %s into %s", shown(sizes), shown([]ir.Dim{whole}), counted(len(c.out), "output"))
	}
	return sizes
}

func (c *call) equalParts(whole ir.Dim, count int64, lastMayBeShort bool) []ir.Dim {
	coefficient, _ := factorize(whole)
	switch {
	case coefficient%count == 0 || !whole.Known() && !lastMayBeShort:
		return slices.Repeat([]ir.Dim{quotient(whole, ir.Fixed(count))}, int(count))
	case !whole.Known():
		return unknowns(int(count))
	}
	part := whole.Size/count + 1
	last := whole.Size - part*(count-1)
	c.need(!lastMayBeShort || last >= 0 || !c.asReference())
	if !lastMayBeShort || last < 0 {
		c.failf("a size of %d does not split into %d equal parts", whole.Size, count)
	}
	return append(slices.Repeat([]ir.Dim{ir.Fixed(part)}, int(count-1)), ir.Fixed(last))
}

func expand(c *call) {
	c.setShape(0, c.broadcast(c.shape(0), c.sizes(1))...)
}

func tile(c *call) {
	c.need(c.sig.Since > 1)
	x := c.shape(0)
	c.expect(1, ir.Fixed(int64(len(x))))
	c.setShape(0, unknowns(len(x))...)
	repeats := c.sizes(1)
	c.need(len(repeats) == len(x))
	c.setShape(0, pairwise(x, repeats, func(d, by ir.Dim) ir.Dim { return product(d, by) })...)
}

// divided divides a dimension that must be a multiple of the divisor.
func (c *call) divided(d, by ir.Dim) ir.Dim {
	if d.Known() && by.Known() && (by.Size == 0 || d.Size%by.Size != 0) {
		c.failf("a size of %d is not a multiple of %d", d.Size, by.Size)
	}
	return quotient(d, by)
}

func depthToSpace(c *call) {
	c.choice("mode", "DCR", "CRD")
	block, x := ir.Fixed(c.positive("blocksize")), c.shapeOfRank(0, 4)
	c.setShape(0, x[0], c.divided(x[1], product(block, block)), product(x[2], block), product(x[3], block))
}

func spaceToDepth(c *call) {
	block, x := ir.Fixed(c.positive("blocksize")), c.shapeOfRank(0, 4)
	c.setShape(0, x[0], product(x[1], block, block), c.divided(x[2], block), c.divided(x[3], block))
}

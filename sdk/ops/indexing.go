package ops

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

func indexingRules() rules {
	return rules{
		"Slice": slice, "Pad": pad, "CenterCropPad": centerCropPad,
		"Gather": gather, "GatherElements": gatherElements, "GatherND": gatherND,
		"Scatter": scatterElements, "ScatterElements": scatterElements, "ScatterND": scatterND, "TensorScatter": tensorScatter,
		"Compress": compress, "NonZero": nonZero, "OneHot": oneHot, "TopK": topK, "Unique": unique,
		"Trilu": trilu, "ReverseSequence": reverseSequence,
	}
}

func gather(c *call) {
	x := c.shapeOfMinRank(0, 1)
	axis := c.axis(c.int("axis"), len(x))
	c.setShape(0, slices.Concat(x[:axis], c.shape(1), x[axis+1:])...)
	indices, _ := c.input(1).Elements()
	for _, index := range indices {
		if size := x[axis].Size; index.Known && size >= 0 && (index.Value < -size || index.Value >= size) && !c.asReference() {
			c.failf("index %d is out of range for axis %d of the shape %s", index.Value, axis, shown(x))
		}
	}
	if terms, ok := c.input(0).Elements(); ok && c.follows() {
		c.setElements(mapped(indices, func(index Term) Term {
			if !index.Known {
				return Term{}
			}
			return terms[c.axis(index.Value, len(terms))]
		}))
	}
}

func gatherElements(c *call) {
	indices := c.shape(1)
	c.axis(c.int("axis"), len(c.shapeOfRank(0, len(indices))))
	c.setShape(0, indices...)
}

func gatherND(c *call) {
	x, indices, batch := c.shapeOfMinRank(0, 1), c.shapeOfMinRank(1, 1), c.int("batch_dims")
	depth := indices[len(indices)-1]
	c.need(depth.Known())
	if batch < 0 || depth.Size > int64(len(x))-batch {
		c.failf("indices of the shape %s with batch_dims %d do not fit the shape %s", shown(indices), batch, shown(x))
	}
	c.setShape(0, slices.Concat(indices[:len(indices)-1], x[batch+depth.Size:])...)
}

func scatterElements(c *call) {
	rank := len(c.shape(0))
	c.axis(c.int("axis"), rank)
	c.expect(2, c.shapeOfRank(1, rank)...)
	scatterND(c)
}

func scatterND(c *call) {
	c.choice("reduction", "none", "add", "mul", "max", "min")
	sameShape(c)
}

func tensorScatter(c *call) {
	c.choice("mode", "linear", "circular")
	cache := c.shape(0)
	c.expect(2, c.shapeOfMinRank(0, 2)[0])
	c.expect(1, with(cache, c.axis(c.int("axis"), len(cache)), unknown)...)
	sameShape(c)
}

func compress(c *call) {
	if c.given("axis") == nil {
		c.setShape(0, unknown)
		return
	}
	x := c.shapeOfMinRank(0, 1)
	c.setShape(0, with(x, c.axis(c.int("axis"), len(x)), unknown)...)
}

func nonZero(c *call) {
	rank := unknown
	// For a scalar the specification says 0 and ONNX Runtime gives 1.
	if c.ranked(0) && len(c.shape(0)) > 0 {
		rank = ir.Fixed(int64(len(c.shape(0))))
	}
	c.setShape(0, rank, unknown)
}

func oneHot(c *call) {
	c.expect(2, ir.Fixed(2))
	if c.ranked(1) && len(c.shape(1)) > 1 {
		c.shapeOfRank(1, 0)
	}
	depth, indices := c.size("the depth", c.single(1)), c.shape(0)
	c.setShape(0, inserted(indices, c.axis(c.int("axis"), len(indices)+1), depth)...)
}

func topK(c *call) {
	k := number(c.int("k"))
	if c.sig.Since >= 10 {
		c.expect(1, one)
		k = c.single(1)
	}
	x := c.shape(0)
	axis := c.axis(c.int("axis"), len(x))
	if k.Known && x[axis].Known() && k.Value > x[axis].Size {
		c.failf("k is %d, but axis %d has only %d elements", k.Value, axis, x[axis].Size)
	}
	shape := with(x, axis, c.size("k", k))
	c.setShape(0, shape...)
	c.setShape(1, shape...)
}

func unique(c *call) {
	for i := 1; i < len(c.out); i++ {
		c.setShape(i, unknown)
	}
	compress(c)
}

func trilu(c *call) {
	c.expectSingle(1)
	c.setShape(0, c.shapeOfMinRank(0, 2)...)
}

func reverseSequence(c *call) {
	c.shapeOfRank(1, 1)
	c.setShape(0, c.shapeOfMinRank(0, 2)...)
}

package ops

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

func convolutionRules() rules {
	return rules{
		"Conv": conv, "ConvInteger": conv, "QLinearConv": conv, "DeformConv": conv, "ConvTranspose": convTranspose,
		"AveragePool": pool, "LpPool": pool, "MaxPool": pool, "MaxUnpool": maxUnpool, "Col2Im": col2Im,
		"GlobalAveragePool": globalPool, "GlobalLpPool": globalPool, "GlobalMaxPool": globalPool,
		"MaxRoiPool": maxRoiPool, "RoiAlign": roiAlign, "NonMaxSuppression": nonMaxSuppression,
	}
}

// windowed returns the first input's batch, the channels, and the size of each window's output.
func (c *call) windowed(channels ir.Dim) []ir.Dim {
	windows := c.windows()
	shape := append(make([]ir.Dim, 0, 2+len(windows)), c.shape(0)[0], channels)
	for _, w := range windows {
		shape = append(shape, w.Output)
	}
	return shape
}

func (c *call) expectBias(channels ir.Dim) {
	if i := slices.IndexFunc(c.sig.Inputs, func(p Parameter) bool { return p.Name == "B" }); i >= 0 {
		c.expect(i, channels)
	}
}

func conv(c *call) {
	x := c.shapeOfMinRank(0, 3)
	w, group := c.shapeOfRank(c.weights(), len(x)), c.positive("group")
	if taken := product(w[1], ir.Fixed(group)); differ(x[1], taken) {
		c.failf("the input has %d channels, but weights of %s with group %d take %d", x[1].Size, shown(w), group, taken.Size)
	}
	if w[0].Known() && w[0].Size%group != 0 {
		c.failf("group %d does not divide the %d filters", group, w[0].Size)
	}
	c.expectBias(w[0])
	c.setShape(0, c.windowed(w[0])...)
}

func convTranspose(c *call) {
	x := c.shapeOfMinRank(0, 3)
	w, group := c.shapeOfRank(1, len(x)), c.positive("group")
	if in := c.unify("the channels of the input and the weights", x[1], w[0]); in.Known() && in.Size%group != 0 {
		c.failf("group %d does not divide the %d channels", group, in.Size)
	}
	if padding := c.attr("auto_pad").Text(); c.given("pads") != nil && padding != "NOTSET" && padding != "" {
		c.failAttrf("it has both pads and auto_pad")
	}
	channels := product(w[1], ir.Fixed(group))
	c.expectBias(channels)
	c.setShape(0, c.windowed(channels)...)
}

func pool(c *call) {
	shape := c.windowed(c.shapeOfMinRank(0, 3)[1])
	c.setShape(0, shape...)
	c.setShape(1, shape...)
}

func globalPool(c *call) {
	x := c.shapeOfMinRank(0, 2)
	c.setShape(0, slices.Concat(x[:2], ones(len(x)-2))...)
}

func maxUnpool(c *call) {
	x := c.shapeOfMinRank(0, 3)
	c.expect(1, x...)
	windows := c.declaredWindows(x[2:], c.kernel(len(x)-2))
	if c.has(2) {
		c.expect(2, ir.Fixed(int64(len(x))))
		c.setShape(0, c.sizes(2)...)
		return
	}
	shape := []ir.Dim{x[0], x[1]}
	for _, w := range windows {
		shape = append(shape, c.grown(product(w.Input, ir.Fixed(w.Stride)), w.Kernel-w.Stride-w.PadBegin-w.PadEnd))
	}
	c.setShape(0, shape...)
}

func col2Im(c *call) {
	x := c.shapeOfRank(0, 3)
	c.unify("the lengths of image_shape and block_shape", c.shapeOfRank(1, 1)[0], c.shapeOfRank(2, 1)[0])
	image := c.sizes(1)
	c.declaredWindows(image, make([]int64, len(image)))
	c.setShape(0, append([]ir.Dim{x[0], quotient(x[1], product(c.sizes(2)...))}, image...)...)
}

func maxRoiPool(c *call) {
	x, rois := c.shapeOfMinRank(0, 2), c.shapeOfRank(1, 2)
	c.setShape(0, append([]ir.Dim{rois[0], x[1]}, fixed(c.extents("pooled_shape", len(x)-2, 1))...)...)
}

func roiAlign(c *call) {
	c.choice("mode", "avg", "max")
	x := c.shapeOfRank(0, 4)
	count := c.unify("the counts of regions and batch indices", c.shapeOfRank(1, 2)[0], c.shapeOfRank(2, 1)[0])
	c.setShape(0, count, x[1], ir.Fixed(c.positive("output_height")), ir.Fixed(c.positive("output_width")))
}

func nonMaxSuppression(c *call) {
	boxes, scores := c.shapeOfRank(0, 3), c.shapeOfRank(1, 3)
	c.expect(0, scores[0], scores[2], ir.Fixed(4))
	c.expect(1, boxes[0], unknown, boxes[1])
	c.setShape(0, unknown, ir.Fixed(3))
}

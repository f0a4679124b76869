package ops

import "slices"

func normalizationRules() rules {
	return rules{
		"Softmax": softmax, "LogSoftmax": softmax, "Hardmax": softmax, "LpNormalization": alongAxis, "LRN": lrn,
		"BatchNormalization": batchNorm, "InstanceNormalization": instanceNorm, "GroupNormalization": groupNorm,
		"LayerNormalization": layerNorm, "RMSNormalization": rmsNorm, "MeanVarianceNormalization": meanVarianceNorm,
	}
}

func alongAxis(c *call) {
	c.axis(c.int("axis"), len(c.shape(0)))
	sameShape(c)
}

func softmax(c *call) {
	// The first version flattens at the axis, which may then be the rank.
	if c.sig.Since == 1 && c.int("axis") == int64(len(c.shape(0))) {
		sameShape(c)
		return
	}
	alongAxis(c)
}

func lrn(c *call) {
	c.positive("size")
	sameShape(c)
}

func batchNorm(c *call) {
	switch training := c.flag("training_mode"); {
	case c.sig.Since < 14 && len(c.out) != 1 && len(c.out) != 5:
		c.failAttrf("it has %d outputs, but must have 1 or 5", len(c.out))
	case c.sig.Since >= 14 && training && len(c.out) != 3:
		c.failAttrf("in training mode it must have 3 outputs")
	case c.sig.Since >= 14 && !training && len(c.out) != 1:
		c.failAttrf("outside training mode it must have 1 output")
	}
	sameShape(c)
	c.need(c.attr("spatial") == nil || c.flag("spatial"))
	channels := unknown
	if x := c.shapeOr(0, nil); len(x) > 1 {
		channels = x[1]
	} else if len(x) == 1 {
		channels = one
	}
	for i := 1; i < len(c.in); i++ {
		c.expect(i, channels)
		channels = better(channels, c.shapeOfRank(i, 1)[0])
	}
	for i := 1; i < len(c.out); i++ {
		c.setShape(i, channels)
	}
}

func instanceNorm(c *call) {
	channels := c.shapeOfMinRank(0, 2)[1]
	c.expect(1, channels)
	c.expect(2, channels)
	sameShape(c)
}

func groupNorm(c *call) {
	groups := c.positive("num_groups")
	if channels := c.shapeOfMinRank(0, 2)[1]; channels.Known() && channels.Size%groups != 0 {
		c.failf("num_groups %d does not divide the %d channels", groups, channels.Size)
	}
	sameShape(c)
}

func layerNorm(c *call) {
	for i := 1; i < len(c.out); i++ {
		c.setElem(i, c.elemAttr("stash_type", 0))
	}
	x := c.shape(0)
	axis := c.axis(c.int("axis"), len(x))
	sameShape(c)
	for i := 1; i < len(c.out); i++ {
		c.setShape(i, slices.Concat(x[:axis], ones(len(x)-axis))...)
	}
}

func rmsNorm(c *call) {
	// The signature gives the result the scale's type, and the checker gives it the input's.
	if !sameType(c.input(0).Type, c.input(1).Type) {
		c.failTypef("the input is %v, but the scale is %v", c.elem(0), c.elem(1))
	}
	alongAxis(c)
}

func meanVarianceNorm(c *call) {
	c.distinctAxes(c.attr("axes").Ints(), len(c.shape(0)))
	sameShape(c)
}

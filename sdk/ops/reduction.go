package ops

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

func reductionRules() rules {
	table := rules{
		"ArgMax": argReduce, "ArgMin": argReduce, "ReduceProd": reduceProd, "CumSum": cumulative, "CumProd": cumulative,
		"NegativeLogLikelihoodLoss": loss, "SoftmaxCrossEntropyLoss": loss,
	}
	table.all(reduce, "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum ReduceSumSquare")
	return table
}

func (c *call) reducedAxes() []int {
	rank := len(c.shape(0))
	var list []int64
	if !c.ranked(1) || product(c.shape(1)...).Size != 0 {
		list, _ = c.argument("axes", 1)
	}
	if len(list) == 0 && !c.flag("noop_with_empty_axes") {
		list = firstAxes(rank)
	}
	axes := mapped(list, func(axis int64) int { return c.axis(axis, rank) })
	slices.Sort(axes)
	return slices.Compact(axes)
}

func (c *call) setReduced(axes ...int) {
	if !c.bit("keepdims") {
		c.setShape(0, without(c.shape(0), axes...)...)
		return
	}
	shape := slices.Clone(c.shape(0))
	for _, axis := range axes {
		shape[axis] = one
	}
	c.setShape(0, shape...)
}

func reduce(c *call) {
	if c.bit("keepdims") && c.has(1) {
		c.setShape(0, unknowns(len(c.shape(0)))...)
	}
	c.setReduced(c.reducedAxes()...)
}

func reduceProd(c *call) {
	reduce(c)
	if terms, ok := c.input(0).Elements(); ok && len(c.reducedAxes()) == 1 {
		total := number(1)
		for _, t := range terms {
			total = mulTerms(total, t)
		}
		c.setElements([]Term{total})
	}
}

func argReduce(c *call) { c.setReduced(c.axis(c.int("axis"), len(c.shape(0)))) }

func cumulative(c *call) {
	if axis := c.single(1); axis.Known {
		c.axis(axis.Value, len(c.shape(0)))
	}
	sameShape(c)
}

func loss(c *call) {
	reduction := c.choice("reduction", "none", "sum", "mean")
	if reduction != "none" {
		c.setShape(0)
	}
	scores := c.shapeOfMinRank(0, 2)
	labels := without(scores, 1)
	c.expect(1, labels...)
	c.expect(2, scores[1])
	if reduction == "none" {
		c.setShape(0, pairwise(labels, c.shapeOfRank(1, len(labels)), better)...)
	}
	c.setShape(1, scores...)
}

func ones(rank int) []ir.Dim { return slices.Repeat([]ir.Dim{one}, rank) }

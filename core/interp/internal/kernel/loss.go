package kernel

import (
	"math"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
)

func losses[T tensor.Float]() family {
	return family{
		"NegativeLogLikelihoodLoss": func(c *Call) { likelihoodLoss[T](c, c.in(0)) },
		"SoftmaxCrossEntropyLoss":   crossEntropyLoss[T],
	}
}

func crossEntropyLoss[T tensor.Float](c *Call) {
	logs := c.set(1, c.temp(c.in(0).Elem, c.in(0).Shape...))
	alongAxis(c, logs, c.in(0), 1, logSoftmax[T])
	likelihoodLoss[T](c, logs)
}

func likelihoodLoss[T tensor.Float](c *Call, logs *tensor.Tensor) {
	outer, classes, inner := around(logs.Shape, 1)
	targets, weights, ignored := tensor.As[int](c.in(1)), tensor.Values[T](c.optional(2)), c.int("ignore_index", math.MinInt)
	c.require(len(targets) == outer*inner && (weights == nil || len(weights) == classes),
		"the targets or weights do not suit %v", logs.Type())
	each, counted := scratch[T](c, len(targets)), scratch[T](c, len(targets))
	for i, class := range targets {
		if class != ignored {
			class = position("the class", class, classes)
			counted[i] = at(weights, class, 1)
			each[i] = -counted[i] * tensor.Values[T](logs)[(i/inner*classes+class)*inner+i%inner]
		}
	}
	setNumbers(c, 0, choose(c, "reduction", "mean",
		map[string][]T{"none": each, "sum": {sum(each)}, "mean": {sum(each) / sum(counted)}}))
}

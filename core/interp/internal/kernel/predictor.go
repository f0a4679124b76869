package kernel

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// ml starts the name of an operator of classical machine learning.
const ml = ops.MLDomain + "."

// predictors take numbers of any type, compute in float64, and give float32 scores.
func predictors() family {
	return family{
		ml + "LinearClassifier":       linearClassifier,
		ml + "LinearRegressor":        func(c *Call) { c.setScores(0, linearScores(c, c.int("targets", 1))) },
		ml + "TreeEnsembleClassifier": treeClassifier,
		ml + "TreeEnsembleRegressor":  func(c *Call) { c.setScores(0, treeScores(c, "target", c.int("n_targets", 0))) },
	}
}

// table is a row of numbers for each sample.
type table struct {
	rows, width int
	numbers     []float64
}

func (t table) row(i int) []float64 { return t.numbers[i*t.width:][:t.width] }

func (c *Call) newTable(rows, width int) table {
	return table{rows, width, scratch[float64](c, rows, width)}
}

// samples returns a copy of the first input, where a vector is one sample.
func (c *Call) samples() table {
	x := c.in(0)
	c.require(x.Rank() > 0, "it needs a vector or a matrix, not %v", x.Type())
	t := c.newTable(tensor.Count(x.Shape[:x.Rank()-1]), x.Shape[x.Rank()-1])
	copy(t.numbers, tensor.As[float64](x))
	return t
}

// setScores makes an output of scores, after the node's post_transform.
func (c *Call) setScores(output int, scores table) {
	finish := choose(c, "post_transform", "NONE", map[string]func([]float64){
		"NONE":         func([]float64) {},
		"LOGISTIC":     logistic,
		"SOFTMAX":      func(row []float64) { softmaxScores(row, false) },
		"SOFTMAX_ZERO": func(row []float64) { softmaxScores(row, true) },
	})
	for i := range scores.rows {
		finish(scores.row(i))
	}
	c.setTable(output, scores)
}

func (c *Call) setTable(output int, t table) {
	c.set(output, tensor.Of(ir.Float32, []int{t.rows, t.width}, tensor.Convert[float32](t.numbers)))
}

func logistic(row []float64) {
	for i, score := range row {
		row[i] = sigmoid(score)
	}
}

func softmaxScores(row []float64, keepZeros bool) {
	largest, sum := slices.Max(row), 0.0
	for i, score := range row {
		if score != 0 || !keepZeros {
			row[i] = math.Exp(score - largest)
			sum += row[i]
		}
	}
	for i := range row {
		row[i] /= sum
	}
}

// setLabels gives each sample the label of its first highest score. Numbers names the attribute for labels that are not text.
func (c *Call) setLabels(scores table, numbers string) {
	if names := c.Node.Attr("classlabels_strings").Texts(); len(names) > 0 {
		c.set(0, bestLabels(ir.String, names, scores))
	} else {
		c.set(0, bestLabels(ir.Int64, c.Node.Ints(numbers), scores))
	}
}

func bestLabels[T string | int64](elem ir.DataType, labels []T, scores table) *tensor.Tensor {
	best := make([]T, scores.rows)
	for i := range best {
		best[i] = labels[max(slices.Index(scores.row(i), slices.Max(scores.row(i))), 0)]
	}
	return tensor.Of(elem, []int{len(best)}, best)
}

func (c *Call) classCount(numbers string) int {
	return len(c.Node.Ints(numbers)) + len(c.Node.Attr("classlabels_strings").Texts())
}

func linearClassifier(c *Call) {
	const labels = "classlabels_ints"
	scores := linearScores(c, c.classCount(labels))
	c.setLabels(scores, labels)
	c.setScores(1, scores)
}

func linearScores(c *Call, width int) table {
	x, weights, intercepts := c.samples(), c.floats("coefficients"), c.floats("intercepts")
	c.require(len(weights) == width*x.width, "it has %d coefficients, but %d scores of %d features need a row each",
		len(weights), width, x.width)
	scores := c.newTable(x.rows, width)
	c.each(x.rows, len(weights), func(i int) {
		for k := range width {
			sum := at(intercepts, k, 0)
			for j, feature := range x.row(i) {
				sum += feature * weights[k*x.width+j]
			}
			scores.row(i)[k] = sum
		}
	})
	return scores
}

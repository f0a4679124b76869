package kernel

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/ir"
)

// preprocessors are the steps that scikit-learn puts around a predictor.
func preprocessors() family {
	return family{
		ml + "ArrayFeatureExtractor": extractFeatures,
		ml + "Binarizer":             binarize,
		ml + "Imputer":               impute,
		ml + "Normalizer":            normalizeSamples,
		ml + "Scaler":                scaleFeatures,
	}
}

// editSamples makes the output of the first input, with each sample edited in place.
func (c *Call) editSamples(edit func(sample []float64)) {
	x := c.samples()
	for i := range x.rows {
		edit(x.row(i))
	}
	c.rawResult(0).Assign(tensor.Of(ir.Float64, c.in(0).Shape, x.numbers))
}

// perFeature returns a number for each feature, from an attribute that has those or one for all.
func (c *Call) perFeature(name string) []float64 {
	numbers, features := c.floats(name), at(c.in(0).Shape, max(c.in(0).Rank()-1, 0), 1)
	if len(numbers) == 1 {
		return slices.Repeat(numbers, features)
	}
	c.require(len(numbers) == features, "%s has %d numbers for %d features", name, len(numbers), features)
	return numbers
}

func scaleFeatures(c *Call) {
	offset, scale := c.perFeature("offset"), c.perFeature("scale")
	c.editSamples(func(sample []float64) {
		for j, x := range sample {
			sample[j] = (x - offset[j]) * scale[j]
		}
	})
}

func impute(c *Call) {
	c.require(c.in(0).Elem.IsFloat(), "the interpreter does not run Imputer on %v", c.in(0).Elem)
	missing, imputed := c.float("replaced_value_float", 0), c.perFeature("imputed_value_floats")
	c.editSamples(func(sample []float64) {
		for j, x := range sample {
			if x == missing || math.IsNaN(x) && math.IsNaN(missing) {
				sample[j] = imputed[j]
			}
		}
	})
}

func binarize(c *Call) {
	threshold := c.float("threshold", 0)
	c.editSamples(func(sample []float64) {
		for j, x := range sample {
			if sample[j] = 0; x > threshold {
				sample[j] = 1
			}
		}
	})
}

func normalizeSamples(c *Call) {
	c.require(c.in(0).Rank() <= 2, "it needs a vector or a matrix, not %v", c.in(0).Type())
	grow := choose(c, "norm", "MAX", map[string]func(norm, x float64) float64{
		"MAX": math.Max, "L1": func(norm, x float64) float64 { return norm + math.Abs(x) }, "L2": math.Hypot,
	})
	c.editSamples(func(sample []float64) {
		norm := 0.0
		if c.Node.Text("norm", "MAX") == "MAX" {
			norm = math.Inf(-1)
		}
		for _, x := range sample {
			norm = grow(norm, x)
		}
		for j := 0; j < len(sample) && norm != 0; j++ {
			sample[j] /= norm
		}
	})
}

// extractFeatures gathers on the last axis. As in ONNX Runtime, a vector gives a matrix of one row.
func extractFeatures(c *Call) {
	x, indices := c.in(0), tensor.As[int](c.in(1))
	c.require(x.Rank() > 0, "it needs at least a vector, not %v", x.Type())
	outer, width := x.Shape[:x.Rank()-1], x.Shape[x.Rank()-1]
	if len(outer) == 0 {
		outer = []int{1}
	}
	y := c.set(0, c.temp(x.Elem, append(slices.Clone(outer), len(indices))...))
	offsets := make([]int, y.Len())
	for i := range offsets {
		offsets[i] = i/len(indices)*width + position("index", indices[i%len(indices)], width)
	}
	y.Take(x, offsets, 1)
}

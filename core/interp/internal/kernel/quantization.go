package kernel

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/ir"
)

func quantization() family {
	return family{
		"QuantizeLinear":        quantizeLinear,
		"DequantizeLinear":      dequantizeLinear,
		"DynamicQuantizeLinear": dynamicQuantizeLinear,
		"MatMulInteger":         func(c *Call) { integerMatMul(c, c.rawResult(0), 0, 2, 1, 3) },
		"ConvInteger":           func(c *Call) { integerConv(c, c.rawResult(0), 0, 2, 1, 3, nil) },
		"QLinearMatMul":         qLinearMatMul,
		"QLinearConv":           qLinearConv,
	}
}

// onAxis returns a scale or a zero point, which is one number or one for each index of an axis, in
// a shape that broadcasts to a tensor of that rank.
func onAxis(parameter *tensor.Tensor, axis, rank int) *tensor.Tensor {
	switch {
	case parameter.Len() == 1:
		return parameter.Reshaped()
	case parameter.Rank() > 1:
		return parameter
	}
	return parameter.Reshaped(resized(slices.Repeat([]int{1}, rank), position("axis", axis, rank), parameter.Len())...)
}

// quantizationParameter returns an input of QuantizeLinear or DequantizeLinear in a shape that
// broadcasts to the first, and in the class of elem. An omitted zero point is 0.
func quantizationParameter(c *Call, input int, elem ir.DataType) *tensor.Tensor {
	if c.optional(input) == nil {
		return c.zeros(elem)
	}
	x, parameter, block := c.in(0), c.converted(c.in(input), elem), c.int("block_size", 0)
	if block <= 0 || parameter.Len() == 1 {
		c.require(parameter.Rank() <= 1 || parameter.Len() == 1,
			"input %d is %v, but there is no block_size", input, parameter.Type())
		return onAxis(parameter, c.int("axis", 1), x.Rank())
	}
	axis := c.axis(1)
	places := make([]int, x.Shape[axis])
	for i := range places {
		places[i] = i / block
	}
	c.require(slices.Equal(parameter.Shape, resized(x.Shape, axis, ceilDiv(len(places), block))),
		"input %d does not have one value a block", input)
	return c.selected(parameter, axis, places)
}

func quantizeLinear(c *Call) {
	// The division has the precision of the scale, unless the node names another.
	x, precision := c.in(0), ir.DataType(c.int("precision", 0))
	if precision == ir.Undefined {
		precision = c.in(1).Elem
	}
	c.require(slices.Contains([]ir.DataType{ir.Float32, ir.Float16, ir.BFloat16}, precision),
		"dividing in %v is not implemented", precision)
	ratios := zip(c, c.temp(precision, x.Shape...), c.converted(x, ir.Float32), quantizationParameter(c, 1, ir.Float32),
		div[float32]())
	ratios.Narrow()
	if y, zero := c.rawResult(0), quantizationParameter(c, 2, ir.Float32); y.Elem.IsInteger() {
		roundInto(c, y, ratios, zero)
	} else {
		zip(c, y, ratios, zero, add[float32]()).NarrowMinifloat(c.int("saturate", 1) != 0)
	}
}

// roundInto fills a tensor of integers with the rounded ratios plus the zero point, saturated.
func roundInto(c *Call, y, ratios, zero *tensor.Tensor) {
	low, high := extremes[float32](y.Elem)
	zip(c, y, ratios, c.converted(zero, ir.Float32), func(dst []int32, ratios, zeros []float32) {
		for i, ratio := range ratios {
			if v := float32(math.RoundToEven(float64(ratio))) + zeros[i]; v >= low {
				dst[i] = int32(min(v, high))
			} else {
				dst[i] = int32(low)
			}
		}
	})
}

func dequantizeLinear(c *Call) {
	y := c.convert(c.rawResult(0), c.in(0))
	if c.optional(2) != nil {
		zip(c, y, y, quantizationParameter(c, 2, ir.Float32), sub[float32]())
	}
	zip(c, y, y, quantizationParameter(c, 1, ir.Float32), mul[float32]()).Narrow()
}

func dynamicQuantizeLinear(c *Call) {
	x := c.in(0)
	var low, high float32
	for _, v := range tensor.Values[float32](x) {
		low, high = min(low, v), max(high, v)
	}
	scale := (high - low) / math.MaxUint8
	if low == high {
		scale = 1
	}
	setNumbers(c, 1, []float32{scale})
	zero := c.rawResult(2)
	roundInto(c, zero, vector([]float32{-low / scale}).Reshaped(), c.zeros(ir.Float32))
	roundInto(c, c.rawResult(0), apply(c, c.temp(ir.Float32, x.Shape...), x, func(v float32) float32 { return v / scale }), zero)
}

// centred returns an input of bytes less its zero point, which may vary along an axis.
func centred(c *Call, input, zeroPoint, axis int) *tensor.Tensor {
	x := c.in(input)
	c.require(x.Elem.IsInteger(), "the interpreter does not run %s on %v", c.Node.Op, x.Elem)
	if c.optional(zeroPoint) == nil {
		return x
	}
	return zip(c, c.temp(x.Elem, x.Shape...), x, onAxis(c.in(zeroPoint), axis, x.Rank()), sub[int32]())
}

func integerMatMul(c *Call, sums *tensor.Tensor, a, aZero, b, bZero int) *tensor.Tensor {
	return matMul[int32](c, sums, centred(c, a, aZero, -2), centred(c, b, bZero, -1))
}

func integerConv(c *Call, sums *tensor.Tensor, x, xZero, w, wZero int, bias []int32) *tensor.Tensor {
	return convolve(c, sums, centred(c, x, xZero, 1), centred(c, w, wZero, 0), bias)
}

func qLinearMatMul(c *Call) {
	c.require(c.elem(0) != ir.Int8, "an int8 result is not implemented, since onnx's tests wrap it where runtimes saturate")
	sums := integerMatMul(c, c.temp(ir.Int32, c.shape(0)...), 0, 2, 3, 5)
	c.require(c.in(6).Len() == 1 && (c.in(1).Len() == 1 || c.in(3).Rank() > 1), "scales for each row are not implemented here")
	requantize(c, sums, onAxis(c.in(1), -2, sums.Rank()), onAxis(c.in(4), -1, sums.Rank()))
}

func qLinearConv(c *Call) {
	sums := integerConv(c, c.temp(ir.Int32, c.shape(0)...), 0, 2, 3, 5, tensor.Values[int32](c.optional(8)))
	requantize(c, sums, c.in(1).Reshaped(), onAxis(c.in(4), 1, sums.Rank()))
}

// requantize turns exact sums into the output, whose scale and zero point are inputs 6 and 7.
func requantize(c *Call, sums, leftScale, rightScale *tensor.Tensor) {
	outputScale := scalar[float32](c, c.in(6))
	factors := zip(c, c.temp(ir.Float32, sums.Shape...), leftScale, rightScale, pairwise(func(a, b float32) float32 {
		return a * b / outputScale
	}))
	roundInto(c, c.rawResult(0), zip(c, factors, c.converted(sums, ir.Float32), factors, mul[float32]()), c.in(7).Reshaped())
}

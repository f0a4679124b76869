package kernel

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/ops"
)

func maxPooling[T tensor.Number]() family { return family{"MaxPool": maxPool[T]} }

func pooling[T tensor.Float]() family {
	return family{
		"AveragePool":       averagePool[T],
		"LpPool":            lpPool[T],
		"MaxUnpool":         maxUnpool,
		"GlobalAveragePool": func(c *Call) { globalPool(c, average[T]) },
		"GlobalMaxPool":     func(c *Call) { globalPool(c, slices.Max[[]T]) },
		"GlobalLpPool":      func(c *Call) { globalPool(c, func(v []T) T { return T(lpNorm(v, float64(c.int("p", 2)))) }) },
	}
}

func globalPool[T tensor.Float](c *Call, f func([]T) T) {
	reduce(c, c.rawResult(0), c.in(0), span(2, c.in(0).Rank()), f)
}

// pool calls f with each plane of x, and the same plane of the node's first output.
func pool[T tensor.Number](c *Call, x *tensor.Tensor, p *patches, f func(dst, src []T)) {
	src, dst := tensor.Values[T](x), tensor.Values[T](c.result(0))
	c.each(x.Shape[0]*x.Shape[1], len(p.taps)*p.output, func(i int) { f(dst[i*p.output:][:p.output], src[i*p.input:][:p.input]) })
}

func maxPool[T tensor.Number](c *Call) {
	p := c.patches(resolved(c, ops.Windows))
	lowest, _ := extremes[T](c.in(0).Elem)
	pool(c, c.in(0), p, func(dst, src []T) {
		tensor.Fill(dst, lowest)
		for _, t := range p.taps {
			for _, r := range t.runs {
				out, in := dst[r.output:][:r.length], src[r.input:]
				for i, best := range out {
					out[i] = max(best, in[i*t.step])
				}
			}
		}
	})
	if c.wants(1) {
		locateMaxima[T](c, p)
	}
}

// locateMaxima gives a MaxPool's indices. Of equal elements the first wins.
func locateMaxima[T tensor.Number](c *Call, p *patches) {
	x := c.in(0)
	src, maxima, indices := tensor.Values[T](x), tensor.Values[T](c.outputs[0]), tensor.Values[int64](c.result(1))
	strides := tensor.Strides(x.Shape[2:])
	if c.flag("storage_order") {
		for axis := range strides {
			strides[axis] = tensor.Count(x.Shape[2 : 2+axis])
		}
	}
	numbers := offsets(x.Shape[2:], strides)
	c.each(x.Shape[0]*x.Shape[1], len(p.taps)*p.output, func(plane int) {
		for _, t := range slices.Backward(p.taps) {
			for _, r := range t.runs {
				for i := range r.length {
					from, to := r.input+i*t.step, plane*p.output+r.output+i
					if v := src[plane*p.input+from]; v == maxima[to] || isNaN(v) {
						indices[to] = int64(plane*p.input + numbers[from])
					}
				}
			}
		}
	})
}

// sumWindows adds each window of a plane to dst.
func sumWindows[T tensor.Float](p *patches, dst, src []T) {
	for _, t := range p.taps {
		for _, r := range t.runs {
			out, in := dst[r.output:][:r.length], src[r.input:]
			for i := range out {
				out[i] += in[i*t.step]
			}
		}
	}
}

func averagePool[T tensor.Float](c *Call) {
	windows := resolved(c, ops.Windows)
	p := c.patches(windows)
	counted := p
	if c.flag("count_include_pad") {
		// The declared pads count, but not what ceil_mode lets a last window overhang.
		for i, w := range windows {
			windows[i].Input.Size, windows[i].PadBegin = w.Input.Size+w.PadBegin+w.PadEnd, 0
		}
		counted = c.patches(windows)
	}
	counts, divide := scratch[T](c, p.output), div[T]()
	sumWindows(counted, counts, tensor.Values[T](c.fillWithOnes(c.temp(c.in(0).Elem, counted.input))))
	pool(c, c.in(0), p, func(dst, src []T) {
		sumWindows(p, dst, src)
		divide(dst, dst, counts)
	})
}

func lpPool[T tensor.Float](c *Call) {
	x, p, power := c.in(0), c.patches(resolved(c, ops.Windows)), float64(c.int("p", 2))
	powers := apply(c, c.temp(x.Elem, x.Shape...), x, func(v T) T { return T(math.Pow(math.Abs(float64(v)), power)) })
	pool(c, powers, p, func(dst, src []T) { sumWindows(p, dst, src) })
	apply(c, c.outputs[0], c.outputs[0], func(v T) T { return T(math.Pow(float64(v), 1/power)) })
}

func maxUnpool(c *Call) {
	x, y, indices := c.in(0), c.result(0), tensor.As[int](c.in(1))
	c.require(len(indices) == x.Len(), "the indices %v do not match the input %v", c.in(1).Type(), x.Type())
	if c.optional(2) != nil {
		checkUnpooledShape(c, y.Shape)
	}
	for _, index := range indices {
		c.require(index >= 0 && index < y.Len(), "an index is outside the output")
	}
	c.scatterRuns(y, x, indices, 1)
}

// checkUnpooledShape refuses the one case in which the indices have two readings. Runtimes count
// them in output_shape. onnx counts them in the shape that the windows give, and pads the result.
func checkUnpooledShape(c *Call, shape []int) {
	dims, _ := must(ops.InferNode(withoutInput(c.Node, 2), c.Opsets, c.known[:2]))[0].Type.Dims()
	natural := tensor.Convert[int](dims)
	pads := slices.EqualFunc(natural, shape, func(a, b int) bool { return a <= b }) && !slices.Equal(natural, shape)
	c.require(!pads, "an output_shape larger than %v is not implemented, since onnx and runtimes disagree on it", natural)
}

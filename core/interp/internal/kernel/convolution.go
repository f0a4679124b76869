package kernel

import (
	"slices"

	"github.com/pipeline/pipeline/core/interp/internal/gemm"
	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

func convolutions[T tensor.Float]() family {
	return family{
		"Conv":          func(c *Call) { convolve(c, c.rawResult(0), c.in(0), c.in(1), tensor.Values[T](c.optional(2))) },
		"ConvTranspose": convTranspose[T],
		"Col2Im":        col2Im[T],

		"com.microsoft.FusedConv": fusedConv[T],
	}
}

// convolve multiplies, for each image and group, the weights by a matrix that has a row for each
// channel and tap. That matrix is never stored: its rows are read from x as the product needs them.
func convolve[T tensor.Number](c *Call, y, x, w *tensor.Tensor, bias []T) *tensor.Tensor {
	p, groups := c.patches(resolved(c, ops.Windows)), c.int("group", 1)
	channels, taps := w.Shape[1], len(p.taps)
	size := gemm.Size{M: w.Shape[0] / groups, N: p.output, K: channels * taps, Bytes: x.Elem.Bits() == 8}
	src, weights, dst := tensor.Values[T](x), tensor.Values[T](w), tensor.Values[T](y)
	gemm.Multiply(c.Ctx, size, x.Shape[0]*groups, func(i int) gemm.Product[T] {
		planes, filter := src[i*channels*p.input:], i%groups*size.M
		product := gemm.Product[T]{A: weights[filter*size.K:], C: dst[i*size.M*size.N:]}
		product.B = func(row []T, k, from int) []T { return read(&p.taps[k%taps], planes[k/taps*p.input:], row, from) }
		if bias != nil {
			product.Bias = bias[filter:]
		}
		return product
	})
	c.checkpoint()
	return y
}

// fusedConv is what ONNX Runtime's optimiser makes of a Conv, an optional Add and an activation.
func fusedConv[T tensor.Float](c *Call) {
	choices := activations()
	choices["Relu"] = plain(func(x float64) float64 { return max(x, 0) })
	choices["Clip"] = activation{f: func(x, low, high float64) float64 { return min(max(x, low), high) }}
	choices[""] = plain(func(x float64) float64 { return x })
	act, parameters := choose(c, "activation", "", choices), c.floats("activation_params")

	attributes := slices.DeleteFunc(slices.Clone(c.Node.Attributes), func(a *ir.Attribute) bool {
		return a.Name() == "activation" || a.Name() == "activation_params"
	})
	operands := min(len(c.Inputs), 3)
	c.Node, c.known = standIn("Conv", c.Node.Inputs()[:operands], c.Node.Outputs(), attributes), c.known[:operands]
	c.inferred = resolved(c, ops.InferNode)
	y := convolve(c, c.rawResult(0), c.in(0), c.in(1), tensor.Values[T](c.optional(2)))

	c.require(c.optional(3) == nil || slices.Equal(c.in(3).Shape, y.Shape), "the addend does not have the shape of the result")
	sums, addend := tensor.Values[T](y), tensor.Values[T](c.optional(3))
	a, b := at(parameters, 0, 0), at(parameters, 1, 0)
	c.each(len(sums), 1, func(i int) { sums[i] = T(act.f(float64(sums[i]+at(addend, i, 0)), a, b)) })
}

// convTranspose computes what each input element gives to each tap of each filter, and spreads it.
func convTranspose[T tensor.Float](c *Call) {
	// The products of this many elements are spread before the next are made, which bounds the memory.
	const columnsAtOnce = 1 << 20
	windows := resolved(c, ops.Windows)
	for i, w := range windows {
		windows[i].Input, windows[i].Output = w.Output, w.Input
	}
	x, w, p, groups := c.in(0), c.in(1), c.patches(windows), c.int("group", 1)
	channels, filters, taps := w.Shape[0]/groups, w.Shape[1], len(p.taps)
	weights := tensor.Values[T](c.transposed(w.Reshaped(groups, channels, filters*taps), []int{0, 2, 1}))
	src, dst, bias := tensor.Values[T](x), tensor.Values[T](c.result(0)), tensor.Values[T](c.optional(2))
	atOnce := min(max(columnsAtOnce/max(taps*p.output, 1), ceilDiv(64, taps)), filters)
	columns := scratch[T](c, atOnce, taps, p.output)
	for i := range x.Shape[0] * groups {
		for done := 0; done < filters; done += atOnce {
			first, count := i%groups*filters+done, min(atOnce, filters-done)
			gemm.Multiply(c.Ctx, gemm.Size{M: count * taps, N: p.output, K: channels}, 1, func(int) gemm.Product[T] {
				image := gemm.Rows(src[i*channels*p.output:], p.output)
				return gemm.Product[T]{A: weights[first*taps*channels:], B: image, C: columns}
			})
			c.each(count, taps*p.output, func(j int) {
				plane := dst[(i*filters+done+j)*p.input:][:p.input]
				tensor.Fill(plane, at(bias, first+j, 0))
				spreadAll(p, plane, columns[j*taps*p.output:])
			})
		}
	}
}

// spreadAll adds to a plane the row of each tap.
func spreadAll[T tensor.Number](p *patches, plane, rows []T) {
	for i := range p.taps {
		spread(&p.taps[i], plane, rows[i*p.output:])
	}
}

func col2Im[T tensor.Float](c *Call) {
	x, y, block := c.in(0), c.result(0), tensor.As[int64](c.in(2))
	windows := make([]ops.Window, len(block))
	for i := range windows {
		w := ops.Window{
			Kernel: block[i], Stride: at(c.Node.Ints("strides"), i, 1), Dilation: at(c.Node.Ints("dilations"), i, 1),
			PadBegin: at(c.Node.Ints("pads"), i, 0), PadEnd: at(c.Node.Ints("pads"), len(block)+i, 0),
			Input: ir.Fixed(int64(y.Shape[2+i])),
		}
		w.Output = ir.Fixed((w.Input.Size+w.PadBegin+w.PadEnd-w.Span())/w.Stride + 1)
		windows[i] = w
	}
	p := c.patches(windows)
	c.require(p.output == x.Shape[2] && len(p.taps)*y.Shape[1] == x.Shape[1],
		"%v does not hold %d blocks of %v", x.Type(), p.output, block)
	src, dst, size := tensor.Values[T](x), tensor.Values[T](y), len(p.taps)*p.output
	c.each(y.Shape[0]*y.Shape[1], size, func(i int) { spreadAll(p, dst[i*p.input:], src[i*size:]) })
}

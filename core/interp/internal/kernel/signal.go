package kernel

import (
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
)

// maxTransform bounds a Fourier transform, whose time is quadratic if its length is prime.
const maxTransform = 1 << 16

func signals[T tensor.Float]() family { return family{"DFT": dft[T], "STFT": stft[T]} }

func tapers() family {
	return family{
		"HannWindow":     cosineWindow(0.5, 0.5, 0),
		"HammingWindow":  cosineWindow(25.0/46, 21.0/46, 0),
		"BlackmanWindow": cosineWindow(0.42, 0.5, 0.08),
	}
}

func cosineWindow(a0, a1, a2 float64) Kernel {
	return func(c *Call) {
		values := scratch[float64](c, c.shape(0)...)
		period := float64(len(values) - 1 + c.int("periodic", 1))
		for i := range values {
			angle := 2 * math.Pi * float64(i) / period
			values[i] = a0 - a1*math.Cos(angle) + a2*math.Cos(2*angle)
		}
		c.convert(c.rawResult(0), vector(values)).Narrow()
	}
}

func dft[T tensor.Float](c *Call) {
	x, shape, axis := c.in(0), c.shape(0), c.int("axis", 1)
	if c.opset >= 20 {
		axis = scalarOr(c, 2, -2)
	}
	axis = position("axis", axis, x.Rank())
	length := scalarOr(c, 1, x.Shape[axis])
	if c.flag("inverse") {
		length = shape[axis]
	}
	perm := toBack(x.Rank(), []int{axis, -1})
	y := c.temp(x.Elem, permuted(shape, perm)...)
	transform[T](c, y, c.transposed(x, perm), length, c.flag("inverse"))
	c.set(0, c.transposed(y, inverse(perm)))
}

func stft[T tensor.Float](c *Call) {
	x, y, step := c.in(0), c.rawResult(0), scalar[int](c, c.in(1))
	c.require(x.Rank() == 3 && step > 0, "it takes a signal of rank 3 and a positive step")
	window := c.optional(2)
	if window == nil {
		window = c.fillWithOnes(c.temp(x.Elem, scalar[int](c, c.in(3))))
	}
	c.require(window.Len() <= x.Shape[1], "the window is longer than the signal")
	strides := tensor.Strides(x.Shape)
	shape := []int{x.Shape[0], y.Shape[1], window.Len(), x.Shape[2]}
	frames := c.gathered(tensor.View{Of: x, Strides: slices.Insert(strides, 1, step*strides[1])}, shape)
	transform[T](c, y, zip(c, c.temp(x.Elem, shape...), frames, window.Reshaped(window.Len(), 1), mul[T]()), window.Len(), false)
}

// transform fills dst with the Fourier transforms of x. In both, the last axis has the real part
// and perhaps the imaginary, and the axis before it is transformed. An inverse transform that gives
// real numbers takes half a spectrum.
func transform[T tensor.Float](c *Call, dst, x *tensor.Tensor, length int, inverse bool) {
	last := x.Rank() - 1
	given, givenParts, wanted, wantedParts := x.Shape[last-1], x.Shape[last], dst.Shape[last-1], dst.Shape[last]
	c.require(length > 0 && length <= maxTransform, "the length is %d, but must be from 1 to %d", length, maxTransform)
	c.require(givenParts == 1 || givenParts == 2, "the last axis of %v must have 1 or 2 parts", x.Type())
	src, out := tensor.Values[T](x), tensor.Values[T](dst)
	c.parallel(tensor.Count(x.Shape[:last-1]), length, func(lo, hi int) {
		fft, line := fourier.NewCmplxFFT(length), make([]complex128, length)
		for i := lo; i < hi; i++ {
			clear(line)
			for j := range min(given, length) {
				parts := src[(i*given+j)*givenParts:][:givenParts]
				line[j] = complex(float64(parts[0]), float64(at(parts, 1, 0)))
			}
			for j := 1; wantedParts == 1 && j < length-j; j++ {
				line[length-j] = cmplx.Conj(line[j])
			}
			scale := 1.0
			if inverse {
				line, scale = fft.Sequence(line, line), 1/float64(length)
			} else {
				line = fft.Coefficients(line, line)
			}
			for j, v := range line[:wanted] {
				copy(out[(i*wanted+j)*wantedParts:][:wantedParts], []T{T(real(v) * scale), T(imag(v) * scale)})
			}
		}
	})
}

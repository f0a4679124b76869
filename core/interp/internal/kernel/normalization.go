package kernel

import (
	"math"
	"slices"

	"github.com/tphakala/simd/f32"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
)

func normalizations[T tensor.Float]() family {
	return family{
		"Softmax":                   lineKernel(softmax[T]),
		"LogSoftmax":                lineKernel(logSoftmax[T]),
		"Hardmax":                   lineKernel(hardmax[T]),
		"BatchNormalization":        batchNormalization[T],
		"InstanceNormalization":     func(c *Call) { groupNormalization[T](c, c.in(0).Shape[1]) },
		"GroupNormalization":        func(c *Call) { groupNormalization[T](c, c.int("num_groups", 0)) },
		"LayerNormalization":        layerNormalization[T],
		"RMSNormalization":          rmsNormalization[T],
		"LpNormalization":           lpNormalization[T],
		"MeanVarianceNormalization": meanVarianceNormalization[T],
		"LRN":                       lrn[T],
	}
}

// lineKernel applies f along one axis, or before opset 13, along all from that axis on.
func lineKernel[T tensor.Float](f func(dst, src []T)) Kernel {
	return func(c *Call) {
		x, y := c.in(0), c.rawResult(0)
		if c.opset >= 13 {
			alongAxis(c, y, x, c.axis(-1), f)
			return
		}
		axis := c.axis(1)
		alongAxis(c, flattened(y, axis), flattened(x, axis), 1, f)
	}
}

// flattened returns x as a matrix whose rows span the axes from the given one on.
func flattened(x *tensor.Tensor, axis int) *tensor.Tensor {
	return x.Reshaped(tensor.Count(x.Shape[:axis]), tensor.Count(x.Shape[axis:]))
}

func softmax[T tensor.Float](dst, src []T) {
	peak := slices.Max(src)
	for i, x := range src {
		dst[i] = T(math.Exp(float64(x - peak)))
	}
	affine(dst, dst, 1/sum(dst), 0)
}

func logSoftmax[T tensor.Float](dst, src []T) {
	total := logSumExp(src)
	for i, x := range src {
		dst[i] = T(float64(x) - total)
	}
}

func hardmax[T tensor.Float](dst, src []T) {
	clear(dst)
	dst[max(slices.Index(src, slices.Max(src)), 0)] = 1
}

// affine computes dst = src*scale + shift.
func affine[T tensor.Number](dst, src []T, scale, shift T) {
	if floats, ok := any(dst).([]float32); ok {
		f32.Affine(floats, any(src).([]float32), float32(scale), float32(shift))
		return
	}
	for i, x := range src {
		dst[i] = x*scale + shift
	}
}

func moments[T tensor.Float](values []T) (mean, variance float64) {
	for _, x := range values {
		mean += float64(x)
	}
	mean /= float64(len(values))
	for _, x := range values {
		variance += (float64(x) - mean) * (float64(x) - mean)
	}
	return mean, variance / float64(len(values))
}

// standardize gives each row of a matrix the mean 0 and the variance 1. It returns each row's mean
// and the factor that scaled it.
func standardize[T tensor.Float](c *Call, dst, x *tensor.Tensor, factor func(variance float64) float64) (means, factors []T) {
	rows, size := x.Shape[0], x.Shape[1]
	src, out := tensor.Values[T](x), tensor.Values[T](dst)
	means, factors = scratch[T](c, rows), scratch[T](c, rows)
	c.each(rows, 4*size, func(i int) {
		from, to := src[i*size:][:size], out[i*size:][:size]
		mean, variance := moments(from)
		means[i], factors[i] = T(mean), T(factor(variance))
		// Subtracting first keeps the precision of values that are close to their mean.
		affine(to, from, 1, -means[i])
		affine(to, to, factors[i], 0)
	})
	return means, factors
}

// inverseDeviation is the factor that most normalizations scale by.
func (c *Call) inverseDeviation() func(variance float64) float64 {
	epsilon := c.float("epsilon", 1e-5)
	return func(variance float64) float64 { return 1 / math.Sqrt(variance+epsilon) }
}

// perChannel returns an input that has one number for each of the channels.
func (c *Call) perChannel(i, channels int) []float64 {
	c.require(c.in(i).Len() == channels, "input %d is %v, for %d channels", i, c.in(i).Type(), channels)
	return tensor.As[float64](c.in(i))
}

// scaleChannels computes y = x*scale + shift, for x of shape [batch, len(scale), any].
func scaleChannels[T tensor.Float](c *Call, y, x *tensor.Tensor, scale, shift []float64) {
	src, dst, planes := tensor.Values[T](x), tensor.Values[T](y), x.Shape[0]*len(scale)
	size := len(src) / max(planes, 1)
	c.each(planes, size, func(i int) {
		affine(dst[i*size:][:size], src[i*size:][:size], T(scale[i%len(scale)]), T(shift[i%len(scale)]))
	})
}

func batchNormalization[T tensor.Float](c *Call) {
	x, channels := c.in(0), 1
	if c.int("spatial", 1) == 0 {
		x = flattened(x, 1)
	}
	if x.Rank() > 1 {
		channels = x.Shape[1]
	}
	gain, bias := c.perChannel(1, channels), c.perChannel(2, channels)
	mean, variance := c.perChannel(3, channels), c.perChannel(4, channels)
	if c.flag("training_mode") {
		mean, variance = batchStatistics[T](c, x, mean, variance)
	}
	scale, shift, factor := make([]float64, channels), make([]float64, channels), c.inverseDeviation()
	for i := range channels {
		scale[i] = gain[i] * factor(variance[i])
		shift[i] = bias[i] - mean[i]*scale[i]
	}
	scaleChannels[T](c, c.rawResult(0), x, scale, shift)
}

// batchStatistics measures each channel of x, and sets the outputs that carry the running statistics on.
func batchStatistics[T tensor.Float](c *Call, x *tensor.Tensor, runningMean, runningVariance []float64) (mean, variance []float64) {
	channels, momentum := len(runningMean), c.float("momentum", 0.9)
	size := x.Len() / max(x.Shape[0]*channels, 1)
	byChannel := tensor.Values[T](c.transposed(x.Reshaped(x.Shape[0], channels, size), []int{1, 0, 2}))
	mean, variance = make([]float64, channels), make([]float64, channels)
	size *= x.Shape[0]
	c.each(channels, size, func(i int) { mean[i], variance[i] = moments(byChannel[i*size:][:size]) })
	update := func(output int, running, now []float64) {
		next := make([]float64, channels)
		for i := range next {
			next[i] = running[i]*momentum + now[i]*(1-momentum)
		}
		setNumbers(c, output, next)
	}
	update(1, runningMean, mean)
	update(2, runningVariance, variance)
	return mean, variance
}

// setNumbers fills an output, if the node has it, from numbers of any class.
func setNumbers[T tensor.Number](c *Call, output int, values []T) {
	if c.wants(output) {
		c.rawResult(output).Assign(vector(values))
	}
}

func groupNormalization[T tensor.Float](c *Call, groups int) {
	x, y := c.in(0), c.rawResult(0)
	channels := x.Shape[1]
	c.require(groups > 0 && channels%groups == 0, "%d channels do not make %d groups", channels, groups)
	standardize[T](c, y, x.Reshaped(x.Shape[0]*groups, tensor.Count(x.Shape[1:])/groups), c.inverseDeviation())
	if c.opset < 21 {
		channels = groups
	}
	scaleChannels[T](c, y, y, c.perChannel(1, channels), c.perChannel(2, channels))
}

func layerNormalization[T tensor.Float](c *Call) {
	y := c.rawResult(0)
	means, factors := standardize[T](c, y, flattened(c.in(0), c.axis(-1)), c.inverseDeviation())
	zip(c, y, y, c.in(1), mul[T]())
	if bias := c.optional(2); bias != nil {
		zip(c, y, y, bias, add[T]())
	}
	setNumbers(c, 1, means)
	setNumbers(c, 2, factors)
}

func rmsNormalization[T tensor.Float](c *Call) {
	x, factor := flattened(c.in(0), c.axis(-1)), c.inverseDeviation()
	scaled := c.temp(x.Elem, x.Shape...)
	alongAxis(c, scaled, x, 1, func(dst, src []T) {
		length := norm(src)
		affine(dst, src, T(factor(length*length/float64(len(src)))), 0)
	})
	y := zip(c, scaled.Reshaped(c.shape(0)...), scaled.Reshaped(c.shape(0)...), c.converted(c.in(1), x.Elem), mul[T]())
	c.convert(c.rawResult(0), y)
}

func lpNormalization[T tensor.Float](c *Call) {
	p := c.int("p", 2)
	c.require(p == 1 || p == 2, "p is %d, not 1 or 2", p)
	alongAxis(c, c.rawResult(0), c.in(0), c.axis(-1), func(dst, src []T) {
		if length := lpNorm(src, float64(p)); length != 0 {
			affine(dst, src, T(1/length), 0)
		} else {
			clear(dst)
		}
	})
}

func lpNorm[T tensor.Float](values []T, p float64) float64 {
	if p == 2 {
		return norm(values)
	}
	return math.Pow(sumOf(values, func(x T) float64 { return math.Pow(math.Abs(float64(x)), p) }), 1/p)
}

func meanVarianceNormalization[T tensor.Float](c *Call) {
	x, axes := c.in(0), c.ints("axes")
	if len(axes) == 0 {
		axes = []int{0, 2, 3}
	}
	perm := toBack(x.Rank(), axes)
	grouped := c.transposed(x, perm)
	y := c.temp(x.Elem, grouped.Shape...)
	standardize[T](c, y, flattened(grouped, x.Rank()-len(axes)), func(variance float64) float64 {
		return 1 / (math.Sqrt(variance) + 1e-9)
	})
	c.set(0, c.transposed(y, inverse(perm)))
}

func lrn[T tensor.Float](c *Call) {
	x, size := c.in(0), c.int("size", 0)
	c.require(size > 0 && x.Rank() > 1, "size %d does not suit %v", size, x.Type())
	alpha, beta, bias := c.float("alpha", 1e-4)/float64(size), c.float("beta", 0.75), c.float("bias", 1)
	power := func(v float64) float64 { return math.Pow(v, beta) }
	if beta == 0.75 { // what nearly every net has, and many times faster so
		power = func(v float64) float64 { return math.Sqrt(v * math.Sqrt(v)) }
	}
	batch, channels, plane := around(x.Shape, 1)
	src, dst := tensor.Values[T](x), tensor.Values[T](c.result(0))
	c.each(batch*channels, plane*(min(size, channels)+callCost), func(i int) {
		out, channel := dst[i*plane:][:plane], i%channels
		for near := max(channel-(size-1)/2, 0); near <= min(channel+size/2, channels-1); near++ {
			for j, v := range src[(i-channel+near)*plane:][:plane] {
				out[j] += v * v
			}
		}
		for j, v := range src[i*plane:][:plane] {
			out[j] = v / T(power(bias+alpha*float64(out[j])))
		}
	})
}

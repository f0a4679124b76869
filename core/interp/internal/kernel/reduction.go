package kernel

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/ops"
)

func reductions[T tensor.Number]() family {
	return family{
		"ReduceSum":       reducing(sum[T]),
		"ReduceMean":      reducing(average[T]),
		"ReduceProd":      reducing(func(v []T) T { return fold(v, 1, func(a, b T) T { return a * b }) }),
		"ReduceL1":        reducing(func(v []T) T { return sumOf(v, abs) }),
		"ReduceL2":        reducing(func(v []T) T { return T(norm(v)) }),
		"ReduceSumSquare": reducing(func(v []T) T { return sumOf(v, func(x T) T { return x * x }) }),
		"ReduceLogSum":    reducing(func(v []T) T { return T(math.Log(float64(sum(v)))) }),
		"ReduceLogSumExp": reducing(func(v []T) T { return T(logSumExp(v)) }),
		"ReduceMax":       reduceMax[T],
		"ReduceMin":       reduceMin[T],
		"ArgMax":          func(c *Call) { argBest(c, func(a, b T) bool { return a > b }) },
		"ArgMin":          func(c *Call) { argBest(c, func(a, b T) bool { return a < b }) },
		"CumSum":          func(c *Call) { cumulate(c, 0, func(a, b T) T { return a + b }) },
		"CumProd":         func(c *Call) { cumulate(c, 1, func(a, b T) T { return a * b }) },
	}
}

// sum adds by halves, which keeps the rounding error of a long sum small.
func sum[T tensor.Number](values []T) (total T) {
	if half := len(values) / 2; half > 32 {
		return sum(values[:half]) + sum(values[half:])
	}
	for _, v := range values {
		total += v
	}
	return total
}

// sumOf is sum of f of each value.
func sumOf[T, R tensor.Number](values []T, f func(T) R) (total R) {
	if half := len(values) / 2; half > 32 {
		return sumOf(values[:half], f) + sumOf(values[half:], f)
	}
	for _, v := range values {
		total += f(v)
	}
	return total
}

func fold[T tensor.Number](values []T, result T, f func(a, b T) T) T {
	for _, v := range values {
		result = f(result, v)
	}
	return result
}

func average[T tensor.Number](values []T) T { return sum(values) / T(len(values)) }

func norm[T tensor.Number](values []T) float64 {
	return math.Sqrt(sumOf(values, func(x T) float64 { return float64(x) * float64(x) }))
}

func logSumExp[T tensor.Number](values []T) float64 {
	if len(values) == 0 {
		return math.Inf(-1)
	}
	peak := float64(slices.Max(values))
	if math.IsInf(peak, 0) {
		return peak
	}
	return peak + math.Log(sumOf(values, func(x T) float64 { return math.Exp(float64(x) - peak) }))
}

func reduceMax[T tensor.Number](c *Call) {
	low, _ := extremes[T](c.in(0).Elem)
	reducing(func(v []T) T { return fold(v, low, func(a, b T) T { return max(a, b) }) })(c)
}

func reduceMin[T tensor.Number](c *Call) {
	_, high := extremes[T](c.in(0).Elem)
	reducing(func(v []T) T { return fold(v, high, func(a, b T) T { return min(a, b) }) })(c)
}

// reducing is the kernel that applies f to each group of elements that the node's axes span.
func reducing[T tensor.Number](f func([]T) T) Kernel {
	return func(c *Call) { reduce(c, c.rawResult(0), c.in(0), resolved(c, ops.Axes), f) }
}

// reduce fills dst with f of each group of elements that the axes span.
func reduce[T, R tensor.Number](c *Call, dst, x *tensor.Tensor, axes []int, f func([]T) R) *tensor.Tensor {
	src, out := tensor.Values[T](c.transposed(x, toBack(x.Rank(), axes))), tensor.Values[R](dst)
	size := len(src) / max(len(out), 1)
	c.each(len(out), size+callCost, func(i int) { out[i] = f(src[i*size:][:size]) })
	return dst
}

// toBack returns the permutation that puts the given axes last.
func toBack(rank int, axes []int) []int {
	last := make([]bool, rank)
	for _, axis := range axes {
		last[position("axis", axis, rank)] = true
	}
	perm := span(0, rank)
	slices.SortStableFunc(perm, func(a, b int) int { return int(truth(last[a]) - truth(last[b])) })
	return perm
}

// span returns the integers from lo up to hi.
func span(lo, hi int) []int {
	values := make([]int, max(hi-lo, 0))
	for i := range values {
		values[i] = lo + i
	}
	return values
}

// around returns the number of elements before, along and after an axis.
func around(shape []int, axis int) (outer, size, inner int) {
	return tensor.Count(shape[:axis]), shape[axis], tensor.Count(shape[axis+1:])
}

// alongAxis fills each line of dst along an axis from the same line of x. The lines may differ in length.
func alongAxis[T, R tensor.Number](c *Call, dst, x *tensor.Tensor, axis int, f func(dst []R, src []T)) {
	outer, from, inner := around(x.Shape, axis)
	src, out, to := tensor.Values[T](x), tensor.Values[R](dst), dst.Shape[axis]
	if to == 0 {
		return
	}
	if inner == 1 {
		c.each(outer, from*callCost, func(i int) { f(out[i*to:][:to], src[i*from:][:from]) })
		return
	}
	c.parallel(outer*inner, from*callCost, func(lo, hi int) {
		line, result := make([]T, from), make([]R, to)
		for i := lo; i < hi; i++ {
			before, after := i/inner, i%inner
			for j := range line {
				line[j] = src[(before*from+j)*inner+after]
			}
			f(result, line)
			for j, v := range result {
				out[(before*to+j)*inner+after] = v
			}
		}
	})
}

func argBest[T tensor.Number](c *Call, better func(a, b T) bool) {
	axis, last := c.axis(0), c.flag("select_last_index")
	c.require(c.in(0).Shape[axis] > 0, "axis %d is empty", axis)
	reduce(c, c.rawResult(0), c.in(0), []int{axis}, func(values []T) int64 {
		best := 0
		for i, v := range values {
			if better(v, values[best]) || last && v == values[best] {
				best = i
			}
		}
		return int64(best)
	})
}

func cumulate[T tensor.Number](c *Call, neutral T, f func(a, b T) T) {
	axis := position("axis", scalar[int](c, c.in(1)), c.in(0).Rank())
	exclusive, reverse := c.flag("exclusive"), c.flag("reverse")
	alongAxis(c, c.rawResult(0), c.in(0), axis, func(dst, src []T) {
		total := neutral
		for i := range src {
			if reverse {
				i = len(src) - 1 - i
			}
			dst[i], total = total, f(total, src[i])
			if !exclusive {
				dst[i] = total
			}
		}
	})
}

package kernel

import "github.com/pipeline/pipeline/core/interp/internal/tensor"

// callCost is the cost of a function call for each element, for Call.parallel.
const callCost = 4

// zipper computes dst from two slices of the same length. Dst may be one of them.
type zipper[A, B, R tensor.Element] func(dst []R, a []A, b []B)

func pairwise[A, B, R tensor.Element](f func(A, B) R) zipper[A, B, R] {
	return func(dst []R, a []A, b []B) {
		for i := range dst {
			dst[i] = f(a[i], b[i])
		}
	}
}

// vectorised is fast if T is float32, and otherwise the same operation one element at a time.
func vectorised[T tensor.Number](fast zipper[float32, float32, float32], f func(a, b T) T) zipper[T, T, T] {
	if same, ok := any(fast).(zipper[T, T, T]); ok {
		return same
	}
	return pairwise(f)
}

// zip fills dst from a and b, which are broadcast to its shape.
func zip[A, B, R tensor.Element](c *Call, dst, a, b *tensor.Tensor, f zipper[A, B, R]) *tensor.Tensor {
	walk := tensor.NewWalk(dst.Shape, tensor.Broadcast(a.Shape, dst.Shape), tensor.Broadcast(b.Shape, dst.Shape))
	out := tensor.Values[R](dst)
	c.parallel(len(out), 1, func(lo, hi int) {
		left := operand[A]{values: tensor.Values[A](a), step: walk.Step[0]}
		right := operand[B]{values: tensor.Values[B](b), step: walk.Step[1]}
		walk.Runs(lo, hi, func(at, n int, offsets tensor.Offsets) {
			for done := 0; done < n; done += zipPiece {
				size := min(zipPiece, n-done)
				f(out[at+done:][:size], left.piece(offsets[0], done, size), right.piece(offsets[1], done, size))
			}
		})
	})
	return dst
}

// zipPiece is the length to which a broadcast element is repeated.
const zipPiece = 512

// operand gives one side of a zip as slices, whether it moves along a run or stands still.
type operand[T tensor.Element] struct {
	values   []T
	step     int
	repeated []T
}

// piece must be called for a run's pieces in order.
func (o *operand[T]) piece(offset, done, size int) []T {
	if o.step != 0 {
		return o.values[offset+done:][:size]
	}
	if done == 0 {
		if len(o.repeated) < size {
			o.repeated = make([]T, size)
		}
		tensor.Fill(o.repeated[:size], o.values[offset])
	}
	return o.repeated[:size]
}

// folding is the kernel that combines its inputs from left to right.
func folding[T tensor.Element](f zipper[T, T, T]) Kernel {
	return func(c *Call) {
		sum, dst := c.in(0), c.rawResult(0)
		if len(c.Inputs) == 1 {
			c.copy(dst.Shape, dst.View(), sum.View())
		}
		for i := 1; i < len(c.Inputs); i++ {
			sum = zip(c, dst, sum, c.in(i), f)
		}
	}
}

func comparing[T tensor.Element](f func(a, b T) bool) Kernel {
	return func(c *Call) {
		zip(c, c.rawResult(0), c.in(0), c.in(1), pairwise(func(a, b T) int32 { return truth(f(a, b)) }))
	}
}

// truth is a bool as a tensor holds it.
func truth(b bool) int32 {
	if b {
		return 1
	}
	return 0
}

// apply fills dst with f of each element of src.
func apply[T, R tensor.Element](c *Call, dst, src *tensor.Tensor, f func(T) R) *tensor.Tensor {
	in, out := tensor.Values[T](src), tensor.Values[R](dst)
	c.parallel(len(out), callCost, func(lo, hi int) {
		for i, x := range in[lo:hi] {
			out[lo+i] = f(x)
		}
	})
	return dst
}

// mapping is the kernel that applies f to each element.
func mapping[T, R tensor.Element](f func(T) R) Kernel {
	return func(c *Call) { apply(c, c.rawResult(0), c.in(0), f) }
}

// inFloat64 is mapping for a function that is written for float64.
func inFloat64[T tensor.Float](f func(float64) float64) Kernel {
	return mapping(func(x T) T { return T(f(float64(x))) })
}

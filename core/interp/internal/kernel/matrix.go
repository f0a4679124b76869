package kernel

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/core/interp/internal/gemm"
	"github.com/pipeline/pipeline/core/interp/internal/tensor"
)

func matrices[T tensor.Number]() family {
	return family{
		"MatMul": func(c *Call) { matMul[T](c, c.rawResult(0), c.in(0), c.in(1)) },
		"Gemm":   generalProduct[T],
		"Einsum": einsum[T],
	}
}

// matMul fills dst, which has the shape of their product, with a times b.
func matMul[T tensor.Number](c *Call, dst, a, b *tensor.Tensor) *tensor.Tensor {
	batch := dst.Shape[:dst.Rank()-min(a.Rank()-1, 1)-min(b.Rank()-1, 1)]
	if b.Rank() == 1 {
		b = b.Reshaped(b.Len(), 1)
	}
	if a.Rank() == 1 || b.Rank() == 2 {
		a = flattened(a, a.Rank()-1)
	}
	if b.Rank() == 2 {
		batch = nil // one tall product is faster than many short ones
	}
	size := gemm.Size{M: a.Shape[a.Rank()-2], K: a.Shape[a.Rank()-1], N: b.Shape[b.Rank()-1], Bytes: a.Elem.Bits() == 8}
	c.require(size.K == b.Shape[b.Rank()-2], "%v cannot multiply %v", a.Type(), b.Type())
	lefts := offsets(batch, tensor.Broadcast(a.Shape[:a.Rank()-2], batch))
	rights := offsets(batch, tensor.Broadcast(b.Shape[:b.Rank()-2], batch))
	left, right, out := tensor.Values[T](a), tensor.Values[T](b), tensor.Values[T](dst)
	gemm.Multiply(c.Ctx, size, len(lefts), func(i int) gemm.Product[T] {
		return gemm.Product[T]{
			A: left[lefts[i]*size.M*size.K:],
			B: gemm.Rows(right[rights[i]*size.K*size.N:], size.N),
			C: out[i*size.M*size.N:],
		}
	})
	c.checkpoint()
	return dst
}

// offsets lists where each position of a shape lies, in a tensor that has the given strides.
func offsets(shape, strides []int) []int {
	list, walk := make([]int, tensor.Count(shape)), tensor.NewWalk(shape, strides)
	walk.Runs(0, len(list), func(at, n int, start tensor.Offsets) {
		for i := range n {
			list[at+i] = start[0] + i*walk.Step[0]
		}
	})
	return list
}

// timesTransposed fills the matrix dst with a·bᵀ.
func timesTransposed[T tensor.Number](c *Call, dst, a, b *tensor.Tensor) *tensor.Tensor {
	const fewRows = 8
	size := gemm.Size{M: a.Shape[0], K: a.Shape[1], N: b.Shape[0]}
	c.require(size.K == b.Shape[1], "%v cannot multiply the transpose of %v", a.Type(), b.Type())
	switch swap := []int{1, 0}; {
	case size.M <= fewRows:
		gemm.ByTransposed(c.Ctx, size, tensor.Values[T](a), tensor.Values[T](b), tensor.Values[T](dst))
		c.checkpoint()
	case size.M*(size.K+size.N) < size.K*size.N: // transposing a and the result moves less than transposing b
		flipped := matMul[T](c, c.temp(dst.Elem, size.N, size.M), b, c.transposed(a, swap))
		c.copy(dst.Shape, dst.View(), tensor.View{Of: flipped, Strides: []int{1, size.M}})
	default:
		matMul[T](c, dst, a, c.transposed(b, swap))
	}
	return dst
}

func generalProduct[T tensor.Number](c *Call) {
	a, y := c.in(0), c.rawResult(0)
	if c.flag("transA") {
		a = c.transposed(a, []int{1, 0})
	}
	if c.flag("transB") {
		timesTransposed[T](c, y, a, c.in(1))
	} else {
		matMul[T](c, y, a, c.in(1))
	}
	alpha, beta := c.float("alpha", 1), c.float("beta", 1)
	c.require(y.Elem.IsFloat() || alpha == math.Trunc(alpha) && beta == math.Trunc(beta),
		"alpha and beta must be whole for %v", y.Elem)
	if alpha != 1 {
		affine(tensor.Values[T](y), tensor.Values[T](y), T(alpha), 0)
	}
	if addend := c.optional(2); addend != nil && beta != 0 {
		zip(c, y, y, addend, pairwise(func(product, x T) T { return product + T(beta)*x }))
	}
}

func determinant[T tensor.Float](c *Call) {
	x := c.in(0)
	n := x.Shape[x.Rank()-1]
	reduce(c, c.rawResult(0), x, []int{-2, -1}, func(matrix []T) T {
		rows, product := slices.Collect(slices.Chunk(tensor.Convert[float64](matrix), max(n, 1))), 1.0
		for i := range rows {
			c.checkpoint()
			for j := i + 1; j < n; j++ {
				if math.Abs(rows[j][i]) > math.Abs(rows[i][i]) {
					rows[i], rows[j], product = rows[j], rows[i], -product
				}
			}
			if product *= rows[i][i]; rows[i][i] == 0 {
				return 0
			}
			for _, row := range rows[i+1:] {
				gemm.AddScaled(row, -row[i]/rows[i][i], rows[i])
			}
		}
		return T(product)
	})
}

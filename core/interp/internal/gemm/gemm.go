// Package gemm owns matrix multiplication: on all cores, and with the widest kernel that the
// processor has.
//
// The left matrix is read where it lies, because in a convolution it is the weights, which are
// used once. The right matrix is asked for row by row, so patches need never exist as a whole.
package gemm

import (
	"context"
	"runtime"

	"github.com/tphakala/simd/f32"

	"github.com/pipeline/pipeline/core/interp/internal/parallel"
	"github.com/pipeline/pipeline/core/interp/internal/tensor"
)

const (
	// A block of the right matrix, blockDepth by blockWidth, stays in a core's second-level cache.
	blockDepth = 256
	blockWidth = 256
	// rowStep is a multiple of every kernel's height.
	rowStep = 24
	// A product with at most fewRows rows does not repay packing, and goes by rows of thinWidth.
	fewRows   = 3
	thinWidth = 2048
)

// Source returns len(scratch) elements of a matrix's row, from a column on. It may fill and return
// scratch, or return memory of its own. It is called from several goroutines at once.
type Source[T tensor.Number] func(scratch []T, row, column int) []T

// Rows is the Source of a matrix that is stored by rows.
func Rows[T tensor.Number](data []T, width int) Source[T] {
	return func(scratch []T, row, column int) []T { return data[row*width+column:][:len(scratch)] }
}

// Size says that an M by K matrix multiplies a K by N one.
type Size struct {
	M, N, K int
	Bytes   bool // no element of either is above 255 in magnitude, which allows a faster way for int32
}

// Product is C = A·B + Bias. A and C are stored by rows.
type Product[T tensor.Number] struct {
	A    []T
	B    Source[T]
	C    []T
	Bias []T // one for each row of C, or nil
}

// part is the rectangle of one product's C that one task computes.
type part[T tensor.Number] struct {
	Product[T]
	Size
	top, bottom, left, width int
}

// Multiply computes count products of the same size. It returns early once ctx is done.
func Multiply[T tensor.Number](ctx context.Context, size Size, count int, product func(i int) Product[T]) {
	if size.M == 0 || size.N == 0 || count == 0 {
		return
	}
	height, width := partSize(size, count)
	down, across := ceilDiv(size.M, height), ceilDiv(size.N, width)
	parallel.For(ctx, count*down*across, max(height/8, 1)*width*size.K, func(lo, hi int) {
		space := workspaces.Get().(*workspace)
		defer workspaces.Put(space)
		for task := lo; task < hi; task++ {
			top, left := task%down*height, task/down%across*width
			p := part[T]{product(task / (down * across)), size, top, min(top+height, size.M), left, min(width, size.N-left)}
			p.compute(space)
		}
	})
}

// partSize cuts by columns, and by rows only if cores would otherwise idle, since each cut by rows
// packs the same columns again.
func partSize(size Size, count int) (height, width int) {
	if size.M <= fewRows {
		return size.M, min(size.N, thinWidth)
	}
	cores, across := runtime.GOMAXPROCS(0), ceilDiv(size.N, blockWidth)
	if across > 1 && across*count < 4*cores {
		across = min(roundUp(across, cores), 2*across)
	}
	width = roundUp(ceilDiv(size.N, across), widestTile)
	down := ceilDiv(cores, ceilDiv(size.N, width)*count)
	return min(roundUp(ceilDiv(size.M, down), rowStep), size.M), min(width, size.N)
}

func (p *part[T]) compute(space *workspace) {
	if p.M <= fewRows || p.K == 0 {
		p.byRows(space)
		return
	}
	switch typed := any(p).(type) {
	case *part[float32]:
		if selected != nil {
			selected.multiply(typed, space)
		} else {
			portable(typed, space, blas32)
		}
	case *part[float64]:
		portable(typed, space, blas64)
	case *part[int32]:
		if typed.Bytes {
			multiplyBytes(typed, space)
		} else {
			p.byRows(space)
		}
	default:
		p.byRows(space)
	}
}

func (p *part[T]) row(i int) []T { return p.C[i*p.N+p.left:][:p.width] }

func (p *part[T]) startWithBias() {
	for i := p.top; i < p.bottom; i++ {
		if p.Bias == nil {
			clear(p.row(i))
		} else {
			tensor.Fill(p.row(i), p.Bias[i])
		}
	}
}

// byRows adds each row of B, scaled, to each row of C.
func (p *part[T]) byRows(space *workspace) {
	p.startWithBias()
	scratch := scratchOf[T](space)[:p.width]
	for k := range p.K {
		row := p.B(scratch, k, p.left)
		for i := p.top; i < p.bottom; i++ {
			AddScaled(p.row(i), p.A[i*p.K+k], row)
		}
	}
}

// ByTransposed computes C = A·Bᵀ, where B is N by K, as dot products. That reads B once and in
// order, which is the fastest way when A has few rows.
func ByTransposed[T tensor.Number](ctx context.Context, size Size, a, b, c []T) {
	parallel.For(ctx, size.N, size.M*size.K/4, func(lo, hi int) {
		for j := lo; j < hi; j++ {
			for i := range size.M {
				c[i*size.N+j] = dot(a[i*size.K:][:size.K], b[j*size.K:][:size.K])
			}
		}
	})
}

// AddScaled adds scale times src to dst, which is as long.
func AddScaled[T tensor.Number](dst []T, scale T, src []T) {
	if floats, ok := any(dst).([]float32); ok {
		f32.AddScaled(floats, float32(scale), any(src).([]float32))
		return
	}
	for i, v := range src[:len(dst)] {
		dst[i] += scale * v
	}
}

func dot[T tensor.Number](a, b []T) (sum T) {
	if floats, ok := any(a).([]float32); ok {
		return T(f32.DotProduct(floats, any(b).([]float32)))
	}
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func roundUp(a, step int) int { return ceilDiv(a, step) * step }

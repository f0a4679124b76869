package gemm

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
)

type blasGemm[T tensor.Float] func(
	tA, tB blas.Transpose, m, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int,
)

var (
	blas32 blasGemm[float32] = gonum.Implementation{}.Sgemm
	blas64 blasGemm[float64] = gonum.Implementation{}.Dgemm
)

// portable serves float64, and float32 on a processor that has no kernel here.
func portable[T tensor.Float](p *part[T], space *workspace, multiply blasGemm[T]) {
	p.startWithBias()
	block := scratchOf[T](space)
	step := len(block) / p.width
	for front := 0; front < p.K; front += step {
		depth := min(step, p.K-front)
		for k := range depth {
			row := block[k*p.width:][:p.width]
			copy(row, p.B(row, front+k, p.left))
		}
		multiply(blas.NoTrans, blas.NoTrans, p.bottom-p.top, p.width, depth,
			1, p.A[p.top*p.K+front:], p.K, block, p.width, 1, p.C[p.top*p.N+p.left:], p.N)
	}
}

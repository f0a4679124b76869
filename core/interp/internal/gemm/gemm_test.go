package gemm

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
)

// eachPath runs f with every kernel that the processor has, and with none.
func eachPath(f func(name string)) {
	defer func(k *kernel) { selected = k }(selected)
	for _, selected = range kernels() {
		f(selected.name)
	}
	selected = nil
	f("portable")
}

// smallIntegers have exact sums in any order, so results can be compared for equality.
func smallIntegers[T tensor.Number](rng *rand.Rand, count int) []T {
	values := make([]T, count)
	for i := range values {
		values[i] = T(rng.IntN(9) - 4)
	}
	return values
}

func checkProducts[T tensor.Number](t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	sizes := []Size{{M: 1, N: 1, K: 1}, {M: 5, N: 7, K: 0}, {M: 8, N: 32, K: 256}, {M: 2, N: 2100, K: 9},
		{M: 53, N: 49, K: 600}, {M: 25, N: 530, K: 17}}
	for range 40 {
		sizes = append(sizes, Size{M: 1 + rng.IntN(30), N: 1 + rng.IntN(70), K: 1 + rng.IntN(40), Bytes: rng.IntN(2) == 0})
	}
	for round, s := range sizes {
		count := 1 + round%2
		a, b, bias := smallIntegers[T](rng, count*s.M*s.K), smallIntegers[T](rng, s.K*s.N), smallIntegers[T](rng, s.M)
		if round%3 == 0 {
			bias = nil
		}
		want := make([]T, count*s.M*s.N)
		for at := range want {
			for k := range s.K {
				want[at] += a[at/s.N*s.K+k] * b[k*s.N+at%s.N]
			}
			if bias != nil {
				want[at] += bias[at/s.N%s.M]
			}
		}
		got := smallIntegers[T](rng, len(want))
		Multiply(t.Context(), s, count, func(i int) Product[T] {
			return Product[T]{A: a[i*s.M*s.K:], B: Rows(b, s.N), C: got[i*s.M*s.N:], Bias: bias}
		})
		if !slices.Equal(got, want) {
			t.Errorf("%d products of %+v differ from the definition", count, s)
		}
	}
}

func TestMultiply(t *testing.T) {
	eachPath(func(name string) { t.Run(name, checkProducts[float32]) })
	t.Run("float64", checkProducts[float64])
	t.Run("int32", checkProducts[int32])
}

func TestBytesStayExactPastFloat32(t *testing.T) {
	s := Size{M: 9, N: 5, K: 1001, Bytes: true}
	a, b, got := slices.Repeat([]int32{255}, s.M*s.K), slices.Repeat([]int32{-255}, s.K*s.N), make([]int32, s.M*s.N)
	Multiply(t.Context(), s, 1, func(int) Product[int32] { return Product[int32]{A: a, B: Rows(b, s.N), C: got} })
	if want := slices.Repeat([]int32{-255 * 255 * 1001}, len(got)); !slices.Equal(got, want) {
		t.Errorf("got %d, want %d", got[0], want[0])
	}
}

func TestByTransposed(t *testing.T) {
	got := make([]float32, 4)
	ByTransposed(t.Context(), Size{M: 2, N: 2, K: 3}, []float32{1, 2, 3, 4, 5, 6}, []float32{1, 0, -1, 2, 3, 4}, got)
	if want := []float32{-2, 20, -2, 47}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func BenchmarkMultiply(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 2))
	eachPath(func(name string) {
		for _, s := range []Size{{M: 64, N: 3136, K: 576}, {M: 256, N: 3136, K: 64}, {M: 256, N: 196, K: 1024},
			{M: 512, N: 49, K: 4608}, {M: 128, N: 3072, K: 768}} {
			p := Product[float32]{
				A: smallIntegers[float32](rng, s.M*s.K), B: Rows(smallIntegers[float32](rng, s.K*s.N), s.N),
				C: make([]float32, s.M*s.N),
			}
			b.Run(fmt.Sprintf("%s/%dx%dx%d", name, s.M, s.N, s.K), func(b *testing.B) {
				for b.Loop() {
					Multiply(b.Context(), s, 1, func(int) Product[float32] { return p })
				}
				b.ReportMetric(2*float64(s.M*s.N*s.K*b.N)/float64(b.Elapsed()), "GFLOP/s")
			})
		}
	})
}

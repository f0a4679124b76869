//go:build !purego

package gemm

import "golang.org/x/sys/cpu"

// kernels lists those that this processor runs, fastest first.
func kernels() (usable []*kernel) {
	if cpu.X86.HasAVX512F {
		usable = append(usable, &kernel{"avx512", 8, 32, tileAVX512})
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		usable = append(usable, &kernel{"avx2", 6, 16, tileAVX2})
	}
	return usable
}

//go:noescape
func tileAVX2(depth int, a *float32, aStride int, panel, c *float32, cStride int, start *float32)

//go:noescape
func tileAVX512(depth int, a *float32, aStride int, panel, c *float32, cStride int, start *float32)

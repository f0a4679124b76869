package gemm

// multiplyBytes uses the float32 kernels. A sum of blockDepth products of bytes is below 2^24, so
// float32 holds it exactly, and the blocks' sums are added as integers.
func multiplyBytes(p *part[int32], space *workspace) {
	p.startWithBias()
	height := p.bottom - p.top
	a, sums, row := make([]float32, height*min(p.K, blockDepth)), make([]float32, height*p.width), make([]int32, p.width)
	for front := 0; front < p.K; front += blockDepth {
		depth := min(blockDepth, p.K-front)
		for i := range height {
			toFloats(a[i*depth:][:depth], p.A[(p.top+i)*p.K+front:])
		}
		b := func(scratch []float32, k, _ int) []float32 { return toFloats(scratch, p.B(row, front+k, p.left)) }
		block := part[float32]{Product[float32]{A: a, B: b, C: sums}, Size{M: height, N: p.width, K: depth}, 0, height, 0, p.width}
		block.compute(space)
		for i := range height {
			dst := p.row(p.top + i)
			for j, v := range block.row(i) {
				dst[j] += int32(v)
			}
		}
	}
}

func toFloats(dst []float32, src []int32) []float32 {
	for i, v := range src[:len(dst)] {
		dst[i] = float32(v)
	}
	return dst
}

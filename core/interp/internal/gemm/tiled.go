package gemm

import (
	"sync"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/internal/rawbytes"
)

const (
	tallestTile = 8
	widestTile  = 32
	// panelGap keeps the panels of one row of B out of each other's cache sets.
	panelGap = 16
)

// kernel computes a tile of C in registers.
type kernel struct {
	name          string
	height, width int
	// tile adds a·panel to c, or if start is not nil, to one number for each row. Strides are in elements.
	tile func(depth int, a *float32, aStride int, panel, c *float32, cStride int, start *float32)
}

// selected is the fastest kernel that this processor runs, or nil.
var selected = func() *kernel {
	if all := kernels(); len(all) > 0 {
		return all[0]
	}
	return nil
}()

// workspace is the memory of one task.
type workspace struct {
	panels [(blockDepth + panelGap) * blockWidth]float32
	row    [blockWidth]float32
	// The kernel always computes a whole tile, so tiles at C's edges go through these.
	edgeA [tallestTile * blockDepth]float32
	edgeC [tallestTile * widestTile]float32
	start [tallestTile]float32
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func scratchOf[T tensor.Number](space *workspace) []T {
	return rawbytes.As[T](rawbytes.Of(space.panels[:]))
}

func (k *kernel) multiply(p *part[float32], space *workspace) {
	// The kernel checks no bounds.
	_, _ = p.A[p.M*p.K-1], p.C[p.M*p.N-1]
	step := ceilDiv(p.K, ceilDiv(p.K, blockDepth))
	for front := 0; front < p.K; front += step {
		depth := min(step, p.K-front)
		k.pack(p, space, front, depth)
		for top := p.top; top < p.bottom; top += k.height {
			k.strip(p, space, top, front, depth)
		}
	}
}

func (k *kernel) panelSize(depth int) int { return depth*k.width + panelGap }

// pack lays rows of B out as panels, each as wide as a tile.
func (k *kernel) pack(p *part[float32], space *workspace, front, depth int) {
	size := k.panelSize(depth)
	for i := range depth {
		row := p.B(space.row[:p.width], front+i, p.left)
		at := i * k.width
		for ; len(row) >= k.width; row, at = row[k.width:], at+size {
			copy(space.panels[at:at+k.width], row)
		}
		if len(row) > 0 {
			last := space.panels[at : at+k.width]
			clear(last[copy(last, row):])
		}
	}
}

// strip computes one row of tiles.
func (k *kernel) strip(p *part[float32], space *workspace, top, front, depth int) {
	height := min(k.height, p.bottom-top)
	a, aStride := p.A[top*p.K+front:], p.K
	if height < k.height {
		clear(space.edgeA[height*depth : k.height*depth])
		copyRows(space.edgeA[:], depth, a, aStride, height, depth)
		a, aStride = space.edgeA[:], depth
	}
	var start *float32
	if front == 0 {
		clear(space.start[:])
		if p.Bias != nil {
			copy(space.start[:], p.Bias[top:top+height])
		}
		start = &space.start[0]
	}
	for left, at := 0, 0; left < p.width; left, at = left+k.width, at+k.panelSize(depth) {
		c, width := p.C[top*p.N+p.left+left:], min(k.width, p.width-left)
		if height == k.height && width == k.width {
			k.tile(depth, &a[0], aStride, &space.panels[at], &c[0], p.N, start)
			continue
		}
		if start == nil {
			copyRows(space.edgeC[:], k.width, c, p.N, height, width)
		}
		k.tile(depth, &a[0], aStride, &space.panels[at], &space.edgeC[0], k.width, start)
		copyRows(c, p.N, space.edgeC[:], k.width, height, width)
	}
}

func copyRows(dst []float32, dstStride int, src []float32, srcStride, height, width int) {
	for i := range height {
		copy(dst[i*dstStride:][:width], src[i*srcStride:])
	}
}

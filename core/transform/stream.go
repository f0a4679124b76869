package transform

import (
	"io"
	"math"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/sdk/ir"
)

// ChunkLen is the most elements that [Env.Floats] shows at a time. They fit a core's cache.
const ChunkLen = 64 << 10

var chunks = sync.Pool{New: func() any { return new([ChunkLen]float32) }}

// Floats shows visit all elements of a float32 tensor, in order and a chunk at a time, with the
// index of each chunk's first. A chunk is the visitor's to change until it returns.
func (e Env) Floats(t *ir.Tensor, visit func(start int64, chunk []float32) error) error {
	buffer := chunks.Get().(*[ChunkLen]float32)
	defer chunks.Put(buffer)
	r, count := e.Store.Open(t), t.Count()
	for start := int64(0); start < count; start += ChunkLen {
		chunk := buffer[:min(ChunkLen, count-start)]
		if _, err := io.ReadFull(r, rawbytes.Of(chunk)); err != nil {
			return err
		}
		if err := visit(start, chunk); err != nil {
			return err
		}
	}
	return nil
}

// IsFinite reports whether x is neither an infinity nor a NaN.
func IsFinite(x float32) bool { return math.Abs(float64(x)) <= math.MaxFloat32 }

// Parallel does the work for each item, on all cores, and returns the first error.
func Parallel[T any](items []T, work func(T) error) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, item := range items {
		group.Go(func() error { return work(item) })
	}
	return group.Wait()
}

package tensor

import (
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/sdk/ir"
)

const (
	// MaxElements is the most that one tensor may hold.
	MaxElements = 1<<31 - 1
	// MaxRank is the most dimensions that one tensor may have.
	MaxRank = 64

	// Below minPooled bytes the garbage collector is as fast as a pool.
	minPooled = 16 << 10
	// A pool keeps this much idle memory when it has to ask for more.
	maxIdleBytes  = 64 << 20
	maxIdleBlocks = 64
)

// Pool reuses the memory of tensors, which saves the page faults of fresh memory and keeps the
// working set in cache. It belongs to one goroutine.
type Pool struct {
	idle []*block // oldest first
}

type block struct {
	pool    *Pool
	memory  []byte
	holders int
}

// CheckShape panics with an error unless a tensor of that shape is within the limits.
func CheckShape(shape []int) {
	if len(shape) > MaxRank {
		panic(fmt.Errorf("a tensor of %d dimensions is past the limit of %d", len(shape), MaxRank))
	}
	// An empty tensor's other dimensions count too, since loops run over them.
	count := 1
	for _, size := range shape {
		if size < 0 {
			panic(fmt.Errorf("the shape %v has a negative dimension", shape))
		}
		if size > MaxElements/count {
			panic(fmt.Errorf("a tensor of shape %v is past the limit of %d elements", shape, MaxElements))
		}
		count *= max(size, 1)
	}
}

// New returns a tensor with arbitrary elements, which the caller holds. It panics with an error if
// the tensor is past the limits or its type cannot be held.
func (p *Pool) New(elem ir.DataType, shape ...int) *Tensor {
	CheckShape(shape)
	t, count := &Tensor{Elem: elem, Shape: shape}, Count(shape)
	switch ClassOf(elem) {
	case Float32s:
		allocate[float32](p, t, count*4)
	case Float64s:
		allocate[float64](p, t, count*8)
	case Int32s:
		allocate[int32](p, t, count*4)
	case Int64s:
		allocate[int64](p, t, count*8)
	case Uint64s:
		allocate[uint64](p, t, count*8)
	case Strings:
		t.data = make(elements[string], count)
	default:
		panic(fmt.Errorf("the interpreter cannot hold %v", elem))
	}
	return t
}

func allocate[T Number](p *Pool, t *Tensor, size int) {
	if size < minPooled {
		t.data = make(elements[T], Count(t.Shape))
		return
	}
	t.block = p.take(size)
	t.block.holders = 1
	t.data = elements[T](rawbytes.As[T](t.block.memory[:size]))
}

// take finds the smallest idle block that fits, and among equals the one last used.
func (p *Pool) take(size int) *block {
	best, idleBytes := -1, 0
	for i, b := range p.idle {
		idleBytes += len(b.memory)
		if n := len(b.memory); n >= size && n/8 <= size && (best < 0 || n <= len(p.idle[best].memory)) {
			best = i
		}
	}
	if best >= 0 {
		b := p.idle[best]
		p.idle = slices.Delete(p.idle, best, best+1)
		return b
	}
	for idleBytes > maxIdleBytes {
		idleBytes -= len(p.idle[0].memory)
		p.idle = slices.Delete(p.idle, 0, 1)
	}
	return &block{pool: p, memory: make([]byte, size)}
}

// Hold keeps t's memory from being reused until a matching Release. Memory that is never released
// is left to the garbage collector.
func (t *Tensor) Hold() *Tensor {
	if t != nil && t.block != nil {
		t.block.holders++
	}
	return t
}

// Release undoes one Hold, or the hold that New gave.
func Release(tensors ...*Tensor) {
	for _, t := range tensors {
		if t == nil || t.block == nil {
			continue
		}
		if t.block.holders--; t.block.holders > 0 {
			continue
		}
		p := t.block.pool
		if len(p.idle) == maxIdleBlocks {
			p.idle = slices.Delete(p.idle, 0, 1)
		}
		p.idle = append(p.idle, t.block)
	}
}

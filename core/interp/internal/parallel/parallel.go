// Package parallel owns the sharing of a loop among all cores.
package parallel

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

// chunkCost is the work, in simple operations, that is worth waking another core for.
const chunkCost = 1 << 16

// For calls work on ranges that together cover [0, count). Cost is roughly the number of simple
// operations for one index. Once ctx is done For returns early, so the caller must check ctx
// before it trusts the result. A panic in work is raised again in the caller.
func For(ctx context.Context, count, cost int, work func(lo, hi int)) {
	size := max(chunkCost/max(cost, 1), 1)
	if count <= size {
		if count > 0 && ctx.Err() == nil {
			work(0, count)
		}
		return
	}
	var (
		next    atomic.Int64
		failure atomic.Pointer[any]
		helpers sync.WaitGroup
	)
	drain := func() {
		defer func() {
			if cause := recover(); cause != nil {
				failure.CompareAndSwap(nil, &cause)
			}
		}()
		for ctx.Err() == nil && failure.Load() == nil {
			lo := int(next.Add(int64(size))) - size
			if lo >= count {
				return
			}
			work(lo, min(lo+size, count))
		}
	}
	for range min(runtime.GOMAXPROCS(0), count/size) - 1 {
		helpers.Go(drain)
	}
	drain()
	helpers.Wait()
	if cause := failure.Load(); cause != nil {
		panic(*cause)
	}
}

package parallel

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
)

func TestForVisitsEachIndexOnce(t *testing.T) {
	for _, cost := range []int{0, 1000, chunkCost * 2} {
		visits := make([]int, 1001)
		For(t.Context(), len(visits), cost, func(lo, hi int) {
			for i := lo; i < hi; i++ {
				visits[i]++
			}
		})
		if slices.Min(visits) != 1 || slices.Max(visits) != 1 {
			t.Errorf("at a cost of %d, indices had from %d to %d visits", cost, slices.Min(visits), slices.Max(visits))
		}
	}
}

func TestForStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var calls atomic.Int64
	For(ctx, 1<<20, chunkCost, func(int, int) {
		calls.Add(1)
		cancel()
	})
	if calls.Load() > 1<<10 {
		t.Errorf("work was called %d times", calls.Load())
	}
}

func TestForRaisesPanicsInTheCaller(t *testing.T) {
	defer func() {
		if cause := recover(); cause != "refused" {
			t.Errorf("recovered %v", cause)
		}
	}()
	For(t.Context(), 100, chunkCost, func(int, int) { panic("refused") })
}

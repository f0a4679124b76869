package kernel

import (
	"cmp"
	"slices"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
)

func sorting[T tensor.Number]() family { return family{"TopK": topK[T], "Unique": unique[T]} }

// ascending orders NaN last, as numpy and PyTorch do.
func ascending[T tensor.Number](a, b T) int {
	if isNaN(a) || isNaN(b) {
		return cmp.Compare(b, a)
	}
	return cmp.Compare(a, b)
}

// best returns the indices of the k first values in an order. Of equal values the earlier comes first.
func best[T tensor.Number](values []T, k int, order func(a, b T) int) []int {
	if k == 0 {
		return nil
	}
	kept, full := make([]int, 0, min(2*k, len(values))), false
	prune := func() {
		slices.SortFunc(kept, func(i, j int) int { return cmp.Or(order(values[i], values[j]), i-j) })
		kept = kept[:min(k, len(kept))]
	}
	for i, v := range values {
		if full && order(v, values[kept[k-1]]) >= 0 {
			continue
		}
		if kept = append(kept, i); len(kept) == 2*k {
			prune()
			full = true
		}
	}
	prune()
	return kept
}

func descending[T tensor.Number](a, b T) int { return ascending(b, a) }

func topK[T tensor.Number](c *Call) {
	x, axis, order := c.in(0), c.axis(-1), descending[T]
	if c.int("largest", 1) == 0 {
		order = ascending[T]
	}
	values, indices := c.rawResult(0), c.rawResult(1)
	c.require(values.Shape[axis] <= x.Shape[axis], "k is %d, but there are %d to choose from", values.Shape[axis], x.Shape[axis])
	alongAxis(c, indices, x, axis, func(dst []int64, src []T) { copy(dst, tensor.Convert[int64](best(src, len(dst), order))) })
	values.Take(x, elementOffsets(c, x, indices, axis), 1)
}

func unique[T tensor.Number](c *Call) {
	x, axis := axisOrFlat(c)
	count, values := x.Shape[axis], tensor.Values[T](c.transposed(x, toFront(x.Rank(), axis)))
	size := len(values) / max(count, 1)
	compare := func(i, j int) int {
		return slices.CompareFunc(values[i*size:][:size], values[j*size:][:size], ascending)
	}
	order := span(0, count)
	slices.SortStableFunc(order, compare)
	var groups [][]int // of equal slices
	for start, end := 0, 1; start < count; end++ {
		if end == count || compare(order[start], order[end]) != 0 {
			groups, start = append(groups, order[start:end]), end
		}
	}
	if c.int("sorted", 1) == 0 {
		slices.SortFunc(groups, func(a, b []int) int { return a[0] - b[0] })
	}
	firsts, counts, groupOf := make([]int, len(groups)), make([]int, len(groups)), make([]int, count)
	for g, members := range groups {
		firsts[g], counts[g] = members[0], len(members)
		for _, i := range members {
			groupOf[i] = g
		}
	}
	copy(c.outputs, []*tensor.Tensor{c.selected(x, axis, firsts), integers(firsts), integers(groupOf), integers(counts)})
}

// toFront returns the permutation that puts one axis first.
func toFront(rank, axis int) []int {
	return slices.Concat([]int{axis}, span(0, axis), span(axis+1, rank))
}

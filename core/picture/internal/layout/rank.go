package layout

import "slices"

// rankBoxes numbers the rows of boxes so that every wire points down, but for those that close a cycle.
func rankBoxes(count int, wires []Wire) []int {
	next, fed := make([][]int, count), make([]bool, count)
	for _, w := range wires {
		next[w.From] = append(next[w.From], w.To...)
		for _, to := range w.To {
			fed[to] = true
		}
	}
	order := flowOrder(next, fed)
	position := make([]int, count)
	for i, box := range order {
		position[box] = i
	}
	below, above := make([][]int, count), make([]int, count)
	for from, targets := range next {
		for _, to := range targets {
			first, last := order[min(position[from], position[to])], order[max(position[from], position[to])]
			below[first] = append(below[first], last)
			above[last]++
		}
	}

	ranks := make([]int, count)
	for _, box := range order {
		for _, lower := range below[box] {
			ranks[lower] = max(ranks[lower], ranks[box]+1)
		}
	}
	// A box sinks as far as it can, if that makes the wires shorter in all.
	for _, box := range slices.Backward(order) {
		if len(below[box]) > above[box] {
			ranks[box] = ranks[slices.MinFunc(below[box], func(a, b int) int { return ranks[a] - ranks[b] })] - 1
		}
	}
	return ranks
}

// flowOrder is a topological order if there is one. It searches from the boxes that nothing feeds,
// so that a cycle is cut where it leads back towards them.
func flowOrder(next [][]int, fed []bool) []int {
	var order []int
	seen := make([]bool, len(next))
	var visit func(box int)
	visit = func(box int) {
		if seen[box] {
			return
		}
		seen[box] = true
		for _, to := range next[box] {
			visit(to)
		}
		order = append(order, box)
	}
	for _, sourcesOnly := range []bool{true, false} {
		for box := range next {
			if !sourcesOnly || !fed[box] {
				visit(box)
			}
		}
	}
	slices.Reverse(order)
	return order
}

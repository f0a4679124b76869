package verify

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
)

const (
	// strayShare of the detections may lack a match, since near-ties decide which boxes survive.
	strayShare = 0.05
	// maxRowWidth tells one detection, [1, 6], from one image's list of scores, [1, 100].
	maxRowWidth = 16
)

const noDetections = "no detections on either side"

// row is one detection, each column divided by its scale.
type row struct {
	cells []float64
	sum   float64
}

// asRows returns a comparison that pairs detections in any order.
func asRows(tolerance float64) comparison {
	return func(want, got array) gap {
		width := rowWidth(want.Dims, got.Dims)
		if width == 0 || want.Count() > 0 && want.numbers == nil {
			return inPlace(want, got)
		}
		scales := columnScales(want, got, width)
		a, b := toRows(want, scales), toRows(got, scales)
		total := max(len(a), len(b))
		if total == 0 {
			return gap{note: noDetections}
		}
		worst, paired := pairRows(a, b, tolerance)
		if stray := total - paired; float64(stray) > strayShare*float64(total) {
			return unlike("has %d detections for %d, and only %d of them match", len(b), len(a), paired)
		} else if stray > 0 {
			return gap{relative: worst, note: fmt.Sprintf("%d rows in any order, %d of them unmatched", total, stray)}
		}
		return gap{relative: worst, note: fmt.Sprintf("%d rows in any order", total)}
	}
}

// rowWidth returns the numbers in one detection, or 0 if the shapes are not two lists of the same.
func rowWidth(want, got []int64) int {
	rank := len(want)
	switch {
	case rank == 0 || rank != len(got):
		return 0
	case rank == 1, rank == 2 && want[0] == got[0] && (want[1] != got[1] || want[1] > maxRowWidth):
		return 1
	case want[rank-1] != got[rank-1]:
		return 0
	}
	return int(want[rank-1])
}

// columnScales returns each column's largest magnitude. A column of whole numbers holds labels or
// indices, so it gets a scale at which no tolerance confuses two of them.
func columnScales(want, got array, width int) []float64 {
	const labelScale = 1.0 / 1024
	scales := make([]float64, width)
	for c := range scales {
		var column []float64
		for i := c; i < len(want.numbers); i += width {
			column = append(column, want.numbers[i])
		}
		scales[c] = scale(column)
		for i := c; i < len(got.numbers); i += width {
			column = append(column, got.numbers[i])
		}
		if !slices.ContainsFunc(column, func(x float64) bool { return x != math.Trunc(x) }) {
			scales[c] = labelScale
		}
	}
	return scales
}

// toRows returns the rows in the order of their sums. It leaves out the zeros and -1s that pad a
// list of floats, which would otherwise widen the allowance for strays.
func toRows(a array, scales []float64) []row {
	var rows []row
	for numbers := range slices.Chunk(a.numbers, len(scales)) {
		if a.Elem.IsFloat() && !slices.ContainsFunc(numbers, func(x float64) bool { return x != 0 && x != -1 }) {
			continue
		}
		r := row{cells: make([]float64, len(numbers))}
		for c, x := range numbers {
			r.cells[c] = x / scales[c]
			r.sum += r.cells[c]
		}
		rows = append(rows, r)
	}
	slices.SortFunc(rows, func(x, y row) int { return cmp.Compare(x.sum, y.sum) })
	return rows
}

// pairRows gives each row of a the nearest free row of b within the tolerance. It returns the
// greatest distance in a pair, and the number of pairs.
func pairRows(a, b []row, tolerance float64) (worst float64, paired int) {
	taken := make([]bool, len(b))
	firstFree := 0
	for _, r := range a {
		for firstFree < len(b) && taken[firstFree] {
			firstFree++
		}
		// Rows within the tolerance have sums within this reach.
		reach := tolerance * float64(len(r.cells))
		best, nearest := -1, math.Inf(1)
		i := max(firstFree, sort.Search(len(b), func(i int) bool { return b[i].sum >= r.sum-reach }))
		for ; i < len(b) && b[i].sum <= r.sum+reach && nearest > 0; i++ {
			if d := distance(r, b[i]); !taken[i] && d <= tolerance && d < nearest {
				best, nearest = i, d
			}
		}
		if best >= 0 {
			taken[best], worst, paired = true, max(worst, nearest), paired+1
		}
	}
	return worst, paired
}

func distance(a, b row) (d float64) {
	for c, x := range a.cells {
		d = max(d, math.Abs(x-b.cells[c]))
	}
	return d
}

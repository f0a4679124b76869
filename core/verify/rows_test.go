package verify

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/sdk/ir"
)

func detections(rows [][]float64) array {
	numbers := slices.Concat(rows...)
	return array{ir.NewTensor([]int64{1, 1, int64(len(rows)), 3}, numbers), numbers}
}

func TestAnyOrderOfRowsMatches(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOf(rapid.SliceOfN(rapid.Float64Range(-9, 9), 3, 3)).Draw(t, "rows")
		if g := asRows(1e-3)(detections(rows), detections(rapid.Permutation(rows).Draw(t, "order"))); g.relative != 0 {
			t.Fatalf("%+v", g)
		}
	})
}

func TestRowsThatDiffer(t *testing.T) {
	padded := func(rows ...[]float64) array {
		return detections(append(rows, slices.Repeat([][]float64{{0, 0, 0}}, 99)...))
	}
	want := padded([]float64{1000, 0.5, 0.25}, []float64{7, 0.9, 0.5})
	for name, got := range map[string]array{
		"a neighbouring label":         padded([]float64{1001, 0.5, 0.25}, []float64{7, 0.9, 0.5}),
		"a small column beside labels": padded([]float64{1000, 0.5, 0.35}, []float64{7, 0.9, 0.5}),
		"a loss hidden by padding":     padded([]float64{1000, 0.5, 0.25}),
		"one row twice":                padded([]float64{7, 0.9, 0.5}, []float64{7, 0.9, 0.5}),
	} {
		if g := asRows(0.01)(want, got); g.relative <= 0.01 {
			t.Errorf("%s passes: %+v", name, g)
		}
	}
}

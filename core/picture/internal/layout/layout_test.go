package layout

import (
	"errors"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func boxes(count int) []Rect { return slices.Repeat([]Rect{{Width: 60, Height: 20}}, count) }

func overlap(a, b Rect) bool {
	return math.Abs(a.X-b.X) < (a.Width+b.Width)/2 && math.Abs(a.Y-b.Y) < (a.Height+b.Height)/2
}

func onEdge(p Point, r Rect) bool {
	return math.Abs(p.X-r.X) <= r.Width/2 && math.Abs(math.Abs(p.Y-r.Y)-r.Height/2) < 1e-6
}

func checkWire(t *rapid.T, w Wire, rects []Rect, acyclic bool) {
	if len(w.Paths) != len(w.To) || !onEdge(w.Paths[0][0], rects[w.From]) {
		t.Fatalf("%v does not leave its source once for each target", w)
	}
	for _, to := range w.To {
		if !slices.ContainsFunc(w.Paths, func(path []Point) bool { return onEdge(path[len(path)-1], rects[to]) }) {
			t.Fatalf("%v does not reach box %d", w, to)
		}
		if acyclic && rects[to].Y <= rects[w.From].Y {
			t.Fatalf("%v points up", w)
		}
	}
}

func TestAnyGraphIsDrawnWithoutOverlaps(t *testing.T) {
	size := rapid.Custom(func(t *rapid.T) Rect {
		return Rect{Width: float64(rapid.IntRange(1, 200).Draw(t, "width")), Height: float64(rapid.IntRange(1, 60).Draw(t, "height"))}
	})
	rapid.Check(t, func(t *rapid.T) {
		rects := rapid.SliceOfN(size, 2, 25).Draw(t, "boxes")
		acyclic, index := rapid.Bool().Draw(t, "acyclic"), rapid.IntRange(0, len(rects)-1)
		var wires []Wire
		for _, from := range rapid.SliceOfN(index, 0, 40).Draw(t, "sources") {
			to := slices.DeleteFunc(rapid.SliceOfN(index, 1, 4).Draw(t, "targets"), func(i int) bool { return i == from || acyclic && i < from })
			if len(to) > 0 {
				wires = append(wires, Wire{From: from, To: to, Label: size.Draw(t, "label")})
			}
		}
		width, height, err := Arrange(rects, wires)
		if err != nil {
			t.Fatal(err)
		}
		all := slices.Clone(rects)
		for _, w := range wires {
			all = append(all, w.Label)
			checkWire(t, w, rects, acyclic)
		}
		for i, r := range all {
			if r.X < r.Width/2 || r.Y < r.Height/2 || r.X+r.Width/2 > width || r.Y+r.Height/2 > height {
				t.Fatalf("%v is outside %v by %v", r, width, height)
			}
			if j := slices.IndexFunc(all[:i], func(other Rect) bool { return overlap(r, other) }); j >= 0 {
				t.Fatalf("%v overlaps %v", r, all[j])
			}
		}
	})
}

// residual is a chain in which each tenth box also feeds the box that is reach further on.
func residual(count, reach int) (wires []Wire) {
	for i := range count - 1 {
		if wires = append(wires, Wire{From: i, To: []int{i + 1}}); i%10 == 0 && i+reach < count {
			wires[i].To = append(wires[i].To, i+reach)
		}
	}
	return wires
}

func TestBackboneIsStraight(t *testing.T) {
	rects := boxes(100)
	if _, _, err := Arrange(rects, residual(100, 9)); err != nil {
		t.Fatal(err)
	}
	if i := slices.IndexFunc(rects, func(r Rect) bool { return r.X != rects[0].X }); i >= 0 {
		t.Errorf("box %d is at %v, and the first at %v", i, rects[i].X, rects[0].X)
	}
}

func TestCrossingIsUndone(t *testing.T) {
	rects := boxes(5)
	wires := []Wire{{From: 0, To: []int{3}}, {From: 0, To: []int{2}}, {From: 1, To: []int{3}}, {From: 1, To: []int{4}}}
	if _, _, err := Arrange(rects, wires); err != nil {
		t.Fatal(err)
	}
	if (rects[2].X < rects[3].X) != (rects[3].X < rects[4].X) {
		t.Errorf("the shared target is not between the others: %v", rects)
	}
}

func TestLimits(t *testing.T) {
	if _, _, err := Arrange(boxes(5000), residual(5000, 2000)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	if width, height, err := Arrange(nil, nil); width <= 0 || height <= 0 || err != nil {
		t.Errorf("an empty drawing is %v by %v, with %v", width, height, err)
	}
}

func BenchmarkNearTheLimit(b *testing.B) {
	for b.Loop() {
		if _, _, err := Arrange(boxes(10_000), residual(10_000, 180)); err != nil {
			b.Fatal(err)
		}
	}
}

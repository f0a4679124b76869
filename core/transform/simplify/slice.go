package simplify

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

// A cut is what a Slice does to one axis.
type cut struct{ axis, start, end, step int64 }

// toTheEnd is the least of the numbers that exporters write for an open end.
const toTheEnd = math.MaxInt32

// cuts returns the cuts of a Slice with constant bounds, without those that keep a whole axis.
func (s *simplifier) cuts(n *ir.Node) ([]cut, bool) {
	starts, knownStarts := s.list(n, sliceStarts)
	ends, knownEnds := s.list(n, sliceEnds)
	axes, knownAxes := s.list(n, sliceAxes)
	steps, knownSteps := s.list(n, sliceSteps)
	if axes == nil {
		axes = count(len(starts))
	}
	if steps == nil {
		steps = slices.Repeat([]int64{1}, len(starts))
	}
	axes, inRange := s.fromFront(axes, n.Input(0))
	if !knownStarts || !knownEnds || !knownAxes || !knownSteps || !inRange ||
		!allEqual([]int{len(ends), len(axes), len(steps)}, len(starts)) {
		return nil, false
	}
	var cuts []cut
	for i, axis := range axes {
		if c := (cut{axis, starts[i], ends[i], steps[i]}); !c.keepsAll(s.dim(n.Input(0), int(axis))) {
			cuts = append(cuts, c)
		}
	}
	return cuts, true
}

func (c cut) keepsAll(d ir.Dim) bool {
	if d.Known() {
		return c.step == 1 && (c.start == 0 || c.start <= -d.Size) && c.end >= d.Size
	}
	return c.step == 1 && c.start == 0 && c.end >= toTheEnd
}

// then returns the one cut that does what c and next do to an axis, if both count from its front.
func (c cut) then(next cut) (cut, bool) {
	if c.step != 1 || next.step < 1 || min(c.start, c.end, next.start, next.end) < 0 {
		return cut{}, false
	}
	shifted := func(index int64) int64 { return c.start + min(index, math.MaxInt64-c.start) }
	return cut{c.axis, shifted(next.start), min(c.end, shifted(next.end)), next.step}, true
}

// Slice(Slice(x, a), b) → Slice(x, a and b)
func mergeSlices(s *simplifier, n *ir.Node) bool {
	first := soleFeeder(n, 0, "Slice")
	if first == nil {
		return false
	}
	merged, firstKnown := s.cuts(first)
	later, known := s.cuts(n)
	if !firstKnown || !known || len(merged)+len(later) == 0 {
		return false
	}
	for _, c := range later {
		i := slices.IndexFunc(merged, func(earlier cut) bool { return earlier.axis == c.axis })
		if i < 0 {
			merged = append(merged, c)
		} else if merged[i], known = merged[i].then(c); !known {
			return false
		}
	}
	var starts, ends, axes, steps []int64
	for _, c := range merged {
		starts, ends, axes, steps = append(starts, c.start), append(ends, c.end), append(axes, c.axis), append(steps, c.step)
	}
	n.SetInputs(first.Input(0))
	s.setList(n, sliceStarts, starts)
	s.setList(n, sliceEnds, ends)
	s.setList(n, sliceAxes, axes)
	if !allEqual(steps, 1) {
		s.setList(n, sliceSteps, steps)
	}
	return true
}

package shapes

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

// group is a run of a Reshape's input axes and a run of its output axes that hold the same
// elements. Axes of size 1 are in no group, since their place does not show in the sizes.
type group struct{ from, to []int }

// groupAxes matches two shapes with the same number of elements, none of them empty.
func groupAxes(in, out []int64) (groups []group) {
	var open group
	have, placed := int64(1), int64(1)
	for i, j := 0, 0; i < len(in) || j < len(out); {
		switch {
		case i < len(in) && in[i] == 1:
			i++
		case j < len(out) && out[j] == 1:
			j++
		case i < len(in) && have <= placed || j == len(out):
			open.from, have = append(open.from, i), have*in[i]
			i++
		default:
			open.to, placed = append(open.to, j), placed*out[j]
			j++
		}
		if have == placed && open.from != nil {
			groups, open = append(groups, open), group{}
		}
	}
	return groups
}

func product(sizes []int64) int64 {
	total := int64(1)
	for _, n := range sizes {
		total *= n
	}
	return total
}

// onesAfter returns the axes of size 1 that have so many elements before them.
func onesAfter(sizes []int64, before int64) (axes []int) {
	for axis, n := range sizes {
		if n == 1 && product(sizes[:axis]) == before {
			axes = append(axes, axis)
		}
	}
	return axes
}

// frozenReshape is a Reshape to a constant target, as it was at the old sizes.
type frozenReshape struct {
	target  []int64
	in, out []int64 // with free sizes taken as 1
	batch   int64   // the old one, if the batch is what changes
}

// sampled returns a shape's sizes, with 1 for the free ones.
func sampled(shape []ir.Dim) []int64 {
	sizes := make([]int64, len(shape))
	for axis, d := range shape {
		if sizes[axis] = d.Size; !d.Known() {
			sizes[axis] = 1
		}
	}
	return sizes
}

// evaluated returns the constant that a mended target is at the sampled sizes.
func evaluated(target []size, shape []ir.Dim) []int64 {
	sizes, values := sampled(shape), make([]int64, len(target))
	for i, s := range target {
		if values[i] = s.number; s.axes != nil {
			values[i] = 1
		}
		for _, axis := range s.axes {
			values[i] *= sizes[axis]
		}
	}
	return values
}

func newFrozenReshape(old []ir.Dim, target []int64, batch int64) (r frozenReshape, ok bool) {
	r = frozenReshape{target: target, in: sampled(old), out: slices.Clone(target), batch: batch}
	for axis, n := range target {
		if n == 0 && axis < len(old) {
			r.out[axis] = r.in[axis]
		}
	}
	if rest := slices.Index(target, -1); rest >= 0 && product(r.out) < 0 {
		r.out[rest] = product(r.in) / -product(r.out)
	}
	return r, product(r.in) > 0 && product(r.in) == product(r.out)
}

// place returns the output axis that takes up a change in an input axis, and whether it shares the
// input axis with others. The axis is -1 if the sizes leave that in doubt.
func (r frozenReshape) place(axis int, groups []group) (to int, shared bool) {
	if r.in[axis] == 1 {
		before := product(r.in[:axis])
		ours, theirs := onesAfter(r.in, before), onesAfter(r.out, before)
		switch {
		case len(ours) == len(theirs):
			return theirs[slices.Index(ours, axis)], false
		case axis == 0 && len(r.out) > 0 && r.out[0] == 1:
			return 0, false
		case axis == 0 && len(groups) > 0: // the batch was merged into what follows it
			return groups[0].to[0], len(groups[0].to) > 1
		}
		// Its neighbours both could take it, so only the author's -1 can tell.
		if rest := slices.Index(r.target, -1); rest >= 0 && product(r.out[:rest]) <= before && before <= product(r.out[:rest+1]) {
			return rest, true
		}
		return -1, true
	}
	g := groups[slices.IndexFunc(groups, func(g group) bool { return slices.Contains(g.from, axis) })]
	if len(g.to) == 1 {
		return g.to[0], false
	}
	if rest := slices.Index(r.target, -1); slices.Contains(g.to, rest) && (r.batch == 0 || axis != 0) {
		return rest, true
	}
	if r.batch > 0 && axis == g.from[0] && r.out[g.to[0]]%r.batch == 0 {
		return g.to[0], true
	}
	return -1, true
}

// mended returns the target for an input of another shape, or nil if no target is certain.
func (r frozenReshape) mended(old, shape []ir.Dim) []size {
	groups, sources, rest := groupAxes(r.in, r.out), make([][]int, len(r.out)), -1
	for _, g := range groups {
		if len(g.to) == 1 {
			sources[g.to[0]] = slices.Clone(g.from)
		}
	}
	for axis, d := range old {
		if d.Known() && d == shape[axis] {
			continue
		}
		to, shared := r.place(axis, groups)
		// A batch of 1 that was merged into the first axis is split off again.
		if r.batch == 1 && axis == 0 && r.in[0] > 1 && r.out[0] == 1 {
			to, shared = 0, true
			for i := range sources {
				if slices.Contains(sources[i], axis) {
					sources[i] = nil
				}
			}
		}
		switch {
		case to < 0, shared && rest >= 0 && rest != to:
			return nil
		case shared:
			rest = to
		case !slices.Contains(sources[to], axis):
			sources[to] = append(sources[to], axis)
		}
	}
	if rest < 0 {
		rest = slices.Index(r.target, -1)
	}
	return spell(r.out, sources, rest, shape)
}

// spell writes each size in the simplest way: a number, 0 for a copy, -1 for the rest, or else measured.
func spell(out []int64, sources [][]int, rest int, shape []ir.Dim) []size {
	target := numbers(out)
	for axis, from := range sources {
		if from != nil {
			target[axis] = measured(shape, from)
		}
		switch s := target[axis]; {
		case axis == rest:
			target[axis] = size{number: -1}
		case slices.Equal(s.axes, []int64{int64(axis)}):
			target[axis] = size{number: 0}
		case s.axes != nil && rest < 0:
			target[axis], rest = size{number: -1}, axis
		}
	}
	return target
}

func (d *mender) reshape(n *ir.Node) {
	target, constant := d.now.Of(n.Input(1)).Ints()
	old, shape, ok := d.shapes(n.Input(0))
	if earlier := d.targets[n]; ok && earlier != nil {
		target, constant = evaluated(earlier, old), true
	}
	if !ok || !constant {
		if d.blockers == nil && len(target) > 0 && target[0] > 0 && !d.was.Of(n.Input(0)).Type.Ranked() {
			d.blockf(n, "it reshapes to a fixed %v, and the shape of its input cannot be inferred", target)
		}
		return
	}
	r, ok := newFrozenReshape(old, target, d.batch.Size)
	if !ok || changed(old, shape) == nil {
		return
	}
	mended := r.mended(old, shape)
	if mended == nil {
		d.blockf(n, "it reshapes %v to %v, and nothing shows which of those sizes should change", old, target)
		return
	}
	n.DeleteAttr("allowzero")
	d.setTarget(n, 1, mended)
}

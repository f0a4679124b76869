package verify

import (
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// probes is how many inner values one run of the search keeps, which bounds its memory.
const probes = 32

// blame describes a difference, with the stage that introduced it and where in the graph it starts.
func (v *verifier) blame(t *trial, bad gap) error {
	culprit := v.firstThat(t.baseline.step+1, func(m *version) bool {
		gaps, _, err := v.measure(t, m)
		return err == nil && v.firstBeyond(gaps) != nil
	})
	cause := v.steps[culprit.step].Stage + " introduced the difference"
	if origin := v.locate(t, culprit, bad.name); origin != nil && origin.name != bad.name {
		cause += fmt.Sprintf(", and the first value that differs is %q, which %s", origin.name, origin.detail)
		if n := t.baseline.values[origin.name].Producer(); n != nil && n.Name != "" {
			cause += fmt.Sprintf(", from %v", n)
		}
	}
	d := v.mismatch(t, bad, t.baseline.String(), cause)
	if v.steps[culprit.step].Effect.Tolerance > 0 {
		d.Hint = "that stage lowers precision: exempt the nodes concerned, or set `tolerance` if the error is acceptable"
	}
	return d
}

func (v *verifier) mismatch(t *trial, bad gap, against, cause string) diag.Diagnostic {
	return diag.Errorf(codeMismatch, "%s %s, and the tolerance is %.3g\n  %s\n  the written model was compared with %s, on %s",
		bad.label(), bad.detail, v.tolerance, cause, against, v.describeInputs(t))
}

// firstThat returns the first model, from a step on, that shows a fault which the written one has.
// A model that cannot be compared is passed over.
func (v *verifier) firstThat(from int, faulty func(*version) bool) *version {
	for step := from; step < v.written.step; step++ {
		if m, err := v.open(step); err == nil && m.lacks(v.outputs) == "" && faulty(m) {
			return m
		}
	}
	return v.written
}

// locate returns the earliest value that differs among those that a differing one is computed from.
// It narrows the range with a few runs, since all values at once might not fit in memory.
func (v *verifier) locate(t *trial, culprit *version, name string) (earliest *gap) {
	suspects := slices.DeleteFunc(ancestry(t.baseline.values[name]), func(name string) bool { return culprit.values[name] == nil })
	for len(suspects) > 0 {
		stride := (len(suspects) + probes - 1) / probes
		var sample []string
		for part := range slices.Chunk(suspects, stride) {
			sample = append(sample, part[len(part)-1])
		}
		i, g := v.firstDiffering(t, culprit, sample)
		if g == nil {
			break
		}
		earliest, suspects = g, suspects[i*stride:min((i+1)*stride, len(suspects))-1]
	}
	return earliest
}

// firstDiffering gives nil if a run fails, since the search only adds to a failure that stands.
func (v *verifier) firstDiffering(t *trial, culprit *version, names []string) (int, *gap) {
	want, errWant := t.baseline.run(t.inputs, names...)
	got, errGot := culprit.run(t.inputs, names...)
	for i := 0; i < len(names) && errWant == nil && errGot == nil; i++ {
		if g, err := comparison(inPlace).of(v.env, names[i], want[names[i]], got[names[i]]); err == nil && g.relative > v.tolerance {
			return i, &g
		}
	}
	return 0, nil
}

// ancestry returns the names of a value and of the computed values that it needs, in the graph's order.
func ancestry(last *ir.Value) []string {
	needed := map[*ir.Value]bool{last: true}
	var names []string
	for n := range last.Graph().Backward() {
		before := len(names)
		for _, out := range n.Outputs() {
			if out != nil && needed[out] {
				names = append(names, out.Name())
			}
		}
		if len(names) > before {
			for _, in := range n.Reads() {
				needed[in] = true
			}
		}
	}
	slices.Reverse(names)
	return names
}

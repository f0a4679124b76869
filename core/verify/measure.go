package verify

import (
	"maps"
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

// measure runs a model on a trial's inputs, and returns its gaps to the baseline, each tap before
// its output. It also returns what the model gave, with the further values that are named.
func (v *verifier) measure(t *trial, m *version, also ...string) ([]gap, arrays, error) {
	wanted := slices.Concat(m.wanted, also)
	for _, name := range t.baseline.wanted {
		if m.values[name] != nil {
			wanted = append(wanted, name)
		}
	}
	got, err := m.run(t.inputs, wanted...)
	if err != nil {
		return nil, nil, err
	}
	var gaps []gap
	for _, output := range v.outputs {
		more, err := v.measureOutput(t, m, got, output)
		if err != nil {
			return nil, nil, err
		}
		for _, g := range more {
			if g.name == output || !slices.ContainsFunc(gaps, func(seen gap) bool { return seen.name == g.name }) {
				gaps = append(gaps, g)
			}
		}
	}
	return gaps, got, nil
}

func (v *verifier) measureOutput(t *trial, m *version, got arrays, output string) ([]gap, error) {
	tail := t.baseline.tails[output]
	var gaps []gap
	tapped := arrays{}
	for _, tap := range tail.taps {
		g, counterpart, err := v.measureTap(t, got, tap, append([]string{tap}, m.tails[output].taps...))
		if err != nil {
			return nil, err
		}
		if counterpart != "" {
			g.note = "before " + tail.finalName()
			if v.excusesSmallLogits(tail) && g.relative > v.tolerance && g.absolute > 0 && g.absolute <= v.tolerance {
				g = g.onUnitScale()
			}
			gaps, tapped[tap] = append(gaps, g), got[counterpart].Reshaped(t.want[tap].Dims...)
		}
	}
	g, err := v.comparisonFor(tail, inPlace).of(v.env, output, t.want[output], got[output])
	if err == nil && g.relative > v.tolerance && len(tapped) > 0 && v.firstBeyond(gaps) == nil {
		g, err = v.excuse(t, g, tapped, got[output])
	}
	return append(gaps, g), err
}

// excusesSmallLogits is true after a stage that lowers precision. On seeded inputs a classifier is undecided,
// so its logits are small differences of large terms, and carry the rounding errors of those.
func (v *verifier) excusesSmallLogits(t tail) bool {
	return v.options.Tolerance == nil && slices.Contains(squashers, t.final) &&
		slices.ContainsFunc(v.steps[1:], func(s Step) bool { return s.Effect.Tolerance > 0 })
}

// excuse takes a second look at an output that differs although its taps agree, since the
// operators between them can also magnify a harmless error.
func (v *verifier) excuse(t *trial, g gap, tapped arrays, got *ir.Tensor) (gap, error) {
	switch tail := t.baseline.tails[g.name]; {
	case tail.chosen:
		// If near-ties are all that differs, the baseline makes the same choices from the same taps.
		replayed, err := v.replay(t, tapped, g.name)
		if err != nil {
			return g, err
		}
		again, err := v.comparisonFor(tail, inPlace).of(v.env, g.name, replayed[g.name], got)
		if err != nil || again.relative > v.tolerance {
			return g, err
		}
		again.note = "but for near-ties"
		return again, nil
	case v.options.Tolerance == nil && g.absolute > 0 && g.absolute <= v.tolerance:
		// On seeded inputs a detector finds nothing, and its largest score may be 0.00001.
		return g.onUnitScale(), nil
	}
	return g, nil
}

func (t tail) finalName() string {
	if t.final == "" {
		return "a choice"
	}
	return t.final
}

func (v *verifier) comparisonFor(t tail, otherwise comparison) comparison {
	if t.detections {
		return asRows(v.tolerance)
	}
	return otherwise
}

// measureTap compares a tap with the likeliest of its possible counterparts, whose name it returns.
// Rewrites keep the names of inner values only when it suits them.
func (v *verifier) measureTap(t *trial, got arrays, tap string, counterparts []string) (best gap, chosen string, err error) {
	want := t.want[tap]
	for _, name := range slices.Compact(counterparts) {
		if got[name] == nil || got[name].Count() != want.Count() {
			continue
		}
		g, err := comparison(inPlace).of(v.env, tap, want, got[name].Reshaped(want.Dims...))
		if err == nil && g.relative > v.tolerance && (name != tap || !slices.Equal(want.Dims, got[name].Dims)) {
			var sorted gap
			if sorted, err = comparison(inAnyLayout).of(v.env, tap, want, got[name]); sorted.relative <= v.tolerance {
				g = sorted
			}
		}
		if err != nil {
			return gap{}, "", err
		}
		if chosen == "" || g.relative < best.relative {
			best, chosen = g, name
		}
		if best.relative <= v.tolerance {
			break
		}
	}
	return best, chosen, nil
}

// replay runs the baseline from the given inner values on.
func (v *verifier) replay(t *trial, inner arrays, output string) (arrays, error) {
	m, err := v.load(t.baseline.step)
	if err != nil {
		return nil, err
	}
	maps.Copy(inner, t.inputs)
	m.cut(sortedKeys(inner))
	if err := m.start(nil); err != nil {
		return nil, err
	}
	return m.run(inner, output)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

package verify

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/sdk/diag"
)

// roundingNoise is how much float32 arithmetic alone may move a value of 1.
const roundingNoise = 1e-6

func inconclusive(format string, args ...any) error {
	return diag.Errorf(codeInconclusive, "inconclusive: "+format, args...).
		WithHint("give inputs that suit the model, with the verify option `inputs` or `ranges`")
}

// checkNumbers is an error if the baseline gave values that would agree with nearly anything.
func (v *verifier) checkNumbers(t *trial) error {
	for _, name := range t.baseline.wanted {
		if !t.want[name].Elem.IsFloat() {
			continue
		}
		a, err := newArray(v.env, t.want[name])
		switch {
		case err != nil:
			return err
		case slices.ContainsFunc(a.numbers, math.IsNaN):
			return inconclusive("%v gives NaN in %q on %s", t.baseline, name, v.describeInputs(t))
		case len(a.numbers) > 0 && !t.baseline.tails[name].constant &&
			!slices.ContainsFunc(a.numbers, func(x float64) bool { return !math.IsInf(x, 0) }):
			return inconclusive("%v gives only infinities in %q on %s", t.baseline, name, v.describeInputs(t))
		}
	}
	return nil
}

// checkDependence is an error if an output, and all its taps, stay the same on other inputs. A dead
// network agrees with any other dead one. Outputs that no input leads to, such as anchor boxes,
// are excused as long as there are others.
func (v *verifier) checkDependence(t *trial, others arrays) error {
	live := slices.DeleteFunc(slices.Clone(v.outputs), func(name string) bool { return t.baseline.tails[name].constant })
	if len(live) == 0 {
		return diag.Errorf(codeInconclusive, "inconclusive: the output %q does not depend on the input, nor does any other", v.outputs[0])
	}
	moved, err := t.baseline.run(others, t.baseline.wanted...)
	if err != nil {
		return v.env.Context.Err() // a model that refuses the other inputs does look at them
	}
	for _, output := range live {
		var change float64
		for _, name := range append([]string{output}, t.baseline.tails[output].taps...) {
			g, err := comparison(inPlace).of(v.env, name, t.want[name], moved[name])
			if err != nil {
				return err
			}
			change = max(change, g.relative)
		}
		if change <= roundingNoise {
			return inconclusive("the output %q does not depend on the input: %v gives the same on %s as on others",
				output, t.baseline, v.describeInputs(t))
		}
	}
	return nil
}

package verify

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/pipeline/pipeline/core/npz"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// withGivenInputs verifies on the user's own inputs, and against their outputs if there are any.
func (v *verifier) withGivenInputs() error {
	if len(v.options.Shapes)+len(v.options.Ranges) > 0 {
		return diag.Errorf(codeOption, "`shapes` and `ranges` steer seeded inputs, so they cannot be given with `inputs`")
	}
	inputs, err := v.readInputs()
	if err != nil {
		return err
	}
	expected, err := v.readExpected()
	if err != nil {
		return err
	}
	return v.withInputs(inputs, filepath.Base(v.options.Inputs), expected)
}

// sample returns the inputs that a stage tuned the model for, if the written model still takes them.
func (v *verifier) sample() (arrays, error) {
	for i, step := range slices.Backward(v.steps) {
		if step.Effect.Sample == nil {
			continue
		}
		given, err := step.Effect.Sample()
		if err != nil {
			return nil, err
		}
		inputs := arrays{}
		for name, t := range given {
			inputs[follow(name, v.steps[i+1:])] = t
		}
		if v.written.fits(inputs, nil) == nil && len(inputs) == len(v.inputNames()) {
			return inputs, nil
		}
	}
	return nil, nil
}

// withInputs verifies on one set of inputs. Expected may be nil.
func (v *verifier) withInputs(inputs arrays, source string, expected arrays) error {
	t, err := v.newTrial(inputs, source)
	if err != nil {
		return err
	}
	got, err := v.check(t, sortedKeys(expected)...)
	if err != nil {
		return err
	}
	if err := v.checkExpected(t, expected, got); err != nil {
		return err
	}
	others, err := v.drawLike(inputs)
	if err != nil {
		return err
	}
	return v.checkDependence(t, others)
}

// readArrays reads a file of the user's. Its only array, if it was saved without a name, is taken
// for the only one that is needed.
func readArrays(path string, needed []string) (arrays, error) {
	given, err := npz.ReadFile(path)
	if len(needed) == 1 {
		npz.NameSole(given, needed[0])
	}
	return given, err
}

func (v *verifier) readInputs() (arrays, error) {
	names := v.inputNames()
	given, err := readArrays(v.options.Inputs, names)
	if err != nil {
		return nil, err
	}
	// Spare arrays do no harm, but one may be a missing one misspelt.
	inputs, spare := byFinalName(v.history, given, names, "the file")
	var faults diag.List
	for _, name := range names {
		switch t, declared := inputs[name], v.written.values[name].Type; {
		case t == nil:
			faults = append(faults, diag.Errorf(codeOption, "there is no array for the input %q, which is %v", name, declared))
			faults, spare = append(faults, spare...), nil
		case !allows(declared, t.Dims) || declared != nil && !convertible(t.Elem, declared.Elem):
			faults = append(faults, diag.Errorf(codeOption, "the array %q is %v, but the model takes %v", name, t.Type(), declared))
		}
	}
	return inputs, inFile(faults, v.options.Inputs)
}

// convertible allows for numpy's float64 and int64, and for a stage that changed an input's precision.
func convertible(from, to ir.DataType) bool {
	return from == to || from.IsFloat() && to.IsFloat() || from.IsInteger() && (to.IsInteger() || to.IsFloat())
}

func inFile(faults diag.List, path string) error {
	for i := range faults {
		faults[i].File = path
	}
	return faults.Err()
}

// readExpected returns the recorded values, which may be outputs or inner ones.
func (v *verifier) readExpected() (arrays, error) {
	if v.options.Expect == "" {
		return nil, nil
	}
	given, err := readArrays(v.options.Expect, v.outputs)
	if err != nil {
		return nil, err
	}
	expected, faults := byFinalName(v.history, given, slices.Concat(v.outputs, sortedKeys(v.written.values)), "the file")
	maps.DeleteFunc(expected, func(name string, _ *ir.Tensor) bool { return v.written.values[name].IsInput() })
	if len(expected)+len(faults) == 0 {
		faults = append(faults, diag.Errorf(codeOption, "the file holds none of the model's outputs (%s)", list(v.outputs)))
	}
	return expected, inFile(faults, v.options.Expect)
}

func (v *verifier) checkExpected(t *trial, expected, got arrays) error {
	if expected == nil {
		return nil
	}
	file := filepath.Base(v.options.Expect)
	gaps, err := v.gapsTo(expected, got)
	if err != nil {
		return err
	}
	if bad := v.firstBeyond(gaps); bad != nil {
		return v.mismatch(t, *bad, file, v.blameExpected(t, arrays{bad.name: expected[bad.name]}))
	}
	if !slices.ContainsFunc(gaps, func(g gap) bool { return g.note != noDetections }) {
		return inconclusive("neither %s nor the written model has any detections on %s", file, v.describeInputs(t))
	}
	v.passed(gaps, "those recorded in "+file)
	for _, output := range v.outputs {
		if expected[output] == nil {
			v.remark(diag.Warningf(codePartial, "%s has no array for the output %q", file, output))
		}
	}
	return nil
}

// gapsTo compares with recorded values, in the graph's order. Nothing here can tell a near-tie
// from a fault, so after a choice the tolerance bounds the share of elements that differ.
func (v *verifier) gapsTo(expected, got arrays) ([]gap, error) {
	var gaps []gap
	for value := range v.written.model.Graph.Values() {
		name := value.Name()
		if expected[name] == nil {
			continue
		}
		compare := comparison(inPlace)
		tail := v.written.tails[name]
		if tail.chosen {
			compare = v.comparisonFor(tail, byShare)
		}
		g, err := compare.of(v.env, name, expected[name], got[name])
		if err != nil {
			return nil, err
		}
		// Frameworks approximate a Sigmoid to within a fixed step, however small its results are.
		if slices.Contains(squashers, tail.final) && g.relative > v.tolerance && g.absolute > 0 && g.absolute <= roundingNoise {
			g = g.onUnitScale()
		}
		gaps = append(gaps, g)
	}
	return gaps, nil
}

func (v *verifier) blameExpected(t *trial, expected arrays) string {
	culprit := v.firstThat(t.baseline.step, func(m *version) bool {
		got, err := m.run(t.inputs, sortedKeys(expected)...)
		if err != nil {
			return false
		}
		gaps, err := v.gapsTo(expected, got)
		return err == nil && v.firstBeyond(gaps) != nil
	})
	if culprit == t.baseline {
		return fmt.Sprintf("%v already differs, so no stage after %s introduced the difference", culprit, v.steps[culprit.step].Stage)
	}
	return v.steps[culprit.step].Stage + " introduced the difference"
}

// drawLike returns other inputs, each within the range of the given one.
func (v *verifier) drawLike(inputs arrays) (arrays, error) {
	recipes := map[string]recipe{}
	for name, t := range inputs {
		a, err := newArray(v.env, t)
		if err != nil {
			return nil, err
		}
		r := recipe{elem: t.Elem, dims: t.Dims, bounds: [2]float64{0, 1}}
		if len(a.numbers) > 0 {
			r.bounds = [2]float64{slices.Min(a.numbers), slices.Max(a.numbers)}
		}
		if r.bounds[0] == r.bounds[1] {
			r.bounds = [2]float64{min(r.bounds[0], 0), max(r.bounds[1], 1)}
		}
		recipes[name] = r
	}
	return draw(v.env, recipes, inputs)
}

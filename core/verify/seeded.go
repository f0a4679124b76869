package verify

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// sizing gives sizes to free dimensions: one to a batch, and the two others in turn to the rest.
// A height of 0 is for a model without images: any inner dimension with no name is then the batch.
type sizing struct{ batch, height, width int64 }

// Each list is tried in order until the baseline runs, since a model does not declare that it
// needs at least 200 pixels, or a multiple of 32.
var (
	plainSizings   = []sizing{{1, 64, 64}, {1, 224, 224}, {1, 256, 256}, {1, 512, 512}, {1, 0, 512}, {1, 1, 1}}
	awkwardSizings = []sizing{{2, 67, 93}, {2, 227, 259}, {2, 96, 128}, {2, 256, 320}, {2, 0, 512}, {1, 67, 93}, {1, 96, 128}, {2, 2, 2}}
)

// spread is the ranges of seeded floats and integers.
type spread struct{ floats, integers [2]float64 }

// spreads are tried in order until the comparison is conclusive: the second suits logarithms and
// indices into short tables, and the third models that take raw pixels.
var spreads = []spread{
	{[2]float64{-1, 1}, [2]float64{0, 99}},
	{[2]float64{0.05, 1}, [2]float64{0, 1}},
	{[2]float64{0, 255}, [2]float64{1, 3}},
}

// seeder makes trials from seeded inputs.
type seeder struct {
	*verifier
	types  map[string]*ir.Type // of the inputs, as the options narrow them
	ranges map[string][2]float64
	tried  map[string]bool
}

// errNothingNew says that a search had only inputs that were tried before.
var errNothingNew = errors.New("no other inputs to try")

func (v *verifier) withSeededInputs() error {
	s, err := v.newSeeder()
	if err != nil {
		return err
	}
	candidates := v.candidates()
	first, err := s.search(plainSizings, candidates[0], true)
	if err != nil {
		return err
	}
	if _, err := v.check(first); err != nil {
		return err
	}
	second, err := s.search(awkwardSizings, candidates[len(candidates)-1], false)
	switch {
	case err == nil:
		_, err = v.check(second)
	case errors.Is(err, errNothingNew):
		err = nil
	case v.env.Context.Err() == nil:
		faults := diag.From(err, codeCannotRun)
		v.remark(diag.Warningf(codePartial, "free dimensions were verified at one size only, since the baseline fails at the others: %s",
			faults[len(faults)-1].WithHint("")))
		err = nil
	}
	return err
}

// search returns the first trial on which the baseline runs and is conclusive. Where the model of
// the guiding step fixes a dimension that the written one leaves free, that size is used.
func (s *seeder) search(sizings []sizing, guiding int, checkDependence bool) (*trial, error) {
	guide, err := s.open(guiding)
	if err != nil {
		guide = s.written // newTrial reports the error, if it matters
	}
	failure := errNothingNew
	for _, sizing := range sizings {
		shapes := s.shapes(sizing, guide)
		if !s.isNew(shapes) {
			continue
		}
		t, err := s.searchValues(shapes, checkDependence)
		if err == nil || !hasCode(err, interp.CodeFailed) {
			return t, err
		}
		if errors.Is(failure, errNothingNew) {
			faults := diag.From(err, codeCannotRun)
			faults[0].Hint = "if the seeded inputs are the cause, steer them with the verify option `shapes`, `ranges` or `inputs`"
			failure = faults
		}
	}
	return nil, failure
}

// searchValues is search for one set of shapes.
func (s *seeder) searchValues(shapes map[string][]int64, checkDependence bool) (t *trial, failure error) {
	for _, spread := range spreads {
		recipes := s.recipes(shapes, spread)
		if !s.isNew(recipes) {
			continue
		}
		t, err := s.attempt(recipes, checkDependence)
		switch {
		case err == nil || !hasCode(err, interp.CodeFailed) && !hasCode(err, codeInconclusive):
			return t, err
		case failure == nil || hasCode(failure, interp.CodeFailed) && hasCode(err, codeInconclusive):
			failure = err
		}
	}
	return nil, failure
}

// isNew is true the first time that it sees a set of shapes or of recipes.
func (s *seeder) isNew(choice any) bool {
	key := fmt.Sprintf("%#v", choice)
	seen := s.tried[key]
	s.tried[key] = true
	return !seen
}

func (s *seeder) attempt(recipes map[string]recipe, checkDependence bool) (*trial, error) {
	inputs, err := draw(s.env, recipes, nil)
	if err != nil {
		return nil, err
	}
	t, err := s.newTrial(inputs, "seeded inputs")
	if err != nil || !checkDependence {
		return t, err
	}
	others, err := draw(s.env, recipes, inputs)
	if err != nil {
		return nil, err
	}
	return t, s.checkDependence(t, others)
}

func hasCode(err error, code string) bool {
	return slices.ContainsFunc(diag.From(err, ""), func(d diag.Diagnostic) bool { return d.Code == code })
}

func (s *seeder) recipes(shapes map[string][]int64, spread spread) map[string]recipe {
	recipes := map[string]recipe{}
	for name, dims := range shapes {
		r := recipe{elem: s.types[name].Elem, dims: dims, bounds: spread.integers}
		if bounds, given := s.ranges[name]; given {
			r.bounds = bounds
		} else if r.elem.IsFloat() {
			r.bounds = spread.floats
		} else if r.elem == ir.Bool || isMask(name) {
			r.bounds = [2]float64{0, 1}
		} else if key, found := s.switchValue(name); found && spread == spreads[0] {
			r.bounds = [2]float64{key, key}
		}
		recipes[name] = r
	}
	return recipes
}

// isMask goes by an input's name. Transformers multiply 1 - mask by a huge number, so other integers
// than 0 and 1 drown the attention scores in rounding.
func isMask(name string) bool { return strings.Contains(strings.ToLower(name), "mask") }

// switchValue returns the constant that the model tests a scalar input against, such as a sample
// rate. Seeded values would miss the branch that it selects.
func (s *seeder) switchValue(name string) (float64, bool) {
	if len(s.types[name].Shape) > 0 || len(s.types) == 1 {
		return 0, false
	}
	for _, use := range s.written.values[name].Uses() {
		if !use.Node.Is("Equal") {
			continue
		}
		if key := transform.Constant(use.Node.Input(1 - use.Index)); key != nil && key.Count() == 1 {
			if a, err := newArray(s.env, key); err == nil && len(a.numbers) == 1 {
				return a.numbers[0], true
			}
		}
	}
	return 0, false
}

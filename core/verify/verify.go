// Package verify owns the proof that a written model computes what its baseline does: which model
// is the baseline, which inputs both get, which values are compared and how, and who is to blame.
package verify

import (
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/internal/phrase"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/option"
)

// Options are those of the verify stage.
type Options struct {
	Tolerance *float64 `json:"tolerance" min:"0" doc:"The largest error allowed, relative to a value's largest magnitude. By default 0.001, and more after a stage that lowers precision."`

	Inputs string `json:"inputs" format:"path" doc:"An .npz file with an array for each input. Without it, inputs are seeded values."`
	Expect string `json:"expect" format:"path" doc:"An .npz file of outputs that your own framework gave for those inputs."`

	Shapes map[string]option.Shape         `json:"shapes" doc:"The shapes of seeded inputs, by name: {data: [1, 3, 320, 320]}."`
	Ranges map[string]option.List[float64] `json:"ranges" doc:"The least and greatest value of seeded inputs, or their only one, by name: {data: [0, 255], rate: 16000}."`
}

// Step is the model as one stage left it.
type Step struct {
	Stage   string
	Effect  job.Effect
	Dialect string // before any lowering
	// Load returns the model in standard operators, anew each time.
	Load func() (*ir.Model, error)
}

// Report says what a verification that passed has shown.
type Report struct {
	Error   float64   // the largest that was measured
	Remarks diag.List // what was compared, and what could not be
}

const (
	codeMismatch     = "verify.mismatch"
	codeInconclusive = "verify.inconclusive"
	codeCannotRun    = "verify.cannot-run"
	codeOption       = "verify.option"
	codeCompared     = "verify.compared"
	codePartial      = "verify.partial"
)

const (
	// baseTolerance allows for sums taken in another order, and for a Softmax that magnifies that.
	baseTolerance = 1e-3
	// halfTolerance is the same for a model whose outputs have only 16 bits.
	halfTolerance = 1e-2
)

type arrays = map[string]*ir.Tensor

// verifier is one verification.
type verifier struct {
	*history
	options   Options
	written   *version
	tolerance float64
	report    Report
}

// Run holds the last step, which is the written file read back, against the steps that led to it.
// A difference, an operator that cannot be run and an inconclusive comparison are all errors.
func Run(env transform.Env, steps []Step, options Options) (*Report, error) {
	h, err := newHistory(env, steps)
	if err != nil {
		return nil, err
	}
	v := &verifier{history: h, options: options, written: h.written, tolerance: h.defaultTolerance()}
	if options.Tolerance != nil {
		v.tolerance = *options.Tolerance
	}
	if err := v.run(); err != nil {
		return nil, err
	}
	v.disclaim()
	return &v.report, nil
}

func (v *verifier) run() error {
	switch o := v.options; {
	case o.Inputs != "":
		return v.withGivenInputs()
	case o.Expect != "":
		return diag.Errorf(codeOption, "`expect` needs `inputs`, the arrays that its outputs were recorded for")
	case len(o.Shapes)+len(o.Ranges) > 0:
		return v.withSeededInputs()
	}
	sample, err := v.sample()
	if err != nil {
		return err
	}
	if sample != nil {
		return v.withInputs(sample, "a calibration sample", nil)
	}
	return v.withSeededInputs()
}

// disclaim says what a pass does not show about a model that had to be lowered before it could run.
func (v *verifier) disclaim() {
	first, last := v.steps[0].Dialect, v.steps[len(v.steps)-1].Dialect
	if first != ir.Standard && v.options.Expect == "" {
		v.remark(diag.Infof(codeCompared, "both sides went through the same lowering from %s, so a fault in that would not show", first).
			WithHint("to check it too, give outputs from your own framework with the verify option `expect`"))
	}
	if last != ir.Standard && last != first {
		v.remark(diag.Infof(codeCompared, "the written %s model was run as this program lowers it, not by its own framework", last))
	}
}

// trial is one set of inputs, with what the baseline makes of them.
type trial struct {
	inputs   arrays
	source   string // where the inputs came from
	baseline *version
	want     arrays
}

// newTrial runs the baseline, which is the earliest candidate that runs on these inputs.
func (v *verifier) newTrial(inputs arrays, source string) (*trial, error) {
	t := &trial{inputs: inputs, source: source}
	var err error
	for _, step := range v.candidates() {
		if err = v.runBaseline(t, step); err == nil {
			return t, v.checkNumbers(t)
		}
	}
	return nil, err
}

func (v *verifier) runBaseline(t *trial, step int) (err error) {
	if t.baseline, err = v.open(step); err != nil {
		return err
	}
	if err := t.baseline.fits(t.inputs, v.outputs); err != nil {
		return err
	}
	if t.want, err = t.baseline.run(t.inputs, t.baseline.wanted...); hasCode(err, codeCannotRun) {
		faults := diag.From(err, codeCannotRun)
		faults[0].Message += " on " + v.describeInputs(t)
		return faults
	}
	return err
}

// check runs the written model on a trial's inputs and compares. It returns what that model gave.
func (v *verifier) check(t *trial, also ...string) (arrays, error) {
	gaps, got, err := v.measure(t, v.written, also...)
	if err != nil {
		return nil, err
	}
	if bad := v.firstBeyond(gaps); bad != nil {
		return nil, v.blame(t, *bad)
	}
	for _, output := range v.outputs {
		for _, tap := range t.baseline.tails[output].taps {
			if !slices.ContainsFunc(gaps, func(g gap) bool { return g.name == tap }) {
				v.remark(diag.Warningf(codePartial, "%q, from which %q is derived, has no counterpart in the written model", tap, output))
			}
		}
	}
	v.passed(gaps, t.baseline.String()+", on "+v.describeInputs(t))
	return got, nil
}

func (v *verifier) firstBeyond(gaps []gap) *gap {
	if i := slices.IndexFunc(gaps, func(g gap) bool { return g.relative > v.tolerance }); i >= 0 {
		return &gaps[i]
	}
	return nil
}

func (v *verifier) passed(gaps []gap, against string) {
	var names []string
	var worst float64
	for _, g := range gaps {
		names, worst = append(names, g.label()), max(worst, g.relative)
	}
	v.report.Error = max(v.report.Error, worst)
	v.remark(diag.Infof(codeCompared, "compared %s with %s: largest error %.2g, tolerance %.3g",
		list(names), against, worst, v.tolerance))
}

func (v *verifier) remark(d diag.Diagnostic) {
	if !slices.Contains(v.report.Remarks, d) {
		v.report.Remarks = append(v.report.Remarks, d)
	}
}

func (v *verifier) describeInputs(t *trial) string {
	var inputs []string
	for _, in := range v.written.session.Inputs() {
		inputs = append(inputs, fmt.Sprintf("%q %v", in.Name(), t.inputs[in.Name()].Type()))
	}
	return fmt.Sprintf("%s (%s)", t.source, list(inputs))
}

// list joins items for a message, and leaves out all but the first few.
func list(items []string) string {
	const most = 8
	return phrase.List(items, most)
}

package job

import (
	"slices"

	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// verdict is what the owner of a model's dialect says of it. Every model is validated before it
// is used. That waits until then, because an Encode by the owner validates it anyway, and one
// call can serve for both.
type verdict struct {
	known  bool
	faults diag.List
	// demanded is true once a validate stage has asked that the model be fit to run.
	demanded bool
}

// Validate makes the job fail unless its model, as it now stands, is sound and fit to run.
func (j *Job) Validate() { j.Model().verdict.demanded = true }

// finishValidation checks the models that a validate stage asked about and nothing used.
func (j *Job) finishValidation() error {
	for _, step := range j.history {
		if step.Model.verdict.demanded {
			if err := j.check(step.Model, true); err != nil {
				return err
			}
		}
		// A job that writes checks the weights as it copies them.
		if step.Model.verdict.demanded && len(j.outputs.Outputs) == 0 {
			if err := j.verifyChecksums(step.Model); err != nil {
				return err
			}
		}
	}
	return nil
}

// check fails if a model is unsound or, if it is to run, unfit for that.
func (j *Job) check(m *Model, toRun bool) error {
	if !m.verdict.known {
		owner, err := j.ownerOf(m)
		if err != nil {
			return err
		}
		c := call{plugin: owner, model: m, options: m.options.all(), optionsOf: pluginpb.Lower}
		if m.verdict.faults, err = j.faults(c); err != nil {
			return err
		}
		m.verdict.known = true
	}
	err := j.judge(m, m.verdict.faults, toRun)
	if err != nil && m.verdict.demanded {
		j.stage = "validate"
	}
	return err
}

// checkForEncode fails unless a model is sound both in its dialect and in the writer's format.
func (j *Job) checkForEncode(m *Model, writer *host.Plugin, path string, options Options) error {
	owner, err := j.ownerOf(m)
	if err != nil {
		return err
	}
	faults, err := j.faults(call{plugin: writer, model: m, path: path, options: options, optionsOf: pluginpb.Encode})
	if err != nil {
		return err
	}
	if owner == writer && m.options == nil && len(faults) == 0 {
		m.verdict.known = true
	}
	if owner != writer || m.verdict.demanded {
		if err := j.check(m, false); err != nil {
			return err
		}
	}
	return j.judge(m, faults, false)
}

// faults calls Validate, if there is a plugin and it has that call, and returns all that is worse
// than a warning.
func (j *Job) faults(c call) (diag.List, error) {
	if c.plugin == nil || !c.plugin.Description.Has(pluginpb.Validate) {
		return nil, nil
	}
	c.method = pluginpb.Validate
	_, diagnostics, err := j.do(c)
	return diag.From(j.Report(diagnostics...), ""), err
}

// judge turns faults into an error. One that only stops the model from running is a warning, if
// the model is as it was decoded and is only to be rewritten.
func (j *Job) judge(m *Model, faults diag.List, toRun bool) error {
	faults = slices.Clone(faults)
	if j.undeclared && !m.verdict.demanded {
		faults = slices.DeleteFunc(faults, isUndeclared)
	}
	if toRun || m.made || m.verdict.demanded {
		return faults.Err()
	}
	for i := range faults {
		if faults[i].Severity == diag.Unrunnable {
			faults[i].Severity = diag.Warning
		}
	}
	return j.Report(faults...)
}

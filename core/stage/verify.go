package stage

import (
	"path/filepath"

	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/verify"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Verify is the stage that keeps a wrong model from being published.
var Verify = func() *Definition {
	d := define("verify", "Runs what the last encode wrote beside the model it came from, and fails if they differ.", runVerify)
	d.AfterEncode = true
	return d
}()

func runVerify(j *job.Job, options verify.Options) error {
	for _, path := range []string{options.Inputs, options.Expect} {
		if path == "" {
			continue
		}
		if err := j.Reads(path); err != nil {
			return err
		}
	}
	history, path, err := j.ReadBack()
	if err != nil {
		return err
	}
	steps := make([]verify.Step, len(history))
	for i, step := range history {
		steps[i] = verify.Step{
			Stage: step.Stage, Effect: step.Effect, Dialect: step.Model.Dialect(),
			Load: func() (*ir.Model, error) { return j.Examine(step.Model) },
		}
	}
	report, err := verify.Run(j.Env(), steps, options)
	if err != nil {
		return err
	}
	if result := j.Result(); result.VerifyError == nil || *result.VerifyError < report.Error {
		result.VerifyError = &report.Error
	}
	return j.Report(about(filepath.Base(path), report.Remarks)...)
}

// about names the file in each remark, since a job may verify several.
func about(file string, remarks diag.List) diag.List {
	for i := range remarks {
		remarks[i].Item = file
	}
	return remarks
}

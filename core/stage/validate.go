package stage

import (
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/sdk/option"
)

// Validate is the stage that turns a fault that only stops a model from running into an error.
var Validate = define("validate", "Fails unless the model is sound and fit to run, and lists every fault.",
	func(j *job.Job, _ option.None) error {
		j.Validate()
		return nil
	})

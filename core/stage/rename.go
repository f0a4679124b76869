package stage

import (
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/transform/rename"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Rename is the stage that gives a model the names that its callers expect.
var Rename = define("rename", "Renames inputs and outputs.", func(j *job.Job, options rename.Options) error {
	return j.Transform(func(m *ir.Model) (job.Effect, error) {
		renamed, err := rename.Apply(j.Env(), m, options)
		return job.Effect{Renamed: renamed}, err
	})
})

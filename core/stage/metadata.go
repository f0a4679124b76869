package stage

import (
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/transform/metadata"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Metadata is the stage that labels a model.
var Metadata = define("metadata", "Sets or strips metadata and doc strings.", func(j *job.Job, options metadata.Options) error {
	// A model need not be fit to run to be labelled. But another dialect may keep its own facts in
	// these fields, so it is lowered first.
	change := j.Edit
	if j.Model().Dialect() != ir.Standard {
		change = j.Transform
	}
	return change(func(m *ir.Model) (job.Effect, error) { return job.Effect{}, metadata.Apply(j.Env(), m, options) })
})

package stage

import (
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/transform/weights"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Weights is the stage that puts edited weights back.
var Weights = define("weights", "Replaces weights by those of the same names, types and shapes in another file.",
	func(j *job.Job, options weights.Options) error {
		loaded, err := j.Load(options.Path, options.Format, nil)
		if err != nil {
			return err
		}
		source, err := loaded.Parse()
		if err != nil {
			return err
		}
		return j.Edit(func(m *ir.Model) (job.Effect, error) {
			return job.Effect{Changed: true}, weights.Apply(j.Env(), m, source, options)
		})
	})

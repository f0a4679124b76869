package stage

import (
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/transform/shapes"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Shapes is the stage that sets the dimensions of the inputs.
var Shapes = define("shapes", "Sets dimensions of the inputs to sizes or names, and infers all other shapes.", setShapes)

func setShapes(j *job.Job, o shapes.Options) error {
	lowering := job.Options{}
	if len(o.Inputs) > 0 {
		lowering["input_shapes"] = o.Inputs
	}
	if o.Batch != nil {
		lowering["batch"] = o.Batch
	}
	effect := job.Effect{Interface: len(lowering) > 0}
	// A dialect's own translation bakes in no size that it is told about first.
	if effect.Interface && j.Model().Dialect() != ir.Standard {
		if taken, err := j.SetLowerOptions(lowering, effect); taken || err != nil {
			return err
		}
	}
	return j.Transform(func(m *ir.Model) (job.Effect, error) { return effect, shapes.Apply(j.Env(), m, o) })
}

package stage

import (
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/transform/quantize"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Quantize is the stage that makes a model int8.
var Quantize = define("quantize", "Quantises weights to int8 per channel, and activations too if given samples.",
	func(j *job.Job, options quantize.Options) error {
		var found quantize.Options
		for _, pattern := range options.Calibration {
			files, err := j.Glob(pattern)
			if err != nil {
				return err
			}
			found.Calibration = append(found.Calibration, files...)
		}
		return j.Transform(func(m *ir.Model) (job.Effect, error) {
			effect := job.Effect{Tolerance: found.Tolerance(), Sample: found.Sample(m)}
			return effect, quantize.Apply(j.Env(), m, found)
		})
	})

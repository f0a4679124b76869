package stage

import (
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/transform/float16"
)

// Float16 is the stage that halves a model's precision.
var Float16 = rewrite("float16", "Converts weights and arithmetic to float16, except what would overflow.",
	float16.Apply, job.Effect{Tolerance: float16.Tolerance})

package stage

import (
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/transform/simplify"
)

// Simplify makes the graph smaller and keeps its results.
var Simplify = rewrite("simplify", "Folds constants and shape arithmetic, removes what is not needed, and fuses layers.",
	simplify.Apply, job.Effect{})

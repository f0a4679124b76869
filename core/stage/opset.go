package stage

import (
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/transform/opset"
)

// Opset is the stage that changes the version of the standard operators.
var Opset = rewrite("opset", "Moves the model to another opset with the same meaning, or lists every node that cannot go.",
	opset.Apply, job.Effect{})

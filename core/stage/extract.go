package stage

import (
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/transform/extract"
)

// Extract is the stage that cuts a model down. Values keep their names, so verify can find them.
var Extract = rewrite("extract", "Cuts out the part of the model between some of its values.",
	extract.Apply, job.Effect{Interface: true})

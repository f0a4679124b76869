package stage

import (
	"maps"

	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/sdk/option"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

type encodeOptions struct {
	Path   string `json:"path" format:"path" required:"true" doc:"The file to write. Any companions go beside it."`
	Format string `json:"format" doc:"The format, if the path's extension does not tell it."`
}

// Encode is the stage that gives a job its outputs.
var Encode = &Definition{
	Name:   "encode",
	Doc:    "Writes the model, translated if the format needs it. The model flows on unchanged.",
	Schema: option.Of[encodeOptions],
	Calls:  []pluginpb.Method{pluginpb.Encode, pluginpb.Raise},
	bind: func(options job.Options) (job.Stage, error) {
		options = maps.Clone(options)
		path, format := take(options, "path"), take(options, "format")
		return job.Stage{
			Prepare: func(j *job.Job) { j.WarmWriter(format, path) },
			Run:     func(j *job.Job) error { return j.Encode(path, format, options) },
		}, nil
	},
}

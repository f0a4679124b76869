package stage

import (
	"maps"

	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/sdk/option"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

type decodeOptions struct {
	Format string `json:"format" doc:"The format, if the file's extension and content do not tell it."`
}

// Decode is the first stage of every pipeline.
var Decode = &Definition{
	Name:   "decode",
	Doc:    "Reads the input. A second decode reads back what the last encode wrote.",
	Schema: option.Of[decodeOptions],
	Calls:  []pluginpb.Method{pluginpb.Decode, pluginpb.Lower},
	bind: func(options job.Options) (job.Stage, error) {
		options = maps.Clone(options)
		format := take(options, "format")
		return job.Stage{Run: func(j *job.Job) error { return j.Decode(format, options) }}, nil
	},
}

// Package stage owns the stages that a pipeline can name. Each is one small file with its options
// and what it calls.
package stage

import (
	"encoding/json"
	"slices"

	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/option"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// All lists the stages, in the order in which the manual shows them.
var All = []*Definition{
	Decode,
	Validate,
	Simplify,
	Float16,
	Quantize,
	Extract,
	Rename,
	Metadata,
	Weights,
	Opset,
	Shapes,
	Encode,
	Verify,
}

// Definition is one kind of stage.
type Definition struct {
	Name string
	Doc  string // one sentence
	// Schema declares the stage's own options.
	Schema func() *option.Schema
	// Calls are the plugin calls whose options the stage takes as well.
	Calls []pluginpb.Method
	// AfterEncode says that the stage works on what an earlier encode wrote.
	AfterEncode bool

	bind func(job.Options) (job.Stage, error)
}

// Names returns the names of all stages.
func Names() []string {
	names := make([]string, len(All))
	for i, d := range All {
		names[i] = d.Name
	}
	return names
}

// Lookup returns the stage of that name, or nil.
func Lookup(name string) *Definition {
	if i := slices.IndexFunc(All, func(d *Definition) bool { return d.Name == name }); i >= 0 {
		return All[i]
	}
	return nil
}

// Bind returns the stage with its options, which must have passed their declarations.
func (d *Definition) Bind(options job.Options) (job.Stage, error) {
	stage, err := d.bind(options)
	stage.Name = d.Name
	return stage, err
}

// define makes a stage whose options are of type O.
func define[O any](name, doc string, run func(*job.Job, O) error) *Definition {
	return &Definition{Name: name, Doc: doc, Schema: option.Of[O], bind: func(options job.Options) (job.Stage, error) {
		data, err := json.Marshal(options)
		if err != nil {
			return job.Stage{}, err
		}
		decoded, err := option.Decode[O](data)
		return job.Stage{Run: func(j *job.Job) error { return run(j, decoded) }}, err
	}}
}

// rewrite makes a stage of a transform. Effect tells verify what to allow for.
func rewrite[O any](name, doc string, apply func(transform.Env, *ir.Model, O) error, effect job.Effect) *Definition {
	return define(name, doc, func(j *job.Job, options O) error {
		return j.Transform(func(m *ir.Model) (job.Effect, error) { return effect, apply(j.Env(), m, options) })
	})
}

// take removes a stage's own text option from those that go on to plugins.
func take(options job.Options, name string) string {
	text, _ := options[name].(string)
	delete(options, name)
	return text
}

package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/stage"
	"github.com/pipeline/pipeline/core/storage"
	"github.com/pipeline/pipeline/internal/files"
	"github.com/pipeline/pipeline/sdk/diag"
)

// inputFlags are the flags of every command that reads a model.
type inputFlags struct {
	format, weights string
	options         []string
}

func (f *inputFlags) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.format, "from", "", "The input's `FORMAT`, if its extension and content do not tell it.")
	flags.StringVar(&f.weights, "weights", "", "The weights of a Caffe net: a `FILE`, a glob, or none.")
	flags.StringArrayVar(&f.options, "option", nil,
		"A decode option as `KEY=VALUE`, where VALUE is YAML; `pipeline stages` lists them. May repeat.")
}

// commandLine returns a pipeline that starts with the decode that the flags describe.
func (f *inputFlags) commandLine(ctx context.Context, engine *job.Engine) (*config.CommandLine, error) {
	line, err := config.NewCommandLine(ctx, engine)
	if err == nil {
		line.Add(stage.Decode, map[string]string{"format": f.format, "weights": f.weights}, "--option", f.options)
	}
	return line, err
}

// spec returns the job that takes the file at path through a command line's stages.
func (a *app) spec(engine *job.Engine, line *config.CommandLine, path string) (job.Spec, error) {
	plan, err := line.Plan()
	if err != nil {
		return job.Spec{}, usage(err)
	}
	spec := job.Spec{Force: a.settings.Force}
	if spec.Input, err = files.Abs(path); err != nil {
		return spec, err
	}
	steps := plan.For(config.Input{Path: spec.Input, Name: engine.Stem(path), Dir: "."})
	if storage.IsRemote(path) || steps.IsRemote() {
		return spec, usage(diag.Errorf("usage", "only a pipeline file can name objects in S3").WithHint("write one with `pipeline init`"))
	}
	spec.Stages, err = steps.Bind()
	return spec, usage(err)
}

// finish shows a job's diagnostics, and returns the command's outcome.
func (a *app) finish(ctx context.Context, result *job.Result) error {
	if ctx.Err() != nil && result.Failed() {
		return ctx.Err()
	}
	a.console.Diagnostics(result.Input, result.Diagnostics)
	if result.Failed() {
		return exit{code: exitFailed}
	}
	return nil
}

// reading is one model that a command decodes and then works on.
type reading struct {
	flags           *inputFlags
	path            string
	weightsOptional bool // the command only looks at the model
	sharedOptions   bool // the flags serve another model too
}

// withModel decodes a model and calls use with its job, whose Model and Store last until use returns.
func (a *app) withModel(cmd *cobra.Command, engine *job.Engine, r reading, use func(*job.Job) error) error {
	line, err := r.flags.commandLine(cmd.Context(), engine)
	if err != nil {
		return err
	}
	spec, err := a.spec(engine, line, r.path)
	if err != nil {
		return err
	}
	spec.WeightsOptional, spec.SharedOptions = r.weightsOptional, r.sharedOptions
	spec.Stages = append(spec.Stages, job.Stage{Name: cmd.Name(), Run: use})
	result := engine.Run(cmd.Context(), spec)
	// Only validate promises to check weights, so only it must say that there were none.
	result.Diagnostics = slices.DeleteFunc(result.Diagnostics, func(d diag.Diagnostic) bool { return d.Code == "caffe.weights-unchecked" })
	return a.finish(cmd.Context(), result)
}

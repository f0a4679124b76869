// Package pipeline runs pipeline files from a Go program.
package pipeline

import (
	"context"
	"io"
	"os"

	"github.com/pipeline/pipeline/core/batch"
	"github.com/pipeline/pipeline/core/builtin"
	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
)

// Runner runs pipelines on this machine.
type Runner struct {
	// Log receives the log and each job's diagnostics as text. If it is nil they are dropped.
	Log io.Writer

	builtins []host.Builtin
}

// New returns a runner that knows these formats, besides any installed plugins.
//
// Each format is served by another process of the calling program, in which New does not return.
// So call New at the start of main, or of TestMain.
func New(formats ...*sdk.Format) *Runner { return &Runner{builtins: builtin.Register(formats...)} }

// Job is how one input fared.
type Job struct {
	Input       string
	Outputs     []string
	Skipped     bool      // it was up to date
	Diagnostics diag.List // it failed if Diagnostics.Fails()
}

// Run runs a pipeline file as `pipeline run` does, and returns its jobs in the order in which they
// ended. A job that fails is no error: that is for a mistake in the file, or the end of ctx.
func (r *Runner) Run(ctx context.Context, path string) ([]Job, error) {
	file, err := config.Read(path, os.LookupEnv)
	if err != nil {
		return nil, err
	}
	settings, err := config.LoadSettings(file, nil)
	if err != nil {
		return nil, err
	}
	log := r.Log
	if log == nil {
		log = io.Discard
	}
	b := &batch.Batch{File: file, Settings: settings, Console: console.New(log, settings.LogLevel, settings.LogFormat)}
	b.Engine = job.NewEngine(host.Config{Builtins: r.builtins, Listed: file.Plugins, Log: b.Console.Log})
	defer b.Engine.Close()
	var jobs []Job
	b.Observe = func(o *batch.Outcome) {
		jobs = append(jobs, Job{o.Input, o.Outputs, o.Status == batch.Skipped, o.Diagnostics})
	}
	_, err = b.Run(ctx)
	return jobs, err
}

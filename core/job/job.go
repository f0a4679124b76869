package job

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/core/publish"
	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// Spec says what a job does.
type Spec struct {
	Input  string // an absolute path
	Stages []Stage
	// Force lets an output's companion replace a file that differs from it.
	Force bool
	// Batched says that the stages serve many inputs, which may be of several formats.
	Batched bool
	// SharedOptions says that decode options which do not apply to the input are meant for another one.
	SharedOptions bool
	// WeightsOptional says that the stages only look at the model.
	WeightsOptional bool
	// Progress, if not nil, is told of each lot of bytes that the job handles.
	Progress func(bytes int64)
	// Source, if not nil, supplies input files that are not on this machine yet.
	Source Source
}

// Source brings files to where a job looks for them.
type Source interface {
	// Fetch brings what was read or looked for, and reports whether any of it was missing.
	Fetch(ctx context.Context, read []string, searched []*pluginpb.Search) (bool, error)
}

// Stage is one step of a job.
type Stage struct {
	Name string
	Run  func(*Job) error
	// Prepare, if not nil, is called before any stage runs, to start the plugins that this one needs.
	Prepare func(*Job)
}

// Job is one input on its way through the stages, which work through its methods.
type Job struct {
	engine    *Engine
	ctx       context.Context
	spec      Spec
	workspace string
	store     *ir.Store
	outputs   *publish.Transaction
	result    *Result
	// undeclared is true if an input or output of a decoded model came without its type or shape.
	// Later models may then lack those too.
	undeclared bool

	stage     string // the one that is running
	history   []Step
	written   *written
	lowerings []*lowering
	read      map[string]*pluginpb.File
	// encodeOptions says of each option of an encode stage whether any call took it. It is nil until such a stage runs.
	encodeOptions map[string]bool
}

// Stage takes one input through its stages. If it passes, its outputs wait for [Engine.Publish].
func (e *Engine) Stage(ctx context.Context, spec Spec) *Result {
	j := &Job{engine: e, ctx: ctx, spec: spec, outputs: e.Publisher.Begin(), read: map[string]*pluginpb.File{}}
	j.result = &Result{Input: spec.Input}
	j.outputs.Force = spec.Force
	j.outputs.IsInput = func(path string, info os.FileInfo) bool { return publish.Among(j.result.ReadPaths())(path, info) }
	if err := j.run(); err != nil {
		j.outputs.Discard()
		j.result.Crashed = errors.Is(err, host.ErrCrashed)
		j.result.Fail(j.stage, j.explain(err))
		return j.result
	}
	j.outputs.IsInput = publish.Among(j.result.ReadPaths()) // lets go of the job's models
	j.result.Transaction = j.outputs
	return j.result
}

func (j *Job) run() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = diag.Errorf("job.panic", "internal error in %s: %v\n%s", j.stage, cause, debug.Stack())
		}
	}()
	for _, stage := range j.spec.Stages {
		if stage.Prepare != nil {
			stage.Prepare(j)
		}
	}
	if j.workspace, err = j.engine.NewWorkspace(); err != nil {
		return err
	}
	defer j.engine.EndWorkspace(j.workspace)
	j.store = ir.NewStore(j.ctx, j.workspace, j.spec.Progress)
	defer j.store.Close()

	for _, stage := range j.spec.Stages {
		j.stage = stage.Name
		start := time.Now()
		err := stage.Run(j)
		j.result.Timings = append(j.result.Timings, Timing{stage.Name, time.Since(start).Seconds()})
		j.Log().Debug("stage ended", "took", time.Since(start))
		if err != nil {
			return err
		}
		if err := context.Cause(j.ctx); err != nil {
			return err
		}
	}
	return errors.Join(j.finishValidation(), j.checkOptionsUsed(), j.checkUnchanged())
}

// explain replaces an error with its cause, where the job can find one.
func (j *Job) explain(err error) error {
	if cause := context.Cause(j.ctx); cause != nil {
		return cause
	}
	if changed := j.checkUnchanged(); changed != nil {
		return changed
	}
	return j.blameImposter(err)
}

// Context is done when the job is cancelled or out of time.
func (j *Job) Context() context.Context { return j.ctx }

// Store reads the tensors of the job's models.
func (j *Job) Store() *ir.Store { return j.store }

// Log is the log of the running stage.
func (j *Job) Log() hclog.Logger {
	if j.spec.Batched {
		return j.engine.Log.Named(j.stage).With("input", j.spec.Input)
	}
	return j.engine.Log.Named(j.stage)
}

// Env is what a rewrite works with.
func (j *Job) Env() transform.Env { return transform.Env{Context: j.ctx, Store: j.store, Log: j.Log()} }

// Result is the job's result so far, to which a stage may add.
func (j *Job) Result() *Result { return j.result }

// Report logs remarks and keeps warnings. It returns the rest as an error, or nil.
func (j *Job) Report(diagnostics ...diag.Diagnostic) error {
	var faults diag.List
	for _, d := range diagnostics {
		switch d.Severity {
		case diag.Info:
			j.Log().Info(d.Error())
		case diag.Warning:
			j.result.Diagnostics = append(j.result.Diagnostics, d)
		default:
			faults = append(faults, d)
		}
	}
	return faults.Err()
}

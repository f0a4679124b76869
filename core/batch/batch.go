// Package batch owns a pipeline's run over many inputs: matching them, skipping what is up to
// date, running the rest in parallel, and reporting how it went.
package batch

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/publish"
	"github.com/pipeline/pipeline/core/storage"
)

// Batch is one run of a pipeline file.
type Batch struct {
	Engine   *job.Engine
	File     *config.File
	Settings config.Settings
	Console  *console.Console
	// DryRun says to find out what would run, and change nothing.
	DryRun bool
	// Observe, if not nil, is given each job's outcome, one at a time.
	Observe func(*Outcome)

	storage storage.Storage
	names   realNames
	plan    *config.Plan
	state   *state
	program string // a hash of the executables
	run     string // the name of a run that several machines share
	// mayPublish, if not nil, is asked once a job's outputs are staged, and before its record is saved.
	mayPublish func(context.Context) error
}

// Refusal is a fault of the pipeline as a whole, found before any job ran.
type Refusal struct{ Cause error }

func (r Refusal) Error() string { return r.Cause.Error() }

func (r Refusal) Unwrap() error { return r.Cause }

// Run runs every job that is not up to date, on this machine. A job's failure is in the summary,
// and is no error. If ctx ends, Run returns the summary so far with the cause.
func (b *Batch) Run(ctx context.Context) (*Summary, error) {
	summary := NewSummary(b.File.Path, b.Settings)
	var err error
	if b.plan, err = b.File.Plan(ctx, b.Engine); err != nil {
		return nil, Refusal{err}
	}
	shelf, err := openEmbedded(b.Settings.State, b.File.Path, b.DryRun, b.Console.Log)
	if err != nil {
		return nil, Refusal{err}
	}
	defer shelf.close()
	if err := b.remember(ctx, shelf); err != nil {
		return nil, err
	}
	tasks, err := b.tasks(ctx)
	if err != nil {
		return nil, Refusal{err}
	}
	progress := b.Console.StartProgress(len(tasks))
	b.execute(ctx, tasks, progress, func(o *Outcome) { b.Announce(o, summary, progress) })
	progress.Stop()
	summary.Finish(len(tasks))
	inputs := make([]string, len(tasks))
	for i, t := range tasks {
		inputs[i] = t.Path
	}
	return summary, errors.Join(context.Cause(ctx), b.WriteReports(ctx, summary, inputs...))
}

// remember sets the run's state, and with its help the hash of this executable and each plugin's.
func (b *Batch) remember(ctx context.Context, shelf shelf) error {
	b.state = &state{shelf: shelf, storage: &b.storage, log: b.Console.Log, readOnly: b.DryRun}
	executables, err := b.Engine.Host.Executables()
	hashes := make([]string, len(executables))
	for i, path := range executables {
		hashes[i] = b.state.hashProgram(ctx, path)
	}
	b.program = hashOf(hashes)
	return err
}

// mend completes what a killed run was publishing, so that skipping sees whole outputs.
func (b *Batch) mend(tasks []task) {
	mended := map[string]bool{}
	for _, t := range tasks {
		for _, path := range t.Outputs {
			folder := filepath.Dir(path)
			if mended[folder] || storage.IsRemote(folder) {
				continue
			}
			mended[folder] = true
			var err error
			if owner := b.Engine.Publisher.Owner; owner != "" {
				err = publish.Revoke(folder, owner)
			}
			if err = errors.Join(err, b.Engine.Publisher.Mend(folder)); err != nil {
				b.Console.Log.Warn("cannot mend what a killed run left", "folder", folder, "error", err)
			}
		}
	}
}

// Announce shows a job's outcome, and adds it to the summary.
func (b *Batch) Announce(o *Outcome, summary *Summary, progress *console.Progress) {
	progress.Jobs.Add(1)
	b.Console.Diagnostics(o.Input, o.Diagnostics)
	if o.Status == Done && !progress.Shown() {
		b.Console.Log.Info("done", "input", console.Path(o.Input), "outputs", len(o.Outputs))
	}
	if b.Observe != nil {
		b.Observe(o)
	}
	summary.Add(o)
}

// WriteReports writes the report and the metrics that the settings ask for, but not over the inputs.
func (b *Batch) WriteReports(ctx context.Context, summary *Summary, inputs ...string) error {
	var failures error
	ctx, inputs = context.WithoutCancel(ctx), append(inputs, b.File.Path)
	if path := b.Settings.Report; path != "" && !b.DryRun {
		failures = b.storage.WriteFile(ctx, path, summary.writeReport, inputs...)
	}
	if path := b.Settings.Metrics; path != "" && !b.DryRun {
		failures = errors.Join(failures, b.storage.WriteFile(ctx, path, summary.writeMetrics, inputs...))
	}
	return failures
}

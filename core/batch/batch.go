// Package batch owns a pipeline's run over many inputs: matching them, skipping what is up to
// date, running the rest in parallel, and reporting how it went.
package batch

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/publish"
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
}

// Refusal is a fault of the pipeline as a whole, found before any job ran.
type Refusal struct{ error }

func (r Refusal) Unwrap() error { return r.error }

// Run runs every job that is not up to date. A job's failure is in the summary, and is no error.
// If ctx ends, Run returns the summary so far with the cause.
func (b *Batch) Run(ctx context.Context) (*Summary, error) {
	start := time.Now()
	plan, err := b.File.Plan(ctx, b.Engine)
	if err != nil {
		return nil, Refusal{err}
	}
	state, err := openState(b.Settings.State, b.File.Path, b.DryRun, b.Console.Log)
	if err != nil {
		return nil, Refusal{err}
	}
	defer state.close()
	work, err := newWork(ctx, b.Engine, plan, state)
	if err != nil {
		return nil, Refusal{err}
	}
	if !b.DryRun {
		b.mend(work)
	}
	summary := &Summary{Pipeline: b.File.Path, Started: start, keepAll: b.Settings.Report != ""}
	err = b.execute(ctx, work, state, summary)
	summary.Seconds = time.Since(start).Seconds()
	if b.DryRun {
		return summary, err
	}
	return summary, errors.Join(err, b.writeReports(summary, work))
}

// mend completes what a killed run was publishing, so that skipping sees whole outputs.
func (b *Batch) mend(work *work) {
	mended := map[string]bool{}
	for path := range work.writers {
		if folder := filepath.Dir(path); !mended[folder] {
			mended[folder] = true
			if err := publish.Mend(folder); err != nil {
				b.Console.Log.Warn("cannot mend what a killed run left", "folder", folder, "error", err)
			}
		}
	}
}

func (b *Batch) writeReports(summary *Summary, work *work) error {
	var failures error
	inputs := func() []string {
		paths := []string{b.File.Path}
		for _, in := range work.inputs {
			paths = append(paths, in.Path)
		}
		return paths
	}
	if path := b.Settings.Report; path != "" {
		failures = publish.File(path, summary.writeReport, inputs()...)
	}
	if path := b.Settings.Metrics; path != "" {
		failures = errors.Join(failures, publish.File(path, summary.writeMetrics, inputs()...))
	}
	return failures
}

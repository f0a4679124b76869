package batch

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/sdk/diag"
)

// groupSize is the most jobs whose outputs are synced together. A group is whatever has finished
// while the one before it was being published.
const groupSize = 256

// execution is the jobs of one run on their way: workers stage them, and one goroutine publishes.
type execution struct {
	*Batch
	work     *work
	state    *state
	program  string
	workers  int
	progress *console.Progress
}

// attempt is a job that has been skipped, has failed, or has its outputs staged.
type attempt struct {
	*Outcome
	record *record // to save, if not nil
}

func (b *Batch) execute(ctx context.Context, work *work, state *state, summary *Summary) error {
	program, err := b.Engine.Host.Fingerprint()
	if err != nil {
		return err
	}
	e := &execution{Batch: b, work: work, state: state, program: program}
	e.workers = min(cmp.Or(b.Settings.Jobs, runtime.GOMAXPROCS(0)), len(work.inputs))
	e.progress = b.Console.StartProgress(len(work.inputs))
	defer e.progress.Stop()

	attempts := make(chan attempt, groupSize)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range e.workers {
		workers.Go(func() {
			for i := next.Add(1) - 1; int(i) < len(work.inputs) && ctx.Err() == nil; i = next.Add(1) - 1 {
				if a := e.attempt(ctx, work.inputs[i]); ctx.Err() == nil || !a.Failed() {
					attempts <- a
				}
			}
		})
	}
	go func() {
		workers.Wait()
		close(attempts)
	}()
	for first := range attempts {
		group := []attempt{first}
		for len(group) < groupSize && len(attempts) > 0 {
			group = append(group, <-attempts)
		}
		e.publish(group)
		for _, a := range group {
			e.announce(a.Outcome)
			summary.add(a.Outcome)
		}
	}
	summary.NotRun = len(work.inputs) - summary.total()
	return context.Cause(ctx)
}

func (e *execution) attempt(ctx context.Context, in config.Input) attempt {
	a := attempt{Outcome: &Outcome{Result: &job.Result{Input: in.Path}}}
	if err := e.try(ctx, in, &a); err != nil {
		if a.Transaction != nil {
			a.Transaction.Discard()
			a.Transaction = nil
		}
		a.Fail("", err)
	}
	return a
}

func (e *execution) try(ctx context.Context, in config.Input, a *attempt) (err error) {
	steps := e.work.plan.For(in)
	fresh := &record{Program: e.program}
	if fresh.Steps, err = hashSteps(steps); err != nil {
		return err
	}
	if e.skip(in, fresh, a) {
		return nil
	}
	if e.DryRun {
		a.Status = Pending
		for _, output := range steps.Outputs() {
			a.Outputs = append(a.Outputs, output.Path)
		}
		return nil
	}
	spec := job.Spec{Input: in.Path, Force: e.Settings.Force, Batched: len(e.work.inputs) > 1}
	spec.Progress = func(bytes int64) { e.progress.Bytes.Add(bytes) }
	if spec.Stages, err = steps.Bind(); err != nil {
		return err
	}
	a.Result = e.stage(ctx, spec)
	if a.Crashed && e.workers > 1 && ctx.Err() == nil {
		e.Console.Log.Warn("a plugin died, so the job is tried again with one of its own", "input", in.Path)
		a.Result = e.stage(host.Alone(ctx), spec)
	}
	e.work.guard(a.ReadPaths())
	if a.Failed() {
		return nil
	}
	e.work.protect(e.Engine, a.Result, e.state)
	if err := fresh.complete(a.Result); err != nil {
		return err
	}
	a.record = fresh
	return nil
}

// skip reports whether the job is up to date, and otherwise notes why it must run.
func (e *execution) skip(in config.Input, fresh *record, a *attempt) bool {
	if e.Settings.Force {
		a.Reason = "it is forced"
		return false
	}
	last := e.state.record(in.Path)
	var touched bool
	if a.Reason, touched = last.staleness(fresh); a.Reason != "" {
		return false
	}
	a.Status, a.Outputs = Skipped, paths(last.Outputs)
	e.work.guard(paths(last.Read))
	if touched {
		a.record = last
	}
	return true
}

func (e *execution) stage(ctx context.Context, spec job.Spec) *job.Result {
	if timeout := time.Duration(e.Settings.Timeout); timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout,
			diag.Errorf("job.timeout", "the job took over %v", timeout).WithHint("raise `timeout`"))
		defer cancel()
	}
	return e.Engine.Stage(ctx, spec)
}

// publish saves records before the outputs are renamed, so that a kill cannot leave a file that the
// state does not know to be ours. A record is never believed unless its outputs are there.
func (e *execution) publish(group []attempt) {
	records := map[string]*record{}
	var staged []*job.Result
	for _, a := range group {
		if a.record != nil {
			records[a.Input] = a.record
		}
		if a.Transaction != nil {
			staged = append(staged, a.Result)
		}
	}
	e.state.save(records)
	if len(staged) == 0 {
		return
	}
	e.Engine.Publish(staged...)
	for _, r := range records {
		r.restamp()
	}
	e.state.save(records)
}

func (e *execution) announce(o *Outcome) {
	switch {
	case o.Failed():
		o.Status = Failed
	case o.Status == "":
		o.Status = Done
	}
	e.progress.Jobs.Add(1)
	e.Console.Diagnostics(o.Input, o.Diagnostics)
	if o.Status == Done && !e.progress.Shown() {
		e.Console.Log.Info("done", "input", console.Path(o.Input), "outputs", len(o.Outputs))
	}
	if e.Observe != nil {
		e.Observe(o)
	}
}

package batch

import (
	"cmp"
	"context"
	"io/fs"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/storage"
	"github.com/pipeline/pipeline/sdk/diag"
)

// Outputs are synced in groups: of the jobs that finish within groupWait of the first, up to groupSize.
const (
	groupSize = 256
	groupWait = 50 * time.Millisecond
)

// execution is jobs on their way: workers stage them, and one goroutine publishes.
type execution struct {
	*Batch
	workers  int
	progress *console.Progress
	// read has the key of each file that a job may write, and says whether a job has read it.
	read map[uint64]*atomic.Bool
}

// attempt is a job that has been skipped, has failed, or has its outputs staged.
type attempt struct {
	*Outcome
	record *record // to save, if not nil
}

// execute runs tasks until ctx ends, and gives report each outcome, one at a time.
func (b *Batch) execute(ctx context.Context, tasks []task, progress *console.Progress, report func(*Outcome)) {
	e := &execution{Batch: b, progress: progress, read: map[uint64]*atomic.Bool{}}
	e.workers = min(cmp.Or(b.Settings.Jobs, runtime.GOMAXPROCS(0)), len(tasks))
	for _, t := range tasks {
		for _, path := range t.Outputs {
			e.read[e.key(path)] = new(atomic.Bool)
		}
	}
	if !b.DryRun {
		b.mend(tasks)
	}
	attempts := make(chan attempt, groupSize)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range e.workers {
		workers.Go(func() {
			for i := next.Add(1) - 1; int(i) < len(tasks) && ctx.Err() == nil; i = next.Add(1) - 1 {
				if a := e.attempt(ctx, tasks[i]); ctx.Err() == nil || !a.Failed() {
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
		group := gather(first, attempts)
		e.publish(ctx, group)
		for _, a := range group {
			report(a.settle())
		}
	}
}

func gather(first attempt, attempts <-chan attempt) []attempt {
	group := []attempt{first}
	for deadline := time.After(groupWait); len(group) < groupSize; {
		select {
		case a, more := <-attempts:
			if !more {
				return group
			}
			group = append(group, a)
		case <-deadline:
			return group
		}
	}
	return group
}

func (e *execution) attempt(ctx context.Context, t task) attempt {
	steps := e.plan.For(t.Input)
	fresh := record{Program: e.program, Steps: hashOf(steps), Run: e.run}
	a := e.consult(ctx, t, &fresh)
	switch {
	case a.Status != "":
		return a
	case e.DryRun:
		a.Status = Pending
		for _, output := range steps.Outputs() {
			a.Outputs = append(a.Outputs, output.Path)
		}
		return a
	}
	a.Result, a.record = e.perform(ctx, t, steps, fresh)
	conflict := slices.ContainsFunc(a.Diagnostics, func(d diag.Diagnostic) bool { return d.Code == storage.ConflictCode })
	if (conflict || a.Crashed && e.workers > 1) && ctx.Err() == nil {
		e.Console.Log.Warn("the job is tried once more, alone", "input", console.Path(t.Path))
		a.Result, a.record = e.perform(host.Alone(ctx), t, steps, fresh)
	}
	return a
}

// consult gives a job a status if the state shows that it need not run, and otherwise a reason.
func (e *execution) consult(ctx context.Context, t task, fresh *record) attempt {
	a := attempt{Outcome: &Outcome{Result: &job.Result{Input: t.Path}}}
	last := e.state.record(ctx, t.Path)
	resumed := last != nil && last.Run != "" && last.Run == e.run // a worker did it, and was lost before it said so
	if e.Settings.Force && !resumed {
		a.Reason = "it is forced"
		return a
	}
	var touched bool
	if a.Reason, touched = last.staleness(ctx, &e.storage, fresh); a.Reason != "" {
		return a
	}
	a.Status, a.Outputs = Skipped, paths(last.Outputs)
	if resumed {
		a.Status = Done
	}
	if touched {
		a.record = last
	}
	e.noteRead(paths(last.Read))
	return a
}

// perform runs a job up to publishing. The record is nil if it failed.
func (e *execution) perform(ctx context.Context, t task, steps config.Steps, r record) (*job.Result, *record) {
	if timeout := time.Duration(e.Settings.Timeout); timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout,
			diag.Errorf("job.timeout", "the job took over %v", timeout).WithHint("raise `timeout`"))
		defer cancel()
	}
	var result *job.Result
	if storage.IsRemote(t.Path) || steps.IsRemote() {
		if result = e.runRemote(ctx, t, steps, &r); !result.Failed() {
			e.noteRead(paths(r.Read)) // the job itself knew the objects only by their mirror's paths
		}
	} else if result = e.stage(ctx, job.Spec{Input: t.Path}, t, steps); !result.Failed() {
		abandon(result, r.complete(result, nil))
	}
	if result.Failed() {
		return result, nil
	}
	return result, &r
}

// stage runs a job's stages, and extends its care for its own inputs to those of the whole run.
func (e *execution) stage(ctx context.Context, spec job.Spec, t task, steps config.Steps) *job.Result {
	var err error
	if spec.Stages, err = steps.Bind(); err != nil {
		return failed(t, err)
	}
	spec.Force, spec.Batched = e.Settings.Force, !t.Alone
	var reported atomic.Int64
	spec.Progress = func(bytes int64) {
		reported.Add(bytes)
		e.progress.Bytes.Add(bytes)
	}
	result := e.Engine.Stage(ctx, spec)
	var size int64
	for _, file := range result.Read {
		size += file.GetSize()
	}
	e.progress.Bytes.Add(max(size-reported.Load(), 0)) // a short call ends before it reports any
	e.noteRead(result.ReadPaths())
	if result.Transaction != nil && e.mayPublish != nil {
		abandon(result, e.mayPublish(ctx))
	}
	if outputs := result.Transaction; outputs != nil {
		ctx, own := context.WithoutCancel(ctx), outputs.IsInput
		outputs.Owned = func(path string) bool { return e.state.wrote(ctx, path) }
		outputs.IsInput = func(path string, info fs.FileInfo) bool { return own(path, info) || e.isInput(ctx, t, path) }
	}
	return result
}

// key stands for a file's real name, in a fraction of the memory.
func (e *execution) key(path string) uint64 { return xxh3.HashString(e.names.of(path)) }

func (e *execution) noteRead(paths []string) {
	for _, path := range paths {
		if read := e.read[e.key(path)]; read != nil {
			read.Store(true)
		}
	}
}

func (e *execution) isInput(ctx context.Context, t task, path string) bool {
	key := e.key(path)
	if read := e.read[key]; read != nil && read.Load() {
		return true
	}
	return slices.ContainsFunc(t.Guarded, func(guarded string) bool { return e.key(guarded) == key && !e.state.wrote(ctx, guarded) })
}

func failed(t task, err error) *job.Result {
	result := &job.Result{Input: t.Path}
	result.Fail("", err)
	return result
}

// abandon fails a job whose outputs are staged, unless err is nil.
func abandon(result *job.Result, err error) {
	if err != nil {
		result.Transaction.Discard()
		result.Transaction = nil
		result.Fail("publish", err)
	}
}

func (e *execution) publish(ctx context.Context, group []attempt) {
	records := map[string]*record{}
	var staged []*job.Result
	for _, a := range group {
		if a.Transaction != nil {
			staged, records[a.Input] = append(staged, a.Result), a.record
		}
	}
	e.state.claim(ctx, records)
	e.Engine.Publish(staged...)
	clear(records)
	for _, a := range group {
		if a.record != nil && !a.Failed() {
			a.record.restamp()
			records[a.Input] = a.record
		}
	}
	if e.mayPublish == nil || e.mayPublish(context.WithoutCancel(ctx)) == nil {
		e.state.save(ctx, records)
	}
}

// settle gives the outcome its final status, and its paths the form that people read.
func (a attempt) settle() *Outcome {
	if a.Failed() {
		a.Status = Failed
	}
	a.Status, a.Input = cmp.Or(a.Status, Done), storage.URL(a.Input)
	for i, path := range a.Outputs {
		a.Outputs[i] = storage.URL(path)
	}
	return a.Outcome
}

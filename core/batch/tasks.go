package batch

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/storage"
	"github.com/pipeline/pipeline/sdk/diag"
)

// maxClashes bounds how many clashes of outputs are listed. One wrong path makes thousands.
const maxClashes = 20

// task is one job of a run, with what it must know of the others.
type task struct {
	config.Input
	// Outputs are the files that it may write, companions included. No other task has any of them.
	Outputs []string `json:"outputs,omitempty"`
	// Guarded are those of them that may be inputs of the run. The job may write one only with the
	// bytes that it already has, or if the state shows that the pipeline wrote it.
	Guarded []string `json:"guarded,omitempty"`
	// Alone says that the run has no other job.
	Alone bool `json:"alone,omitempty"`

	// The real names of Path and Outputs, while the run is planned.
	realPath    string
	realOutputs []string
}

// tasks returns the run's jobs, unless their outputs clash with each other or with the inputs.
func (b *Batch) tasks(ctx context.Context) ([]task, error) {
	matched, err := b.match(ctx)
	if err != nil {
		return nil, err
	}
	tasks := make([]task, len(matched))
	othersWrite := map[string]bool{} // by real name
	for i, in := range matched {
		t := &tasks[i]
		t.Input, t.realPath = in, b.names.of(in.Path)
		if t.Outputs, err = mayWrite(ctx, b.Engine, b.plan.For(in)); err != nil {
			return nil, err
		}
		for _, path := range t.Outputs {
			name := b.names.of(path)
			t.realOutputs, othersWrite[name] = append(t.realOutputs, name), othersWrite[name] || name != t.realPath
		}
	}
	tasks, doubtful := b.dropOutputs(ctx, tasks, othersWrite)
	if err := clashes(tasks, othersWrite); err != nil {
		return nil, err
	}
	b.guard(tasks, doubtful)
	return tasks, nil
}

// mayWrite returns the files that a job's steps may write, companions included.
func mayWrite(ctx context.Context, engine *job.Engine, steps config.Steps) ([]string, error) {
	var paths []string
	for _, output := range steps.Outputs() {
		writer, err := engine.Writer(ctx, output.Format, output.Path)
		if err != nil {
			return nil, err
		}
		paths = append(append(paths, output.Path), job.Companions(writer, output.Path)...)
	}
	return paths, nil
}

// dropOutputs leaves out the outputs that a glob picked up. Doubtful are those that only their
// names mark as outputs: the state may have been lost, or they may be someone's own files.
func (b *Batch) dropOutputs(ctx context.Context, tasks []task, othersWrite map[string]bool) (kept []task, doubtful map[string]bool) {
	named, roots := map[string]bool{}, b.plan.OutputRoots()
	for _, pattern := range b.plan.Inputs {
		named[pattern.Path()] = true
	}
	for i, root := range roots {
		roots[i] = b.names.of(root)
	}
	doubtful = map[string]bool{}
	return slices.DeleteFunc(tasks, func(t task) bool {
		switch {
		case named[t.Path] || !slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(t.realPath, root) }):
			return false
		case b.state.wrote(ctx, t.Path):
			return true
		case othersWrite[t.realPath]:
			doubtful[t.realPath] = true
		}
		return doubtful[t.realPath]
	}), doubtful
}

func clashes(tasks []task, othersWrite map[string]bool) error {
	var faults diag.List
	writers := make(map[string]int, len(tasks))
	for i, t := range tasks {
		if othersWrite[t.realPath] || slices.Contains(t.realOutputs, t.realPath) {
			faults = append(faults, diag.Errorf("batch.overwrite", "this input is also an output, and no input is ever replaced").
				At(diag.Place{File: t.Path}).WithHint("write to another name or folder"))
		}
		for k, name := range t.realOutputs {
			if other, taken := writers[name]; taken && other != i {
				faults = append(faults, diag.Errorf("batch.clash", "%s and %s would both write %s",
					storage.URL(tasks[other].Path), storage.URL(t.Path), storage.URL(t.Outputs[k])).
					WithHint("put ${dir} and ${name} in the path, or exclude one of the two"))
				break
			}
			writers[name] = i
		}
		if len(faults) >= maxClashes {
			break
		}
	}
	return faults.Err()
}

// guard marks the outputs that are doubtful, and the companions that would land beside an input
// of the same name, whose job may not have read them yet.
func (b *Batch) guard(tasks []task, doubtful map[string]bool) {
	stem := func(path string) string { return filepath.Join(filepath.Dir(path), b.Engine.Stem(path)) }
	stems := make(map[string]int, len(tasks))
	for i, t := range tasks {
		stems[stem(t.realPath)] = i
	}
	for i := range tasks {
		t := &tasks[i]
		t.Alone = len(tasks) == 1
		for k, name := range t.realOutputs {
			if reader, beside := stems[stem(name)]; doubtful[name] || beside && reader != i {
				t.Guarded = append(t.Guarded, t.Outputs[k])
			}
		}
		t.realOutputs = nil
	}
}

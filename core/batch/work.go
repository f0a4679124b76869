package batch

import (
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/sdk/diag"
)

// maxConflicts bounds how many clashes of outputs are listed. One wrong path makes thousands.
const maxConflicts = 20

// work is the jobs of one run, whose outputs clash neither with each other nor with the inputs.
type work struct {
	plan    *config.Plan
	inputs  []config.Input
	writers map[string]int // each file that a job may write, to the job's place in inputs

	mu sync.Mutex
	// guarded is the files that some job reads, or that input matched and no state shows to be ours.
	guarded map[string]bool
	stems   map[string]bool // of the inputs, with their folders: a companion has its input's stem
}

func newWork(ctx context.Context, engine *job.Engine, plan *config.Plan, state *state) (*work, error) {
	matched, err := match(ctx, engine, plan)
	if err != nil {
		return nil, err
	}
	w := &work{plan: plan, writers: map[string]int{}, guarded: map[string]bool{}, stems: map[string]bool{}}
	outputs := make([][]string, len(matched))
	othersWrite := map[string]bool{}
	for i, in := range matched {
		if outputs[i], err = mayWrite(ctx, engine, plan.For(in)); err != nil {
			return nil, err
		}
		for _, path := range outputs[i] {
			othersWrite[path] = othersWrite[path] || path != in.Path
		}
	}
	named := map[string]bool{}
	for _, pattern := range plan.Inputs {
		named[pattern.Path()] = true
	}
	var faults diag.List
	for i, in := range matched {
		if !named[in.Path] && state.wrote(in.Path) {
			continue // an output that the glob picked up
		}
		w.guarded[in.Path] = true
		if !named[in.Path] && othersWrite[in.Path] {
			// Perhaps an output too, if the state was lost. Its job passes only by writing the same bytes.
			continue
		}
		faults = append(faults, w.add(engine, in, outputs[i], othersWrite[in.Path])...)
		if len(faults) >= maxConflicts {
			break
		}
	}
	return w, faults.Err()
}

func (w *work) add(engine *job.Engine, in config.Input, outputs []string, overwritten bool) diag.List {
	w.inputs = append(w.inputs, in)
	w.stems[stemPath(engine, in.Path)] = true
	if overwritten || slices.Contains(outputs, in.Path) {
		return diag.List{diag.Errorf("batch.overwrite", "this input is also an output, and no input is ever replaced").
			At(diag.Place{File: in.Path}).WithHint("write to another name or folder")}
	}
	for _, path := range outputs {
		if other, taken := w.writers[path]; taken && other != len(w.inputs)-1 {
			return diag.List{diag.Errorf("batch.clash", "%s and %s would both write %s",
				console.Path(w.inputs[other].Path), console.Path(in.Path), console.Path(path)).
				WithHint("put ${dir} and ${name} in the path, or exclude one of the two")}
		}
		w.writers[path] = len(w.inputs) - 1
	}
	return nil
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

func stemPath(engine *job.Engine, path string) string {
	return filepath.Join(filepath.Dir(path), strings.ToLower(engine.Stem(path)))
}

// guard notes files that a job reads, so that no other job replaces them.
func (w *work) guard(paths []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, path := range paths {
		if _, written := w.writers[path]; written {
			w.guarded[path] = true
		}
	}
}

// protect extends a job's care for its own inputs to those of the whole run.
func (w *work) protect(engine *job.Engine, result *job.Result, state *state) {
	own, mainFiles := result.Transaction.IsInput, map[string]bool{}
	for _, output := range result.Transaction.Outputs {
		mainFiles[output.Path] = true
	}
	result.Transaction.Owned = state.wrote
	result.Transaction.IsInput = func(path string, info fs.FileInfo) bool {
		w.mu.Lock()
		guarded := w.guarded[path]
		w.mu.Unlock()
		// A job that has not started yet may be going to read the companion beside its input.
		companion := !mainFiles[path] && w.stems[stemPath(engine, path)] && !state.wrote(path)
		return guarded || companion || own(path, info)
	}
}

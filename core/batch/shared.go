package batch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/core/publish"
	"github.com/pipeline/pipeline/core/storage"
	"github.com/pipeline/pipeline/sdk/diag"
)

// partSize returns how many of a run's jobs go into one part of its manifest. A worker starts its
// plugins anew for each part and runs one at a time, so parts should be large; to keep all workers
// busy they should be many. The square root serves both.
func partSize(jobs int) int {
	const largest = 500
	return min(int(math.Sqrt(float64(jobs)))+1, largest)
}

// Shared is one machine's view of a run that several share. The run's manifest and the pipeline's
// state are in a folder that all of them reach.
type Shared struct {
	batch *Batch
	shelf *folderShelf
}

// Share joins the run of that name.
func (b *Batch) Share(ctx context.Context, run string) (*Shared, error) {
	var err error
	if b.plan, err = b.File.Plan(ctx, b.Engine); err != nil {
		return nil, Refusal{err}
	}
	folder := b.Settings.State
	if roots := b.plan.OutputRoots(); folder == "" && len(roots) > 0 {
		folder = filepath.Join(roots[0], publish.HiddenPrefix+"state")
	} else if folder == "" {
		return nil, Refusal{diag.Errorf("batch.state", "a pipeline with no outputs needs a folder that its workers share").
			At(diag.Place{File: b.File.Path}).WithHint("name one with `state`")}
	}
	s := &Shared{b, &folderShelf{&b.storage, filepath.Join(folder, hashOf(b.File.Path))}}
	b.run = run
	return s, b.remember(ctx, s.shelf)
}

func (s *Shared) part(index int) string {
	return filepath.Join(s.shelf.root, fmt.Sprintf("manifest-%s-%d.json", s.batch.run, index))
}

// WriteManifest matches the inputs, and returns how many jobs there are in how many parts.
func (s *Shared) WriteManifest(ctx context.Context) (jobs, parts int, err error) {
	tasks, err := s.batch.tasks(ctx)
	if err != nil {
		return 0, 0, Refusal{err}
	}
	for part := range slices.Chunk(tasks, partSize(len(tasks))) {
		write := func(w io.Writer) error { return json.NewEncoder(w).Encode(part) }
		if err := s.batch.storage.WriteFile(ctx, s.part(parts), write); err != nil {
			return 0, 0, err
		}
		parts++
	}
	return len(tasks), parts, nil
}

// RunPart runs the jobs in one part of the manifest. Whoever tried that part before can no longer
// publish what it had staged.
func (s *Shared) RunPart(ctx context.Context, index int) ([]*Outcome, error) {
	b := s.batch
	data, err := b.storage.ReadFile(ctx, s.part(index))
	if err != nil {
		return nil, err
	}
	var tasks []task
	if err := json.Unmarshal(data, &tasks); err != nil {
		return nil, err
	}
	return s.runTasks(ctx, index, tasks), context.Cause(ctx)
}

func (s *Shared) runTasks(ctx context.Context, index int, tasks []task) (outcomes []*Outcome) {
	b := s.batch
	b.Engine.Publisher.Owner = fmt.Sprintf("%s-%d-", b.run, index)
	// A worker that was given up for lost may wake and start a job before it learns of that. While its
	// run lasts it writes what any other would, but later the pipeline may have changed.
	b.mayPublish = func(ctx context.Context) error {
		found, err := b.storage.Search(ctx, "", s.part(index))
		if err == nil && len(found) == 0 {
			return diag.Errorf("batch.ended", "the run has ended without this worker")
		}
		return err
	}
	b.execute(ctx, tasks, &console.Progress{}, func(o *Outcome) { outcomes = append(outcomes, o) })
	return outcomes
}

// RemoveManifest deletes the manifest's parts.
func (s *Shared) RemoveManifest(ctx context.Context, parts int) error {
	for index := range parts {
		if err := s.batch.storage.Remove(ctx, s.part(index)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}

// folderShelf keeps each value in a file or object of its own, so that machines need no lock.
type folderShelf struct {
	storage *storage.Storage
	root    string
}

func (s *folderShelf) path(table, key string) string {
	return filepath.Join(s.root, table, hashOf(key)+".json")
}

func (s *folderShelf) get(ctx context.Context, table, key string) []byte {
	data, _ := s.storage.ReadFile(ctx, s.path(table, key))
	return data
}

func (s *folderShelf) put(ctx context.Context, entries []entry) error {
	var writing errgroup.Group
	writing.SetLimit(8)
	for _, e := range entries {
		writing.Go(func() error {
			path := s.path(e.table, e.key)
			if storage.IsRemote(path) {
				return s.storage.WriteFile(ctx, path, func(w io.Writer) error {
					_, err := w.Write(e.value)
					return err
				})
			}
			// A torn value is no JSON, and so counts as absent.
			return errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, e.value, 0o666))
		})
	}
	return writing.Wait()
}

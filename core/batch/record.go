package batch

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/storage"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// record is all that a finished job depended on, and what it wrote.
type record struct {
	Program  string     `json:"program"`
	Steps    string     `json:"steps"`         // a hash of them
	Run      string     `json:"run,omitempty"` // if several machines shared it
	Read     []identity `json:"read"`
	Searched []search   `json:"searched,omitempty"`
	Outputs  []identity `json:"outputs,omitempty"`
}

type search struct {
	Folder  string   `json:"folder,omitempty"`
	Pattern string   `json:"pattern"`
	Found   []string `json:"found,omitempty"`
}

// complete adds the files of a job whose local outputs are staged. The mirror may be nil.
func (r *record) complete(result *job.Result, mirror *storage.Mirror) error {
	for _, file := range result.Read {
		id, err := identifyInput(file, mirror)
		if err != nil {
			return err
		}
		r.Read = append(r.Read, id)
	}
	for _, s := range result.Searched {
		found := make([]string, len(s.GetFound()))
		for i, path := range s.GetFound() {
			found[i] = mirror.Remote(path)
		}
		r.Searched = append(r.Searched, search{mirror.Remote(s.GetFolder()), mirror.Remote(s.GetPattern()), found})
	}
	for _, output := range result.Transaction.Outputs {
		for _, path := range output.Paths() {
			id, err := identify(filepath.Join(output.Staging, filepath.Base(path)))
			if err != nil {
				return err
			}
			id.Path = path
			r.Outputs = append(r.Outputs, id)
		}
	}
	return nil
}

// identifyInput identifies a file as the job read it.
func identifyInput(file *pluginpb.File, mirror *storage.Mirror) (identity, error) {
	if object, ok := mirror.Fetched(file.GetPath()); ok {
		return identityOf(object), nil
	}
	id, err := identify(file.GetPath())
	if err != nil {
		return id, err
	}
	now, err := stampOf(id.Path)
	if err != nil || now != id.Stamp || now.Size != file.GetSize() || now.Modified != file.GetModifiedUnixNanos() {
		return id, errors.Join(err, job.ErrChanged(id.Path))
	}
	return id, nil
}

// restamp takes the outputs' stamps again, since renaming changes them. One that is not the
// staged file keeps the old stamp, and is judged by its content next time.
func (r *record) restamp() {
	for i := range r.Outputs {
		old := &r.Outputs[i].Stamp
		if now, err := stampOf(r.Outputs[i].Path); err == nil && now.Size == old.Size && now.Modified == old.Modified {
			*old = now
		}
	}
}

// staleness says why a job with this record must run, or "" if it need not. Want has the program
// and steps of today. Touched is true if the record's stamps were brought up to date.
func (r *record) staleness(ctx context.Context, s *storage.Storage, want *record) (why string, touched bool) {
	switch {
	case r == nil:
		return "it has not run before, or failed", false
	case r.Steps != want.Steps:
		return "its stages or options changed", false
	case r.Program != want.Program:
		return "the program or a plugin changed", false
	}
	for _, past := range r.Searched {
		if found, err := s.Search(ctx, past.Folder, past.Pattern); err != nil || !slices.Equal(found, past.Found) {
			return "other files now match " + storage.URL(storage.Resolve(past.Folder, past.Pattern)), false
		}
	}
	for _, list := range [][]identity{r.Read, r.Outputs} {
		for i := range list {
			same, restamped := list[i].holds(ctx, s)
			if !same {
				return storage.URL(list[i].Path) + " changed or is gone", false
			}
			touched = touched || restamped
		}
	}
	return "", touched
}

func paths(ids []identity) []string {
	list := make([]string, len(ids))
	for i, id := range ids {
		list[i] = id.Path
	}
	return list
}

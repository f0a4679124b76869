package batch

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/internal/files"
)

// record is all that a finished job depended on, and what it wrote.
type record struct {
	Program  string     `json:"program"`
	Steps    string     `json:"steps"` // a hash of them
	Read     []identity `json:"read"`
	Searched []search   `json:"searched,omitempty"`
	Outputs  []identity `json:"outputs,omitempty"`
}

type search struct {
	Folder  string   `json:"folder,omitempty"`
	Pattern string   `json:"pattern"`
	Found   []string `json:"found,omitempty"`
}

func hashSteps(steps config.Steps) (string, error) {
	data, err := json.Marshal(steps)
	return fmt.Sprintf("%x", xxh3.Hash128(data).Bytes()), err
}

// complete adds the files of a job whose outputs are staged.
func (r *record) complete(result *job.Result) error {
	for _, file := range result.Read {
		id, err := identify(file.GetPath())
		if err != nil {
			return err
		}
		now, err := stampOf(id.Path)
		if err != nil || now != id.Stamp || now.Size != file.GetSize() || now.Modified != file.GetModifiedUnixNanos() {
			return errors.Join(err, job.ErrChanged(id.Path))
		}
		r.Read = append(r.Read, id)
	}
	for _, s := range result.Searched {
		r.Searched = append(r.Searched, search{s.GetFolder(), s.GetPattern(), s.GetFound()})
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
func (r *record) staleness(want *record) (why string, touched bool) {
	switch {
	case r == nil:
		return "it has not run before, or failed", false
	case r.Steps != want.Steps:
		return "its stages or options changed", false
	case r.Program != want.Program:
		return "the program or a plugin changed", false
	}
	for _, s := range r.Searched {
		if found, err := files.Search(s.Folder, s.Pattern); err != nil || !slices.Equal(found, s.Found) {
			return "other files now match " + console.Path(files.Resolve(s.Folder, s.Pattern)), false
		}
	}
	for _, list := range [][]identity{r.Read, r.Outputs} {
		for i := range list {
			same, restamped := list[i].holds()
			if !same {
				return console.Path(list[i].Path) + " changed or is gone", false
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

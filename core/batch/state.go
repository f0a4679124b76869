package batch

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/pipeline/pipeline/core/storage"
)

// The tables of the state. Their values are JSON, and may gain fields. Any other change of form needs
// new names here, and a migration.
const (
	jobsTable     = "jobs-1"     // an input, to its job's record
	writtenTable  = "written-1"  // an output, to the identities that the pipeline gave it
	programsTable = "programs-1" // an executable's path with its stamp, to its hash
)

// shelf is where a state is kept.
type shelf interface {
	// get returns nil for a value that is absent or cannot be read.
	get(ctx context.Context, table, key string) []byte
	put(ctx context.Context, entries []entry) error
}

type entry struct {
	table, key string
	value      []byte
}

// state is what a pipeline remembers between runs. It only saves time, so a state that cannot be
// read or written is an empty one.
type state struct {
	shelf    shelf
	storage  *storage.Storage
	log      hclog.Logger
	readOnly bool
}

// lookup is strict, since a record with a damaged key would seem to depend on less than it does.
func lookup[T any](ctx context.Context, s *state, table, key string) (value T) {
	decoder := json.NewDecoder(bytes.NewReader(s.shelf.get(ctx, table, key)))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&value) != nil {
		return *new(T)
	}
	return value
}

// record returns the record of an input's job, or nil.
func (s *state) record(ctx context.Context, input string) *record {
	return lookup[*record](ctx, s, jobsTable, input)
}

// hashProgram returns the hash of an executable, which is read only when its stamp is new. The stamp
// alone would not do: each container and each machine has a copy of its own.
func (s *state) hashProgram(ctx context.Context, path string) string {
	now, _ := stampOf(path) // a broken plugin fails only the jobs that need it
	key := hashOf(identity{Path: path, Stamp: now})
	hash := lookup[string](ctx, s, programsTable, key)
	if hash == "" {
		var err error
		if hash, err = hashFile(path); err == nil {
			s.put(ctx, []entry{newEntry(programsTable, key, hash)})
		}
	}
	return hash
}

// standing returns what the pipeline wrote at a path, if it is still there.
func (s *state) standing(ctx context.Context, path string) []identity {
	return slices.DeleteFunc(lookup[[]identity](ctx, s, writtenTable, path), func(id identity) bool {
		same, _ := id.holds(ctx, s.storage)
		return !same
	})
}

// wrote reports whether the pipeline wrote the file as it now is.
func (s *state) wrote(ctx context.Context, path string) bool { return len(s.standing(ctx, path)) > 0 }

// claim notes the outputs of records before they are published, so that a kill cannot leave a file
// that the state does not know to be ours. What they replace stays ours too.
func (s *state) claim(ctx context.Context, records map[string]*record) {
	var entries []entry
	for _, r := range records {
		for _, output := range r.Outputs {
			entries = append(entries, newEntry(writtenTable, output.Path, append(s.standing(ctx, output.Path), output)))
		}
	}
	s.put(ctx, entries)
}

// save stores, by input, the records of jobs whose outputs are in place.
func (s *state) save(ctx context.Context, records map[string]*record) {
	var entries []entry
	for input, r := range records {
		for _, output := range r.Outputs {
			entries = append(entries, newEntry(writtenTable, output.Path, []identity{output}))
		}
		entries = append(entries, newEntry(jobsTable, input, r))
	}
	s.put(ctx, entries)
}

func newEntry(table, key string, value any) entry {
	data, _ := json.Marshal(value) // records hold only strings and integers
	return entry{table, key, data}
}

func (s *state) put(ctx context.Context, entries []entry) {
	if len(entries) == 0 || s.readOnly {
		return
	}
	if err := s.shelf.put(context.WithoutCancel(ctx), entries); err != nil {
		s.log.Warn("cannot save the state, so some jobs will run again", "error", err)
	}
}

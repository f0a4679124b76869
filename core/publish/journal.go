package publish

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

const journalName = "journal.json"

// entry is one transaction in a journal. Each area that it stages in has the whole entry, so
// whichever folder is mended first completes it.
type entry struct {
	Staging []string `json:"staging"`
	Renames []rename `json:"renames"`
}

type rename struct {
	From string `json:"from"`
	To   string `json:"to"`
}

func (r rename) do() error {
	if err := os.Rename(r.From, r.To); err != nil {
		return fmt.Errorf("cannot publish %s: %w", r.To, cause(err))
	}
	return nil
}

func (e *entry) last() rename { return e.Renames[len(e.Renames)-1] }

// apply makes all the renames, or if one fails takes back those before it.
func (e *entry) apply() error {
	for i, r := range e.Renames {
		if err := r.do(); err != nil {
			for _, done := range slices.Backward(e.Renames[:i]) {
				_ = os.Rename(done.To, done.From) // nothing more can be done for one that fails
			}
			return err
		}
	}
	return nil
}

// replay makes the renames that a killed run did not reach.
func (e *entry) replay() error {
	// Staging is gone if its area had no journal yet, in which case no rename was made.
	lost := slices.ContainsFunc(e.Staging, func(folder string) bool { return !exists(folder) })
	if lost || len(e.Renames) == 0 || !exists(e.last().From) {
		return nil
	}
	var folders []string
	for _, r := range e.Renames {
		if exists(r.From) && !exists(r.To) {
			if err := r.do(); err != nil {
				return err
			}
			folders = append(folders, filepath.Dir(r.To))
		}
	}
	return syncAll(distinct(folders))
}

func writeJournals(journals map[*area][]*entry) error {
	var paths []string
	for a, entries := range journals {
		data, err := json.Marshal(entries)
		if err != nil {
			return err
		}
		path := filepath.Join(a.dir.Path, journalName)
		if err := os.WriteFile(path, data, 0o600); err != nil {
			return err
		}
		paths = append(paths, path, a.dir.Path)
	}
	return syncAll(paths)
}

func removeJournals(journals map[*area][]*entry) {
	for a := range journals {
		_ = os.Remove(filepath.Join(a.dir.Path, journalName)) // replaying a finished entry does nothing
	}
}

// replayJournal completes the transactions of an abandoned area.
func replayJournal(area string) error {
	data, err := os.ReadFile(filepath.Join(area, journalName))
	if os.IsNotExist(err) {
		return nil
	} else if err != nil {
		return err
	}
	var entries []entry
	if json.Unmarshal(data, &entries) != nil {
		return nil //nolint:nilerr // the run was killed as it wrote the journal, before any rename
	}
	for _, e := range entries {
		if err := e.replay(); err != nil {
			return err
		}
	}
	return nil
}

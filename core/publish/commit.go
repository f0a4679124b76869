package publish

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/pipeline/pipeline/core/tempdir"
)

// Commit publishes transactions durably, and returns an error or nil for each. They pass or fail
// one by one, but share the waits for the disk. Only one Commit may run at a time.
func (p *Publisher) Commit(transactions ...*Transaction) []error {
	g := &group{transactions: transactions, errs: make([]error, len(transactions))}
	defer func() {
		for _, t := range transactions {
			t.Discard()
		}
	}()
	g.fail(syncAll(g.stagedFiles()))
	g.rename(p)
	var folders []string
	for _, t := range g.alive {
		for _, o := range t.Outputs {
			folders = append(folders, p.keep(o.area.folder)...)
		}
	}
	g.fail(syncAll(distinct(folders)))
	return g.errs
}

// group is the transactions of one Commit.
type group struct {
	transactions []*Transaction
	errs         []error
}

// alive yields the transactions that have not failed.
func (g *group) alive(yield func(int, *Transaction) bool) {
	for i, t := range g.transactions {
		if g.errs[i] == nil && len(t.Outputs) > 0 && !yield(i, t) {
			return
		}
	}
}

// fail gives an error, unless it is nil, to every transaction that has none.
func (g *group) fail(err error) {
	if err == nil {
		return
	}
	for i := range g.alive {
		g.errs[i] = fmt.Errorf("cannot publish: %w", cause(err))
	}
}

func (g *group) stagedFiles() []string {
	var paths []string
	for _, t := range g.alive {
		for _, o := range t.Outputs {
			for _, name := range o.Written {
				paths = append(paths, filepath.Join(o.Staging, name))
			}
		}
	}
	return paths
}

// rename puts the files in place. One file needs only a rename; more need locks and a journal.
func (g *group) rename(p *Publisher) {
	var shared []*area
	for _, t := range g.alive {
		if !t.isSingleFile() {
			for _, o := range t.Outputs {
				shared = append(shared, o.area)
			}
		}
	}
	unlock, err := p.lockFolders(shared)
	defer unlock()
	g.fail(err)

	entries, journals := map[int]*entry{}, map[*area][]*entry{}
	for i, t := range g.alive {
		entries[i], g.errs[i] = t.plan()
		if g.errs[i] == nil && !t.isSingleFile() {
			for _, o := range t.Outputs {
				journals[o.area] = append(journals[o.area], entries[i])
			}
		}
	}
	defer removeJournals(journals)
	g.fail(writeJournals(journals))

	for i, t := range g.alive {
		if t.isSingleFile() {
			g.errs[i] = entries[i].last().do()
		} else {
			g.errs[i] = entries[i].apply()
		}
	}
}

func (t *Transaction) isSingleFile() bool {
	o := t.Outputs[0]
	return len(t.Outputs) == 1 && len(o.Written) == 1 && !slices.ContainsFunc(o.UnusedPaths(), t.owns)
}

// Mend completes and clears what killed runs left in an output folder.
func (p *Publisher) Mend(folder string) error {
	if !exists(stagingRoot(folder)) {
		return nil
	}
	release, err := p.lock(folder)
	if os.IsNotExist(err) {
		return nil // another run has tidied the folder away
	} else if err != nil {
		return err
	}
	defer release()
	defer os.Remove(stagingRoot(folder))
	return sweep(folder)
}

// Revoke takes away the staging in a folder of the publishers with this owner, alive or not. One
// that was given up for lost can then publish nothing that it had staged.
func Revoke(folder, owner string) error {
	return tempdir.Seize(stagingRoot(folder), owner, replayJournal)
}

func sweep(folder string) error { return tempdir.Sweep(stagingRoot(folder), "", replayJournal) }

func distinct(paths []string) []string {
	slices.Sort(paths)
	return slices.Compact(paths)
}

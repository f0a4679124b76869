// Package publish owns the one way in which files reach users' folders: staged on the same
// filesystem, synced, and renamed, all of a job's files or none.
package publish

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// Publisher stages and commits the outputs of one run. It is safe for concurrent use.
type Publisher struct {
	// Owner, if set before the first use, marks this run's staging for [Revoke].
	Owner string

	mu    sync.Mutex
	areas map[string]*area // by output folder
	made  map[string]bool  // folders that this run created and has published nothing in
}

// New returns a publisher. It holds nothing once each transaction is committed or discarded.
func New() *Publisher { return &Publisher{areas: map[string]*area{}, made: map[string]bool{}} }

// Transaction is the outputs of one job.
type Transaction struct {
	Outputs []*Output
	// Force lets a companion replace a file that differs from it.
	Force bool
	// Owned, if not nil, reports whether an earlier run of this pipeline wrote the file as it is.
	Owned func(path string) bool
	// IsInput, if not nil, reports whether an existing file is one that the run reads.
	IsInput func(path string, info fs.FileInfo) bool

	publisher *Publisher
}

// Output is a main file with its companions.
type Output struct {
	Path    string   // of the main file, as the user named it
	Staging string   // the folder to write in
	Written []string // the names written there, the main file's first
	Unused  []string // the names of companions that such a file may have and this one lacks

	target string // Path, or where it leads if it is a link
	area   *area
}

// Staged is where the main file is written.
func (o *Output) Staged() string { return filepath.Join(o.Staging, filepath.Base(o.Path)) }

// Paths returns where the files are published, the main one first.
func (o *Output) Paths() []string { return o.beside(o.Written) }

// UnusedPaths returns where the companions that this output lacks would be.
func (o *Output) UnusedPaths() []string { return o.beside(o.Unused) }

func (o *Output) beside(names []string) []string {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = filepath.Join(filepath.Dir(o.Path), name)
	}
	return paths
}

// Begin starts a transaction, which must end in [Publisher.Commit] or [Transaction.Discard].
func (p *Publisher) Begin() *Transaction { return &Transaction{publisher: p} }

// Stage makes an empty staging folder for the output whose main file is at an absolute path.
func (t *Transaction) Stage(path string) (*Output, error) {
	o := &Output{Path: path, target: path}
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		if o.target, err = filepath.EvalSymlinks(path); err != nil {
			return nil, fmt.Errorf("%s is a link that leads nowhere", path)
		}
	}
	if _, err := t.existing(o.target); err != nil {
		return nil, err
	}
	var err error
	if o.area, err = t.publisher.enter(filepath.Dir(o.target)); err != nil {
		return nil, fmt.Errorf("cannot write in %s: %w", filepath.Dir(o.target), cause(err))
	}
	t.Outputs = append(t.Outputs, o)
	o.Staging, err = o.area.dir.Lend()
	return o, err
}

// Split moves the outputs for which take is true to a transaction of their own.
func (t *Transaction) Split(take func(*Output) bool) *Transaction {
	taken := t.publisher.Begin()
	t.Outputs = slices.DeleteFunc(t.Outputs, func(o *Output) bool {
		if take(o) {
			taken.Outputs = append(taken.Outputs, o)
		}
		return take(o)
	})
	return taken
}

// Discard removes all that is still staged.
func (t *Transaction) Discard() {
	for _, o := range t.Outputs {
		if o.area == nil {
			continue
		}
		o.area.dir.TakeBack(o.Staging)
		t.publisher.leave(o.area)
		o.area = nil
	}
}

// cause drops the path from an error, where that would be a staging folder's.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		return linkErr.Err
	}
	return err
}

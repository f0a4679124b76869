package publish

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pipeline/pipeline/sdk/diag"
)

// ErrInput is the refusal to replace an input.
func ErrInput(path string) error {
	return diag.Errorf("publish.input", "%s is an input, and no input is ever replaced", path).WithHint("write to another name or folder")
}

// ErrCompanion is the refusal to replace a file that the user did not name.
func ErrCompanion(path, main string) error {
	return diag.Errorf("publish.companion", "%s exists and differs from the companion that %s needs", path, main).
		WithHint("pass --force to replace it, or write to another name")
}

// existing describes the file that an output would replace, or is nil if there is none.
func (t *Transaction) existing(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("cannot write %s: %w", path, cause(err))
	case !info.Mode().IsRegular():
		return nil, diag.Errorf("publish.not-a-file", "%s exists and is not a regular file", path).WithHint("name a file to write")
	case t.IsInput != nil && t.IsInput(path, info):
		return nil, ErrInput(path)
	}
	return info, nil
}

// Check reports why the transaction could not be published now, if it could not.
func (t *Transaction) Check() error {
	_, err := t.plan()
	return err
}

// Claims returns the paths that the transaction writes. It fails if it writes one twice.
func (t *Transaction) Claims() (map[string]bool, error) {
	claimed := map[string]bool{}
	for _, o := range t.Outputs {
		for _, path := range o.Paths() {
			if claimed[path] {
				return nil, diag.Errorf("publish.twice", "the job writes %s twice", path).WithHint("give each encode stage its own name")
			}
			claimed[path] = true
		}
	}
	return claimed, nil
}

// plan returns the renames that publish the transaction, or why it may not be published.
func (t *Transaction) plan() (*entry, error) {
	claimed, err := t.Claims()
	if err != nil {
		return nil, err
	}
	e := &entry{}
	var out, in []rename
	for _, o := range t.Outputs {
		companions, leaving, err := t.planCompanions(o, claimed)
		if err != nil {
			return nil, err
		}
		old, err := t.existing(o.target)
		if err != nil && SameContent(o.Staged(), o.target) {
			old, err = os.Stat(o.target) // the same bytes destroy nothing
		}
		if err != nil {
			return nil, err
		}
		if old != nil {
			_ = os.Chmod(o.Staged(), old.Mode().Perm()) // as cp keeps it, where the filesystem has modes
			leaving = append([]string{o.target}, leaving...)
		}
		for i, path := range leaving {
			out = append(out, rename{path, filepath.Join(o.Staging, fmt.Sprintf("%sold-%d", HiddenPrefix, i))})
		}
		in = append(append(in, companions...), rename{o.Staged(), o.target})
		e.Staging = append(e.Staging, o.Staging)
	}
	// Old main files leave first and new ones come last, so that none stands beside the wrong companion.
	e.Renames = append(out, in...) //nolint:gocritic // out is not used again
	return e, nil
}

// planCompanions returns the renames that bring in an output's companions, and the files that must leave.
func (t *Transaction) planCompanions(o *Output, claimed map[string]bool) (in []rename, leaving []string, err error) {
	if len(o.Written) > 1 && o.target != o.Path {
		return nil, nil, diag.Errorf("publish.link", "%s is a link, and this output has several files", o.Path).
			WithHint("name the file that the link leads to")
	}
	for _, path := range o.Paths()[1:] {
		staged := filepath.Join(o.Staging, filepath.Base(path))
		if SameContent(staged, path) {
			continue
		}
		old, err := t.existing(path)
		if err != nil {
			return nil, nil, err
		}
		if old != nil && !t.Force && !t.owns(path) {
			return nil, nil, ErrCompanion(path, o.Written[0])
		}
		if old != nil {
			_ = os.Chmod(staged, old.Mode().Perm())
		}
		if exists(path) {
			leaving = append(leaving, path)
		}
		in = append(in, rename{staged, path})
	}
	for _, path := range o.UnusedPaths() {
		if !claimed[path] && t.owns(path) {
			if old, _ := t.existing(path); old != nil {
				leaving = append(leaving, path)
			}
		}
	}
	return in, leaving, nil
}

func (t *Transaction) owns(path string) bool { return t.Owned != nil && t.Owned(path) }

// SameContent reports whether two files hold the same bytes.
func SameContent(a, b string) bool {
	var sections [2]*io.SectionReader
	for i, path := range []string{b, a} {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			return false
		}
		f, err := os.Open(path)
		if err != nil {
			return false
		}
		defer f.Close()
		sections[i] = io.NewSectionReader(f, 0, info.Size())
	}
	size := sections[0].Size()
	if size != sections[1].Size() {
		return false
	}
	x, y := make([]byte, min(size, 256<<10)), make([]byte, min(size, 256<<10))
	for left := size; left > 0; left -= int64(len(x)) {
		n := min(left, int64(len(x)))
		_, errX := io.ReadFull(sections[0], x[:n])
		_, errY := io.ReadFull(sections[1], y[:n])
		if errX != nil || errY != nil || !bytes.Equal(x[:n], y[:n]) {
			return false
		}
	}
	return true
}

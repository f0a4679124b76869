package publish

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/pipeline/pipeline/internal/files"
)

// File publishes one file that write fills, such as a report or a picture. It refuses to replace
// any of the inputs.
func File(path string, write func(io.Writer) error, inputs ...string) error {
	path, err := files.Abs(path)
	if err != nil {
		return err
	}
	p := New()
	t := p.Begin()
	t.IsInput = Among(inputs)
	defer t.Discard()
	o, err := t.Stage(path)
	if err != nil {
		return err
	}
	f, err := os.Create(o.Staged())
	if err != nil {
		return err
	}
	if err := errors.Join(write(f), f.Close()); err != nil {
		return err
	}
	o.Written = []string{filepath.Base(path)}
	return p.Commit(t)[0]
}

// Among returns a [Transaction.IsInput] that knows the given files by any of their names.
func Among(paths []string) func(string, os.FileInfo) bool {
	return func(_ string, info os.FileInfo) bool {
		for _, path := range paths {
			if other, err := os.Stat(path); err == nil && os.SameFile(info, other) {
				return true
			}
		}
		return false
	}
}

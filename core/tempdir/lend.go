package tempdir

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
)

// Lend returns an empty subfolder. It is safe for concurrent use, as is [Dir.TakeBack].
func (d *Dir) Lend() (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if last := len(d.spare) - 1; last >= 0 {
		path := d.spare[last]
		d.spare = d.spare[:last]
		return path, nil
	}
	d.lent++
	path := filepath.Join(d.Path, strconv.Itoa(d.lent))
	return path, os.Mkdir(path, 0o700)
}

// TakeBack ends the use of a subfolder. An empty one is lent again, because making and removing a
// folder costs more than converting a small model.
func (d *Dir) TakeBack(path string) {
	if !isEmpty(path) {
		_ = os.RemoveAll(path) // removing d tries again
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.spare = append(d.spare, path)
}

func isEmpty(folder string) bool {
	f, err := os.Open(folder)
	if err != nil {
		return false
	}
	defer f.Close()
	_, err = f.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

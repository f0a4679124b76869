// Package tempdir owns temporary folders that a later run can tell are abandoned. Each has a lock
// file beside it, which its process holds for as long as it lives.
package tempdir

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

const lockSuffix = ".lock"

// Dir is a private folder that this process holds.
type Dir struct {
	Path string
	lock *Lock

	mu    sync.Mutex
	lent  int      // how many subfolders were made
	spare []string // those that came back
}

// New makes a folder in parent whose name starts with prefix.
func New(parent, prefix string) (*Dir, error) {
	for {
		path := filepath.Join(parent, prefix+strings.ToLower(rand.Text()[:12]))
		lock, err := TryAcquire(path + lockSuffix)
		if err != nil {
			return nil, err
		}
		if lock == nil {
			continue // a sweep took the new file for an abandoned one
		}
		if err := os.Mkdir(path, 0o700); err != nil {
			lock.Release()
			return nil, err
		}
		return &Dir{Path: path, lock: lock}, nil
	}
}

// Remove deletes the folder with all that is in it.
func (d *Dir) Remove() error {
	defer d.lock.Release()
	return os.RemoveAll(d.Path)
}

// Sweep removes this user's folders in parent that start with prefix and that no process holds.
// Rescue, if not nil, is first given each one, and keeps it by failing.
func Sweep(parent, prefix string, rescue func(path string) error) error {
	return each(parent, prefix, func(path string) error { return sweepOne(path, rescue) })
}

// Seize is [Sweep] for folders that a process may still hold.
func Seize(parent, prefix string, rescue func(path string) error) error {
	return each(parent, prefix, func(path string) error {
		if err := rescue(path); err != nil {
			return err
		}
		return errors.Join(os.RemoveAll(path), os.RemoveAll(path+lockSuffix))
	})
}

// each visits this user's folders, and the locks whose folders are gone.
func each(parent, prefix string, visit func(path string) error) error {
	entries, _ := os.ReadDir(parent) // what cannot be listed cannot be swept
	var failures error
	for _, entry := range entries {
		name, isLock := strings.CutSuffix(entry.Name(), lockSuffix)
		if !isLock || !strings.HasPrefix(name, prefix) {
			continue
		}
		path := filepath.Join(parent, name)
		if info, err := os.Lstat(path); err != nil || info.IsDir() && isMine(info) {
			failures = errors.Join(failures, visit(path))
		}
	}
	return failures
}

func sweepOne(path string, rescue func(path string) error) error {
	lock, _ := TryAcquire(path + lockSuffix) // an error means that it is another user's, or gone
	if lock == nil {
		return nil
	}
	if rescue != nil {
		if err := rescue(path); err != nil {
			_ = lock.file.Unlock()
			return err
		}
	}
	return (&Dir{Path: path, lock: lock}).Remove()
}

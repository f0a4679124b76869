package tempdir

import (
	"errors"
	"io/fs"
	"os"

	"github.com/gofrs/flock"
)

// Lock is a lock between processes whose file exists only while it is held, or after a kill.
type Lock struct{ file *flock.Flock }

// TryAcquire takes the lock at path, or returns nil if it is held.
func TryAcquire(path string) (*Lock, error) {
	for {
		file := flock.New(path, flock.SetPermissions(0o666))
		if taken, err := file.TryLock(); err != nil || !taken {
			return nil, err
		}
		// The last holder may have removed the file after it was opened here.
		held, err := file.Stat()
		if err == nil {
			var named fs.FileInfo
			if named, err = os.Stat(path); err == nil && os.SameFile(held, named) {
				return &Lock{file}, nil
			}
		}
		_ = file.Unlock()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
}

// Release removes the lock's file and lets the next holder in.
func (l *Lock) Release() { release(l.file) }

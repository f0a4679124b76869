package publish

import (
	"errors"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// syncEach makes files and folders durable. Syncs that wait together share the disk's flushes.
func syncEach(paths []string) error {
	var g errgroup.Group
	g.SetLimit(16)
	for _, path := range paths {
		g.Go(func() error { return syncOne(path) })
	}
	return g.Wait()
}

func syncOne(path string) error {
	flag := os.O_RDONLY
	if runtime.GOOS == "windows" {
		// Windows syncs only what is open for writing, which a folder cannot be.
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			return err
		}
		flag = os.O_RDWR
	}
	f, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	// Some network filesystems cannot sync a folder.
	if err := f.Sync(); !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}

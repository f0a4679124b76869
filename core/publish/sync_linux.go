package publish

import (
	"os"

	"golang.org/x/sys/unix"
)

// manyFiles is the count from which one sync of a whole filesystem beats a sync of each file.
const manyFiles = 16

// syncAll makes files and folders durable.
func syncAll(paths []string) error {
	if len(paths) < manyFiles {
		return syncEach(paths)
	}
	synced := map[uint64]bool{}
	for _, path := range paths {
		var stat unix.Stat_t
		if err := unix.Stat(path, &stat); err != nil {
			return err
		}
		if !synced[stat.Dev] {
			synced[stat.Dev] = true
			if err := syncFilesystem(path); err != nil {
				return err
			}
		}
	}
	return nil
}

func syncFilesystem(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return unix.Syncfs(int(f.Fd()))
}

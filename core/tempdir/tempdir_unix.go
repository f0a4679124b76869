//go:build unix

package tempdir

import (
	"io/fs"
	"os"
	"syscall"

	"github.com/gofrs/flock"
)

// release removes the file while it is still locked, so that a waiter can tell that it is gone.
func release(file *flock.Flock) {
	_ = os.Remove(file.Path())
	_ = file.Unlock()
}

func isMine(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

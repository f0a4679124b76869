package tempdir

import (
	"io/fs"
	"os"

	"github.com/gofrs/flock"
)

// release relies on Windows refusing to remove a file that a waiter has open.
func release(file *flock.Flock) {
	_ = file.Unlock()
	_ = os.Remove(file.Path())
}

// isMine is true because temporary folders on Windows are not shared between users.
func isMine(fs.FileInfo) bool { return true }

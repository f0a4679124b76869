package batch

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/pipeline/pipeline/core/storage"
)

// realNames gives all the paths of one file, which need not exist yet, the same name. That name is
// only for comparing. The zero value is ready, and safe for concurrent use.
type realNames struct{ folders sync.Map }

// foldsCase says that the system's usual filesystems take A and a for one name.
const foldsCase = runtime.GOOS == "darwin" || runtime.GOOS == "windows"

func (n *realNames) of(path string) string {
	if storage.IsRemote(path) {
		return path
	}
	if path = n.resolve(path); foldsCase {
		return strings.ToLower(path)
	}
	return path
}

func (n *realNames) resolve(path string) string {
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			return target
		}
	}
	folder := filepath.Dir(path)
	if folder == path {
		return path
	}
	resolved, known := n.folders.Load(folder)
	if !known {
		resolved = n.resolve(folder)
		n.folders.Store(folder, resolved)
	}
	if resolved == folder {
		return path // a large batch then holds one copy
	}
	return filepath.Join(resolved.(string), filepath.Base(path))
}

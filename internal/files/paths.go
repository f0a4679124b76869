package files

import (
	"os"
	"path/filepath"
	"strings"
)

// Abs is [Resolve] for the current folder.
func Abs(path string) (string, error) {
	if !strings.Contains(path, "..") {
		return filepath.Abs(path) // knows the forms of Windows, such as \x and C:x
	}
	folder, err := os.Getwd()
	return Resolve(folder, path), err
}

// Resolve returns path, or if that is relative its place in folder. As for the system, and unlike
// for filepath.Join, .. after a link is the parent of the folder that the link leads to.
func Resolve(folder, path string) string {
	const separator = string(filepath.Separator)
	if !filepath.IsAbs(path) && folder != "" {
		path = folder + separator + path
	}
	if at := strings.LastIndex(path+separator, separator+".."+separator); at >= 0 {
		above, rest := path[:at+len("/..")], path[at+len("/.."):]
		if parent, err := filepath.EvalSymlinks(above); err == nil && !sameFile(above, filepath.Clean(above)) {
			return filepath.Join(parent, rest)
		}
	}
	return filepath.Clean(path)
}

func sameFile(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Package files owns the two questions whose answers decide whether a job must be redone: is this
// file as it was, and which files match this pattern? Plugins and the runtime must ask them alike.
package files

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// Stamp returns the size and time of a regular file.
func Stamp(path string) (*pluginpb.File, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder, not a file", path)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return &pluginpb.File{Path: path, Size: info.Size(), ModifiedUnixNanos: info.ModTime().UnixNano()}, nil
}

// Search returns the files that match a pattern, which is absolute or relative to folder, in order.
// With no folder, or if a file has that very name, the pattern is a plain path.
func Search(folder, pattern string) ([]string, error) {
	if _, err := Stamp(Resolve(folder, pattern)); err == nil {
		return []string{Resolve(folder, pattern)}, nil
	}
	if folder == "" {
		return nil, nil
	}
	base, glob := doublestar.SplitPattern(filepath.ToSlash(pattern))
	base = Resolve(folder, filepath.FromSlash(base))
	found, err := doublestar.Glob(os.DirFS(base), glob, doublestar.WithFilesOnly())
	if err != nil {
		return nil, fmt.Errorf("the glob %q: %w", pattern, err)
	}
	for i, name := range found {
		found[i] = filepath.Join(base, filepath.FromSlash(name))
	}
	slices.Sort(found)
	return found, nil
}

// Resolve returns path, or if that is relative its place in folder.
func Resolve(folder, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(folder, path)
}

package files

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// Search returns the files that match a pattern, which is absolute or relative to folder, in order.
// With no folder, or if a file has that very name, the pattern is a plain path.
func Search(folder, pattern string) ([]string, error) {
	if _, err := Stamp(Resolve(folder, pattern)); err == nil {
		return []string{Resolve(folder, pattern)}, nil
	}
	if folder == "" {
		return nil, nil
	}
	root, glob := Split(folder, pattern)
	tree := os.DirFS(root)
	if !strings.Contains(glob, "/") && !strings.Contains(glob, "**") {
		tree = narrowed{tree.(fs.StatFS), root, Prefix(glob)}
	}
	found, err := doublestar.Glob(tree, glob, doublestar.WithFilesOnly())
	if err != nil {
		return nil, fmt.Errorf("the glob %q: %w", pattern, err)
	}
	for i, name := range found {
		found[i] = filepath.Join(root, filepath.FromSlash(name))
	}
	slices.Sort(found)
	return found, nil
}

// Split returns the folder that is a pattern's fixed part, and the rest with forward slashes. A
// folder that exists, such as "models [old]", is taken by its very name unless that has a *.
func Split(folder, pattern string) (root, glob string) {
	root, glob = folder, filepath.ToSlash(pattern)
	for {
		fixed, rest := doublestar.SplitPattern(glob)
		root = Resolve(root, filepath.FromSlash(fixed))
		name, below, more := strings.Cut(rest, "/")
		if !more || strings.Contains(name, "*") || !isFolder(filepath.Join(root, name)) {
			return root, rest
		}
		root, glob = filepath.Join(root, name), below
	}
}

// Prefix returns the text that all of a glob's matches start with.
func Prefix(glob string) string { return glob[:strings.IndexAny(glob+"*", `*?[{\`)] }

// narrowed is a folder that lists only the names with a prefix.
type narrowed struct {
	fs.StatFS
	folder, prefix string
}

func (n narrowed) ReadDir(string) ([]fs.DirEntry, error) {
	entries, err := list(n.folder)
	start, _ := slices.BinarySearchFunc(entries, n.prefix, func(e fs.DirEntry, name string) int { return strings.Compare(e.Name(), name) })
	end := start
	for end < len(entries) && strings.HasPrefix(entries[end].Name(), n.prefix) {
		end++
	}
	return entries[start:end:end], err
}

// Each of a batch's jobs may search one large folder, for NAME_iter_*.caffemodel say, and listing it
// each time would take quadratic time. So the last such listing serves while the folder's time is
// unchanged, and only briefly, since that time is coarse.
const (
	largeFolder = 1000
	listingLife = time.Second
)

type listing struct {
	folder   string
	modified time.Time
	expires  time.Time
	entries  []fs.DirEntry
}

var lastListing atomic.Pointer[listing]

// list returns a folder's entries by name, which the caller must not change.
func list(folder string) ([]fs.DirEntry, error) {
	info, err := os.Stat(folder)
	if err != nil {
		return nil, err
	}
	if l := lastListing.Load(); l != nil && l.folder == folder && l.modified.Equal(info.ModTime()) && time.Now().Before(l.expires) {
		return l.entries, nil
	}
	entries, err := os.ReadDir(folder)
	if err == nil && len(entries) >= largeFolder {
		lastListing.Store(&listing{folder, info.ModTime(), time.Now().Add(listingLife), entries})
	}
	return entries, err
}

package storage

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pipeline/pipeline/core/publish"
	"github.com/pipeline/pipeline/internal/files"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// Mirror is one job's local stand-in for object storage. Plugins see only files, and only they
// know which companions a model has, so the mirror is filled by what they look for: a match
// appears as an empty file, and gets its content once something reads it.
type Mirror struct {
	storage *Storage
	root    string
	fetched map[string]Object // by local path
	stubs   map[string]bool
	asked   map[[2]string]bool
	before  map[string]Object // what the job may overwrite, as it was at the start
}

// NewMirror returns a mirror in an empty folder.
func (s *Storage) NewMirror(folder string) *Mirror {
	return &Mirror{
		storage: s, root: folder + string(filepath.Separator),
		fetched: map[string]Object{}, stubs: map[string]bool{}, asked: map[[2]string]bool{}, before: map[string]Object{},
	}
}

// Local returns where an object stands in the mirror. Any other text is returned as it is.
func (m *Mirror) Local(path string) string {
	if !IsRemote(path) {
		return path
	}
	bucket, key := split(filepath.Clean(path))
	return filepath.Join(m.root, bucket, filepath.FromSlash(key))
}

// Remote undoes [Mirror.Local]. Like Fetched, it takes a nil mirror for an empty one.
func (m *Mirror) Remote(path string) string {
	if m == nil {
		return path
	}
	if rest, ok := strings.CutPrefix(path, m.root); ok {
		return filepath.Clean(scheme + rest)
	}
	return path
}

// Reword puts URLs in place of the mirror's paths in a message.
func (m *Mirror) Reword(text string) string { return strings.ReplaceAll(text, m.root, "s3://") }

// Fetched returns the version of an object that the job read.
func (m *Mirror) Fetched(local string) (Object, bool) {
	if m == nil {
		return Object{}, false
	}
	object, ok := m.fetched[local]
	return object, ok
}

// Fetch brings the objects that stand for these files and searches. It reports whether it changed
// anything, in which case whoever asked has seen too little.
func (m *Mirror) Fetch(ctx context.Context, read []string, searched []*pluginpb.Search) (changed bool, err error) {
	for _, search := range searched {
		found, err := m.search(ctx, search.GetFolder(), search.GetPattern())
		if err != nil {
			return false, err
		}
		for _, path := range found {
			if local := m.Local(path); !m.stubs[local] && m.fetched[local].Path == "" {
				m.stubs[local], changed = true, true
				if err := errors.Join(os.MkdirAll(filepath.Dir(local), 0o700), os.WriteFile(local, nil, 0o600)); err != nil {
					return false, err
				}
			}
		}
	}
	for _, local := range read {
		if _, done := m.fetched[local]; done || !m.holds(local) {
			continue
		}
		object, err := m.storage.download(ctx, m.Remote(local), local)
		if errors.Is(err, fs.ErrNotExist) {
			err = os.Remove(local)
		}
		if err != nil {
			return false, err
		}
		m.fetched[local], changed = object, true
	}
	return changed, nil
}

func (m *Mirror) holds(local string) bool {
	rest, ok := strings.CutPrefix(local, m.root)
	return ok && !publish.IsStaged(rest)
}

// search answers each search in the mirror once.
func (m *Mirror) search(ctx context.Context, folder, pattern string) ([]string, error) {
	key := [2]string{folder, pattern}
	if m.asked[key] || !m.holds(files.Resolve(folder, pattern)) {
		return nil, nil
	}
	m.asked[key] = true
	return m.storage.Search(ctx, m.Remote(folder), m.Remote(pattern))
}

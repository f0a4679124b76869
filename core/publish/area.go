package publish

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/core/tempdir"
)

// HiddenPrefix starts the name of all that publishing keeps in an output folder.
const HiddenPrefix = ".pipeline-"

// IsHidden reports whether a file or folder name is one of publishing's own.
func IsHidden(name string) bool { return strings.HasPrefix(name, HiddenPrefix) }

// IsStaged reports whether a path leads through one of publishing's own folders.
func IsStaged(path string) bool {
	return strings.Contains(path, string(filepath.Separator)+HiddenPrefix)
}

// area is this run's staging in one output folder. It lasts while any output is staged there.
type area struct {
	folder string
	dir    *tempdir.Dir
	users  int
}

// stagingRoot holds the areas of one user's runs, so that finding them does not list a large folder.
func stagingRoot(folder string) string {
	return filepath.Join(folder, HiddenPrefix+"staging-"+strconv.Itoa(os.Geteuid()))
}

func (p *Publisher) enter(folder string) (*area, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	a := p.areas[folder]
	if a == nil {
		if err := p.Mend(folder); err != nil {
			return nil, err
		}
		dir, err := p.newStaging(folder)
		if err != nil {
			p.tidy(folder)
			return nil, err
		}
		a = &area{folder: folder, dir: dir}
		p.areas[folder] = a
	}
	a.users++
	return a, nil
}

// newStaging tries again if another run removes the empty folders just as they are made.
func (p *Publisher) newStaging(folder string) (dir *tempdir.Dir, err error) {
	for range 100 {
		for missing := folder; !exists(missing) && missing != filepath.Dir(missing); missing = filepath.Dir(missing) {
			p.made[missing] = true
		}
		if err = os.MkdirAll(stagingRoot(folder), 0o777); err == nil {
			dir, err = tempdir.New(stagingRoot(folder), p.Owner)
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	return dir, err
}

func (p *Publisher) leave(a *area) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.users--; a.users == 0 {
		delete(p.areas, a.folder)
		_ = a.dir.Remove() // the next run sweeps what is left
		p.tidy(a.folder)
	}
}

// tidy removes the folders that were made for outputs that never came.
func (p *Publisher) tidy(folder string) {
	_ = os.Remove(stagingRoot(folder)) // fails while another run stages here
	for ; p.made[folder] && os.Remove(folder) == nil; folder = filepath.Dir(folder) {
		delete(p.made, folder)
	}
}

// keep marks a folder as wanted, and returns it with the folders whose entries lead to it and are new.
func (p *Publisher) keep(folder string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	changed := []string{folder}
	for ; p.made[folder]; folder = filepath.Dir(folder) {
		delete(p.made, folder)
		changed = append(changed, filepath.Dir(folder))
	}
	return changed
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

package batch

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/publish"
	"github.com/pipeline/pipeline/core/storage"
	"github.com/pipeline/pipeline/sdk/diag"
)

// match returns the inputs that a plan selects, each once, in the order of its patterns and then by name.
func (b *Batch) match(ctx context.Context) ([]config.Input, error) {
	plan := b.plan
	var inputs []config.Input
	var faults diag.List
	seen := map[string]bool{}
	for _, pattern := range plan.Inputs {
		names, err := b.list(ctx, pattern)
		if err != nil {
			faults = append(faults, diag.Errorf("input.unreadable", "cannot list %q: %v", pattern.Text, err).At(pattern.Place))
		} else if len(names) == 0 {
			faults = append(faults, diag.Errorf("input.no-match", "%q matches no file in %s", pattern.Text, storage.URL(pattern.Root)).At(pattern.Place).
				WithHint("paths are relative to the pipeline file; * stays in one folder and ** goes below"))
		}
		for _, name := range names {
			file := filepath.Join(pattern.Root, filepath.FromSlash(name))
			if !seen[file] && !slices.ContainsFunc(plan.Exclude, func(p config.Pattern) bool { return p.Matches(file) }) {
				seen[file] = true
				inputs = append(inputs, config.Input{Path: file, Name: b.Engine.Stem(file), Dir: filepath.FromSlash(path.Dir(name))})
			}
		}
	}
	if len(faults) == 0 && len(inputs) == 0 {
		faults = append(faults, diag.Errorf("input.no-match", "exclude leaves no input").At(plan.Exclude[0].Place))
	}
	for _, override := range plan.Overrides {
		for _, pattern := range override.Match {
			if len(inputs) > 0 && !slices.ContainsFunc(inputs, func(in config.Input) bool { return pattern.Matches(in.Path) }) {
				faults = append(faults, diag.Errorf("override.no-match", "%q matches none of the inputs", pattern.Text).At(pattern.Place).
					WithHint("like input, match is relative to the pipeline file"))
			}
		}
	}
	return inputs, faults.Err()
}

// list returns the names below a pattern's root that match it. A plain path stands whether or not
// the file exists, so that its job says what is wrong.
func (b *Batch) list(ctx context.Context, pattern config.Pattern) ([]string, error) {
	if _, err := os.Stat(pattern.Path()); err == nil || pattern.IsPlain() {
		return []string{pattern.Glob}, nil
	}
	if storage.IsRemote(pattern.Root) {
		names, err := b.storage.List(ctx, pattern.Root, pattern.Glob)
		return slices.DeleteFunc(names, func(name string) bool { return isHidden(pattern, name) }), err
	}
	var names []string
	tree := visible{os.DirFS(pattern.Root), pattern}
	err := doublestar.GlobWalk(tree, pattern.Glob, func(name string, _ fs.DirEntry) error {
		names = append(names, name)
		return context.Cause(ctx)
	}, doublestar.WithFilesOnly(), doublestar.WithFailOnIOErrors())
	slices.Sort(names)
	return names, err
}

// isHidden follows the shell: a glob passes over names that start with a dot, unless it has one.
func isHidden(pattern config.Pattern, name string) bool {
	hasDotName := func(path string) bool { return strings.Contains("/"+path, "/.") }
	return hasDotName(name) && (!hasDotName(pattern.Glob) || publish.IsStaged(filepath.FromSlash("/"+name)))
}

// visible is a tree without hidden names, and without links that lead back up.
type visible struct {
	fs.FS
	pattern config.Pattern
}

func (v visible) Stat(name string) (fs.FileInfo, error) { return fs.Stat(v.FS, name) }

func (v visible) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(v.FS, name)
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		return isHidden(v.pattern, e.Name()) || e.Type()&fs.ModeSymlink != 0 && v.leadsBack(path.Join(name, e.Name()))
	}), err
}

func (v visible) leadsBack(link string) bool {
	target, err := v.Stat(link)
	for folder := link; err == nil && target.IsDir() && folder != "."; {
		folder = path.Dir(folder)
		if above, err := v.Stat(folder); err == nil && os.SameFile(target, above) {
			return true
		}
	}
	return false
}

package batch

import (
	"context"
	"errors"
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
	var inputs []config.Input
	var faults diag.List
	seen := map[string]bool{}
	for _, pattern := range b.plan.Inputs {
		names, fault := b.expand(ctx, pattern)
		if fault != nil {
			faults = append(faults, fault.At(pattern.Place))
		}
		for _, name := range names {
			if file := filepath.Join(pattern.Root, filepath.FromSlash(name)); !seen[file] {
				seen[file] = true
				inputs = append(inputs, config.Input{Path: file, Name: b.Engine.Stem(file), Dir: filepath.FromSlash(path.Dir(name))})
			}
		}
	}
	if len(faults) > 0 {
		return nil, faults
	}
	b.warnOfIdleExcludes(inputs)
	if inputs = slices.DeleteFunc(inputs, func(in config.Input) bool { return b.excludes(in.Path) }); len(inputs) == 0 {
		return nil, diag.Errorf("input.no-match", "exclude leaves no input").At(b.plan.Exclude[0].Place)
	}
	for _, override := range b.plan.Overrides {
		for _, pattern := range unmatched(override.Match, inputs) {
			faults = append(faults, diag.Errorf("override.no-match", "%q matches none of the inputs", pattern.Text).At(pattern.Place).
				WithHint("like input, match is relative to the pipeline file"))
		}
	}
	return inputs, faults.Err()
}

// warnOfIdleExcludes refuses nothing, since what is excluded may come and go.
func (b *Batch) warnOfIdleExcludes(inputs []config.Input) {
	for _, pattern := range unmatched(b.plan.Exclude, inputs) {
		if _, err := os.Stat(pattern.Path()); err == nil {
			continue // no slip, but a folder with no inputs
		}
		b.Console.Diagnostics("", diag.List{diag.Warningf("exclude.no-match", "%q excludes none of the inputs", pattern.Text).
			At(pattern.Place).WithHint("like input, exclude is relative to the pipeline file")})
	}
}

func (b *Batch) excludes(path string) bool {
	return slices.ContainsFunc(b.plan.Exclude, func(p config.Pattern) bool { return p.Matches(path) })
}

func unmatched(patterns []config.Pattern, inputs []config.Input) []config.Pattern {
	return slices.DeleteFunc(slices.Clone(patterns), func(p config.Pattern) bool {
		return slices.ContainsFunc(inputs, func(in config.Input) bool { return p.Matches(in.Path) })
	})
}

// expand returns at least one name below a pattern's root, or why there is none. A plain path stands
// whether or not the file exists, so that its job says what is wrong.
func (b *Batch) expand(ctx context.Context, pattern config.Pattern) ([]string, *diag.Diagnostic) {
	switch info, err := os.Stat(pattern.Path()); {
	case err == nil && info.IsDir():
		return nil, new(diag.Errorf("input.folder", "%q is a folder", pattern.Text).
			WithHint(`say which of its files to take: "` + path.Join(pattern.Text, "**/*.onnx") + `"`))
	case err == nil || pattern.IsPlain():
		return []string{pattern.Glob}, nil
	}
	names, err := b.list(ctx, pattern)
	if err != nil {
		return nil, new(diag.Errorf("input.unreadable", "cannot list %q: %v", pattern.Text, err).
			WithHint("a folder that cannot be read can be left out with `exclude`"))
	} else if len(names) == 0 {
		return nil, new(diag.Errorf("input.no-match", "%q matches no file in %s", pattern.Text, storage.URL(pattern.Root)).
			WithHint("paths are relative to the pipeline file; * stays in one folder and ** goes below"))
	}
	return names, nil
}

// list returns the names below a glob's root that match it, in order.
func (b *Batch) list(ctx context.Context, pattern config.Pattern) ([]string, error) {
	if storage.IsRemote(pattern.Root) {
		names, err := b.storage.List(ctx, pattern.Root, pattern.Glob)
		return slices.DeleteFunc(names, func(name string) bool { return isHidden(pattern, name) }), err
	}
	var names []string
	tree := visible{os.DirFS(pattern.Root), pattern, b.excludes}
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
	pattern  config.Pattern
	excludes func(path string) bool
}

// Stat takes a link that cannot be followed for a file, so that at worst its own job fails.
func (v visible) Stat(name string) (fs.FileInfo, error) {
	if info, err := fs.Stat(v.FS, name); err == nil {
		return info, nil
	}
	return fs.Lstat(v.FS, name)
}

func (v visible) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(v.FS, name)
	if errors.Is(err, fs.ErrPermission) && v.excludes(filepath.Join(v.pattern.Root, name)) {
		return nil, nil // lost+found, say
	}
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

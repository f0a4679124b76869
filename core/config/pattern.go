package config

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"

	"github.com/pipeline/pipeline/core/storage"
	"github.com/pipeline/pipeline/internal/files"
	"github.com/pipeline/pipeline/sdk/diag"
)

// Pattern is a path or a glob that selects inputs.
type Pattern struct {
	Text  string // as written
	Place diag.Place
	Root  string // the absolute folder that is its fixed part
	Glob  string // the rest, with forward slashes
}

const globCharacters = "*?[{"

func isGlob(text string) bool { return strings.ContainsAny(text, globCharacters) }

// quoteGlob uses classes, since a backslash separates folders on Windows.
var quoteGlob = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]", "{", "[{]").Replace

// IsPlain reports whether the pattern names one file.
func (p Pattern) IsPlain() bool { return !isGlob(p.Glob) }

// Path is the pattern as an absolute path.
func (p Pattern) Path() string { return filepath.Join(p.Root, filepath.FromSlash(p.Glob)) }

// Matches reports whether the pattern selects the file at an absolute path, or a folder above it.
func (p Pattern) Matches(file string) bool {
	relative, err := filepath.Rel(p.Root, file)
	if err != nil || !filepath.IsLocal(relative) {
		return false
	}
	for name := filepath.ToSlash(relative); name != "."; name = path.Dir(name) {
		if name == p.Glob || doublestar.MatchUnvalidated(p.Glob, name) {
			return true
		}
	}
	return false
}

func (c *checker) patterns(node *yaml.Node) []Pattern {
	var patterns []Pattern
	for _, item := range items(node) {
		t := c.template(item)
		text := t.expand(Input{})
		root, glob := doublestar.SplitPattern(path.Clean(filepath.ToSlash(text)))
		if _, err := files.Stamp(files.Resolve(c.base, text)); err == nil {
			root, glob = filepath.Split(text) // a file has this very name, whatever characters are in it
		} else if !doublestar.ValidatePattern(glob) {
			c.fault(item, "config.glob", "%q is not a well-formed glob", text).Hint = "close each [ and {"
		}
		if t.usesInput() {
			c.fault(item, "config.variable", "${name} and ${dir} stand only in the options of stages")
		}
		patterns = append(patterns, Pattern{Text: text, Place: c.place(item), Root: storage.Resolve(c.base, filepath.FromSlash(root)), Glob: glob})
	}
	return patterns
}

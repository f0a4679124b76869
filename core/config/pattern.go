package config

import (
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"

	"github.com/pipeline/pipeline/core/storage"
	"github.com/pipeline/pipeline/internal/files"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/option"
)

// Pattern is a path or a glob that selects inputs.
type Pattern struct {
	Text  string // as written
	Place diag.Place
	Root  string // the absolute folder that is its fixed part
	Glob  string // the rest, with forward slashes
}

const globCharacters = "*?[{"

// quoteGlob uses classes, since a backslash separates folders on Windows.
var quoteGlob = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]", "{", "[{]").Replace

// IsPlain reports whether the pattern names one file.
func (p Pattern) IsPlain() bool { return !strings.ContainsAny(p.Glob, globCharacters) }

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
		patterns = append(patterns, c.pattern(item))
	}
	return patterns
}

func (c *checker) pattern(node *yaml.Node) Pattern {
	t := c.template(node)
	p := Pattern{Text: t.expand(Input{}), Place: c.place(node)}
	switch {
	case node.Kind != yaml.ScalarNode:
		c.wrongType(node, &option.Schema{Format: option.Path}, "a pattern")
	case t.usesInput():
		c.fault(node, "config.variable", "${name} and ${dir} stand only in the options of stages")
	}
	plain := storage.Resolve(c.base, p.Text)
	if _, err := os.Stat(plain); err == nil { // something has this very name, whatever characters are in it
		p.Root, p.Glob = filepath.Dir(plain), filepath.Base(plain)
		return p
	}
	folder, glob := t.splitGlob()
	p.Root, p.Glob = files.Split(storage.Resolve(c.base, filepath.FromSlash(folder)), path.Clean(glob))
	if !doublestar.ValidatePattern(p.Glob) {
		c.fault(node, "config.glob", "%q is not a well-formed glob", p.Text).hint("close each [ and {")
	}
	return p
}

// splitGlob returns the folders before a pattern's first glob, as plain text, and the rest as a glob.
// If the user wrote none, a variable may hold one.
func (t template) splitGlob() (folder, glob string) {
	parts := t.parts
	if !t.isGlob() {
		parts = []part{{text: t.expand(Input{})}}
	}
	for i, p := range parts {
		if at := p.globAt(); at >= 0 {
			folder, start := path.Split(filepath.ToSlash(join(parts[:i], Input{}, false) + p.text[:at]))
			return folder, filepath.ToSlash(quoteGlob(start) + p.text[at:] + join(parts[i+1:], Input{}, true))
		}
	}
	return path.Split(path.Clean(filepath.ToSlash(parts[0].text)))
}

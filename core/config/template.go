package config

import (
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pipeline/pipeline/core/storage"
	"github.com/pipeline/pipeline/sdk/option"
)

// Input is one file that a pipeline's input matched.
type Input struct {
	Path string `json:"path"`
	Name string `json:"name"` // ${name}
	Dir  string `json:"dir"`  // ${dir}: "." for a file directly in the glob's fixed part
}

// template is a string that is final once the input is known. What is put into it stays text: it
// is never searched for variables again, nor read as a glob.
type template struct {
	parts  []part
	format string // of the option, if it is a path
	base   string // the folder that the path is relative to
}

// part is text as it was written, or a variable.
type part struct {
	variable string // "name", "dir", "env", or "" if it is none
	text     string // as written, or from the environment
}

// globAt returns where the user wrote the first character of a glob, or -1.
func (p part) globAt() int {
	if p.variable != "" {
		return -1
	}
	return strings.IndexAny(p.text, globCharacters)
}

// literalTag marks a node whose text is taken as it is, such as a path on the command line.
const literalTag = "!literal"

func literal(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: literalTag, Value: text}
}

// template reads a scalar's variables, and puts in those of the environment. $${ stands for ${.
func (c *checker) template(node *yaml.Node) template {
	var t template
	add := func(text string) { t.parts = append(t.parts, part{text: text}) }
	rest := node.Value
	for node.Tag != literalTag {
		before, after, found := strings.Cut(rest, "${")
		if !found {
			break
		}
		if strings.HasSuffix(before, "$") {
			add(before + "{")
			rest = after
			continue
		}
		add(before)
		var name string
		name, rest, found = strings.Cut(after, "}")
		switch variable, isEnv := strings.CutPrefix(name, "env:"); {
		case !found:
			c.fault(node, "config.variable", "a ${ is not closed").hint(`quote the whole value: "out/${name}.onnx"`)
		case isEnv:
			value, set := c.getenv(variable)
			if !set {
				c.fault(node, "config.variable", "the environment variable %s is not set", variable)
			}
			t.parts = append(t.parts, part{"env", value})
		case name == "name" || name == "dir":
			t.parts = append(t.parts, part{variable: name})
		default:
			c.fault(node, "config.variable", "there is no variable ${%s}", name).hint("use ${name}, ${dir} or ${env:" + name + "}")
		}
	}
	add(rest)
	return t
}

func (t template) usesInput() bool {
	return slices.ContainsFunc(t.parts, func(p part) bool { return p.variable == "name" || p.variable == "dir" })
}

// isGlob reports whether the user wrote a glob, in which case nothing that a variable holds is one.
func (t template) isGlob() bool {
	return slices.ContainsFunc(t.parts, func(p part) bool { return p.globAt() >= 0 })
}

func join(parts []part, in Input, inGlob bool) string {
	var b strings.Builder
	for _, p := range parts {
		switch p.variable {
		case "name":
			p.text = in.Name
		case "dir":
			p.text = in.Dir
		}
		if inGlob && p.variable != "" {
			p.text = quoteGlob(p.text)
		}
		b.WriteString(p.text)
	}
	return b.String()
}

func (t template) expand(in Input) string {
	text := join(t.parts, in, t.format == option.Companion && t.isGlob())
	switch {
	case t.format != "" && storage.IsRemote(text):
		return filepath.Clean(text)
	case t.base == "" || t.format == option.Model && filepath.Ext(text) == "":
		return text
	}
	return storage.Resolve(t.base, text)
}

// expand returns a checked value with its templates made final for one input.
func expand(value any, in Input) any {
	return mapLeaves(value, func(t template) any { return t.expand(in) })
}

// mapLeaves copies a checked value, with each part of type T replaced.
func mapLeaves[T any](value any, replace func(T) any) any {
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = mapLeaves(item, replace)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(value))
		for key, item := range value {
			object[key] = mapLeaves(item, replace)
		}
		return object
	case T:
		return replace(value)
	}
	return value
}

// usesInput reports whether a checked value holds ${name} or ${dir}.
func usesInput(value any) (uses bool) {
	mapLeaves(value, func(t template) any {
		uses = uses || t.usesInput()
		return nil
	})
	return uses
}

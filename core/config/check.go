package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/option"
)

// checker holds YAML against declarations, and collects every fault. It gives values in the types
// of encoding/json, with a template for a string that is not final yet.
type checker struct {
	file   string // empty if the YAML came from a flag or a variable
	flag   string // then, which one
	base   string // the folder that paths are relative to
	getenv Environment
	faults diag.List
}

func (c *checker) place(node *yaml.Node) diag.Place {
	if c.file == "" {
		return diag.Place{Item: c.flag}
	}
	return diag.Place{File: c.file, Line: node.Line, Column: node.Column}
}

// recorded is a fault that has been recorded, to which a hint may still be added.
type recorded struct{ field *string }

func (r recorded) hint(text string) { *r.field = text }

func (c *checker) fault(node *yaml.Node, code, format string, args ...any) recorded {
	c.faults = append(c.faults, diag.Errorf(code, format, args...).At(c.place(node)))
	return recorded{&c.faults[len(c.faults)-1].Hint}
}

// choices is the hint for a word that is none of the known ones.
func choices(word string, known []string) string {
	if hint := diag.Suggest(word, known); hint != "" {
		return hint
	}
	if len(known) == 0 {
		return "it takes none"
	}
	return "choose from " + strings.Join(known, ", ")
}

// keyHint is choices for a key, which may have swallowed its value.
func keyHint(key string, known []string) string {
	if strings.Contains(key, ":") {
		return "put a space after the colon"
	}
	return choices(key, known)
}

// entry is one key of a mapping.
type entry struct{ key, value *yaml.Node }

func find(entries []entry, key string) *yaml.Node {
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.key.Value == key }); i >= 0 {
		return entries[i].value
	}
	return nil
}

// entries returns a mapping's keys, then those that << merges in and it lacks.
func (c *checker) entries(mapping *yaml.Node) []entry {
	if isNull(mapping) || mapping.Kind != yaml.MappingNode {
		return nil
	}
	var own, merged []entry
	seen := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		switch key := pair[0]; {
		case key.ShortTag() == "!!merge":
			for _, source := range items(pair[1]) {
				merged = append(merged, c.entries(source)...)
			}
		case seen[key.Value]:
			c.fault(key, "config.duplicate", "the key %q stands twice", key.Value).hint("keep one")
		default:
			seen[key.Value], own = true, append(own, entry{key, pair[1]})
		}
	}
	for _, e := range merged {
		if !seen[e.key.Value] {
			seen[e.key.Value], own = true, append(own, e)
		}
	}
	return own
}

// value checks a node. The name is what messages call it.
func (c *checker) value(node *yaml.Node, schema *option.Schema, name string) any {
	switch {
	case len(schema.AnyOf) > 0:
		return c.anyOf(node, schema, name)
	case schema.Type == "":
		return c.anything(node, name)
	case schema.Type == "array" && (node.Kind != yaml.MappingNode || orAny(schema.Items).Type == "object"):
		list := []any{}
		for _, item := range items(node) {
			list = append(list, c.value(item, orAny(schema.Items), name))
		}
		return list
	case schema.Type == "object" && (node.Kind == yaml.MappingNode || isNull(node)):
		return c.object(node, c.entries(node), schema, name)
	case node.Kind == yaml.ScalarNode && !isNull(node) && schema.Type != "object":
		return c.scalar(node, schema, name)
	}
	c.wrongType(node, schema, name)
	return nil
}

func orAny(schema *option.Schema) *option.Schema {
	if schema == nil {
		return &option.Schema{}
	}
	return schema
}

func (c *checker) wrongType(node *yaml.Node, schema *option.Schema, name string) {
	got := fmt.Sprintf("%q", node.Value)
	switch {
	case isNull(node):
		got = "nothing"
	case node.Kind == yaml.MappingNode:
		got = "a mapping"
	case node.Kind == yaml.SequenceNode:
		got = "a list"
	}
	c.fault(node, "config.type", "%s takes %s, not %s", name, TypeName(schema), got)
}

func (c *checker) object(node *yaml.Node, entries []entry, schema *option.Schema, name string) map[string]any {
	object := map[string]any{}
	misspelt := false
	for _, e := range entries {
		key := e.key.Value
		if declared := schema.Properties[key]; declared != nil {
			object[key] = c.value(e.value, declared, key)
		} else if schema.Values != nil {
			object[key] = c.value(e.value, schema.Values, name+"."+key)
		} else {
			misspelt = true
			hint := keyHint(key, slices.Sorted(maps.Keys(schema.Properties)))
			c.fault(e.key, "config.unknown-key", "%s has no key %q", name, key).hint(hint)
		}
	}
	for _, key := range schema.Required {
		if _, ok := object[key]; !ok && !misspelt {
			c.fault(node, "config.required", "%s needs the key %q", name, key)
		}
	}
	return object
}

// anyOf takes the first alternative that fits, among those of the node's own type if there are any.
func (c *checker) anyOf(node *yaml.Node, schema *option.Schema, name string) any {
	if node.Kind == yaml.ScalarNode && node.ShortTag() == "!!str" {
		// A number in quotes, or from ${env:X}, is still a number where one is wanted.
		quiet := checker{getenv: c.getenv}
		text := quiet.template(node).expand(Input{Name: "name", Dir: "dir"})
		plain := yaml.Node{Kind: yaml.ScalarNode, Value: text, Line: node.Line, Column: node.Column}
		if plain.ShortTag() == "!!int" && hasType(&plain, schema) {
			node = &plain
		}
	}
	candidates := slices.DeleteFunc(slices.Clone(schema.AnyOf), func(s *option.Schema) bool { return !hasType(node, s) })
	exact := len(candidates) > 0
	if !exact {
		candidates = schema.AnyOf
	}
	var first diag.List
	for _, candidate := range candidates {
		trial := *c
		trial.faults = nil
		if value := trial.value(node, candidate, name); len(trial.faults) == 0 {
			return value
		}
		if first == nil {
			first = trial.faults
		}
	}
	if exact || first[0].Code != "config.type" {
		c.faults = append(c.faults, first...)
	} else {
		c.wrongType(node, schema, name)
	}
	return nil
}

// jsonTypes gives the JSON Schema type of each YAML tag.
var jsonTypes = map[string]string{
	"!!map": "object", "!!seq": "array", "!!str": "string", "!!int": "integer", "!!float": "number", "!!bool": "boolean",
}

func hasType(node *yaml.Node, schema *option.Schema) bool {
	typ := jsonTypes[node.ShortTag()]
	return schema.Type == typ || schema.Type == "number" && typ == "integer" ||
		slices.ContainsFunc(schema.AnyOf, func(s *option.Schema) bool { return hasType(node, s) })
}

// anything reads a node that nothing declares, as YAML types it. Stages and overrides are checked later.
func (c *checker) anything(node *yaml.Node, name string) any {
	if isNull(node) || name == "stages" || name == "overrides" {
		return nil
	}
	schema := &option.Schema{Type: jsonTypes[node.ShortTag()], Values: &option.Schema{}, Items: &option.Schema{}}
	if schema.Type == "" {
		schema.Type = "string"
	}
	return c.value(node, schema, name)
}

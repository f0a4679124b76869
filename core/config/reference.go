package config

import (
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/stage"
	"github.com/pipeline/pipeline/sdk/option"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// Option is one declared option, in words, for help and for the manual.
type Option struct {
	Name, Type, Default, Doc string
	Format                   string // the plugin that declares it, if one does
}

// Describe lists the options in a declaration.
func Describe(schema *option.Schema, format string) []Option {
	var options []Option
	for _, name := range sortedKeys(schema) {
		property := schema.Properties[name]
		o := Option{Name: name, Type: TypeName(property), Doc: property.Description, Format: format}
		o.Default = strings.Trim(string(property.Default), `"`)
		if slices.Contains(schema.Required, name) {
			o.Default = "required"
		}
		options = append(options, o)
	}
	return options
}

// FileKeys lists the keys of a pipeline file.
func FileKeys() []Option { return Describe(option.Of[document](), "") }

// StageOptions lists a stage's own options, then those that it passes to the given formats.
func StageOptions(engine *job.Engine, definition *stage.Definition, formats []*pluginpb.Description) []Option {
	options := Describe(definition.Schema(), "")
	for _, format := range formats {
		for _, method := range definition.Calls {
			for _, o := range Describe(engine.Schema(format, method), format.GetName()) {
				if !slices.ContainsFunc(options, func(other Option) bool { return other.Name == o.Name && other.Format == o.Format }) {
					options = append(options, o)
				}
			}
		}
	}
	return options
}

// TypeName says what an option takes: "a list of text".
func TypeName(s *option.Schema) string {
	switch {
	case s == nil:
		return "anything"
	case len(s.AnyOf) == 2 && s.AnyOf[1].Items != nil && TypeName(s.AnyOf[1].Items) == TypeName(s.AnyOf[0]):
		return TypeName(s.AnyOf[0]) + " or a list"
	case len(s.AnyOf) > 0:
		var names []string
		for _, alternative := range s.AnyOf {
			names = append(names, TypeName(alternative))
		}
		return strings.Join(slices.Compact(names), " or ")
	case len(s.Enum) > 0:
		return "one of " + strings.Join(s.Enum, ", ")
	case s.Type == "array":
		return "a list"
	case s.Type == "object" && len(s.Properties) > 0:
		return "a mapping with " + strings.Join(sortedKeys(s), ", ")
	case s.Format == option.Path || s.Format == option.Companion || s.Format == option.Model:
		return strings.Join(append([]string{"a path"}, s.Keywords...), " or ")
	}
	if name, ok := typeNames[s.Type]; ok {
		return name
	}
	return "anything"
}

var typeNames = map[string]string{
	"object": "a mapping", "string": "text", "integer": "a whole number", "number": "a number", "boolean": "true or false",
}

// Package option owns option declarations. An option is a struct field with tags, and its
// checking, its default, its help and its JSON Schema all come from those:
//
//	type Options struct {
//		Weights string `json:"weights" format:"companion" doc:"The caffemodel."`
//		Pick    string `json:"pick" enum:"only,latest" default:"only" doc:"Which match to take."`
//	}
//
// The tags are json (the name), doc, default (JSON, or a bare string), enum, required:"true", min,
// max, format, and keywords (words that a path option takes as they are).
package option

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// The formats of an option that names a file.
const (
	// Path is a file that the runtime makes absolute: relative to the YAML file, or for a flag to
	// the current folder.
	Path = "path"
	// Companion is a file or glob that the plugin finds relative to the input. The runtime makes
	// it absolute only if it comes from a flag.
	Companion = "companion"
	// Model is a Path that the runtime also decodes for the call. A value with no file extension
	// is a plain word.
	Model = "model"
)

// Schema is the part of JSON Schema that declares options.
type Schema struct {
	Type        string             `json:"type,omitempty"` // empty for any value
	Description string             `json:"description,omitempty"`
	Default     json.RawMessage    `json:"default,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Minimum     *float64           `json:"minimum,omitempty"`
	Maximum     *float64           `json:"maximum,omitempty"`
	Format      string             `json:"format,omitempty"`
	Keywords    []string           `json:"x-keywords,omitempty"`
	Items       *Schema            `json:"items,omitempty"`
	Properties  map[string]*Schema `json:"properties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Values      *Schema            `json:"additionalProperties,omitempty"` // of a map; an object without it takes only its Properties
	AnyOf       []*Schema          `json:"anyOf,omitempty"`
}

// Declarer is a type that gives its own schema, because it reads more than one form of JSON.
type Declarer interface{ Schema() *Schema }

// Of returns the schema of a type. It panics on a malformed tag, which is a bug.
func Of[T any]() *Schema { return schemaOf(reflect.TypeFor[T]()) }

func schemaOf(t reflect.Type) *Schema {
	if t.Kind() == reflect.Pointer {
		return schemaOf(t.Elem())
	}
	zero := reflect.Zero(t)
	if declarer, ok := reflect.TypeAssert[Declarer](zero); ok {
		return declarer.Schema()
	}
	switch kind := t.Kind(); {
	case kind == reflect.Bool:
		return &Schema{Type: "boolean"}
	case kind == reflect.String:
		return &Schema{Type: "string"}
	case zero.CanInt(), zero.CanUint():
		return &Schema{Type: "integer"}
	case zero.CanFloat():
		return &Schema{Type: "number"}
	case kind == reflect.Slice:
		return &Schema{Type: "array", Items: schemaOf(t.Elem())}
	case kind == reflect.Map:
		return &Schema{Type: "object", Values: schemaOf(t.Elem())}
	case kind == reflect.Struct:
		return structSchema(t)
	}
	return &Schema{}
}

func structSchema(t reflect.Type) *Schema {
	s := &Schema{Type: "object", Properties: map[string]*Schema{}}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		property := schemaOf(field.Type)
		property.Description = field.Tag.Get("doc")
		if text, ok := field.Tag.Lookup("default"); ok {
			if property.Type == "string" || !json.Valid([]byte(text)) {
				text = strconv.Quote(text)
			}
			property.Default = json.RawMessage(text)
		}
		property.constrain(field.Tag)
		if field.Tag.Get("required") == "true" {
			s.Required = append(s.Required, name)
		}
		s.Properties[name] = property
	}
	return s
}

// constrain applies a field's tags to its scalars, whether alone or in a list or a map.
func (s *Schema) constrain(tag reflect.StructTag) {
	for _, inner := range append([]*Schema{s.Items, s.Values}, s.AnyOf...) {
		if inner != nil {
			inner.constrain(tag)
		}
	}
	words := func(key string, into *[]string) {
		if text := tag.Get(key); text != "" {
			*into = strings.Split(text, ",")
		}
	}
	bound := func(key string, into **float64) {
		if text := tag.Get(key); text != "" {
			n, err := strconv.ParseFloat(text, 64)
			if err != nil {
				panic(fmt.Sprintf("option: bad %s in tag `%s`", key, tag))
			}
			*into = &n
		}
	}
	switch s.Type {
	case "string":
		words("enum", &s.Enum)
		words("keywords", &s.Keywords)
		if format := tag.Get("format"); format != "" {
			s.Format = format
		}
	case "integer", "number":
		bound("min", &s.Minimum)
		bound("max", &s.Maximum)
	}
}

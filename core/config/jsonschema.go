package config

import (
	"encoding/json"

	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/stage"
	"github.com/pipeline/pipeline/sdk/option"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// JSONSchema returns the schema of a pipeline file that may use the given formats, for editors.
func JSONSchema(engine *job.Engine, formats []*pluginpb.Description) ([]byte, error) {
	file := option.Of[document]()
	named := &option.Schema{Type: "object", Properties: map[string]*option.Schema{}}
	override := &option.Schema{Type: "object", Required: []string{"match"}, Properties: map[string]*option.Schema{
		"match": {
			Description: "A glob or a list of them: the inputs that this override is for.",
			AnyOf:       option.Of[option.List[string]]().AnyOf,
		},
	}}
	for _, definition := range stage.All {
		options := definition.Schema()
		options.Description = definition.Doc
		for _, format := range formats {
			for _, method := range definition.Calls {
				merge(options, engine.Schema(format, method))
			}
		}
		partial := *options
		partial.Required = nil
		named.Properties[definition.Name], override.Properties[definition.Name] = options, &partial
	}
	file.Properties["stages"].Items = &option.Schema{AnyOf: []*option.Schema{{Type: "string", Enum: stage.Names()}, named}}
	file.Properties["overrides"].Items = override

	data, err := json.Marshal(file)
	if err != nil {
		return nil, err
	}
	var root map[string]any
	if err := json.Unmarshal(data, &root); err != nil {
		return nil, err
	}
	standardise(root)
	root["$schema"], root["title"] = "http://json-schema.org/draft-07/schema#", "pipeline"
	root["patternProperties"] = map[string]any{"^x-": true}
	return json.MarshalIndent(root, "", "  ")
}

// standardise spells out what an option.Schema implies: an object takes only its properties, may be
// left empty, and one item may stand for a list. Our own formats mean nothing to an editor.
func standardise(schema map[string]any) {
	delete(schema, "format")
	inner, _ := schema["anyOf"].([]any)
	inner = append(inner[:len(inner):len(inner)], schema["items"], schema["additionalProperties"])
	properties, _ := schema["properties"].(map[string]any)
	for _, property := range properties {
		inner = append(inner, property)
	}
	for _, item := range inner {
		if item, ok := item.(map[string]any); ok {
			standardise(item)
		}
	}
	switch items, _ := schema["items"].(map[string]any); {
	case schema["type"] == "object" && schema["additionalProperties"] == nil:
		schema["additionalProperties"] = false
		if schema["required"] == nil {
			schema["type"] = []string{"object", "null"}
		}
	case items["type"] == "string":
		schema["type"] = []string{"array", "string"}
	}
}

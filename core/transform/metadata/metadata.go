// Package metadata owns the editing of what a model says about itself: its metadata and doc strings.
package metadata

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/option"
)

// Options are those of the metadata stage, in the order in which they act.
type Options struct {
	Strip  bool                `json:"strip" default:"false" doc:"First remove all metadata and doc strings, those of nodes too."`
	Remove option.List[string] `json:"remove" doc:"Keys to remove from the model's metadata."`
	Set    map[string]string   `json:"set" doc:"Keys to add to the model's metadata, or to replace, with their values."`
	Doc    *string             `json:"doc" doc:"The model's doc string."`
}

// Apply edits the model in place.
func Apply(env transform.Env, m *ir.Model, o Options) error {
	if _, empty := o.Set[""]; empty {
		return diag.Errorf("metadata.key", "set has an empty key")
	}
	if o.Strip {
		// The wire form has these fields in places that the graph does not show.
		p := proto.CloneOf(m.Proto())
		env.Log.Info("stripped metadata and doc strings", "fields", strip(p.ProtoReflect()))
		*m = *ir.FromProto(p)
	}
	before := len(m.Metadata)
	for _, key := range o.Remove {
		m.Metadata.Delete(key)
	}
	removed := before - len(m.Metadata)
	for _, key := range slices.Sorted(maps.Keys(o.Set)) {
		m.Metadata.Set(key, o.Set[key])
	}
	if o.Doc != nil {
		m.Doc = *o.Doc
	}
	env.Log.Info("edited the metadata", "removed", removed, "set", len(o.Set))
	return nil
}

// strip clears the doc strings and metadata in a message and all below it, and counts them.
func strip(m protoreflect.Message) (cleared int) {
	for field, value := range m.Range {
		switch {
		case field.Name() == "doc_string" || field.Name() == "metadata_props":
			m.Clear(field)
			cleared++
		case field.Message() == nil:
		case field.IsList():
			for i := range value.List().Len() {
				cleared += strip(value.List().Get(i).Message())
			}
		default:
			cleared += strip(value.Message())
		}
	}
	return cleared
}

package config

import (
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/core/stage"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/option"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// schema returns all that a stage with these keys may be given: its own options, and those of the
// plugins that it may call.
func (p *planner) schema(definition *stage.Definition, entries []entry) *option.Schema {
	schema := definition.Schema()
	if len(definition.Calls) == 0 {
		return schema
	}
	chosen := p.chosenFormat(definition, entries)
	// serves reports whether the stage may make this call to this plugin.
	serves := func(d *pluginpb.Description, method pluginpb.Method) bool {
		switch {
		case chosen == nil || method == pluginpb.Lower: // a pickle may hold any dialect
			return true
		case method == pluginpb.Raise:
			return slices.Contains(chosen.Description.GetWrites(), d.GetDialect().GetName())
		}
		return d.GetName() == chosen.Description.GetName()
	}
	var added []string
	add := func(d *pluginpb.Description) {
		if slices.Contains(added, d.GetName()) {
			return
		}
		added = append(added, d.GetName())
		for _, method := range definition.Calls {
			if serves(d, method) {
				merge(schema, p.engine.Schema(d, method))
			}
		}
	}
	if chosen != nil {
		add(chosen.Description)
	}
	for _, d := range p.engine.Builtins() {
		add(d)
	}
	// Other plugins are looked for only on account of a key that none of these declares.
	if slices.ContainsFunc(entries, func(e entry) bool { return schema.Properties[e.key.Value] == nil }) {
		for _, d := range p.engine.Formats(p.ctx) {
			add(d)
		}
	}
	return schema
}

// chosenFormat returns the plugin that a stage's format or path decides on, or nil.
func (p *planner) chosenFormat(definition *stage.Definition, entries []entry) *host.Plugin {
	text := func(node *yaml.Node) string {
		if isNull(node) {
			return ""
		}
		quiet := *p.checker // the faults in variables are found with the rest
		quiet.faults = nil
		return quiet.template(node).expand(Input{Name: "NAME"})
	}
	formatNode, pathNode := find(entries, "format"), find(entries, "path")
	format, path := text(formatNode), text(pathNode)
	if definition == stage.Encode && strings.HasSuffix(filepath.ToSlash(path), "/") {
		p.fault(pathNode, "config.path", "%q names a folder, not the file to write", path).hint("end it with a file's name and extension")
		return nil
	}
	var chosen *host.Plugin
	var err error
	if definition == stage.Encode && format+path != "" {
		chosen, err = p.engine.Writer(p.ctx, format, path)
	} else if format != "" {
		chosen, err = p.engine.Named(p.ctx, format)
	}
	if format == "" {
		formatNode = pathNode
	}
	for _, d := range diag.From(err, "format.unknown") {
		p.faults = append(p.faults, d.At(p.place(formatNode)))
	}
	if err != nil {
		return nil
	}
	return chosen
}

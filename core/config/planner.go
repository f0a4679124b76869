package config

import (
	"context"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/stage"
	"github.com/pipeline/pipeline/sdk/option"
)

// planner checks stages against their declarations and those of the plugins.
type planner struct {
	*checker
	ctx     context.Context
	engine  *job.Engine
	encoded bool // an encode came before the step in hand
}

// steps checks a list of stages. The first decode may be left out.
func (p *planner) steps(list *yaml.Node) Steps {
	var steps Steps
	for _, item := range items(list) {
		step, ok := p.item(item, len(steps) == 0)
		if !ok {
			continue
		}
		if len(steps) == 0 && step.Stage != stage.Decode.Name {
			steps = append(steps, Step{Stage: stage.Decode.Name})
		}
		steps = append(steps, step)
	}
	if len(items(list)) == 0 {
		p.fault(list, "config.empty", "stages lists no stage").hint("choose from " + strings.Join(stage.Names(), ", "))
	}
	return steps
}

// item checks one item of the list of stages: a name, or a name with options.
func (p *planner) item(item *yaml.Node, first bool) (Step, bool) {
	name, options := item, item
	if entries := p.entries(item); len(entries) > 1 {
		p.fault(entries[1].key, "config.stage", "%q stands beside the stage %q, not in it", entries[1].key.Value, entries[0].key.Value).
			hint("indent an option further than its stage's name, and start each stage with -")
		return Step{}, false
	} else if len(entries) == 1 {
		name, options = entries[0].key, entries[0].value
	}
	if strings.HasPrefix(name.Value, "-") || strings.Contains(name.Value, ",") || name.Value == "" {
		p.fault(name, "config.stage", "%q is not the name of one stage", name.Value).hint(p.listHint())
		return Step{}, false
	}
	definition := stage.Lookup(name.Value)
	if definition == nil {
		p.fault(name, "config.unknown-stage", "there is no stage %q", name.Value).hint(keyHint(name.Value, stage.Names()))
		return Step{}, false
	}
	if needsEncode := definition.AfterEncode || definition == stage.Decode && !first; needsEncode && !p.encoded {
		fault := p.fault(name, "config.order", "%s here works on what an encode wrote, and none comes before it", definition.Name)
		if p.file == "" && definition == stage.Verify {
			fault.hint("pass --verify instead")
		} else {
			fault.hint("put an encode stage before it")
		}
	}
	p.encoded = p.encoded || definition == stage.Encode
	if options != name && !isNull(options) && options.Kind != yaml.MappingNode {
		fault := p.fault(options, "config.type", "the options of %s are a mapping", definition.Name)
		if required := definition.Schema().Required; len(required) > 0 && options.Kind == yaml.ScalarNode {
			fault.hint("write " + definition.Name + ": {" + required[0] + `: "` + options.Value + `"}`)
		}
		return Step{}, false
	}
	return p.step(definition, name, p.entries(options)), true
}

func (p *planner) listHint() string {
	if p.file == "" {
		return "repeat the flag for each stage"
	}
	return `give each stage a line that starts with "- "`
}

// step checks a stage's options. The node is where a missing one is reported.
func (p *planner) step(definition *stage.Definition, node *yaml.Node, entries []entry) Step {
	return Step{definition.Name, p.object(node, entries, p.schema(definition, entries), definition.Name)}
}

func (p *planner) override(node *yaml.Node, steps Steps) Override {
	entries := p.entries(node)
	o := Override{Match: p.patterns(find(entries, "match")), options: map[string]job.Options{}}
	known := []string{"match"}
	for _, step := range steps {
		if !slices.Contains(known, step.Stage) {
			known = append(known, step.Stage)
		}
	}
	before := len(p.faults)
	for _, e := range entries {
		switch definition := stage.Lookup(e.key.Value); {
		case e.key.Value == "match":
		case definition == nil:
			p.fault(e.key, "config.unknown-key", "an override has no key %q", e.key.Value).hint(choices(e.key.Value, known))
		case !slices.Contains(known, definition.Name):
			p.fault(e.key, "config.override", "the pipeline has no %s stage to override", definition.Name).hint("add it to stages")
		default:
			o.options[definition.Name] = p.someOptions(definition, e.value)
		}
	}
	if len(o.Match) == 0 && len(p.faults) == before {
		p.fault(node, "config.required", `an override needs the key "match"`).hint(`write match: "models/pnet/**"`)
	}
	return o
}

// someOptions checks an override's options for a stage, none of which is required.
func (p *planner) someOptions(definition *stage.Definition, node *yaml.Node) job.Options {
	if !isNull(node) && node.Kind != yaml.MappingNode {
		p.fault(node, "config.type", "the options of %s are a mapping", definition.Name)
	}
	entries := p.entries(node)
	schema := *p.schema(definition, entries)
	schema.Required = nil
	return p.object(node, entries, &schema, definition.Name)
}

// merge adds a call's options to a stage's. Two plugins may give one name different meanings.
func merge(into, from *option.Schema) {
	for name, property := range from.Properties {
		if other := into.Properties[name]; other != nil && other != property {
			property = &option.Schema{Description: other.Description, AnyOf: []*option.Schema{other, property}}
		}
		into.Properties[name] = property
	}
}

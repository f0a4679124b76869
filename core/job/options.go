package job

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/option"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// Options are options as users write them, in the types that encoding/json gives.
type Options map[string]any

// Schema returns the declaration of a call's options. It is empty if the plugin has no such call.
func (e *Engine) Schema(d *pluginpb.Description, method pluginpb.Method) *option.Schema {
	text := d.GetCalls()[string(method)]
	if cached, ok := e.schemas.Load(text); ok {
		return cached.(*option.Schema)
	}
	schema := &option.Schema{}
	if text != "" {
		if err := json.Unmarshal([]byte(text), schema); err != nil {
			e.Log.Warn("cannot read a plugin's options", "plugin", d.GetName(), "call", method, "error", err)
		}
	}
	e.schemas.Store(text, schema)
	return schema
}

// route returns those of the options that a plugin's call declares. The plugin may be nil.
func (e *Engine) route(options Options, plugin *host.Plugin, method pluginpb.Method) Options {
	routed := Options{}
	if plugin == nil || len(options) == 0 {
		return routed
	}
	for name := range e.Schema(plugin.Description, method).Properties {
		if value, ok := options[name]; ok {
			routed[name] = value
		}
	}
	return routed
}

// lowering is the options that a decode stage holds for Lower.
type lowering struct {
	options Options
	used    bool
}

// SetLowerOptions adds to the options with which the current model will be lowered. It reports
// false, and does nothing, unless the model's dialect has a Lower that takes them all.
func (j *Job) SetLowerOptions(options Options, effect Effect) (bool, error) {
	m := *j.Model()
	owner, err := j.engine.owner(j.ctx, m.Dialect())
	if err != nil || owner == nil || !owner.Description.Has(pluginpb.Lower) {
		return false, err
	}
	if len(j.engine.route(options, owner, pluginpb.Lower)) != len(options) {
		return false, nil
	}
	merged := Options{}
	maps.Copy(merged, m.options.all())
	maps.Copy(merged, options)
	m.options.markUsed() // the new options stand for the old
	m.options, m.lowered, m.verdict = j.newLowering(merged), nil, verdict{demanded: m.verdict.demanded}
	j.advance(&m, effect)
	return true, nil
}

func (j *Job) newLowering(options Options) *lowering {
	if len(options) == 0 {
		return nil
	}
	l := &lowering{options: options}
	j.lowerings = append(j.lowerings, l)
	return l
}

func (l *lowering) all() Options {
	if l == nil {
		return nil
	}
	return l.options
}

func (l *lowering) markUsed() {
	if l != nil {
		l.used = true
	}
}

// routeForEncode is [Engine.route] for an encode stage's options, and notes which were taken. An
// override gives its options to every encode, so it is enough that one of them takes each.
func (j *Job) routeForEncode(options Options, plugin *host.Plugin, method pluginpb.Method) Options {
	if j.encodeOptions == nil {
		j.encodeOptions = map[string]bool{}
	}
	routed := j.engine.route(options, plugin, method)
	for name := range options {
		_, taken := routed[name]
		j.encodeOptions[name] = j.encodeOptions[name] || taken
	}
	return routed
}

// checkOptionsUsed fails a job whose outputs lack what the user asked Lower, Raise or Encode for.
func (j *Job) checkOptionsUsed() error {
	if j.encodeOptions == nil {
		return nil
	}
	var faults diag.List
	for _, l := range j.lowerings {
		if !l.used {
			faults = append(faults, diag.Errorf("option.unused",
				"the options %v act when a model is translated to ONNX operators, and this one never is",
				slices.Sorted(maps.Keys(l.options))).WithHint("leave them out, or write an .onnx file"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(j.encodeOptions)) {
		if !j.encodeOptions[name] {
			faults = append(faults, diag.Errorf("option.unused",
				"the encode option %q is for another format, or for a translation that this model does not need", name).WithHint(strayHint))
		}
	}
	return faults.Err()
}

const strayHint = "leave it out, or put it under `overrides` for the inputs that it is for; `pipeline stages` lists what each format takes"

// auxiliary decodes the models that a call's options name, and adds them to models.
func (j *Job) auxiliary(schema *option.Schema, value any, models map[string][]byte) error {
	if schema == nil {
		return nil
	}
	var err error
	visit := func(schema *option.Schema, value any) {
		if err == nil {
			err = j.auxiliary(schema, value, models)
		}
	}
	for _, alternative := range schema.AnyOf {
		visit(alternative, value)
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			visit(schema.Items, item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			visit(schema.Properties[key], value[key])
			visit(schema.Values, value[key])
		}
	case string:
		if schema.Format == option.Model && filepath.Ext(value) != "" && models[value] == nil {
			m, err := j.Load(value, "", nil)
			if err != nil {
				return fmt.Errorf("%s: %w", value, err)
			}
			models[value] = m.wire
		}
	}
	return err
}

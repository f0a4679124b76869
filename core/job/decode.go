package job

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// Decode makes the job's input its model. Later on, it reads back what the last Encode wrote.
// The format may be empty. The options are those of the format's Decode and the dialect's Lower.
func (j *Job) Decode(format string, options Options) error {
	path := j.spec.Input
	if len(j.history) > 0 {
		if j.written == nil {
			return errors.New("a second decode reads back what an encode wrote, and none came before it")
		}
		if path = j.written.output.Staged(); format == "" {
			format = j.written.format
		}
	}
	m, err := j.Load(path, format, options)
	if err == nil {
		j.advance(m, Effect{})
	}
	return err
}

// Load decodes the file at an absolute path, and leaves the job's model as it is.
func (j *Job) Load(path, format string, options Options) (*Model, error) {
	if err := j.Reads(path); err != nil {
		return nil, err
	}
	head, err := sniff(path)
	if err != nil {
		return nil, err
	}
	plugin, err := j.engine.reader(j.ctx, format, path, head)
	if err != nil {
		return nil, err
	}
	if j.result.Format == "" {
		j.result.Format = plugin.Description.GetName()
	}
	decodeOptions := j.engine.route(options, plugin, pluginpb.Decode)
	result, err := j.must(call{plugin: plugin, method: pluginpb.Decode, path: path, options: decodeOptions})
	if err != nil {
		return nil, err
	}
	m, err := j.adopt(result.GetModel())
	if err != nil {
		return nil, err
	}
	owner, err := j.ownerOf(m)
	if err != nil {
		return nil, err
	}
	if text := firstRead(result, path); owner == plugin && !j.isOwn(text) {
		m.text = text
	}
	lowerOptions := j.engine.route(options, owner, pluginpb.Lower)
	m.options = j.newLowering(lowerOptions)
	strays := maps.Clone(options)
	maps.DeleteFunc(strays, func(name string, _ any) bool { return decodeOptions[name] != nil || lowerOptions[name] != nil })
	return m, j.refuseStrays(strays, plugin, m)
}

// ownerOf returns the plugin that owns a model's dialect, or nil.
func (j *Job) ownerOf(m *Model) (*host.Plugin, error) {
	name, version := m.outline.Opsets.Dialect()
	owner, err := j.engine.owner(j.ctx, name)
	if err != nil || owner == nil {
		return nil, err
	}
	if newest := owner.Description.GetDialect().GetVersion(); version > newest && !m.isStandard() {
		return nil, diag.Errorf("dialect.newer", "the model is in version %d of the %s dialect, and this program knows up to %d",
			version, name, newest).WithHint("upgrade pipeline or the plugin")
	}
	return owner, nil
}

// refuseStrays fails on decode options that mean nothing for this input. A batch of several
// formats may carry those that only say how to read another format's files.
func (j *Job) refuseStrays(strays Options, plugin *host.Plugin, m *Model) error {
	if j.spec.SharedOptions {
		return nil
	}
	var faults diag.List
	for _, name := range slices.Sorted(maps.Keys(strays)) {
		if j.spec.Batched {
			other, err := j.engine.Host.Find(j.ctx, func(d *pluginpb.Description) bool {
				return j.engine.Schema(d, pluginpb.Decode).Properties[name] != nil
			})
			if other != nil && err == nil {
				continue
			}
		}
		what := fmt.Sprintf("a model in the %s dialect, read as %s", m.Dialect(), plugin.Description.GetName())
		faults = append(faults, diag.Errorf("option.inapplicable", "the option %q does not apply to %s", name, what).WithHint(strayHint))
	}
	return faults.Err()
}

// Package config owns what users write: YAML files, PIPELINE_* variables and flags. It turns them
// into settings and a plan that are checked in full before any work starts, and gives each mistake
// its line and column.
package config

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/internal/files"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/option"
)

// version is the one version of the file format.
const version = 1

// document declares the keys of a pipeline file.
type document struct {
	Version   int                 `json:"version" default:"1" doc:"The version of this file format."`
	Input     option.List[string] `json:"input" format:"path" required:"true" doc:"A path, a glob or a list of them. Each match is one job."`
	Exclude   option.List[string] `json:"exclude" format:"path" doc:"Globs of inputs to leave out."`
	Stages    []any               `json:"stages" required:"true" doc:"What each job does, in order: a name, or a name with options."`
	Overrides []any               `json:"overrides" doc:"Other options for some inputs: match, then options by stage name."`
	Plugins   []plugin            `json:"plugins" doc:"Plugins to load, besides those that are installed."`
	Settings
}

type plugin struct {
	Path   string `json:"path" format:"path" required:"true" doc:"The executable."`
	SHA256 string `json:"sha256" doc:"The executable's SHA-256, without which it is not started."`
}

// File is a pipeline file whose own keys are checked. Its stages wait for [File.Plan], because
// their options are declared by plugins.
type File struct {
	Path    string // absolute
	Text    []byte
	Plugins []host.Listed

	root        *yaml.Node
	settings    map[string]any
	environment Environment
}

// Environment gives the value of ${env:NAME}, as os.LookupEnv does.
type Environment func(name string) (string, bool)

// Read reads a pipeline file.
func Read(path string, environment Environment) (*File, error) {
	text, err := readLimited(path)
	if err != nil {
		return nil, err
	}
	if path, err = files.Abs(path); err != nil {
		return nil, err
	}
	return Parse(path, text, environment)
}

// Parse reads the text of a pipeline file. Its paths are relative to the folder of the absolute path.
func Parse(path string, text []byte, environment Environment) (*File, error) {
	root, err := parseYAML(path, text)
	if err != nil {
		return nil, err
	}
	f := &File{Path: path, Text: text, root: root, environment: environment}
	c := f.checker()
	if root.Kind != yaml.MappingNode {
		c.fault(root, "config.type", "a pipeline file is a mapping with the keys input and stages").hint("`pipeline init` writes one")
		return nil, c.faults
	}
	// Keys that start with x- hold anchors.
	entries := slices.DeleteFunc(c.entries(root), func(e entry) bool { return strings.HasPrefix(e.key.Value, "x-") })
	top := c.object(root, entries, option.Of[document](), "the file")
	if v, ok := top["version"].(int64); ok && v != version {
		c.fault(find(entries, "version"), "config.version", "this program reads version %d of the file format, not %d", version, v)
	}
	if err := c.faults.Err(); err != nil {
		return nil, err
	}
	for _, key := range []string{"stages", "overrides", "input", "exclude", "version"} {
		delete(top, key)
	}
	if usesInput(top) {
		return nil, diag.Errorf("config.variable", "${name} and ${dir} stand only in the options of stages").At(diag.Place{File: path})
	}
	f.settings = expand(top, Input{}).(map[string]any)
	listed, _ := f.settings["plugins"].([]any)
	delete(f.settings, "plugins")
	for _, item := range listed {
		fields := item.(map[string]any)
		sum, _ := fields["sha256"].(string)
		f.Plugins = append(f.Plugins, host.Listed{Path: fields["path"].(string), SHA256: sum})
	}
	return f, nil
}

func (f *File) checker() *checker {
	return &checker{file: f.Path, base: filepath.Dir(f.Path), getenv: f.environment}
}

// Plan checks the file's stages and overrides against the options that the engine's plugins declare.
func (f *File) Plan(ctx context.Context, engine *job.Engine) (*Plan, error) {
	p := &planner{checker: f.checker(), ctx: ctx, engine: engine}
	entries := p.entries(f.root)
	plan := &Plan{Inputs: p.patterns(find(entries, "input")), Exclude: p.patterns(find(entries, "exclude"))}
	if len(plan.Inputs) == 0 {
		p.fault(find(entries, "input"), "config.empty", "input names no file")
	}
	plan.Steps = p.steps(find(entries, "stages"))
	for _, node := range items(find(entries, "overrides")) {
		plan.Overrides = append(plan.Overrides, p.override(node, plan.Steps))
	}
	return plan, p.faults.Err()
}

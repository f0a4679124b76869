package config

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/knadh/koanf/maps"

	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/stage"
	"github.com/pipeline/pipeline/core/storage"
)

// Plan is a checked pipeline.
type Plan struct {
	Inputs, Exclude []Pattern
	Steps           Steps // before overrides and variables; see [Plan.For]
	Overrides       []Override
}

// Step is a stage with its options.
type Step struct {
	Stage   string      `json:"stage"`
	Options job.Options `json:"options,omitempty"`
}

// Steps is what one job does.
type Steps []Step

// Override gives some inputs other options.
type Override struct {
	Match   []Pattern
	options map[string]job.Options // by stage name
}

// Applies reports whether the override is for the input at an absolute path.
func (o Override) Applies(path string) bool {
	return slices.ContainsFunc(o.Match, func(p Pattern) bool { return p.Matches(path) })
}

// For returns the steps for one input, with overrides merged and variables put in.
func (p *Plan) For(in Input) Steps {
	final := func(options job.Options) map[string]any { return expand(map[string]any(options), in).(map[string]any) }
	steps := make(Steps, len(p.Steps))
	for i, step := range p.Steps {
		steps[i] = Step{step.Stage, final(step.Options)}
	}
	for _, override := range p.Overrides {
		if !override.Applies(in.Path) {
			continue
		}
		for i, step := range steps {
			// A later decode reads an output, which the options for the input are not about.
			if step.Stage != stage.Decode.Name || i == 0 {
				maps.Merge(final(override.options[step.Stage]), step.Options)
			}
		}
	}
	return steps
}

// Bind returns the steps as a job's stages.
func (s Steps) Bind() ([]job.Stage, error) {
	stages := make([]job.Stage, len(s))
	for i, step := range s {
		var err error
		if stages[i], err = stage.Lookup(step.Stage).Bind(step.Options); err != nil {
			return nil, err
		}
	}
	return stages, nil
}

// IsRemote reports whether any option names an object.
func (s Steps) IsRemote() (remote bool) {
	s.Relocate(func(path string) string {
		remote = true
		return path
	})
	return remote
}

// Relocate returns the steps with the path of each object replaced.
func (s Steps) Relocate(place func(path string) string) (moved Steps) {
	for _, step := range s {
		options := mapLeaves(map[string]any(step.Options), func(text string) any {
			// A URL in any other option keeps its two slashes, and stays text.
			if !storage.IsRemote(text) || text != filepath.Clean(text) {
				return text
			}
			return place(text)
		})
		moved = append(moved, Step{step.Stage, options.(map[string]any)})
	}
	return moved
}

// OutputRoots returns, for each encode step, the folder that all its outputs are below.
func (p *Plan) OutputRoots() []string {
	const unknown = "\x00"
	steps := slices.Clone(p.Steps)
	for _, override := range p.Overrides {
		steps = append(steps, Step{stage.Encode.Name, override.options[stage.Encode.Name]})
	}
	var roots []string
	for _, step := range steps {
		if path, ok := step.Options["path"].(template); ok && step.Stage == stage.Encode.Name {
			fixed, _, _ := strings.Cut(path.expand(Input{Name: unknown, Dir: unknown}), unknown)
			roots = append(roots, filepath.Dir(fixed+"name"))
		}
	}
	return roots
}

// Output is a main file that a job writes.
type Output struct{ Path, Format string }

// Outputs returns what the encode steps write.
func (s Steps) Outputs() []Output {
	var outputs []Output
	for _, step := range s {
		if step.Stage == stage.Encode.Name {
			path, _ := step.Options["path"].(string)
			format, _ := step.Options["format"].(string)
			outputs = append(outputs, Output{path, format})
		}
	}
	return outputs
}

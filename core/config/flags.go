package config

import (
	"context"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/stage"
	"github.com/pipeline/pipeline/sdk/option"
)

// CommandLine builds the steps of one job from flags, with the checks that a YAML file gets.
type CommandLine struct {
	planner planner
	steps   Steps
}

// NewCommandLine returns a command line with no steps, whose paths are relative to the current folder.
func NewCommandLine(ctx context.Context, engine *job.Engine) (*CommandLine, error) {
	base, err := os.Getwd()
	return &CommandLine{planner: planner{checker: &checker{base: base, getenv: os.LookupEnv}, ctx: ctx, engine: engine}}, err
}

// Add adds a stage. Plain options are taken as they are, unless empty. Pairs are the KEY=VALUE
// arguments of the named flag, in which VALUE is YAML.
func (l *CommandLine) Add(definition *stage.Definition, plain map[string]string, flag string, pairs []string) {
	p := &l.planner
	p.flag = ""
	var entries []entry
	for key, value := range plain {
		if value != "" {
			entries = append(entries, entry{literal(key), literal(value)})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.key.Value, b.key.Value) })
	for _, pair := range pairs {
		p.flag = flag
		key, value, ok := strings.Cut(pair, "=")
		switch {
		case !ok:
			p.fault(nil, "config.syntax", "%q is not KEY=VALUE", pair)
		case find(entries, key) != nil:
			p.fault(nil, "config.duplicate", "%s is given twice", key).hint("give it once; a list is written [a, b]")
		default:
			entries = append(entries, entry{literal(key), literal(value)})
		}
	}
	schema := p.schema(definition, entries)
	for i := len(entries) - 1; i >= 0 && plain[entries[i].key.Value] == ""; i-- {
		entries[i].value = flagValue(entries[i].value.Value, schema.Properties[entries[i].key.Value])
	}
	l.steps = append(l.steps, Step{definition.Name, p.object(nil, entries, schema, definition.Name)})
	p.encoded = p.encoded || definition == stage.Encode
}

// flagValue reads a flag's value as YAML. A string needs no quotes, even if it is a glob or holds a # or a colon.
func flagValue(text string, schema *option.Schema) *yaml.Node {
	node, err := parseYAML("", []byte(text))
	if err != nil || schema != nil && schema.Type == "string" && node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) == 0 {
		return literal(text)
	}
	return node
}

// AddItem adds a stage that is written as one item of the YAML list.
func (l *CommandLine) AddItem(flag, text string) {
	p := &l.planner
	p.flag = flag + " " + text
	node, err := parseYAML("", []byte(text))
	if err != nil {
		p.fault(nil, "config.syntax", "%v", err)
	} else if step, ok := p.item(node, false); ok {
		l.steps = append(l.steps, step)
	}
}

// Plan returns the steps as a plan with no inputs, or every fault in them.
func (l *CommandLine) Plan() (*Plan, error) { return &Plan{Steps: l.steps}, l.planner.faults.Err() }

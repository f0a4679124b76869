package config

import (
	"math"
	"slices"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
	"go.yaml.in/yaml/v3"

	"github.com/pipeline/pipeline/sdk/option"
)

// The formats of strings that only settings have.
const (
	formatDuration = "duration"
	formatCron     = "cron"
)

func (c *checker) scalar(node *yaml.Node, schema *option.Schema, name string) any {
	t := c.template(node)
	if schema.Type == "string" {
		return c.text(node, t, schema, name)
	}
	// Quotes are no reason to refuse a number, and ${env:X} needs them.
	plain := &yaml.Node{Kind: yaml.ScalarNode, Value: t.expand(Input{})}
	if schema.Type == "boolean" {
		var b bool
		if isNull(plain) || plain.Decode(&b) != nil {
			c.wrongType(node, schema, name)
		}
		return b
	}
	var n float64
	if isNull(plain) || plain.Decode(&n) != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		c.wrongType(node, schema, name)
		return nil
	}
	if schema.Minimum != nil && n < *schema.Minimum {
		c.fault(node, "config.range", "%s must be at least %v, not %v", name, *schema.Minimum, n)
	}
	if schema.Maximum != nil && n > *schema.Maximum {
		c.fault(node, "config.range", "%s must be at most %v, not %v", name, *schema.Maximum, n)
	}
	if schema.Type == "number" {
		return n
	}
	var whole int64
	if n != math.Trunc(n) || plain.Decode(&whole) != nil {
		c.wrongType(node, schema, name)
	}
	return whole
}

func (c *checker) text(node *yaml.Node, t template, schema *option.Schema, name string) any {
	text := t.expand(Input{})
	if len(schema.Enum) > 0 {
		i := slices.IndexFunc(schema.Enum, func(word string) bool { return strings.EqualFold(word, text) })
		if i < 0 {
			c.fault(node, "config.enum", "%s cannot be %q", name, text).hint(choices(text, schema.Enum))
			return nil
		}
		return schema.Enum[i]
	}
	if slices.Contains(schema.Keywords, text) {
		return text
	}
	switch schema.Format {
	case formatDuration:
		if d, err := time.ParseDuration(text); err != nil || d < 0 {
			c.fault(node, "config.type", "%s takes a length of time, not %q", name, text).hint("write it with a unit: 90s, 10m, 2h")
		}
	case formatCron:
		if _, err := cron.ParseStandard(text); err != nil {
			c.fault(node, "config.schedule", "%s is not a cron schedule: %v", name, err).
				hint(`write minute, hour, day, month and weekday: "0 2 * * *", or "CRON_TZ=Europe/Oslo 0 2 * * *"`)
		}
	case option.Path, option.Companion, option.Model:
		c.checkPath(node, t, name)
		t.format = schema.Format
		if schema.Format != option.Companion || c.file == "" {
			t.base = c.base
		}
	}
	return t
}

// checkPath refuses text that the user cannot mean as a path, such as one in a folder named "~" or "https:".
func (c *checker) checkPath(node *yaml.Node, t template, name string) {
	text := t.expand(Input{Name: "name", Dir: "dir"})
	switch scheme, _, isURL := strings.Cut(text, "://"); {
	case text == "":
		c.fault(node, "config.empty", "%s takes a path, not an empty string", name)
	case c.file != "" && strings.HasPrefix(text, "“") && strings.HasSuffix(text, "”"):
		c.fault(node, "config.path", "curly quotes would be part of the path").hint(`type plain ones: "`)
	case strings.HasPrefix(text, "~/"):
		c.fault(node, "config.path", "only a shell reads ~ as the home folder").hint("write the path in full, or in YAML ${env:HOME}/")
	case isURL && len(scheme) > 1 && scheme != "s3" && !strings.Contains(scheme, "/"):
		c.fault(node, "config.path", "%s takes a path or an s3:// URL, not a %s:// one", name, scheme)
	}
}

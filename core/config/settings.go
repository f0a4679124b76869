package config

import (
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/knadh/koanf/providers/confmap"
	"github.com/knadh/koanf/providers/env/v2"
	"github.com/knadh/koanf/providers/posflag"
	"github.com/knadh/koanf/v2"
	"github.com/spf13/pflag"

	"github.com/pipeline/pipeline/sdk/option"
)

// Settings say how a pipeline is run. Each is a key of the file, a variable (PIPELINE_LOG_LEVEL)
// and a flag (--log-level).
type Settings struct {
	Jobs      int      `json:"jobs" min:"1" max:"4096" doc:"How many jobs run at a time. The default is one for each core."`
	Timeout   Duration `json:"timeout" doc:"How long one job may take, such as 10m. The default is no limit."`
	Force     bool     `json:"force" doc:"Redo jobs that are up to date, and replace companions that differ."`
	Report    string   `json:"report" format:"path" doc:"A JSON file to write, with every job's outcome."`
	Metrics   string   `json:"metrics" format:"path" doc:"A Prometheus text file to write."`
	State     string   `json:"state" format:"path" doc:"The folder that remembers finished jobs. The default is in the user's cache, or on Temporal beside the outputs."`
	Schedule  string   `json:"schedule" format:"cron" doc:"When pipeline schedule runs the file, in cron syntax. CRON_TZ=ZONE may lead it."`
	Temporal  string   `json:"temporal" doc:"The address of a Temporal server, whose workers then run the jobs."`
	TaskQueue string   `json:"task_queue" doc:"The Temporal task queue. The default is TEMPORAL_TASK_QUEUE, or pipeline."`
	LogLevel  string   `json:"log_level" enum:"trace,debug,info,warn,error" default:"info" doc:"How much to log."`
	LogFormat string   `json:"log_format" enum:"text,json" default:"text" doc:"The form of the log."`
}

// Duration is a length of time, written with its unit.
type Duration time.Duration

// Schema implements [option.Declarer].
func (Duration) Schema() *option.Schema {
	return &option.Schema{Type: "string", Format: formatDuration}
}

// UnmarshalText reads a length of time.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

const envPrefix = "PIPELINE_"

// settingFlag marks the flags that AddFlags declares.
const settingFlag = "setting"

// AddFlags declares the flags for some settings, by their keys.
func AddFlags(flags *pflag.FlagSet, keys ...string) {
	schema := option.Of[Settings]()
	for _, key := range keys {
		property, name := schema.Properties[key], strings.ReplaceAll(key, "_", "-")
		usage := property.Description
		if len(property.Enum) > 0 {
			usage += " One of " + strings.Join(property.Enum, ", ") + "."
		}
		switch property.Type {
		case "boolean":
			flags.Bool(name, false, usage)
		case "integer":
			flags.Int(name, 0, usage)
		default:
			flags.String(name, strings.Trim(string(property.Default), `"`), usage)
		}
		flags.Lookup(name).Annotations = map[string][]string{settingFlag: {key}}
	}
}

// LoadSettings merges a file's settings, PIPELINE_* variables over those, and flags over both.
// The file and the flags may be nil.
func LoadSettings(file *File, flags *pflag.FlagSet) (Settings, error) {
	settings, err := option.Decode[Settings](nil)
	if err != nil {
		return settings, err
	}
	c := &checker{}
	if c.base, err = os.Getwd(); err != nil {
		return settings, err
	}
	schema := option.Of[Settings]()
	check := func(source, key, text string) (string, any) {
		if schema.Properties[key] == nil || text == "" {
			return "", nil
		}
		c.flag = source
		return key, expand(c.value(literal(text), schema.Properties[key], key), Input{})
	}
	k := koanf.New(".")
	var providers []koanf.Provider
	if file != nil {
		providers = append(providers, confmap.Provider(file.settings, ""))
	}
	providers = append(providers, env.Provider(".", env.Opt{Prefix: envPrefix, TransformFunc: func(name, value string) (string, any) {
		return check(name, strings.ToLower(strings.TrimPrefix(name, envPrefix)), value)
	}}))
	if flags != nil {
		providers = append(providers, posflag.ProviderWithFlag(flags, ".", k, func(f *pflag.Flag) (string, any) {
			if !f.Changed || len(f.Annotations[settingFlag]) == 0 {
				return "", nil
			}
			return check("--"+f.Name, f.Annotations[settingFlag][0], f.Value.String())
		}))
	}
	for _, provider := range providers {
		if err := k.Load(provider, nil); err != nil {
			return settings, err
		}
	}
	if err := c.faults.Err(); err != nil {
		return settings, err
	}
	err = k.UnmarshalWithConf("", &settings, koanf.UnmarshalConf{Tag: "json"})
	return settings, err
}

// sortedKeys returns the names of a schema's options, the required ones first.
func sortedKeys(schema *option.Schema) []string {
	required := func(key string) bool { return slices.Contains(schema.Required, key) }
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(schema.Properties)), required)
	return slices.Concat(schema.Required, others)
}

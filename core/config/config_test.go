package config

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"

	"github.com/pipeline/pipeline/core/builtin"
	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/plugins/caffe"
	"github.com/pipeline/pipeline/plugins/onnx"
)

func environment(name string) (string, bool) {
	value, set := map[string]string{"OUT": "/mnt/${name}", "N": "3"}[name]
	return value, set
}

func newEngine(t testing.TB) *job.Engine {
	t.Setenv("PIPELINE_PLUGIN_PATH", "")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	engine := job.NewEngine(host.Config{Builtins: builtin.Register(onnx.Format, caffe.Format)})
	t.Cleanup(engine.Close)
	return engine
}

func plan(t testing.TB, engine *job.Engine, text string) (*Plan, error) {
	file, err := Parse("/p/f.yaml", []byte(text), environment)
	if err != nil {
		return nil, err
	}
	return file.Plan(t.Context(), engine)
}

func TestMistakesHaveAPlaceAndAWayOut(t *testing.T) {
	const head = "input: a.onnx\nstages:\n"
	engine := newEngine(t)
	for text, want := range map[string]string{
		"":                                       "f.yaml:1:1: a pipeline file is a mapping",
		"inputs: a\nstages: [decode]":            `f.yaml:1:1: the file has no key "inputs"; did you mean "input"?`,
		"stages: [decode]":                       `the file needs the key "input"`,
		"version: 2\n" + head + "- decode":       "f.yaml:1:10: this program reads version 1",
		"jobs: many\n" + head + "- decode":       `f.yaml:1:7: jobs takes a whole number, not "many"`,
		"jobs: 0\n" + head + "- decode":          "jobs must be at least 1",
		"timeout: 10\n" + head + "- decode":      "write it with a unit",
		"schedule: daily\n" + head + "- decode":  "f.yaml:1:11: schedule is not a cron schedule",
		"input: a\n" + head + "- decode":         `f.yaml:2:1: the key "input" stands twice`,
		"input: *.onnx\nstages: [decode]":        "f.yaml:1:8: malformed YAML: did not find expected alphabetic or numeric character; quote a value",
		"input: \"C:\\models\"\nstages: []":      "write paths with /",
		"input: \"[a\"\nstages: [decode]":        "not a well-formed glob",
		head:                                     "stages lists no stage",
		head + "\t- decode":                      "f.yaml:3:1: malformed YAML: found character that cannot start any token; indent with spaces",
		head + "- decode\n---\ninput: b":         "f.yaml:4:1: a second YAML document",
		head + "- simplifi":                      `f.yaml:3:3: there is no stage "simplifi"; did you mean "simplify"?`,
		head + "  -decode\n  -validate":          `give each stage a line that starts with "- "`,
		"```yaml\n" + head + "- decode\n```":     "remove the Markdown fence",
		"version:\u00a01\n" + head + "- decode":  "f.yaml:1:9: malformed YAML: mapping values are not allowed in this context; this is a no-break",
		"schedule: @daily\n" + head + "- decode": "quote a value that starts with @",
		"input: “a.onnx”\nstages: [decode]":      "curly quotes",
		head + "- verify":                        "none comes before it",
		head + "- encode":                        `encode needs the key "path"`,
		head + "- encode: a.onnx":                `write encode: {path: "a.onnx"}`,
		head + "- encode:\n  path: a.onnx":       `f.yaml:4:3: "path" stands beside the stage "encode", not in it`,
		head + "- encode: {path:a.onnx}":         "put a space after the colon",
		head + "- encode: {path: a.oonx}":        `f.yaml:3:18: no format can encode a file named "a.oonx"`,
		head + "- decode: {format: cafe}":        `f.yaml:3:20: there is no format "cafe"; did you mean "caffe"?`,
		head + "- decode: {weightz: a}":          `f.yaml:3:12: decode has no key "weightz"; did you mean "weights"?`,
		head + "- decode: {pick: newest}":        `f.yaml:3:18: pick cannot be "newest"`,

		head + "- encode: {path: out/${name}.onnx}":              `f.yaml:3:22: malformed YAML: did not find expected ',' or '}'; quote a value that holds ${`,
		head + `- encode: {path: "${nam}.onnx"}`:                 "there is no variable ${nam}",
		head + `- encode: {path: "${env:NONE}.onnx"}`:            "the environment variable NONE is not set",
		head + "- encode: {path: a.prototxt, external_data: on}": `encode has no key "external_data"`,
		head + "- decode: {input_shapes: {data: [1, 0]}}":        "f.yaml:3:37: input_shapes.data must be at least 1",
		head + "- decode\noverrides:\n- decode: {}":              `an override needs the key "match"`,
		head + "- decode\noverrides:\n- {match: a, verify: {}}":  "the pipeline has no verify stage",
		"a: &a [*a]": "nests over 100 deep",
		"a: &a [1,1,1,1,1,1,1,1]\nb: &b [*a,*a,*a,*a,*a,*a,*a,*a]\nc: &c [*b,*b,*b,*b,*b,*b,*b,*b]\nd: &d [*c,*c,*c,*c,*c,*c,*c,*c]\n" +
			"e: &e [*d,*d,*d,*d,*d,*d,*d,*d]\nf: &f [*e,*e,*e,*e,*e,*e,*e,*e]\ng: [*f,*f,*f,*f,*f,*f,*f,*f]": "over 2000000 values",
	} {
		if _, err := plan(t, engine, text); err == nil || !strings.Contains(filepath.ToSlash(err.Error()), want) {
			t.Errorf("%q\n got: %v\nwant: %s", text, err, want)
		}
	}
}

const everything = `x-snapshots: &snapshots {weights: "${name}_iter_*.caffemodel", pick: LATEST}
input: "models/**/*.prototxt"  # a comment
stages:
  - decode: {<<: *snapshots, input_shapes: {data: [N, "3", y, 8], other: [1]}}
  - simplify:
  - encode: {path: "out/${dir}/$${name}-${name}.onnx", external_data: yes}
  - encode: {path: "${env:OUT}/${name}.onnx"}
  - decode
overrides:
  - match: "models/sub"
    decode: {weights: none, input_shapes: {other: [2]}}
  - match: ["nothing", "**/b*.prototxt"]
    decode: {input_shapes: {other: [3]}}
`

func TestStepsForAnInput(t *testing.T) {
	engine := newEngine(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(everything)
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range []string{everything, "\ufeff" + strings.ReplaceAll(everything, "\n", "\r\n"), "---\n" + everything + "---\n", utf16} {
		p, err := plan(t, engine, saved)
		if err != nil {
			t.Fatal(err)
		}
		for in, want := range map[Input]string{
			{"/p/models/a[1].prototxt", "a[1]", "."}: `[{"stage":"decode","options":{"input_shapes":{"data":["N",3,"y",8],"other":[1]},` +
				`"pick":"latest","weights":"a[[]1]_iter_*.caffemodel"}},{"stage":"simplify"},` +
				`{"stage":"encode","options":{"external_data":true,"path":"/p/out/${name}-a[1].onnx"}},` +
				`{"stage":"encode","options":{"path":"/mnt/${name}/a[1].onnx"}},{"stage":"decode"}]`,
			{"/p/models/sub/b.prototxt", "b", "sub"}: `[{"stage":"decode","options":{"input_shapes":{"data":["N",3,"y",8],"other":[3]},` +
				`"pick":"latest","weights":"none"}},{"stage":"simplify"},` +
				`{"stage":"encode","options":{"external_data":true,"path":"/p/out/sub/${name}-b.onnx"}},` +
				`{"stage":"encode","options":{"path":"/mnt/${name}/b.onnx"}},{"stage":"decode"}]`,
		} {
			if got, _ := json.Marshal(p.For(in)); string(got) != want {
				t.Errorf("%s\n got: %s\nwant: %s", in.Path, got, want)
			}
		}
	}
}

func TestFlagsOverrideVariablesOverrideTheFile(t *testing.T) {
	file, err := Parse("/p/f.yaml", []byte("input: a\nstages: [decode]\njobs: ${env:N}\ntimeout: 1m\nforce: true\nreport: r.json\nlog_level: warn"), environment)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PIPELINE_TIMEOUT", "2m")
	t.Setenv("PIPELINE_LOG_LEVEL", "error")
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddFlags(flags, "jobs", "force", "log_level")
	if err := flags.Parse([]string{"--log-level=debug", "--force=false"}); err != nil {
		t.Fatal(err)
	}
	want := Settings{Jobs: 3, Timeout: Duration(2 * time.Minute), Report: "/p/r.json", LogLevel: "debug", LogFormat: "text"}
	if got, err := LoadSettings(file, flags); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzPipelineFile(f *testing.F) {
	f.Add(everything)
	engine := newEngine(f)
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := plan(t, engine, text); err == nil {
			if _, err := p.For(Input{"/p/models/a", "a", "."}).Bind(); err != nil {
				t.Errorf("the checks passed options that a stage refuses: %v", err)
			}
		}
	})
}

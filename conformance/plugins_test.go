package conformance

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
)

const tinynet = "../examples/models/tinynet.prototxt"

var buildSafetensors = sync.OnceValues(func() (string, error) {
	folder := filepath.Join(scratch, "plugins")
	build := exec.Command("go", "build", "-C", "../examples/plugins/safetensors", "-o", folder+"/")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the plugin: %w\n%s", err, output)
	}
	return folder, nil
})

// installExamples puts the example plugins where the command finds them, and returns their programs by format.
func installExamples(t *testing.T) map[string]string {
	t.Setenv("PIPELINE_PLUGIN_PYTHON", python(t, "onnx").Path)
	safetensors, npz := must(buildSafetensors())(t), must(filepath.Abs("../examples/plugins/npz"))(t)
	t.Setenv("PIPELINE_PLUGIN_PATH", safetensors+string(filepath.ListSeparator)+npz)
	return map[string]string{
		"safetensors": filepath.Join(safetensors, "pipeline-plugin-safetensors"),
		"npz":         filepath.Join(npz, "pipeline-plugin-npz"),
	}
}

// attempt runs the command, and returns what it said if it failed.
func attempt(t *testing.T, args ...string) error {
	t.Helper()
	if run := pipeline(t, args...); run.ExitCode != 0 {
		return fmt.Errorf("%s: %s%s", args[0], run.Stdout, run.Stderr)
	}
	return nil
}

func arraysDiffer(t *testing.T, got, want string, padded bool) error {
	return oracle(t, "onnx").objection("weight_files.differ", got, want, padded)
}

// The tutorial's blocks are followed as they stand, in an empty folder.
func TestPluginTutorial(t *testing.T) {
	folderFromEnv(t, "PIPELINE_ORACLES") // it needs none, but is too slow for the tests that run without them
	page := string(must(os.ReadFile("../docs/plugins.md"))(t))
	var script strings.Builder
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```|Save this as `(.*?)`.*?```yaml\n(.*?)```")
	for _, block := range blocks.FindAllStringSubmatch(page, -1) {
		if script.WriteString(block[1]); block[2] != "" {
			fmt.Fprintf(&script, "cat > %s <<'END'\n%sEND\n", block[2], block[3])
		}
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script.String())
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "CHECKOUT="+must(filepath.Abs(".."))(t), "GOPROXY=off", "PIPELINE_STATE="+t.TempDir(),
		"PATH="+filepath.Dir(must(buildBinary())(t))+string(filepath.ListSeparator)+os.Getenv("PATH"))
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, want := range []string{"PASS", "0 skipped, 0 failed", "mine 0.1.0", "out/back.prototxt"} {
		if !bytes.Contains(output, []byte(want)) {
			t.Errorf("%q is not in:\n%s", want, output)
		}
	}
}

func TestPluginExamplesAgreeWithTheirPackages(t *testing.T) {
	programs, folder := installExamples(t), t.TempDir()
	noError(t, oracle(t, "onnx").call(nil, "weight_files.write_every_kind", folder))
	for _, name := range []string{"kinds.safetensors", "kinds.npz", "compressed.npz"} {
		sample := filepath.Join(folder, name)
		noError(t, attempt(t, "plugin", "test", programs[filepath.Ext(name)[1:]], sample))
		noError(t, arraysDiffer(t, must(converted(t, sample, []string{"a.safetensors"}))(t), sample, false))
		noError(t, arraysDiffer(t, must(converted(t, sample, []string{"a.onnx", "a.npz"}))(t), sample, false))
	}
}

// putBack exports a model's weights, and wants them to fit it again with no difference.
func putBack(t *testing.T, model, format string, flags ...string) (exported string, _ error) {
	exported, err := converted(t, model, []string{"weights." + format}, flags...)
	if err != nil {
		return "", err
	}
	stage := fmt.Sprintf("weights: {path: %q}", exported)
	back, err := converted(t, model, []string{"back.npk"}, append(flags, "--stage", stage)...)
	if err != nil {
		return "", err
	}
	return exported, attempt(t, append([]string{"diff", model, back}, flags...)...)
}

func TestPluginExamplesExportWhatPycaffeLoads(t *testing.T) {
	installExamples(t)
	verdicts := newTally(t)
	check := func(t *testing.T, prototxt, weights string) {
		want := filepath.Join(t.TempDir(), "pycaffe.npz")
		if err := oracle(t, "caffe").call(nil, "weight_files.record_caffe", prototxt, weights, want); err != nil {
			t.Skip("pycaffe does not load it as it stands: ", err)
		}
		for _, format := range []string{"safetensors", "npz"} {
			got, err := putBack(t, prototxt, format, "--weights", weights)
			if err == nil {
				err = arraysDiffer(t, got, want, true)
			}
			verdicts.judged(t, t.Name()+" as "+format, err)
		}
	}
	check(t, tinynet, strings.Replace(tinynet, ".prototxt", ".caffemodel", 1))
	for _, c := range corpusCases(t, "caffe") {
		if c.oracle() == "caffe" && c.trainedWeights() != "" && (!testing.Short() || verdicts.count("right") < 6) {
			t.Run(c.ID, func(t *testing.T) { check(t, c.Path, c.trainedWeights()) })
		}
	}
}

func TestPluginExamplesNameONNXWeightsAlike(t *testing.T) {
	installExamples(t)
	// The Loop has Constant nodes in its body.
	model := filepath.Join(backendData(t), "node", "test_loop11", "model.onnx")
	noError(t, arraysDiffer(t, must(putBack(t, model, "npz"))(t), must(putBack(t, model, "safetensors"))(t), false))
}

func TestPluginExportEditAndPutBack(t *testing.T) {
	installExamples(t)
	edited := filepath.Join(t.TempDir(), "edited.npz")
	all := must(converted(t, tinynet, []string{"all.npz"}))(t)
	noError(t, oracle(t, "onnx").call(nil, "weight_files.halve", all, "conv2/0", edited))
	back := must(converted(t, tinynet, []string{"back.prototxt"}, "--stage", fmt.Sprintf("weights: {path: %q}", edited)))(t)
	got := pipeline(t, "diff", tinynet, back).Stdout
	if strings.Count(got, "\n") != 1 || !strings.Contains(got, "576 of 576 differ") {
		t.Errorf("the differences are:\n%s", got)
	}
}

// The npz plugin leaves checksums to the runtime, and the safetensors plugin to the SDK.
func TestPluginsGetNoDamagedPickle(t *testing.T) {
	installExamples(t)
	pickle := must(converted(t, tinynet, []string{"net.npk"}))(t)
	data := must(os.ReadFile(pickle))(t)
	// The middle of the caffemodel lies in its largest blob.
	blobs := must(os.ReadFile(strings.Replace(tinynet, ".prototxt", ".caffemodel", 1)))(t)
	data[bytes.Index(data, blobs[len(blobs)/2:][:16])] ^= 1
	noError(t, os.WriteFile(pickle, data, 0o600))
	for _, name := range []string{"out.npz", "out.safetensors"} {
		if _, err := converted(t, pickle, []string{name}); err == nil || !strings.Contains(err.Error(), "fails its checksum") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// hangingPlugin decodes as the npz example does, but never answers for a file named hang.npz.
const hangingPlugin = `import time, npz_plugin, serve
def decode(call):
    time.sleep(3600 if call.request.path.endswith("hang.npz") else 0)
    npz_plugin.decode(call)
serve.serve(npz_plugin.DESCRIPTION, {"Decode": decode})
`

func TestPluginThatHangsFailsOneJob(t *testing.T) {
	if testing.Short() {
		t.Skip("the runtime waits for a minute")
	}
	t.Setenv("PYTHONPATH", must(filepath.Abs("../examples/plugins/npz"))(t))
	folder, arrays := t.TempDir(), string(must(os.ReadFile("../examples/models/tinynet.inputs.npz"))(t))
	for name, text := range map[string]string{
		"plugin": "#!" + python(t, "onnx").Path + " -B\n" + hangingPlugin,
		"a.npz":  arrays, "hang.npz": arrays, "z.npz": arrays,
		"batch.yaml": `{plugins: [{path: plugin}], state: state, input: "*.npz", stages: [decode, {encode: {path: "${name}.onnx"}}]}`,
	} {
		noError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o700))
	}
	run := pipeline(t, "run", filepath.Join(folder, "batch.yaml"), "--jobs", "1")
	if !strings.Contains(run.Stderr, "hung in decode") || !strings.Contains(run.Stdout, "2 done, 0 up to date, 1 failed") {
		t.Error(run)
	}
}

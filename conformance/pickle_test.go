package conformance

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// converted converts a file to each of the names in turn, in a new folder, and returns the last.
// The flags are for the first conversion.
func converted(t *testing.T, path string, names []string, flags ...string) (string, error) {
	t.Helper()
	folder := t.TempDir()
	for _, name := range names {
		next := filepath.Join(folder, name)
		if result := pipeline(t, append([]string{"convert", path, next}, flags...)...); result.ExitCode != 0 {
			return "", fmt.Errorf("to %s: %s", name, result.Stderr)
		}
		path, flags = next, nil
	}
	return path, nil
}

// digestOfOutput sums the files that one conversion wrote: those that share the main file's name.
func digestOfOutput(t *testing.T, main string) string {
	t.Helper()
	var digest strings.Builder
	for _, path := range must(filepath.Glob(strings.TrimSuffix(main, filepath.Ext(main)) + ".*"))(t) {
		file, hash := must(os.Open(path))(t), sha256.New()
		must(io.Copy(hash, file))(t)
		noError(t, file.Close())
		fmt.Fprintf(&digest, "%s %x ", filepath.Base(path), hash.Sum(nil))
	}
	return digest.String()
}

// judgeThroughPickle wants a model to convert alike directly and through an .npk, or be refused alike.
func judgeThroughPickle(t *testing.T, verdicts *tally, c corpusCase, output string, flags ...string) {
	t.Helper()
	id := c.ID + " to " + output
	direct, refusal := converted(t, c.Path, []string{output}, flags...)
	indirect, err := converted(t, c.Path, []string{"checkpoint.npk", output}, flags...)
	if refusal != nil && err != nil {
		verdicts.refused(t, id, refusal.Error())
		return
	}
	if err = errors.Join(refusal, err); err == nil && digestOfOutput(t, indirect) != digestOfOutput(t, direct) {
		err = errors.New("the bytes differ")
	}
	verdicts.judged(t, id, err)
}

func TestPickleKeepsCorpusModels(t *testing.T) {
	verdicts := newTally(t)
	check := func(c corpusCase, output string, flags ...string) {
		t.Run(c.ID, func(t *testing.T) {
			judgeThroughPickle(t, verdicts, c, output, flags...)
		})
	}
	for _, c := range corpusCases(t, "onnx") {
		check(c, "out.onnx")
	}
	for _, c := range append(corpusCases(t, "caffe"), corpusCases(t, "mycaffe")...) {
		weights := c.trainedWeights()
		if weights == "" && c.oracle() != "" && !testing.Short() {
			weights = c.weights(t)
		}
		if weights != "" {
			check(c, "out.onnx", "--weights", weights)
		}
		check(c, "out.prototxt", "--weights", cmp.Or(weights, "none"))
	}
}

func TestPickleKeepsBackendModels(t *testing.T) {
	data, folder := backendData(t), t.TempDir()
	config := filepath.Join(folder, "both.yaml")
	noError(t, os.WriteFile(config, fmt.Appendf(nil, `version: 1
input: %q
stages:
  - decode
  - encode: {path: "direct/${dir}/model.onnx"}
  - encode: {path: "pickled/${dir}/model.npk"}
  - decode
  - encode: {path: "pickled/${dir}/model.onnx"}
`, filepath.Join(data, "*/*/model.onnx")), 0o644))
	if result := pipeline(t, "run", config); result.ExitCode != 0 {
		t.Error(result.Stderr)
	}
	models := must(filepath.Glob(filepath.Join(data, "*/*/model.onnx")))(t)
	for _, path := range models {
		name := must(filepath.Rel(data, path))(t)
		direct := must(os.ReadFile(filepath.Join(folder, "direct", name)))(t)
		if !bytes.Equal(must(os.ReadFile(filepath.Join(folder, "pickled", name)))(t), direct) {
			t.Errorf("%s differs through a pickle", name)
		}
	}
	t.Logf("%d models", len(models))
}

func TestDamagedPickleNeverReachesAnOutput(t *testing.T) {
	pickle := must(converted(t, filepath.Join(folderFromEnv(t, "PIPELINE_CORPUS"), "onnx/mnist/model.onnx"), []string{"in.npk"}))(t)
	want := digestOfOutput(t, must(converted(t, pickle, []string{"out.onnx"}))(t))
	data := must(os.ReadFile(pickle))(t)
	const stride = 199 // the plugin's own tests flip every byte of a smaller file
	for at := 0; at < len(data); at += stride {
		data[at] ^= 0x10
		noError(t, os.WriteFile(pickle, data, 0o644))
		data[at] ^= 0x10
		if output, err := converted(t, pickle, []string{"out.onnx"}); err == nil && digestOfOutput(t, output) != want {
			t.Errorf("the change at offset %d reached the output", at)
		}
	}
}

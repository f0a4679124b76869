package conformance

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// quickSeconds is the longest that an oracle may take over a case that -short keeps.
const quickSeconds = 1.5

// folderFromEnv returns the folder that a variable names, or skips the test.
func folderFromEnv(t testing.TB, variable string) string {
	t.Helper()
	folder := os.Getenv(variable)
	if folder == "" {
		t.Skip(variable + " is not set")
	}
	return must(filepath.Abs(folder))(t)
}

// must returns a function that gives the value, or ends the test: must(os.ReadFile(path))(t).
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		noError(t, err)
		return value
	}
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// corpusCase is one row of a manifest.
type corpusCase struct {
	Family  string            // the manifest's folder: caffe, mycaffe, onnx or bees
	ID      string            // unique in the family
	Path    string            // the main file
	Columns map[string]string // the whole row
}

// mainFiles gives the place of a case's main file in its family's folder.
var mainFiles = map[string]func(row map[string]string) string{
	"caffe":   func(row map[string]string) string { return filepath.Join(row["folder"], "model.prototxt") },
	"mycaffe": func(row map[string]string) string { return row["id"] + ".prototxt" },
	"onnx":    func(row map[string]string) string { return filepath.Join(row["id"], "model.onnx") },
	"bees":    func(row map[string]string) string { return row["id"] + ".scn" },
}

// corpusCases returns a family's cases, and under -short only the quick ones.
func corpusCases(t testing.TB, family string) []corpusCase {
	t.Helper()
	folder := filepath.Join(folderFromEnv(t, "PIPELINE_CORPUS"), family)
	manifest := must(os.ReadFile(filepath.Join(folder, "MANIFEST.tsv")))(t)
	lines := strings.Split(strings.TrimRight(string(manifest), "\n"), "\n")
	header := strings.Split(lines[0], "\t")
	var cases []corpusCase
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, cell := range strings.SplitN(line, "\t", len(header)) {
			row[header[i]] = cell
		}
		c := corpusCase{Family: family, ID: row["id"], Path: filepath.Join(folder, mainFiles[family](row)), Columns: row}
		if !testing.Short() || c.quick() {
			cases = append(cases, c)
		}
	}
	return cases
}

func (c corpusCase) quick() bool {
	seconds, err := strconv.ParseFloat(strings.TrimPrefix(c.Columns["seconds"], ">"), 64)
	return err != nil || seconds <= quickSeconds // with no time, no oracle runs
}

// oracle names the environment that can run the case, or is empty.
func (c corpusCase) oracle() string {
	switch name := c.Columns["oracle"]; {
	case c.Family == "onnx":
		return "onnx"
	case name == "caffe", name == "opencv":
		return name
	}
	return ""
}

// trainedWeights returns the caffemodel that the corpus has for the case, or "".
func (c corpusCase) trainedWeights() string {
	path := filepath.Join(filepath.Dir(c.Path), "model.caffemodel")
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}

// weights returns the caffemodel that the reference of a Caffe case was recorded with.
func (c corpusCase) weights(t testing.TB) string {
	t.Helper()
	return cmp.Or(c.trainedWeights(), filepath.Join(c.reference(t), "model.caffemodel"))
}

// reference returns the folder that holds what the case's oracle computes: inputs.npz, outputs.npz
// and, for Caffe, taps.npz. It is recorded on first use.
func (c corpusCase) reference(t testing.TB) string {
	t.Helper()
	cache := filepath.Join(cmp.Or(os.Getenv("PIPELINE_REFERENCES"), filepath.Join(scratch, "references")), c.Family)
	folder := must(filepath.Abs(filepath.Join(cache, c.ID)))(t)
	if _, err := os.Stat(filepath.Join(folder, "outputs.npz")); err == nil {
		return folder
	}
	noError(t, os.MkdirAll(cache, 0o755))
	// The rename keeps an interrupted recording out of the cache.
	partial := must(os.MkdirTemp(cache, ".partial-"))(t) //nolint:usetesting // it must be on the cache's filesystem
	defer os.RemoveAll(partial)
	if c.Family == "onnx" {
		noError(t, oracle(t, "onnx").call(nil, "onnx_reference.record", c.Path, partial, 0))
	} else {
		runScript(t, c.oracle(), "caffe_reference.py", filepath.Dir(c.Path), partial, "--engine", c.oracle())
	}
	noError(t, os.RemoveAll(folder))
	noError(t, os.Rename(partial, folder))
	return folder
}

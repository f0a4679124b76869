package conformance

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

// askCaffeFiles calls a function of caffe_files.py, and returns what it finds wrong.
func askCaffeFiles(t *testing.T, environment, function string, arguments ...any) error {
	t.Helper()
	return oracle(t, environment).objection("caffe_files."+function, arguments...)
}

// rewriteCaffe converts a prototxt and its weights, which may be none, to Caffe in a new folder.
func rewriteCaffe(t *testing.T, prototxt, weights string) (text, blobs string) {
	t.Helper()
	folder := t.TempDir()
	text, blobs = filepath.Join(folder, "model.prototxt"), filepath.Join(folder, "model.caffemodel")
	if run := pipeline(t, "convert", prototxt, text, "--weights", weights); run.ExitCode != 0 {
		t.Fatal(run.Stderr)
	}
	return text, blobs
}

// upgradedByCaffe returns what one of Caffe's own tools makes of a file, or "" if it refuses.
func upgradedByCaffe(t *testing.T, tool, path string) string {
	t.Helper()
	upgraded := filepath.Join(t.TempDir(), "upgraded.prototxt")
	if exec.Command(filepath.Join(folderFromEnv(t, "PIPELINE_ORACLES"), "caffe", "bin", tool), path, upgraded).Run() != nil {
		return ""
	}
	return upgraded
}

var oldCaffeSyntax = regexp.MustCompile(`(?m)^\s*(layers|solver_type)\b`)

// Every file keeps its fields, comments and weights. An old one is upgraded as Caffe's tools do it.
func TestCaffeFilesRoundTrip(t *testing.T) {
	verdicts := newTally(t)
	for _, c := range slices.Concat(corpusCases(t, "caffe"), corpusCases(t, "mycaffe")) {
		t.Run(c.ID, func(t *testing.T) {
			weights := cmp.Or(c.trainedWeights(), "none")
			text, blobs := rewriteCaffe(t, c.Path, weights)
			problems := []error{askCaffeFiles(t, "caffe", "lost_comments", c.Path, text)}
			tool := map[bool]string{true: "upgrade_solver_proto_text", false: "upgrade_net_proto_text"}[c.Columns["kind"] == "solver"]
			if !oldCaffeSyntax.Match(must(os.ReadFile(c.Path))(t)) {
				problems = append(problems, askCaffeFiles(t, "caffe", "lost_fields", c.Path, text))
			} else if theirs := upgradedByCaffe(t, tool, c.Path); theirs != "" {
				problems = append(problems, askCaffeFiles(t, "caffe", "upgrades_differ", theirs, upgradedByCaffe(t, tool, text)))
			}
			if weights != "none" {
				problems = append(problems, askCaffeFiles(t, "caffe", "lost_weights", weights, blobs))
			}
			if again, _ := rewriteCaffe(t, text, "none"); !bytes.Equal(must(os.ReadFile(again))(t), must(os.ReadFile(text))(t)) {
				problems = append(problems, errors.New("a second rewriting changes the text"))
			}
			verdicts.judged(t, c.ID, errors.Join(problems...))
		})
	}
}

func TestRealCaffeRunsRewrittenFiles(t *testing.T) {
	verdicts := newTally(t)
	for _, c := range corpusCases(t, "caffe") {
		if c.oracle() == "caffe" {
			t.Run(c.ID, func(t *testing.T) {
				text, _ := rewriteCaffe(t, c.Path, c.weights(t))
				verdicts.judged(t, c.ID, askCaffeFiles(t, "caffe", "rerun", text, c.reference(t)))
			})
		}
	}
}

// A caffemodel read alone keeps its blobs, whatever its generation and its fork.
func TestCaffemodelsAloneRoundTrip(t *testing.T) {
	verdicts := newTally(t)
	for _, c := range corpusCases(t, "caffe") {
		if weights := c.trainedWeights(); weights != "" {
			out := filepath.Join(t.TempDir(), "out.caffemodel")
			if run := pipeline(t, "convert", weights, out); run.ExitCode != 0 {
				verdicts.judged(t, c.ID, errors.New(run.Stderr))
				continue
			}
			verdicts.judged(t, c.ID, askCaffeFiles(t, "caffe", "lost_weights", weights, out))
		}
	}
}

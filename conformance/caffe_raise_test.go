package conformance

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// raiseAndRun converts an ONNX file to Caffe with --verify, and has an engine reproduce a reference.
func raiseAndRun(t *testing.T, engine, model, reference string, flags ...string) error {
	t.Helper()
	out := filepath.Join(t.TempDir(), "raised.prototxt")
	if run := pipeline(t, append([]string{"convert", model, out, "--verify"}, flags...)...); run.ExitCode != 0 {
		return errors.New(run.Stderr)
	}
	return askCaffeFiles(t, engine, "run_in_"+engine, out, reference)
}

func TestCaffeCorpusComesBackFromONNX(t *testing.T) {
	verdicts := newTally(t)
	for _, c := range corpusCases(t, "caffe") {
		if c.oracle() != "caffe" || regexp.MustCompile(`LSTM|RNN`).MatchString(c.Columns["layer_types"]) {
			continue
		}
		t.Run(c.ID, func(t *testing.T) {
			model := filepath.Join(t.TempDir(), "model.onnx")
			if run := pipeline(t, "convert", c.Path, model, "--weights", c.weights(t)); run.ExitCode != 0 {
				t.Fatal(run.Stderr)
			}
			verdicts.judged(t, c.ID, raiseAndRun(t, "caffe", model, c.reference(t)))
		})
	}
}

func TestLightNetworksRunInCaffe(t *testing.T) {
	verdicts := newTally(t)
	for _, source := range must(filepath.Glob(filepath.Join(backendData(t), "light", "*.onnx")))(t) {
		name := strings.TrimSuffix(filepath.Base(source), ".onnx")
		if testing.Short() && name != "light_shufflenet" && name != "light_squeezenet" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			noError(t, oracle(t, "onnx").call(nil, "onnx_for_caffe.seed_weights", source, folder))
			verdicts.judged(t, name, raiseAndRun(t, "caffe", filepath.Join(folder, "model.onnx"), folder))
		})
	}
}

func TestONNXCorpusRunsAsCaffe(t *testing.T) {
	verdicts, permute := newTally(t), "--encode-option=layers=[Permute]"
	for _, c := range corpusCases(t, "onnx") {
		switch c.ID {
		case "mnist":
			verdicts.judged(t, c.ID, raiseAndRun(t, "caffe", c.Path, c.reference(t)))
		case "ultraface_slim320_raw":
			verdicts.judged(t, c.ID, raiseAndRun(t, "opencv", c.Path, c.reference(t), permute))
		case "yunet_dynamic":
			reference := t.TempDir()
			noError(t, oracle(t, "onnx").call(nil, "onnx_for_caffe.at_size", c.Path, reference, []int{1, 3, 96, 160}))
			verdicts.judged(t, c.ID, raiseAndRun(t, "opencv", c.Path, reference, permute, "--stage=shapes: {inputs: {input: [1, 3, 96, 160]}}"))
		}
	}
}

// fairRefusal matches the only reasons for which a drawn graph may be refused.
var fairRefusal = regexp.MustCompile(`layers=\[Permute\]|deny_layers forbids|runtimes differ`)

// Every third graph is converted with a layer denied.
func TestRandomGraphsRunInCaffe(t *testing.T) {
	denials := []string{"Crop", "Power", "Bias", "Deconvolution", "Tile", "Reduction", "Eltwise", "Slice", "BatchNorm", "Input", "Convolution"}
	verdicts, root, seeds := newTally(t), t.TempDir(), 1500
	if testing.Short() {
		seeds = 150
	}
	for seed := range seeds {
		id, folder := fmt.Sprint("seed ", seed), filepath.Join(root, fmt.Sprint(seed))
		var drawn bool
		if noError(t, oracle(t, "onnx").call(&drawn, "onnx_for_caffe.draw", seed, folder)); !drawn {
			continue
		}
		out := filepath.Join(folder, "raised.prototxt")
		args := []string{"convert", filepath.Join(folder, "model.onnx"), out}
		if seed%3 == 0 {
			args = append(args, "--encode-option=deny_layers="+denials[seed/3%len(denials)])
		}
		switch run := pipeline(t, args...); {
		case run.ExitCode == 0:
			verdicts.judged(t, id, askCaffeFiles(t, "caffe", "run_in_caffe", out, folder))
		case fairRefusal.MatchString(run.Stderr):
			verdicts.refused(t, id, run.Stderr)
		default:
			verdicts.judged(t, id, errors.New(run.Stderr))
		}
		noError(t, os.RemoveAll(folder))
	}
	if verdicts.count("right") < seeds/2 {
		t.Errorf("only %d of %d seeds were compared", verdicts.count("right"), seeds)
	}
}

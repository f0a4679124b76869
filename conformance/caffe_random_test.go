package conformance

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/plugins/caffe"
	"github.com/pipeline/pipeline/plugins/onnx"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Random layers give what real Caffe gives: as declared, with free dimensions at two sizes, and
// with only the input's batch size edited. Those that abort Caffe fail validation.
func TestRandomCaffeLayersMatchCaffe(t *testing.T) {
	wanted := 2000
	if testing.Short() {
		wanted = 150
	}
	oracle(t, "caffe")
	verdicts, aborted := newTally(t), 0
	for seed := 0; verdicts.count("right")+verdicts.count("wrong") < wanted && seed < 2*wanted; seed++ {
		generator := layerGenerators[seed%len(layerGenerators)]
		t.Run(fmt.Sprintf("%d-%s", seed, generator.name), func(t *testing.T) {
			d := &draw{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
			generator.generate(d)
			problem := d.compare(t, seed)
			switch refusal, refused := errors.AsType[diag.List](problem); {
			case errors.Is(problem, errBothReject):
				aborted++
			case refused && !slices.ContainsFunc(refusal, blamesTheNet):
				verdicts.refused(t, generator.name, refusal.Error())
			case problem != nil:
				verdicts.judged(t, generator.name, fmt.Errorf("%w\n%s", problem, d.text(0)))
			default:
				verdicts.add("right")
			}
		})
	}
	t.Logf("%d more abort Caffe and fail validation", aborted)
	if refused := verdicts.count("refused"); refused > wanted/50 {
		t.Errorf("%d layers that Caffe runs are refused", refused)
	}
}

// blamesTheNet tells a claim that Caffe would abort from an admission that there is no translation.
func blamesTheNet(d diag.Diagnostic) bool {
	return d.Fails() && d.Code != "caffe.unsupported" && d.Code != "caffe.free-size"
}

var errBothReject = errors.New("both Caffe and validation reject it")

func (d *draw) compare(t *testing.T, seed int) error {
	folder, sizes := t.TempDir(), []string{"first", "second"}
	for i, name := range sizes {
		noError(t, os.WriteFile(filepath.Join(folder, name+".prototxt"), []byte(d.text(i)), 0o644))
	}
	var accepted []bool
	noError(t, oracle(t, "caffe").call(&accepted, "caffe_sizes.record", folder, sizes, seed))
	reader, weights := formattest.New(t, caffe.Format), filepath.Join(folder, "model.caffemodel")
	if !accepted[0] {
		weights = "none"
	}
	net := reader.Must(reader.Decode(filepath.Join(folder, "first.prototxt"), formattest.Options{"weights": weights}))
	switch faults := reader.Validate(net, "", nil); {
	case !accepted[0] && faults.Fails():
		return errBothReject
	case !accepted[0]:
		log, _, _ := strings.Cut(string(must(os.ReadFile(filepath.Join(folder, "log")))(t)), "***")
		return fmt.Errorf("it passes validation, but aborts Caffe: %s", log)
	}
	declared, faults := reader.Lower(net, nil)
	if faults.Fails() {
		return faults
	}
	if err := judgeModel(t, declared, filepath.Join(folder, "first")); err != nil || !accepted[1] {
		return err
	}
	if !d.resized {
		if err := judgeModel(t, d.withBatchEdited(declared), filepath.Join(folder, "second")); err != nil {
			return fmt.Errorf("with the batch size edited: %w", err)
		}
	}
	free, faults := reader.Lower(net, formattest.Options{"input_shapes": d.freeShapes()})
	if faults.Fails() {
		return faults
	}
	if err := judgeModel(t, free, filepath.Join(folder, "first"), filepath.Join(folder, "second")); err != nil {
		return fmt.Errorf("with the shapes %v: %w", d.freeShapes(), err)
	}
	return nil
}

// writeValid writes a model, unless validation faults it.
func writeValid(t *testing.T, m *ir.Model) (path string, err error) {
	writer, path := formattest.New(t, onnx.Format), filepath.Join(t.TempDir(), "model.onnx")
	if faults := writer.Validate(m, path, nil); faults.Fails() {
		return "", fmt.Errorf("the model is not valid: %s", faults.Error())
	}
	return path, writer.Encode(m, path, nil).Err()
}

func judgeModel(t *testing.T, m *ir.Model, references ...string) error {
	path, err := writeValid(t, m)
	if err != nil {
		return err
	}
	for _, reference := range references {
		if err := judge(t, path, reference, 1e-4); err != nil {
			return fmt.Errorf("at the %s size: %w", filepath.Base(reference), err)
		}
	}
	return nil
}

// withBatchEdited does what users do to a converted model: it changes the inputs and forgets other shapes.
func (d *draw) withBatchEdited(m *ir.Model) *ir.Model {
	for v := range m.Graph.Values() {
		switch {
		case v.IsInput():
			v.Type = ir.TensorType(ir.Float32, sizesAt(d.inputs[slices.Index(d.names, v.Name())], 1)...)
		case v.IsOutput():
			v.Type = &ir.Type{Elem: ir.Float32, Shape: slices.Repeat([]ir.Dim{ir.Free("")}, len(v.Type.Shape))}
		default:
			v.Type = nil
		}
	}
	return m
}

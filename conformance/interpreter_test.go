package conformance

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/core/interp/interptest"
	"github.com/pipeline/pipeline/core/npz"
	"github.com/pipeline/pipeline/plugins/caffe"
	"github.com/pipeline/pipeline/plugins/onnx"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// refusedByName reports whether an error refuses an operator or a mode by name. Any other is a wrong answer.
func refusedByName(err error) bool {
	return err != nil && !slices.ContainsFunc(diag.From(err, ""), func(d diag.Diagnostic) bool {
		return d.Code != interp.CodeUnsupported && !strings.Contains(d.Message, "not implemented") &&
			!strings.Contains(d.Message, "does not run")
	})
}

func TestInterpreterOnNodeTests(t *testing.T) {
	verdicts, h := newTally(t), formattest.New(t, onnx.Format)
	for _, folder := range must(filepath.Glob(filepath.Join(backendData(t), "node", "*")))(t) {
		if err := runBackendTest(t, h, folder); refusedByName(err) {
			verdicts.refused(t, filepath.Base(folder), err.Error())
		} else {
			verdicts.judged(t, filepath.Base(folder), err)
		}
	}
	if right := verdicts.count("right"); right < 1570 {
		t.Errorf("only %d node tests pass", right)
	}
}

// The package's other tests are small whole models, most of them exported from PyTorch.
func TestInterpreterOnModelTests(t *testing.T) {
	verdicts, h := newTally(t), formattest.New(t, onnx.Format)
	for _, data := range must(filepath.Glob(filepath.Join(backendData(t), "[ps]*", "*", "test_data_set_0")))(t) {
		folder := filepath.Dir(data)
		if err := runBackendTest(t, h, folder); refusedByName(err) {
			verdicts.refused(t, filepath.Base(folder), err.Error())
		} else {
			verdicts.judged(t, filepath.Base(folder), err)
		}
	}
}

func runBackendTest(t *testing.T, h *formattest.Harness, folder string) error {
	model := h.Must(h.Decode(filepath.Join(folder, "model.onnx"), nil))
	session := must(interp.New(model, h.Store))(t)
	if err := session.Check(); err != nil {
		return err
	}
	recorded := func(side string, i int) *ir.Tensor {
		var p modelpb.TensorProto
		noError(t, proto.Unmarshal(must(os.ReadFile(filepath.Join(folder, "test_data_set_0",
			fmt.Sprintf("%s_%d.pb", side, i))))(t), &p))
		return ir.TensorFromProto(&p)
	}
	inputs := map[string]*ir.Tensor{}
	for i, v := range session.Inputs() {
		if v.Type.Kind == ir.KindTensor {
			inputs[v.Name()] = recorded("input", i)
		}
	}
	outputs, err := session.Run(t.Context(), inputs)
	if err != nil {
		return err
	}
	for i, v := range model.Graph.Outputs() {
		want, tolerance := recorded("output", i), interptest.Tolerance{Absolute: 1e-7, OfElement: 1e-3} // as in onnx's own runner
		if strings.HasPrefix(filepath.Base(folder), "test_dft_inverse") {
			tolerance.Absolute = 1e-6 // the recording has 1.9e-7 where the exact result is 0
		}
		if err := tolerance.Compare(outputs[v.Name()], want); err != nil {
			return fmt.Errorf("output %q %w", v.Name(), err)
		}
	}
	return nil
}

func TestInterpreterOnRandomNodes(t *testing.T) {
	verdicts, path := newTally(t), filepath.Join(t.TempDir(), "cases.gz")
	for big, rounds := range map[bool]int{false: 60, true: 9} {
		if testing.Short() {
			rounds /= 3
		}
		noError(t, oracle(t, "onnx").call(nil, "operator_cases.record", path, rounds, 1, big))
		for _, recorded := range interptest.ReadCases(t, path) {
			verdicts.judged(t, recorded.Graph.GetName(), interptest.Check(t, recorded))
		}
	}
}

// interpret runs a model on a reference's inputs, and has the oracle judge its outputs and the
// inner values that the reference recorded.
func interpret(t *testing.T, model *ir.Model, store *ir.Store, reference string) error {
	session := must(interp.New(model, store))(t)
	if err := session.Check(); err != nil {
		return err
	}
	taps, _ := npz.ReadFile(filepath.Join(reference, "taps.npz")) // only Caffe's references have any
	var wanted []string
	for v := range model.Graph.Values() {
		if v.IsOutput() || taps[v.Name()] != nil {
			wanted = append(wanted, v.Name())
		}
	}
	inputs := must(npz.ReadFile(filepath.Join(reference, "inputs.npz")))(t)
	maps.DeleteFunc(inputs, func(name string, _ *ir.Tensor) bool {
		return !slices.ContainsFunc(session.Inputs(), func(v *ir.Value) bool { return v.Name() == name })
	})
	outputs, err := session.Run(t.Context(), inputs, wanted...)
	if err != nil {
		return err
	}
	results := must(os.Create(filepath.Join(t.TempDir(), "results.npz")))(t)
	noError(t, errors.Join(npz.Write(results, store, outputs), results.Close()))
	return oracle(t, "onnx").objection("onnx_reference.compare", results.Name(), reference, defaultTolerance)
}

func TestInterpreterOnONNXCorpus(t *testing.T) {
	verdicts, h := newTally(t), formattest.New(t, onnx.Format)
	for _, c := range corpusCases(t, "onnx") {
		model := h.Must(h.Decode(c.Path, nil))
		foreign := slices.ContainsFunc(slices.Collect(model.Graph.Nodes()), func(n *ir.Node) bool {
			return !n.IsStandard()
		})
		if err := interpret(t, model, h.Store, c.reference(t)); refusedByName(err) && foreign {
			verdicts.refused(t, c.ID, err.Error())
		} else {
			verdicts.judged(t, c.ID, err)
		}
	}
}

func TestInterpreterOnCaffeCorpus(t *testing.T) {
	verdicts := newTally(t)
	for _, c := range corpusCases(t, "caffe") {
		if c.oracle() == "" {
			continue
		}
		t.Run(c.ID, func(t *testing.T) {
			h := formattest.New(t, caffe.Format)
			model := h.Must(h.Lower(h.Must(h.Decode(c.Path, formattest.Options{"weights": c.weights(t)})), nil))
			verdicts.judged(t, c.ID, interpret(t, model, h.Store, c.reference(t)))
		})
	}
}

package conformance

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/core/npz"
	"github.com/pipeline/pipeline/plugins/onnx"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// declined reports whether an error refuses an operator or a mode by name. Any other is a wrong answer.
func declined(err error) bool {
	return err != nil && !slices.ContainsFunc(diag.From(err, ""), func(d diag.Diagnostic) bool {
		return d.Code != interp.CodeUnsupported && !strings.Contains(d.Message, "not implemented") && !strings.Contains(d.Message, "does not run")
	})
}

func TestInterpreterOnNodeTests(t *testing.T) {
	verdicts, h := newTally(t), formattest.New(t, onnx.Format)
	for _, folder := range must(filepath.Glob(filepath.Join(backendData(t), "node", "*")))(t) {
		if err := runBackendTest(t, h, folder); declined(err) {
			verdicts.refused(t, filepath.Base(folder), err.Error())
		} else {
			verdicts.judged(t, filepath.Base(folder), err)
		}
	}
	if right := verdicts.count("right"); right < 1400 {
		t.Errorf("only %d node tests pass", right)
	}
}

// The package's other tests are small whole models, most of them exported from PyTorch.
func TestInterpreterOnModelTests(t *testing.T) {
	verdicts, h := newTally(t), formattest.New(t, onnx.Format)
	for _, data := range must(filepath.Glob(filepath.Join(backendData(t), "[ps]*", "*", "test_data_set_0")))(t) {
		folder := filepath.Dir(data)
		if err := runBackendTest(t, h, folder); declined(err) {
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
		noError(t, proto.Unmarshal(must(os.ReadFile(filepath.Join(folder, "test_data_set_0", fmt.Sprintf("%s_%d.pb", side, i))))(t), &p))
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
		// These are the bounds of onnx's own runner, with one step of the type added for bfloat16.
		want, relative := recorded("output", i), 1e-3
		if want.Elem == ir.BFloat16 {
			relative = 0x1p-7
		}
		if err := differenceOf(t, h.Store, outputs[v.Name()], want, func(x, _ float64) float64 { return 1e-7 + relative*math.Abs(x) }); err != nil {
			return fmt.Errorf("output %q %w", v.Name(), err)
		}
	}
	return nil
}

// differenceOf says how got differs from want. Floats of 16 bits or more may be off by the bound,
// which is given the expected element and the largest magnitude of all.
func differenceOf(t *testing.T, store *ir.Store, got, want *ir.Tensor, bound func(element, largest float64) float64) error {
	if got.Elem != want.Elem || !slices.Equal(got.Dims, want.Dims) {
		return fmt.Errorf("is %v, not %v", got.Type(), want.Type())
	}
	if !want.Elem.IsFloat() || want.Elem.Bits() < 16 {
		a, b := must(store.Bytes(got))(t), must(store.Bytes(want))(t)
		if !bytes.Equal(a, b) || !slices.EqualFunc(got.Strings, want.Strings, bytes.Equal) {
			return fmt.Errorf("holds %.40v, not %.40v", fmt.Sprint(a), fmt.Sprint(b))
		}
		return nil
	}
	actual, _ := ops.Constant(got).Floats()
	expected, _ := ops.Constant(want).Floats()
	largest := 0.0
	for _, x := range expected {
		if math.Abs(x) > largest && !math.IsInf(x, 0) {
			largest = math.Abs(x)
		}
	}
	for i, x := range expected {
		same := actual[i] == x || math.IsNaN(x) && math.IsNaN(actual[i])
		if !same && (math.IsInf(x, 0) || !(math.Abs(actual[i]-x) <= bound(x, largest))) {
			return fmt.Errorf("has %v at %d, not %v, on a scale of %v", actual[i], i, x, largest)
		}
	}
	return nil
}

// againstReference runs a model on a recorded reference's inputs, and compares its outputs.
func againstReference(t *testing.T, model *ir.Model, store *ir.Store, reference string) error {
	session := must(interp.New(model, store))(t)
	if err := session.Check(); err != nil {
		return err
	}
	outputs, err := session.Run(t.Context(), must(npz.ReadFile(filepath.Join(reference, "inputs.npz")))(t))
	if err != nil {
		return err
	}
	for name, want := range must(npz.ReadFile(filepath.Join(reference, "outputs.npz")))(t) {
		if err := differenceOf(t, store, outputs[name], want, func(_, largest float64) float64 { return 1e-6 + defaultTolerance*largest }); err != nil {
			return fmt.Errorf("output %q %w", name, err)
		}
	}
	return nil
}

func TestInterpreterOnONNXCorpus(t *testing.T) {
	verdicts, h := newTally(t), formattest.New(t, onnx.Format)
	for _, c := range corpusCases(t, "onnx") {
		model := h.Must(h.Decode(c.Path, nil))
		standard := !slices.ContainsFunc(slices.Collect(model.Graph.Nodes()), func(n *ir.Node) bool { return ir.CanonicalDomain(n.Domain) != "" })
		if err := againstReference(t, model, h.Store, c.reference(t)); declined(err) && !standard {
			verdicts.refused(t, c.ID, err.Error())
		} else {
			verdicts.judged(t, c.ID, err)
		}
	}
}

package conformance

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/plugins/onnx"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// validateONNX makes the calls of `pipeline validate` in this process, since there are thousands to make.
func validateONNX(h *formattest.Harness, path string) diag.List {
	m, faults := h.Decode(path, nil)
	if m == nil {
		return faults
	}
	return append(faults, h.Validate(m, "", nil)...)
}

func TestSignatureTableIsCurrent(t *testing.T) {
	want := must(python(t, "onnx", "../sdk/ops/generate.py").Output())(t)
	if string(must(os.ReadFile("../sdk/ops/signatures.tsv"))(t)) != string(want) {
		t.Error("signatures.tsv is stale: run go generate ./sdk/ops")
	}
}

func TestValidateAcceptsWhatTheReferenceDoes(t *testing.T) {
	h, paths := formattest.New(t, onnx.Format), everyONNXFile(t)
	for _, path := range paths {
		faults := validateONNX(h, path)
		if len(faults) == 0 {
			continue
		}
		var complaint string
		noError(t, oracle(t, "onnx").call(&complaint, "onnx_mutants.complaint", path))
		if faults.Fails() && complaint == "" {
			t.Errorf("%s: %v", path, faults)
		} else {
			t.Logf("%s: %v\nthe reference: %q", path, faults, complaint)
		}
	}
	t.Logf("%d models", len(paths))
}

// misinferred lists the tests for which the reference, at some opsets, infers another shape than
// the one it records as the output. It then rejects a sound model.
var misinferred = []string{"ceil_last_window_starts_on_pad", "ceil_output_size_reduce_by_one", "test_stft"}

func TestValidateRejectsWhatTheReferenceDoes(t *testing.T) {
	count := 10000
	if testing.Short() {
		count = 2000
	}
	var objections map[string]string
	noError(t, oracle(t, "onnx").call(&objections, "onnx_mutants.write_rejected", everyONNXFile(t), t.TempDir(), count))
	h := formattest.New(t, onnx.Format)
	for _, path := range slices.Sorted(maps.Keys(objections)) {
		misjudged := slices.ContainsFunc(misinferred, func(name string) bool { return strings.Contains(path, name) })
		if faults := validateONNX(h, path); !faults.Fails() && !misjudged {
			t.Errorf("%s passes, but the reference says: %q", filepath.Base(path), objections[path])
		}
	}
	t.Logf("%d mutants", len(objections))
}

// recordedTensor reads a tensor of a node test's first data set.
func recordedTensor(t *testing.T, model, role string, i int) *ir.Tensor {
	p := &modelpb.TensorProto{}
	path := filepath.Join(filepath.Dir(model), "test_data_set_0", fmt.Sprintf("%s_%d.pb", role, i))
	noError(t, proto.Unmarshal(must(os.ReadFile(path))(t), p))
	return ir.TensorFromProto(p)
}

// dataDependent lists the operators whose shapes only running them can tell.
var dataDependent = []string{"Compress", "ImageDecoder", "NonMaxSuppression", "NonZero", "StringNormalizer", "StringSplit", "Unique"}

// The inputs become constants and the declarations go, so that the rules alone must find the shapes.
func TestInferredShapesMatchRecordedOutputs(t *testing.T) {
	h, exact, partial := formattest.New(t, onnx.Format), 0, 0
	for _, path := range must(filepath.Glob(filepath.Join(backendData(t), "node", "*", "model.onnx")))(t) {
		name, m := filepath.Base(filepath.Dir(path)), h.Must(h.Decode(path, nil))
		declared := map[*ir.Value]*ir.Type{}
		for i, v := range m.Graph.Inputs() {
			if v.Type.Kind == ir.KindTensor {
				m.Graph.AddInitializer(v, recordedTensor(t, path, "input", i))
			}
		}
		for _, v := range m.Graph.Outputs() {
			declared[v], v.Type = v.Type, nil
		}
		table, faults := ops.Infer(m, h.Store)
		if len(faults) > 0 {
			t.Errorf("%s: %v", name, faults)
		}
		for i, v := range m.Graph.Outputs() {
			if declared[v].Kind != ir.KindTensor {
				continue
			}
			got, want := table.Of(v).Type, recordedTensor(t, path, "output", i).Type()
			switch single := m.Graph.Len() == 1 && len(slices.Collect(m.Graph.Graphs())) == 1 && !strings.Contains(name, "_expanded"); {
			case got.String() == want.String():
				exact++
			case !describes(got, want), single && !v.Producer().Is(dataDependent...):
				t.Errorf("%s: %s is inferred as %v, but is %v", name, v.Name(), got, want)
			default:
				partial++
			}
		}
	}
	t.Logf("%d outputs inferred exactly, %d in part", exact, partial)
}

// describes reports whether all that is inferred of a tensor is true.
func describes(inferred, actual *ir.Type) bool {
	fits := func(a, b ir.Dim) bool { return !a.Known() || a == b }
	return inferred == nil || inferred.Elem == actual.Elem && (inferred.Unranked || slices.EqualFunc(inferred.Shape, actual.Shape, fits))
}

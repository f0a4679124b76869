package onnx_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/plugins/onnx"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	noError(t, err)
	return data
}

func writeFile(t testing.TB, path string, data []byte) string {
	t.Helper()
	noError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	noError(t, os.WriteFile(path, data, 0o644))
	return path
}

func marshal(t testing.TB, m proto.Message) []byte {
	t.Helper()
	data, err := proto.Marshal(m)
	noError(t, err)
	return data
}

func load(t testing.TB, path string) *modelpb.ModelProto {
	t.Helper()
	m := &modelpb.ModelProto{}
	noError(t, proto.Unmarshal(readFile(t, path), m))
	return m
}

func save(t testing.TB, m *modelpb.ModelProto) string {
	t.Helper()
	return writeFile(t, filepath.Join(t.TempDir(), "model.onnx"), marshal(t, m))
}

func parse(t testing.TB, text string) *modelpb.ModelProto {
	t.Helper()
	m := &modelpb.ModelProto{}
	noError(t, prototext.Unmarshal([]byte(text), m))
	return m
}

func everything(t testing.TB) *modelpb.ModelProto {
	return parse(t, string(readFile(t, "testdata/everything.txtpb")))
}

// withWeights returns a sound model that holds nothing but initializers.
func withWeights(t testing.TB, tensors ...*modelpb.TensorProto) *modelpb.ModelProto {
	m := parse(t, `ir_version: 8 opset_import { version: 17 } graph { name: "g" }`)
	m.Graph.Initializer = tensors
	return m
}

// counting returns bytes that differ from their neighbours and between seeds.
func counting(size int, seed byte) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(i%251) + seed
	}
	return data
}

func rawTensor(name string, data []byte) *modelpb.TensorProto {
	return &modelpb.TensorProto{Name: &name, DataType: new(int32(ir.Uint8)), Dims: []int64{int64(len(data))}, RawData: data}
}

// convert makes the calls of a plain conversion, passing the wire form on as the runtime does.
func convert(t testing.TB, from, to, options string) (all diag.List) {
	request := &pluginpb.Request{Path: from, Workspace: filepath.Dir(to)}
	for _, method := range []pluginpb.Method{pluginpb.Decode, pluginpb.Validate, pluginpb.Encode} {
		result := onnx.Format.Invoke(t.Context(), method, request, nil)
		if all = append(all, diag.FromProto(result.GetDiagnostics())...); all.Fails() {
			break
		}
		if method == pluginpb.Decode {
			request.Path, request.Model, request.Options = to, result.GetModel(), []byte(options)
		}
	}
	return all
}

// converted returns the path of a file's copy.
func converted(t testing.TB, from, options string) string {
	t.Helper()
	to := filepath.Join(t.TempDir(), "out.onnx")
	noError(t, convert(t, from, to, options).Err())
	return to
}

// wantSameBytes checks that a file comes back as it is, whether or not its graph is built on the way.
func wantSameBytes(t *testing.T, path string) {
	t.Helper()
	h, built := formattest.New(t, onnx.Format), filepath.Join(t.TempDir(), "built.onnx")
	noError(t, h.Encode(h.Must(h.Decode(path, nil)), built, nil).Err())
	for _, out := range []string{converted(t, path, "{}"), built} {
		if !bytes.Equal(readFile(t, out), readFile(t, path)) {
			t.Errorf("%s differs from the original", filepath.Base(out))
		}
	}
}

func wantFault(t *testing.T, got diag.List, code, words string) {
	t.Helper()
	if !slices.ContainsFunc(got, func(d diag.Diagnostic) bool { return d.Code == code && strings.Contains(d.Error(), words) }) {
		t.Errorf("want %s with %q, got: %v", code, words, got)
	}
}

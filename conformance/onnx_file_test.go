package conformance

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/pipeline/pipeline/plugins/onnx"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// everyONNXFile returns the models of the corpus and of the onnx package.
func everyONNXFile(t *testing.T) (paths []string) {
	for _, c := range corpusCases(t, "onnx") {
		paths = append(paths, c.Path)
	}
	noError(t, filepath.WalkDir(backendData(t), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".onnx" {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// copyONNX makes the calls of a plain conversion in this process, since there are thousands to make.
func copyONNX(t *testing.T, from, to, options string) (faults diag.List) {
	request := &pluginpb.Request{Path: from, Workspace: filepath.Dir(to)}
	decoded := onnx.Format.Invoke(t.Context(), pluginpb.Decode, request, nil)
	noError(t, diag.FromProto(decoded.GetDiagnostics()).Err())
	request.Path, request.Model, request.Options = to, decoded.GetModel(), []byte(options)
	faults = diag.FromProto(onnx.Format.Invoke(t.Context(), pluginpb.Validate, request, nil).GetDiagnostics())
	noError(t, diag.FromProto(onnx.Format.Invoke(t.Context(), pluginpb.Encode, request, nil).GetDiagnostics()).Err())
	return faults
}

// askONNXFiles calls a function of onnx_files.py that answers with a problem, or with nothing.
func askONNXFiles(t *testing.T, function string, arguments ...any) (problem string) {
	t.Helper()
	noError(t, oracle(t, "onnx").call(&problem, "onnx_files."+function, arguments...))
	return problem
}

func TestONNXRoundTrip(t *testing.T) {
	paths, folder := everyONNXFile(t), t.TempDir()
	h := formattest.New(t, onnx.Format)
	for i, path := range paths {
		plain, built := filepath.Join(folder, fmt.Sprint(i, ".onnx")), filepath.Join(folder, fmt.Sprint(i, "-built.onnx"))
		if faults := copyONNX(t, path, plain, "{}"); faults.Fails() && askONNXFiles(t, "complaint", path) == "" {
			t.Errorf("%s: the reference accepts it, but: %v", path, faults)
		}
		// The harness builds the graph between the calls, as a stage does.
		noError(t, h.Encode(h.Must(h.Decode(path, nil)), built, nil).Err())
		for _, output := range []string{plain, built} {
			if problem := askONNXFiles(t, "difference", path, output); problem != "" {
				t.Errorf("%s: in %s, %s", path, filepath.Base(output), problem)
			}
			noError(t, os.Remove(output))
		}
	}
	t.Logf("%d models", len(paths))
}

func TestONNXExternalData(t *testing.T) {
	for i, c := range corpusCases(t, "onnx") {
		t.Run(c.ID, func(t *testing.T) {
			folder := t.TempDir()
			theirs, ours := filepath.Join(folder, "theirs.onnx"), filepath.Join(folder, "ours.onnx")
			inlined := filepath.Join(folder, "inlined.onnx")
			askONNXFiles(t, "save_external", c.Path, theirs, i%2 == 0)
			noError(t, copyONNX(t, theirs, inlined, "{}").Err())
			if problem := askONNXFiles(t, "difference", theirs, inlined); problem != "" {
				t.Errorf("reading the reference's external data: %s", problem)
			}
			noError(t, copyONNX(t, c.Path, ours, `{"external_data": true}`).Err())
			if bytes.Contains(must(os.ReadFile(ours))(t), []byte(filepath.Dir(c.Path))) {
				t.Error("the output holds the input's path")
			}
			noError(t, judge(t, ours, c.reference(t), defaultTolerance))
		})
	}
}

func TestModelProtoMatchesTheReference(t *testing.T) {
	path, reference := filepath.Join(t.TempDir(), "descriptor"), &descriptorpb.FileDescriptorProto{}
	askONNXFiles(t, "write_descriptor", path)
	noError(t, proto.Unmarshal(must(os.ReadFile(path))(t), reference))
	ours := protodesc.ToFileDescriptorProto((&modelpb.ModelProto{}).ProtoReflect().Descriptor().ParentFile())
	if diff := cmp.Diff(schemaFacts(reference), schemaFacts(ours)); diff != "" {
		t.Errorf("model.proto differs (-reference +ours):\n%s", diff)
	}
}

// schemaFacts lists all that decides a schema's bytes, by field and by enum value.
func schemaFacts(file *descriptorpb.FileDescriptorProto) map[string]string {
	facts := map[string]string{}
	var add func(prefix string, messages []*descriptorpb.DescriptorProto)
	add = func(prefix string, messages []*descriptorpb.DescriptorProto) {
		for _, m := range messages {
			name := prefix + m.GetName() + "."
			for _, f := range m.GetField() {
				facts[name+f.GetName()] = fmt.Sprintln(f.GetNumber(), f.GetLabel(), f.GetType(), f.GetOptions().GetPacked(),
					strings.TrimPrefix(f.GetTypeName(), "."+file.GetPackage()))
			}
			for _, enum := range m.GetEnumType() {
				for _, v := range enum.GetValue() {
					facts[name+v.GetName()] = fmt.Sprint(v.GetNumber())
				}
			}
			add(name, m.GetNestedType())
		}
	}
	add("", file.GetMessageType())
	return facts
}

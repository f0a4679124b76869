package onnx_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/plugins/onnx"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

func TestStructure(t *testing.T) {
	sample := string(readFile(t, "testdata/everything.txtpb"))
	for _, test := range []struct {
		old, with   string // an edit of the sample
		severity    diag.Severity
		code, words string
	}{
		{`ir_version: 11`, ``, diag.Error, "onnx.ir-version", "no IR version"},
		{`ir_version: 11`, `ir_version: 99`, diag.Unrunnable, "onnx.ir-version", "99 is newer"},
		{`ir_version: 11`, `ir_version: 3`, diag.Unrunnable, "onnx.ir-version", `initializer "words"`},
		{`opset_import { domain: "local" version: 1 }`, ``, diag.Error, "onnx.opset-import", `"local" is not imported`},
		{`key: "b"`, `key: "a"`, diag.Unrunnable, "onnx.duplicate-metadata", `"a"`},
		{`name: "main"`, ``, diag.Unrunnable, "onnx.unnamed", "graph"},
		{`elem_type: 1 shape {}`, `elem_type: 1`, diag.Unrunnable, "onnx.undeclared-type", `output "y": it has no shape`},
		{`name: "list"`, `name: "x"`, diag.Error, "onnx.duplicate-name", `input "x"`},
		{`name: "words"`, `name: "w"`, diag.Error, "onnx.duplicate-name", `initializer "w"`},
		{`input: ["x", "b"] output: "inner"`, `input: "x" output: ["inner", "b"]`, diag.Error, "onnx.duplicate-name", `"b" already has`},
		{`["k", "thin", "x"]`, `"thim"`, diag.Error, "onnx.undefined-value", `did you mean "thin"?`},
		{`output { name: "inner" }`, `output { name: "a" }`, diag.Error, "onnx.undefined-value", `nothing in graph "right"`},
		{`input: "half"`, `input: "x"`, diag.Error, "onnx.undefined-value", `in function "Twice"`},
		{`["x", "", "w"]`, `"c"`, diag.Error, "onnx.order", "cycle"},
		{`op_type: "Branch"`, ``, diag.Error, "onnx.bad-node", "no operator"},
		{`name: "none"`, `name: "zero"`, diag.Error, "onnx.duplicate-attribute", `"zero"`},
		{`type: INT i: 0`, `type: FLOAT i: 0`, diag.Error, "onnx.bad-attribute", "declared as FLOAT, but holds INT"},
		{`int32_data: 15360`, `float_data: 1`, diag.Error, "onnx.bad-attribute", "holds 0 bytes"},
		{`data_type: 1 dims: 2 raw`, `data_type: 1 dims: 3 raw`, diag.Error, "onnx.bad-tensor", "float32[3] calls for 12"},
		{`dims: [0, 3]`, `dims: [4294967296, 4294967296]`, diag.Error, "onnx.bad-tensor", "impossible"},
		{`[0, 2, 1, 0]`, `[0, 3, 1, 0]`, diag.Error, "onnx.bad-tensor", "out of range"},
		{`[0, 2, 1, 0]`, `[1, 2, 1, 0]`, diag.Error, "onnx.bad-tensor", "out of order"},
	} {
		t.Run(test.code+" "+test.words, func(t *testing.T) {
			got := formattest.New(t, onnx.Format).Validate(ir.FromProto(parse(t, strings.Replace(sample, test.old, test.with, 1))), "", nil)
			wantFault(t, got, test.code, test.words)
			if len(got) > 0 && got[0].Severity != test.severity {
				t.Errorf("got severity %d, want %d", got[0].Severity, test.severity)
			}
		})
	}
}

func TestReportIsBounded(t *testing.T) {
	m := chain(t, 5000)
	for i, n := range m.Graph.Node {
		n.Input[0] = fmt.Sprint("missing", i)
	}
	got := formattest.New(t, onnx.Format).Validate(ir.FromProto(m), "", nil)
	wantFault(t, got[1000:], "onnx.more", "4000 more")
}

// chain returns a model whose nodes each read the one before.
func chain(t testing.TB, length int) *modelpb.ModelProto {
	const typ = `type { tensor_type { elem_type: 1 shape { dim { dim_param: "N" } dim { dim_value: 16 } } } }`
	m := parse(t, fmt.Sprintf(`ir_version: 8 opset_import { version: 17 }
		graph { name: "g" input { name: "v0" %s } output { name: "v%d" %s } }`, typ, length, typ))
	for i := range length {
		n := &modelpb.NodeProto{Name: new(fmt.Sprint("n", i)), OpType: new("Relu")}
		n.Input, n.Output = []string{fmt.Sprint("v", i)}, []string{fmt.Sprint("v", i+1)}
		switch i % 3 {
		case 1:
			n.OpType, n.Input = new("Add"), append(n.Input, fmt.Sprint("v", i-1))
		case 2:
			n.OpType, n.Attribute = new("LeakyRelu"), []*modelpb.AttributeProto{ir.FloatAttr("alpha", 0.1).Source()}
		}
		m.Graph.Node = append(m.Graph.Node, n)
	}
	return m
}

func BenchmarkHundredThousandNodes(b *testing.B) {
	// Two models take turns, or Validate would find the last one in its cache.
	paths := []string{save(b, chain(b, 100_000)), save(b, chain(b, 100_001))}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		noError(b, convert(b, paths[i%2], filepath.Join(b.TempDir(), "out.onnx"), "{}").Err())
	}
}

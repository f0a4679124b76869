package interp_test

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/core/interp/internal/kernel"
	"github.com/pipeline/pipeline/core/interp/interptest"
	"github.com/pipeline/pipeline/internal/doctest"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// recordedCases are ONNX Runtime's results. docs/interpreter.md says how to record them again.
const recordedCases = "testdata/recorded.gz"

func TestRecordedCases(t *testing.T) {
	cases := interptest.ReadCases(t, recordedCases)
	if len(cases) < 500 {
		t.Fatalf("%s has only %d cases", recordedCases, len(cases))
	}
	for _, recorded := range cases {
		if err := interptest.Check(t, recorded); err != nil {
			t.Error(err)
		}
	}
}

// single is one node with one output.
type single struct {
	op         string
	opset      int64
	inputs     []*ir.Tensor
	attributes []*ir.Attribute
}

func of(op string, opset int64, inputs ...*ir.Tensor) single {
	return single{op: op, opset: opset, inputs: inputs}
}

func (s single) with(attributes ...*ir.Attribute) single {
	s.attributes = attributes
	return s
}

func (s single) node() (*ir.Node, ir.Opsets) {
	g, inputs := ir.NewGraph("g"), make([]*ir.Value, len(s.inputs))
	for i, t := range s.inputs {
		if t != nil {
			inputs[i] = g.NewValue("x")
		}
	}
	return node(g, s.op, inputs, []string{"y"}, s.attributes...), ir.Opsets{{Version: s.opset}}
}

func (s single) eval(t *testing.T) ([]*ir.Tensor, error) {
	n, opsets := s.node()
	return interp.EvalNode(t.Context(), new(ir.Store), n, opsets, s.inputs)
}

func to(elem ir.DataType) *ir.Attribute { return ir.IntAttr("to", int64(elem)) }

// The expected values follow from the standard by hand.
func TestValues(t *testing.T) {
	nan, inf, third := float32(math.NaN()), float32(math.Inf(1)), float32(1.0/3)
	row := array(floats(1, 2, 3, 4), 1, 1, 4)
	overhanging := []*ir.Attribute{ir.IntsAttr("kernel_shape", 3), ir.IntsAttr("strides", 2), ir.IntsAttr("pads", 1, 1),
		ir.IntAttr("ceil_mode", 1)}
	for name, c := range map[string]struct {
		single
		want *ir.Tensor
	}{
		"Softmax flattens before 13": {
			of("Softmax", 12, array(make([]float32, 6), 1, 3, 2)),
			array(floats(third/2, third/2, third/2, third/2, third/2, third/2), 1, 3, 2),
		},
		"Softmax has one axis": {
			of("Softmax", 13, array(make([]float32, 6), 1, 3, 2)).with(ir.IntAttr("axis", 1)),
			array(floats(third, third, third, third, third, third), 1, 3, 2),
		},
		"LRN with an even size": {
			of("LRN", 13, array(floats(1, 2, 3), 1, 3, 1, 1)).with(ir.IntAttr("size", 2), ir.FloatAttr("alpha", 2),
				ir.FloatAttr("beta", 1), ir.FloatAttr("bias", 3)),
			array(floats(1.0/8, 2.0/16, 3.0/12), 1, 3, 1, 1),
		},
		"an average counts pads, not overhang": {
			of("AveragePool", 19, row).with(append(overhanging, ir.IntAttr("count_include_pad", 1))...),
			array(floats(1, 3, 2), 1, 1, 3),
		},
		"an average without pads": {
			of("AveragePool", 19, row).with(overhanging...), array(floats(1.5, 3, 4), 1, 1, 3),
		},
		"Relu keeps NaN": {of("Relu", 14, ir.Vector(nan, -inf, inf)), ir.Vector(nan, 0, inf)},
		"MaxPool keeps NaN": {
			of("MaxPool", 12, array(floats(1, nan, 3, 4), 1, 1, 4)).with(ir.IntsAttr("kernel_shape", 2)),
			array(floats(nan, nan, 4), 1, 1, 3),
		},
		"reflecting further than the size": {
			of("Pad", 19, ir.Vector[int32](1, 2, 3), ir.Vector[int64](5, 0)).with(ir.StringAttr("mode", "reflect")),
			ir.Vector[int32](2, 1, 2, 3, 2, 1, 2, 3),
		},
		"int64 keeps every bit": {
			of("Pow", 15, ir.Vector[int64](3), ir.Vector[int64](39)), ir.Vector[int64](4052555153018976267),
		},
		"int8 wraps": {
			of("Mul", 14, ir.Vector[int8](100, -128), ir.Vector[int8](2, -1)), ir.Vector[int8](-56, -128),
		},
		"uint64 compares unsigned": {
			of("Max", 13, ir.Vector[uint64](1<<63), ir.Vector[uint64](1)), ir.Vector[uint64](1 << 63),
		},
		"float16 rounds to even and overflows": {
			of("Add", 14, as(ir.Float16, 2, 0, 0x68, 0xff, 0x7b), as(ir.Float16, 2, 0, 0x3c, 0xff, 0x7b)),
			as(ir.Float16, 2, 0, 0x68, 0, 0x7c),
		},
		"bfloat16 rounds to even": {
			of("Cast", 21, ir.Vector[float32](257, 259)).with(to(ir.BFloat16)), as(ir.BFloat16, 2, 0x80, 0x43, 0x82, 0x43),
		},
		"float8 saturates": {
			of("Cast", 21, ir.Vector(1, 1e6, -inf)).with(to(ir.Float8E4M3FN)), as(ir.Float8E4M3FN, 3, 0x38, 0x7e, 0xfe),
		},
		"float8 overflows": {
			of("Cast", 21, ir.Vector[float32](1, 1e6)).with(to(ir.Float8E5M2), ir.IntAttr("saturate", 0)),
			as(ir.Float8E5M2, 2, 0x3c, 0x7c),
		},
		"powers of two round up": {
			of("Cast", 24, ir.Vector[float32](1, 1.1, 0)).with(to(ir.Float8E8M0)), as(ir.Float8E8M0, 3, 127, 128, 0),
		},
		"BitCast": {
			of("BitCast", 26, ir.Vector[float32](1)).with(to(ir.Int32)), ir.Vector[int32](0x3f800000),
		},
		"int4 in blocks": {
			of("DequantizeLinear", 21, as(ir.Int4, 3, 0xf7, 0x08), ir.Vector[float32](2, 10)).with(ir.IntAttr("axis", 0),
				ir.IntAttr("block_size", 2)),
			ir.Vector[float32](14, -2, -80),
		},
		"strings move":         {of("Gather", 13, texts("a", "b"), ir.Vector[int64](-1, 0, 1)), texts("b", "a", "b")},
		"strings compare":      {of("Equal", 19, texts("a", "b"), texts("b")), ir.Vector(false, true)},
		"Constant":             {of("Constant", 13).with(ir.IntsAttr("value_ints", 4, 5)), ir.Vector[int64](4, 5)},
		"CumProd":              {of("CumProd", 26, ir.Vector[int32](2, 3, 4), ir.Scalar[int64](0)), ir.Vector[int32](2, 6, 24)},
		"a sum of nothing":     {of("ReduceSum", 13, array(floats(), 2, 0), ir.Vector[int64](1)), array(floats(0, 0), 2, 1)},
		"a product of nothing": {of("MatMul", 13, array(floats(), 2, 0), array(floats(), 0, 1)), array(floats(0, 0), 2, 1)},
		"an empty batch":       {of("Conv", 11, array(floats(), 0, 1, 4), array(floats(1, 1), 1, 1, 2)), array(floats(), 0, 1, 3)},
		"a circular cache": {
			of("TensorScatter", 24, array(floats(1, 2, 3), 1, 3, 1), array(floats(8, 9), 1, 2, 1),
				ir.Vector[int64](2)).with(ir.StringAttr("mode", "circular")),
			array(floats(9, 2, 8), 1, 3, 1),
		},
		"DeformConv half a step to the right": {
			of("DeformConv", 19, array(floats(2, 4), 1, 1, 1, 2), array(floats(10), 1, 1, 1, 1),
				array(floats(0, 0, 0.5, 0.5), 1, 2, 1, 2), ir.Vector[float32](1)),
			array(floats(31, 21), 1, 1, 1, 2),
		},
		"batch first": {
			of("RNN", 14, array(floats(1, 2, 3, 10, 20, 30), 2, 3, 1), array(floats(1), 1, 1, 1), array(floats(1), 1, 1, 1)).
				with(ir.IntAttr("layout", 1), ir.IntAttr("hidden_size", 1), ir.StringsAttr("activations", "Relu")),
			array(floats(1, 3, 6, 10, 30, 60), 2, 3, 1, 1),
		},
		"GridSample reflects": {
			of("GridSample", 20, array(floats(10, 20, 40), 1, 1, 3), array(floats(1.5, -3), 1, 2, 1)).
				with(ir.StringAttr("padding_mode", "reflection"), ir.IntAttr("align_corners", 1)),
			array(floats(30, 40), 1, 1, 2),
		},
	} {
		t.Run(name, func(t *testing.T) {
			outputs, err := c.eval(t)
			if err != nil {
				t.Fatal(err)
			}
			expect(t, outputs[0], c.want)
		})
	}
}

func TestBatchNormalizationWithTheBatchsStatistics(t *testing.T) {
	g := ir.NewGraph("g")
	ones, zeros := g.Constant("ones", ir.Vector[float32](1, 1)), g.Constant("zeros", ir.Vector[float32](0, 0))
	inputs := in(g.Constant("x", array(floats(1, 5, 3, 9), 2, 2)), ones, zeros, zeros, ones)
	g.SetOutputs(node(g, "BatchNormalization", inputs, []string{"y", "mean", "variance"},
		ir.IntAttr("training_mode", 1), ir.FloatAttr("momentum", 0.5), ir.FloatAttr("epsilon", 0)).Outputs()...)
	expectOutputs(t, modelOf(g, 15), array(floats(-1, -1, 1, 1), 2, 2), ir.Vector[float32](1, 3.5), ir.Vector[float32](1, 2.5))
}

func TestUnsupported(t *testing.T) {
	x := ir.Vector[float32](1)
	for phrase, c := range map[string]single{
		"does not run RandomUniformLike":     of("RandomUniformLike", 21, x),
		"does not run Add of opset 6":        of("Add", 6, x, x),
		"does not run Relu of opset 99":      of("Relu", 99, x),
		"opset 13 has no operator HardSwish": of("HardSwish", 13, x),
	} {
		_, err := c.eval(t)
		expectFaults(t, err, interp.CodeUnsupported, phrase)
	}
	if _, err := of("Relu", 6, x).eval(t); err != nil {
		t.Error("Relu is the same in opsets 6 and 7, but is refused:", err)
	}
}

func TestFailures(t *testing.T) {
	x, image, one := ir.Vector[float32](1, 2), array(floats(1, 2), 1, 1, 2), ir.Scalar[float32](1)
	octet, zero := array([]int8{1}, 1, 1), ir.Scalar[int8](0)
	for phrase, c := range map[string]single{
		`has no attribute "gain"`:      of("Relu", 14, x).with(ir.FloatAttr("gain", 2)),
		`"mirror"`:                     of("Pad", 19, x, ir.Vector[int64](1, 1)).with(ir.StringAttr("mode", "mirror")),
		"must have one type":           of("Add", 14, x, ir.Vector[int64](1, 2)),
		"index 2 is outside [-2, 1]":   of("GatherElements", 13, x, ir.Vector[int64](2)),
		"divide by zero":               of("Div", 14, ir.Vector[int32](1), ir.Vector[int32](0)),
		"is random":                    of("Dropout", 13, x, ir.Scalar[float32](0.5), ir.Scalar(true)),
		"strings is not implemented":   of("Cast", 21, x).with(to(ir.String)),
		"cannot hold complex64":        of("Identity", 21, as(ir.Complex64, 1, make([]byte, 8)...)),
		"limit of 2147483647 elements": of("ConstantOfShape", 21, ir.Vector[int64](1<<20, 1<<20)),
		"limit of 16777216": of("MaxPool", 12, image).with(ir.IntsAttr("kernel_shape", 1<<30),
			ir.IntsAttr("pads", 1<<29, 1<<29)),
		"only nearest": of("Resize", 13, ir.Vector[uint8](1, 2), nil,
			ir.Vector[float32](2)).with(ir.StringAttr("mode", "linear")),
		"an int8 result": of("QLinearMatMul", 21, octet, one, zero, octet, one, zero, one, zero),
		"output_shape larger than [1 1 4]": of("MaxUnpool", 11, image, array([]int64{0, 3}, 1, 1, 2), ir.Vector[int64](1, 1, 5)).
			with(ir.IntsAttr("kernel_shape", 2), ir.IntsAttr("strides", 2)),
	} {
		t.Run(phrase, func(t *testing.T) {
			_, err := c.eval(t)
			expectFaults(t, err, interp.CodeFailed, phrase)
		})
	}
}

// FuzzRun wants a result or an error, and never a panic, from any model.
func FuzzRun(f *testing.F) {
	for _, recorded := range interptest.ReadCases(f, recordedCases) {
		f.Add(must(proto.Marshal(recorded)))
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		var p modelpb.ModelProto
		if proto.Unmarshal(wire, &p) != nil || p.Graph == nil {
			return
		}
		m := ir.FromProto(&p)
		session, err := interp.New(m, new(ir.Store))
		if err != nil || isCostly(m) {
			return
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		outputs, _ := session.Run(ctx, nil)
		for name, output := range outputs {
			if output != nil && output.Check() != nil {
				t.Errorf("%s %v", name, output.Check())
			}
		}
	})
}

// isCostly keeps the fuzzer from models that are within the limits, but take gigabytes or read files.
func isCostly(m *ir.Model) bool {
	table, _ := ops.Infer(m, nil)
	for v := range m.Graph.Values() {
		if dims, _ := table.Of(v).Type.Dims(); ir.Count(dims) > 1<<20 {
			return true
		}
	}
	return slices.ContainsFunc(m.Tensors(), func(t *ir.Tensor) bool { return t.Ref != nil })
}

func TestManualListsTheOperators(t *testing.T) {
	doctest.Section(t, "../../docs/interpreter.md", "operators", "`"+strings.Join(kernel.Names(), "` `")+"`")
}

package ops

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/internal/modeltext"
	"github.com/pipeline/pipeline/sdk/ir"
)

func allSignatures() (all []*Signature) {
	for _, domain := range []string{"", MLDomain, "ai.onnx.preview.training"} {
		for _, op := range slices.Sorted(slices.Values(operatorNames(domain))) {
			all = append(all, versions(domain, op)...)
		}
	}
	return all
}

func TestEveryOperatorHasARule(t *testing.T) {
	// The reference has none for these either.
	exempt := []string{"FeatureVectorizer", "Gradient", "LinearRegressor", "SVMRegressor"}
	for _, s := range allSignatures() {
		if (s.rule == nil) != slices.Contains(exempt, s.Op) {
			t.Errorf("%s: has a rule is %v", s.Op, s.rule != nil)
		}
	}
}

func TestLookup(t *testing.T) {
	for opset, want := range map[int64]int64{1: 1, 12: 11, 13: 13, 99: 13} {
		if got := Lookup("ai.onnx", "Softmax", opset).Since; got != want {
			t.Errorf("Softmax at %d is version %d, want %d", opset, got, want)
		}
	}
	gemm := Lookup("", "Gemm", 13)
	if !gemm.Input(2).Optional || gemm.Input(3) != nil || gemm.Attribute("alpha").Default.Float() != 1 ||
		!gemm.Input(0).Types.HasTensor(ir.Int32) || gemm.Input(0).Types.HasTensor(ir.Int8) || Lookup("", "Gelu", 19) != nil {
		t.Errorf("got %+v", gemm)
	}
}

func TestWindows(t *testing.T) {
	for text, want := range map[string][3]int64{ // the pads and the output, for a size of 6
		`MaxPool(x) kernel_shape=[3] strides=[2] auto_pad="SAME_UPPER"`:      {0, 1, 3},
		`MaxPool(x) kernel_shape=[3] strides=[2] auto_pad="SAME_LOWER"`:      {1, 0, 3},
		`MaxPool(x) kernel_shape=[3] strides=[2] ceil_mode=1`:                {0, 0, 3},
		`Conv(x, float32[1,2,3]) dilations=[2] auto_pad="SAME_UPPER"`:        {2, 2, 6},
		`ConvTranspose(x, float32[2,1,3]) strides=[2] output_shape=[10]`:     {2, 1, 10},
		`ConvTranspose(x, float32[2,1,3]) strides=[2] auto_pad="SAME_UPPER"`: {0, 1, 12},
	} {
		m := modeltext.Parse(13, "input x float32[1,2,6] y = "+text+" output y")
		table, _ := Infer(m, nil)
		n := m.Graph.Outputs()[0].Producer()
		w, err := Windows(n, m.Opsets, table.Inputs(n))
		if err != nil || [3]int64{w[0].PadBegin, w[0].PadEnd, w[0].Output.Size} != want {
			t.Errorf("%s: got %+v, %v; want %v", text, w, err, want)
		}
	}
}

var (
	awkwardInts = rapid.SampledFrom([]int64{0, 1, 1, 1, 2, 2, 3, 4, -1, -2, -5, 1 << 31, math.MaxInt64, math.MinInt64})
	awkwardDims = rapid.SampledFrom(append(fixed([]int64{1, 1, 2, 2, 4, 0, math.MaxInt64}), unknown, ir.Free("N")))
)

func awkwardInput(t *rapid.T, p *Parameter) Info {
	elems := slices.DeleteFunc([]ir.DataType{ir.Int64, ir.Float32, ir.Int32, ir.Bool, ir.Uint8, ir.String},
		func(elem ir.DataType) bool { return !p.Types.HasTensor(elem) })
	tensor := &ir.Type{Elem: append(elems, ir.Float32)[0], Shape: rapid.SliceOfN(awkwardDims, 0, 4).Draw(t, "shape")}
	switch kind := rapid.IntRange(0, 9).Draw(t, "kind"); {
	case kind == 0:
		return Info{}
	case len(elems) == 0:
		return Info{Type: sequenceOf(tensor)}
	case kind > 5:
		return Info{Type: tensor}
	case tensor.Elem == ir.Float32 && kind < 3:
		return Constant(ir.Vector(rapid.SliceOfN(rapid.Float32(), 0, 4).Draw(t, "floats")...))
	case tensor.Elem != ir.Int64:
		return Info{Type: tensor}
	case kind == 1:
		return Constant(ir.Scalar(awkwardInts.Draw(t, "int")))
	case kind == 2: // it holds less than it declares
		return Constant(ir.Vector[int64](1).Reshaped(awkwardInts.Draw(t, "length")))
	}
	return Constant(ir.Vector(rapid.SliceOfN(awkwardInts, 0, 4).Draw(t, "ints")...))
}

func awkwardAttribute(t *rapid.T, formal Attribute, g *ir.Graph) *ir.Attribute {
	switch formal.Type {
	case ir.AttrInt:
		return ir.IntAttr(formal.Name, awkwardInts.Draw(t, formal.Name))
	case ir.AttrInts:
		return ir.IntsAttr(formal.Name, rapid.SliceOfN(awkwardInts, 0, 4).Draw(t, formal.Name)...)
	case ir.AttrFloats:
		return ir.FloatsAttr(formal.Name, rapid.SliceOfN(rapid.Float32(), 0, 4).Draw(t, formal.Name)...)
	case ir.AttrTensor:
		return ir.TensorAttr(formal.Name, ir.Vector[int64](1).Reshaped(awkwardInts.Draw(t, formal.Name)))
	case ir.AttrGraph:
		sub := g.NewSubgraph("body")
		for range rapid.IntRange(0, 4).Draw(t, "inputs") {
			v := sub.NewValue("v")
			if sub.AddInput(v); rapid.Bool().Draw(t, "returned") {
				sub.AddOutput(v)
			}
		}
		return ir.GraphAttr(formal.Name, sub)
	case ir.AttrString:
		if formal.Default == nil || formal.Name == "auto_pad" {
			return ir.StringAttr(formal.Name, rapid.SampledFrom([]string{"SAME_UPPER", "ij,j->i", "...a", "LEFT"}).Draw(t, formal.Name))
		}
	}
	return formal.Default
}

// Nodes that fit their signatures reach the rules, with the worst sizes and arguments.
func rulesNeverPanic(t *rapid.T) {
	const share = 8 // each run takes one signature in so many
	first := rapid.IntRange(0, share-1).Draw(t, "first")
	for i, s := range allSignatures() {
		if i%share != first {
			continue
		}
		m := &ir.Model{Graph: ir.NewGraph("g"), Opsets: ir.Opsets{{Domain: s.Domain, Version: s.Since}}}
		n := &ir.Node{Op: s.Op, Domain: s.Domain}
		table, _ := Infer(m, nil)
		for i := range rapid.IntRange(s.MinInputs, min(s.MaxInputs, s.MinInputs+5)).Draw(t, s.Op) {
			n.SetInput(i, m.Graph.NewValue("x"))
			table.Set(n.Input(i), awkwardInput(t, s.Input(i)))
		}
		for range rapid.IntRange(s.MinOutputs, min(s.MaxOutputs, 5)).Draw(t, "outputs") {
			n.SetOutputs(append(n.Outputs(), m.Graph.NewValue("y"))...)
		}
		for _, formal := range s.Attributes {
			if a := awkwardAttribute(t, formal, m.Graph); a != nil && (formal.Required || rapid.IntRange(0, 2).Draw(t, "given") == 0) {
				n.SetAttr(a)
			}
		}
		m.Graph.Append(n)
		_ = table.Update(n) // any fault is a right answer
	}
}

func TestRulesNeverPanic(t *testing.T) { rapid.Check(t, rulesNeverPanic) }

func FuzzRules(f *testing.F) { f.Fuzz(rapid.MakeFuzz(rulesNeverPanic)) }

func BenchmarkInferNode(b *testing.B) {
	m := modeltext.Parse(13, `input x float32[1,3,8,8] y = Conv(x, float32[4,3,3,3]) pads=[1,1,1,1] output y`)
	table, _ := Infer(m, nil)
	n := m.Graph.Outputs()[0].Producer()
	inputs := table.Inputs(n)
	for b.Loop() {
		if _, err := InferNode(n, m.Opsets, inputs); err != nil {
			b.Fatal(err)
		}
	}
}

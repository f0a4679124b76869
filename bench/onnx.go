package main

import (
	"context"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/pipeline/pipeline/plugins/onnx"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// graphBuilder makes a graph from the input x to the output y, which have one shape.
type graphBuilder struct {
	*ir.Graph
	store *ir.Store
	typ   *ir.Type
}

// onnxGraphs are the kinds of ONNX input. Each returns its last value.
var onnxGraphs = map[string]func(b *graphBuilder, size int) *ir.Value{
	// So many megabytes, in matrices of 16.
	"weights": func(b *graphBuilder, megabytes int) *ir.Value { return b.layers(2000, megabytes/16) },
	// So many megabytes, in one matrix.
	"huge": func(b *graphBuilder, megabytes int) *ir.Value {
		return b.layers(int64(math.Sqrt(float64(megabytes)*1e6/4)), 1)
	},
	// So many tensors, half of 16 bytes and half of 64.
	"tensors": func(b *graphBuilder, count int) *ir.Value { return b.layers(4, count/2) },
	"nodes": func(b *graphBuilder, count int) *ir.Value {
		v := b.input(1, 16)
		for range count / 4 {
			gate := b.Add("Sigmoid", "gate", []*ir.Value{b.Add("LeakyRelu", "leak", []*ir.Value{v}, ir.FloatAttr("alpha", 0.1))})
			v = b.Add("Tanh", "tanh", []*ir.Value{b.Add("Add", "sum", []*ir.Value{v, gate})})
		}
		return v
	},
	// If nodes, so many deep.
	"nested": func(b *graphBuilder, depth int) *ir.Value {
		x := b.input(1, 16)
		peak := b.Add("ReduceMax", "peak", []*ir.Value{x}, ir.IntAttr("keepdims", 0))
		return b.nest(b.Graph, x, b.Add("Greater", "positive", []*ir.Value{peak, b.Constant("zero", ir.Scalar[float32](0))}), depth)
	},
}

func smallModel(b *graphBuilder, layers int) *ir.Value { return b.layers(128, layers) }

func (b *graphBuilder) input(dims ...int64) *ir.Value {
	x := b.NewValue("x")
	b.typ = ir.TensorType(ir.Float32, dims...)
	x.Type = b.typ
	b.AddInput(x)
	return x
}

func (b *graphBuilder) weight(dims ...int64) *ir.Value {
	bound := float32(math.Sqrt(3 / float64(dims[0])))
	count := ir.Count(dims)
	return b.Constant("weight", must(b.store.Write(ir.Float32, dims, func(w io.Writer) error { return writeFloats(w, count, -bound, bound) })))
}

func (b *graphBuilder) layers(width int64, count int) *ir.Value {
	v := b.input(1, width)
	for range count {
		v = b.Add("MatMul", "product", []*ir.Value{v, b.weight(width, width)})
		v = b.Add("Tanh", "tanh", []*ir.Value{b.Add("Add", "sum", []*ir.Value{v, b.weight(width)})})
	}
	return v
}

func (b *graphBuilder) nest(g *ir.Graph, v, condition *ir.Value, depth int) *ir.Value {
	for range 10 {
		v = g.Add("Add", "sum", []*ir.Value{g.Add("Tanh", "tanh", []*ir.Value{v}), g.Constant("bias", ir.Scalar(random.Float32()))})
	}
	if depth == 0 {
		return v
	}
	then, otherwise := g.NewSubgraph("then"), g.NewSubgraph("else")
	then.AddOutput(b.nest(then, v, condition, depth-1))
	otherwise.AddOutput(otherwise.Add("Neg", "negated", []*ir.Value{v}))
	then.Outputs()[0].Type, otherwise.Outputs()[0].Type = b.typ, b.typ
	return g.Add("If", "chosen", []*ir.Value{condition}, ir.GraphAttr("then_branch", then), ir.GraphAttr("else_branch", otherwise))
}

func writeONNX(path string, build func(*graphBuilder, int) *ir.Value, size int) {
	workspace := must(filepath.Abs(must(os.MkdirTemp(".", "scratch-"))))
	defer os.RemoveAll(workspace)
	b := &graphBuilder{Graph: ir.NewGraph("bench"), store: ir.NewStore(context.Background(), workspace, nil)}
	defer b.store.Close()
	// A long chain forgets its input, which verify would call inconclusive.
	last := build(b, size)
	y := b.Add("Add", "y", []*ir.Value{last, b.Inputs()[0]})
	y.Type = b.typ
	b.AddOutput(y)
	m := &ir.Model{IRVersion: 8, Graph: b.Graph}
	m.Opsets.Set("", 17)
	request := &pluginpb.Request{Path: must(filepath.Abs(path)), Workspace: workspace, Model: must(ir.Marshal(m))}
	check(diag.FromProto(onnx.Format.Invoke(context.Background(), pluginpb.Encode, request, nil).GetDiagnostics()).Err())
}

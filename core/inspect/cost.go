package inspect

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// costs counts multiply-adds. A count is NaN if it depends on a size that is not known.
type costs struct{ table *ops.Table }

// newCosts works out shapes again, with 1 for the first dimension of each input if that is free.
func newCosts(m *ir.Model) costs {
	for _, v := range m.Graph.Inputs() {
		if declared := v.Type; declared.Ranked() && len(declared.Shape) > 0 && !declared.Shape[0].Known() {
			v.Type = &ir.Type{Elem: declared.Elem, Shape: slices.Concat([]ir.Dim{ir.Fixed(1)}, declared.Shape[1:])}
			defer func() { v.Type = declared }()
		}
	}
	table, _ := ops.Infer(m, nil)
	return costs{table}
}

// rule returns how to count an operator that is made of products and sums, or nil.
func rule(op string) func(costs, *ir.Node) float64 {
	switch op {
	case "Conv", "ConvInteger", "DeformConv":
		return func(c costs, n *ir.Node) float64 { return c.size(n.Output(0), 0, all) * c.size(n.Input(1), 1, all) }
	case "QLinearConv":
		return func(c costs, n *ir.Node) float64 { return c.size(n.Output(0), 0, all) * c.size(n.Input(3), 1, all) }
	case "ConvTranspose":
		return func(c costs, n *ir.Node) float64 { return c.size(n.Input(0), 0, all) * c.size(n.Input(1), 1, all) }
	case "MatMul", "MatMulInteger", "QLinearMatMul":
		return func(c costs, n *ir.Node) float64 { return c.size(n.Output(0), 0, all) * c.size(n.Input(0), -1, all) }
	case "Gemm":
		return func(c costs, n *ir.Node) float64 { return c.size(n.Input(0), 0, all) * c.size(n.Output(0), 1, all) }
	case "LSTM", "GRU", "RNN":
		return func(c costs, n *ir.Node) float64 {
			return c.size(n.Input(0), 0, 2) * (c.size(n.Input(1), 0, all) + c.size(n.Input(2), 0, all))
		}
	case "Einsum", "Attention":
		return func(costs, *ir.Node) float64 { return math.NaN() }
	}
	return nil
}

func (c costs) of(n *ir.Node) float64 {
	if !n.IsStandard() {
		return math.NaN()
	}
	if count := rule(n.Op); count != nil {
		return count(c, n)
	}
	for sub := range n.Subgraphs() {
		for inner := range sub.Nodes() {
			if c.of(inner) != 0 {
				return math.NaN() // how often it runs is decided at run time
			}
		}
	}
	return 0
}

const all = math.MaxInt

// size multiplies a value's dimensions from one axis, which may count from the end, up to another.
func (c costs) size(v *ir.Value, from, to int) float64 {
	t := c.table.Of(v).Type
	if !t.Ranked() {
		return math.NaN()
	}
	if from < 0 {
		from += len(t.Shape)
	}
	size := 1.0
	for axis, d := range t.Shape {
		if axis < from || axis >= to {
			continue
		}
		if !d.Known() {
			return math.NaN()
		}
		size *= float64(d.Size)
	}
	return size
}

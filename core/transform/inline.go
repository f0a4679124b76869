package transform

import (
	"slices"

	"github.com/pipeline/pipeline/internal/calls"
	"github.com/pipeline/pipeline/internal/graphcopy"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// maxInlined bounds the nodes that inlining adds, since functions that call each other multiply.
const maxInlined = 2_000_000

// InlineFunctions replaces every call of the model's own functions by a copy of the body, and drops
// the functions. A rewrite needs that when what it does to a body depends on the call.
func InlineFunctions(m *ir.Model) error {
	functions := calls.NewIndex(m.Functions)
	for _, f := range m.Functions {
		for _, opset := range f.Opsets {
			if m.Opsets.Version(opset.Domain) == 0 {
				m.Opsets.Set(opset.Domain, opset.Version)
			}
		}
	}
	m.Functions = nil
	added := 0
	for g := range m.Graphs() {
		for n := range g.Nodes() {
			f := functions.Callee(n)
			if f == nil {
				continue
			}
			if added+functions.Size(f) > maxInlined {
				return diag.Errorf("transform.limit", "the model's functions expand to more than %d nodes", maxInlined)
			}
			added += CountNodes(f.Body) + 1
			inlineCall(n, f)
		}
	}
	return nil
}

// inlineCall puts the copy after the call, where a walk will meet the calls in it.
func inlineCall(call *ir.Node, f *ir.Function) {
	g, results := call.Graph(), slices.Clone(call.Outputs())
	c := graphcopy.Copier{Values: map[*ir.Value]*ir.Value{}, Arguments: slices.Concat(call.Attributes, f.Defaults)}
	for i, v := range f.Body.Inputs() {
		c.Values[v] = call.Input(i)
	}
	var aliases []*ir.Node // for results that the body does not compute, or returns twice
	for i, v := range f.Body.Outputs()[:min(len(results), len(f.Body.Outputs()))] {
		if from, taken := c.Values[v]; results[i] != nil && taken {
			aliases = append(aliases, ir.NewNode("Identity", []*ir.Value{from}))
			aliases[len(aliases)-1].SetOutputs(results[i])
		} else if results[i] != nil {
			c.Values[v] = results[i]
		}
	}
	var copies []*ir.Node
	for n := range f.Body.Nodes() {
		copies = append(copies, c.Node(n, g))
	}
	for _, n := range slices.Backward(append(copies, aliases...)) {
		g.InsertAfter(call, n)
	}
	call.Remove()
}

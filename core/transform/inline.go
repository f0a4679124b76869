package transform

import (
	"slices"

	"github.com/pipeline/pipeline/internal/calls"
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

// instance is one copy of a function's body.
type instance struct {
	values    map[*ir.Value]*ir.Value // the copy of each; nil for an omitted input
	arguments []*ir.Attribute         // the call's attributes, then the defaults
}

// inlineCall puts the copy after the call, where a walk will meet the calls in it.
func inlineCall(call *ir.Node, f *ir.Function) {
	g, results := call.Graph(), slices.Clone(call.Outputs())
	c := instance{values: map[*ir.Value]*ir.Value{}, arguments: slices.Concat(call.Attributes, f.Defaults)}
	for i, v := range f.Body.Inputs() {
		c.values[v] = call.Input(i)
	}
	var aliases []*ir.Node // for results that the body does not compute, or returns twice
	for i, v := range f.Body.Outputs()[:min(len(results), len(f.Body.Outputs()))] {
		if from, taken := c.values[v]; results[i] != nil && taken {
			aliases = append(aliases, ir.NewNode("Identity", []*ir.Value{from}))
			aliases[len(aliases)-1].SetOutputs(results[i])
		} else if results[i] != nil {
			c.values[v] = results[i]
		}
	}
	var copies []*ir.Node
	for n := range f.Body.Nodes() {
		copies = append(copies, c.node(n, g))
	}
	for _, n := range slices.Backward(append(copies, aliases...)) {
		g.InsertAfter(call, n)
	}
	call.Remove()
}

func (c instance) list(values []*ir.Value, g *ir.Graph) []*ir.Value {
	copies := make([]*ir.Value, len(values))
	for i, v := range values {
		if _, known := c.values[v]; !known && v != nil {
			c.values[v] = g.NewValue(v.Name())
			c.values[v].Type = v.Type
		}
		copies[i] = c.values[v]
	}
	return copies
}

// node copies a node for g. The copy has no name, since runtimes want names to be unique.
func (c instance) node(n *ir.Node, g *ir.Graph) *ir.Node {
	copied := ir.NewNode(n.Op, c.list(n.Inputs(), g))
	copied.Domain, copied.Overload = n.Domain, n.Overload
	for _, a := range n.Attributes {
		if a = c.attribute(a, g); a != nil {
			copied.Attributes = append(copied.Attributes, a)
		}
	}
	copied.SetOutputs(c.list(n.Outputs(), g)...)
	return copied
}

func (c instance) attribute(a *ir.Attribute, g *ir.Graph) *ir.Attribute {
	name := a.Name()
	if ref := a.RefName(); ref != "" {
		i := slices.IndexFunc(c.arguments, func(argument *ir.Attribute) bool { return argument.Name() == ref })
		if i < 0 {
			return nil
		}
		a = c.arguments[i].Renamed(name)
	}
	if a.Graph() == nil {
		return a
	}
	return ir.GraphAttr(name, c.graph(a.Graph(), g))
}

func (c instance) graph(from, parent *ir.Graph) *ir.Graph {
	// A graph that the call passes may be used twice, and reads the caller's values as they are.
	for v := range from.Values() {
		delete(c.values, v)
	}
	g := parent.NewSubgraph(from.Name)
	g.SetInputs(c.list(from.Inputs(), g)...)
	for i, v := range c.list(from.Initializers(), g) {
		g.AddInitializer(v, from.Initializers()[i].Const)
		v.Sparse = from.Initializers()[i].Sparse
	}
	for n := range from.Nodes() {
		for _, v := range n.Inputs() {
			if _, known := c.values[v]; !known {
				c.values[v] = v
			}
		}
		g.Append(c.node(n, g))
	}
	g.SetOutputs(c.list(from.Outputs(), g)...)
	return g
}

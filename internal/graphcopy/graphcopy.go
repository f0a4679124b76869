// Package graphcopy owns the copying of nodes, with their subgraphs, into another graph under fresh names.
package graphcopy

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

// Copier makes one copy of a body.
type Copier struct {
	Values    map[*ir.Value]*ir.Value // the copy of each; nil for an omitted input
	Arguments []*ir.Attribute         // what attributes refer to; the first of a name wins
	Prefix    string                  // starts the name of each new value
}

// List returns the copy of each value, and makes it in g if there is none yet.
func (c Copier) List(values []*ir.Value, g *ir.Graph) []*ir.Value {
	copies := make([]*ir.Value, len(values))
	for i, v := range values {
		if _, known := c.Values[v]; !known && v != nil {
			c.Values[v] = g.NewValue(c.Prefix + v.Name())
			c.Values[v].Type = v.Type
		}
		copies[i] = c.Values[v]
	}
	return copies
}

// Node copies a node for g. The copy has no name, since runtimes want names to be unique.
func (c Copier) Node(n *ir.Node, g *ir.Graph) *ir.Node {
	copied := ir.NewNode(n.Op, c.List(n.Inputs(), g))
	copied.Domain, copied.Overload = n.Domain, n.Overload
	for _, a := range n.Attributes {
		if a = c.attribute(a, g); a != nil {
			copied.Attributes = append(copied.Attributes, a)
		}
	}
	copied.SetOutputs(c.List(n.Outputs(), g)...)
	return copied
}

func (c Copier) attribute(a *ir.Attribute, g *ir.Graph) *ir.Attribute {
	name := a.Name()
	if ref := a.RefName(); ref != "" {
		i := slices.IndexFunc(c.Arguments, func(argument *ir.Attribute) bool { return argument.Name() == ref })
		if i < 0 {
			return nil
		}
		a = c.Arguments[i].Renamed(name)
	}
	if a.Graph() == nil {
		return a
	}
	return ir.GraphAttr(name, c.graph(a.Graph(), g))
}

func (c Copier) graph(from, parent *ir.Graph) *ir.Graph {
	// A graph that the call passes may be used twice, and reads the caller's values as they are.
	for v := range from.Values() {
		delete(c.Values, v)
	}
	g := parent.NewSubgraph(from.Name)
	g.SetInputs(c.List(from.Inputs(), g)...)
	for i, v := range c.List(from.Initializers(), g) {
		g.AddInitializer(v, from.Initializers()[i].Const)
		v.Sparse = from.Initializers()[i].Sparse
	}
	for n := range from.Nodes() {
		for _, v := range n.Inputs() {
			if _, known := c.Values[v]; !known {
				c.Values[v] = v
			}
		}
		g.Append(c.Node(n, g))
	}
	g.SetOutputs(c.List(from.Outputs(), g)...)
	return g
}

package transform

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

// Insert adds a node with one output, named after hint, just before mark, and returns that output.
func Insert(mark *ir.Node, op, hint string, inputs []*ir.Value, attributes ...*ir.Attribute) *ir.Value {
	g := mark.Graph()
	v := g.Add(op, hint, inputs, attributes...)
	g.InsertBefore(mark, v.Producer())
	return v
}

// Derive adds a node with one output, named after hint, as early as its first input allows, and
// returns that output. All that can read that input can read the output too. The other inputs
// must be there by then.
func Derive(op, hint string, inputs []*ir.Value, attributes ...*ir.Attribute) *ir.Value {
	g := inputs[0].Graph()
	v := g.Add(op, hint, inputs, attributes...)
	if producer := inputs[0].Producer(); producer != nil {
		g.InsertAfter(producer, v.Producer())
	} else {
		g.Prepend(v.Producer())
	}
	return v
}

// SwapOutput makes the producer of old give with in its place.
func SwapOutput(old, with *ir.Value) {
	outputs := slices.Clone(old.Producer().Outputs())
	outputs[slices.Index(outputs, old)] = with
	old.Producer().SetOutputs(outputs...)
}

// Replace makes all that reads old, which a node produces, read an equal value that is computed no
// later. The old producer stays, for [RemoveDead].
//
// A graph's output keeps its name and its declared type: the producer of with gives old from now
// on, or an Identity does if [NeedsIdentity]. Replace returns the value that stands for both.
func Replace(old, with *ir.Value) *ir.Value {
	switch {
	case !old.IsOutput():
		old.ReplaceUses(with)
		return with
	case NeedsIdentity(old, with):
		old.ReplaceUses(with)
		mark, identity := old.Producer(), ir.NewNode("Identity", []*ir.Value{with})
		identity.SetOutputs(old)
		mark.Graph().InsertBefore(mark, identity)
		return with
	}
	SwapOutput(with, old)
	with.ReplaceUses(old)
	return old
}

// NeedsIdentity reports whether old is a graph's output whose place with cannot take, because with
// is an input, a constant, an output too, or a value of an outer graph.
func NeedsIdentity(old, with *ir.Value) bool {
	return old.IsOutput() && (with.Producer() == nil || with.IsOutput() || with.Graph() != old.Graph())
}

// RemoveDead removes the nodes and initializers that no output of g depends on, in nested graphs
// too, and returns the number of nodes. Inputs stay, unless they are initializers.
func RemoveDead(g *ir.Graph) (removed int) {
	for n := range g.Backward() {
		if !slices.ContainsFunc(n.Outputs(), (*ir.Value).IsUsed) {
			n.Remove()
			removed++
			continue
		}
		for sub := range n.Subgraphs() {
			removed += RemoveDead(sub)
		}
	}
	unused := func(v *ir.Value) bool { return v.IsInitializer() && !v.IsUsed() }
	if g.Parent() == nil {
		g.SetInputs(slices.DeleteFunc(slices.Clone(g.Inputs()), unused)...)
	}
	// A nested graph's inputs are matched by position, so they all stay.
	g.RemoveInitializers(func(v *ir.Value) bool { return unused(v) && !v.IsInput() })
	return removed
}

// AllowInitializers raises the IR version to 4, if it is lower. Before that, every initializer had
// to be an input too.
func AllowInitializers(m *ir.Model) { m.IRVersion = max(m.IRVersion, 4) }

// CountNodes returns the number of nodes in g and in the graphs nested in it.
func CountNodes(g *ir.Graph) (count int) {
	for inner := range g.Graphs() {
		count += inner.Len()
	}
	return count
}

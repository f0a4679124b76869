package ir

import (
	"iter"
	"slices"

	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// Graph is an ordered list of nodes, with inputs, initializers and outputs.
type Graph struct {
	Name, Doc string
	Metadata  Metadata

	inputs, outputs, initializers []*Value
	first, last                   *Node
	count                         int
	parent                        *Graph
	names                         *namespace
	declared                      declarations
	annotated                     map[string]*Value // by the names that the source's annotations use
	source                        *modelpb.GraphProto
}

// NewGraph returns an empty graph that is nested in no other.
func NewGraph(name string) *Graph {
	g := &Graph{Name: name}
	g.names = &namespace{roots: []*Graph{g}}
	return g
}

// NewSubgraph returns an empty graph whose nodes may read g's values, for a [GraphAttr].
func (g *Graph) NewSubgraph(name string) *Graph { return &Graph{Name: name, parent: g, names: g.names} }

// Parent returns the graph that this one is nested in, or nil.
func (g *Graph) Parent() *Graph { return g.parent }

// NewValue returns a value that nothing defines yet. Its name is hint, with a number added if a
// value in this graph, or around or inside it, has or had that name.
func (g *Graph) NewValue(hint string) *Value { return &Value{name: g.names.fresh(hint), graph: g} }

// Inputs returns the graph's inputs, for reading. Old models list their initializers among them.
func (g *Graph) Inputs() []*Value { return slices.Clip(g.inputs) }

// FedInputs returns the inputs that a caller must give: those that are not initializers.
func (g *Graph) FedInputs() []*Value {
	return slices.DeleteFunc(slices.Clone(g.inputs), (*Value).IsInitializer)
}

// AddInput adds an input at the end.
func (g *Graph) AddInput(v *Value) {
	v.input = true
	g.inputs = append(g.inputs, v)
}

// SetInputs replaces all inputs.
func (g *Graph) SetInputs(values ...*Value) {
	for _, v := range g.inputs {
		v.input = false
	}
	g.inputs = nil
	for _, v := range values {
		g.AddInput(v)
	}
}

// Outputs returns the graph's outputs, for reading.
func (g *Graph) Outputs() []*Value { return slices.Clip(g.outputs) }

// AddOutput adds an output at the end.
func (g *Graph) AddOutput(v *Value) {
	v.outputs++
	g.outputs = append(g.outputs, v)
}

// SetOutputs replaces all outputs.
func (g *Graph) SetOutputs(values ...*Value) {
	for _, v := range g.outputs {
		v.outputs--
	}
	g.outputs = nil
	for _, v := range values {
		g.AddOutput(v)
	}
}

// Initializers returns the graph's constants, dense and sparse, for reading.
func (g *Graph) Initializers() []*Value { return slices.Clip(g.initializers) }

// AddInitializer makes v, which nothing else may produce, a constant of this graph.
func (g *Graph) AddInitializer(v *Value, t *Tensor) {
	v.Const, v.graph = t, g
	g.initializers = append(g.initializers, v)
}

// Constant adds an initializer with a fresh name.
func (g *Graph) Constant(hint string, t *Tensor) *Value {
	v := g.NewValue(hint)
	g.AddInitializer(v, t)
	return v
}

// RemoveInitializers removes, in one pass, the initializers for which drop is true.
func (g *Graph) RemoveInitializers(drop func(*Value) bool) {
	g.initializers = slices.DeleteFunc(slices.Clone(g.initializers), func(v *Value) bool {
		if !drop(v) {
			return false
		}
		v.Const, v.Sparse = nil, nil
		return true
	})
}

// Len is the number of nodes, without those in subgraphs.
func (g *Graph) Len() int { return g.count }

// Nodes yields the nodes in order. The loop may add and remove nodes: it sees those added after
// the current one, and none that are removed.
func (g *Graph) Nodes() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for n := g.first; n != nil; n = g.after(n) {
			if !yield(n) {
				return
			}
		}
	}
}

// after finds the successor of n. A removed node keeps its link backwards, which leads to the
// place where it stood.
func (g *Graph) after(n *Node) *Node {
	for n != nil && n.graph != g {
		n = n.prev
	}
	if n == nil {
		return g.first
	}
	return n.next
}

// Backward yields the nodes from last to first. The loop may remove nodes.
func (g *Graph) Backward() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for n := g.last; n != nil; n = n.prev {
			if n.graph == g && !yield(n) {
				return
			}
		}
	}
}

// Graphs yields g and every graph nested in it, outer ones first.
func (g *Graph) Graphs() iter.Seq[*Graph] {
	return func(yield func(*Graph) bool) { g.walk(yield) }
}

func (g *Graph) walk(yield func(*Graph) bool) bool {
	if !yield(g) {
		return false
	}
	for n := range g.Nodes() {
		for sub := range n.Subgraphs() {
			if !sub.walk(yield) {
				return false
			}
		}
	}
	return true
}

// Values yields the values that the graph itself defines: inputs, initializers, then node outputs.
func (g *Graph) Values() iter.Seq[*Value] {
	return func(yield func(*Value) bool) {
		for _, v := range g.inputs {
			if !yield(v) {
				return
			}
		}
		for _, v := range g.initializers {
			if !v.input && !yield(v) {
				return
			}
		}
		for n := range g.Nodes() {
			for _, v := range n.outputs {
				if v != nil && !yield(v) {
					return
				}
			}
		}
	}
}

// Add appends a node with one output, named after hint, and returns that output.
func (g *Graph) Add(op, hint string, inputs []*Value, attributes ...*Attribute) *Value {
	n := NewNode(op, inputs, attributes...)
	n.SetOutputs(g.NewValue(hint))
	g.Append(n)
	return n.outputs[0]
}

// Append adds a node at the end. Like InsertBefore and InsertAfter, it moves a node that is
// already in this or another graph.
func (g *Graph) Append(n *Node) {
	n.unlink()
	g.link(n, g.last)
}

// Prepend adds a node at the start.
func (g *Graph) Prepend(n *Node) {
	n.unlink()
	g.link(n, nil)
}

// InsertBefore adds n just before mark.
func (g *Graph) InsertBefore(mark, n *Node) {
	n.unlink()
	g.link(n, mark.prev)
}

// InsertAfter adds n just after mark.
func (g *Graph) InsertAfter(mark, n *Node) {
	n.unlink()
	g.link(n, mark)
}

func (g *Graph) link(n, prev *Node) {
	n.graph, n.prev = g, prev
	if prev == nil {
		n.next, g.first = g.first, n
	} else {
		n.next, prev.next = prev.next, n
	}
	if n.next == nil {
		g.last = n
	} else {
		n.next.prev = n
	}
	g.count++
	for _, v := range n.outputs {
		if v != nil {
			v.graph = g
		}
	}
	for sub := range n.Subgraphs() {
		sub.parent = g
	}
}

func (n *Node) unlink() {
	g := n.graph
	if g == nil {
		return
	}
	if n.prev == nil {
		g.first = n.next
	} else {
		n.prev.next = n.next
	}
	if n.next == nil {
		g.last = n.prev
	} else {
		n.next.prev = n.prev
	}
	n.graph = nil
	g.count--
}

// Remove takes the node out of its graph. It and its subgraphs stop using their inputs, and its
// outputs are left with no producer.
func (n *Node) Remove() {
	for sub := range n.Subgraphs() {
		sub.SetOutputs()
		for inner := range sub.Nodes() {
			inner.Remove()
		}
	}
	n.unlink()
	n.SetInputs()
	n.SetOutputs()
}

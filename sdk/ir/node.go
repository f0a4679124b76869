package ir

import (
	"fmt"
	"iter"
	"slices"

	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// Node is one operator applied to values.
type Node struct {
	Name, Op, Domain, Overload, Doc string
	Attributes                      []*Attribute
	Metadata                        Metadata

	inputs, outputs []*Value
	slots           []int32 // where each input lists this node among its uses
	graph           *Graph
	prev, next      *Node
	source          *modelpb.NodeProto
}

// NewNode returns a node with no outputs that is in no graph yet. A nil input is an omitted one.
func NewNode(op string, inputs []*Value, attributes ...*Attribute) *Node {
	n := &Node{Op: op, Attributes: attributes}
	n.SetInputs(inputs...)
	return n
}

// IsStandard reports whether the node's operator is in ONNX's standard domain.
func (n *Node) IsStandard() bool { return CanonicalDomain(n.Domain) == "" }

// Is reports whether the node is one of the named standard operators. A nil node is none.
func (n *Node) Is(ops ...string) bool {
	return n != nil && slices.Contains(ops, n.Op) && n.IsStandard()
}

// String names the node for messages: node "conv1" (Conv), or the Conv node that gives "y".
func (n *Node) String() string {
	if n.Name == "" && n.Output(0) != nil {
		return fmt.Sprintf("the %s node that gives %q", n.Op, n.Output(0).name)
	}
	return fmt.Sprintf("node %q (%s)", n.Name, n.Op)
}

// Graph returns the graph that holds the node, or nil once it is removed.
func (n *Node) Graph() *Graph { return n.graph }

// Inputs returns the node's inputs, for reading. An omitted input is nil.
func (n *Node) Inputs() []*Value { return slices.Clip(n.inputs) }

// Input returns an input, or nil if it is omitted or past the end.
func (n *Node) Input(i int) *Value { return at(n.inputs, i) }

// Outputs returns the node's outputs, for reading. An omitted output is nil.
func (n *Node) Outputs() []*Value { return slices.Clip(n.outputs) }

// Output returns an output, or nil if it is omitted or past the end.
func (n *Node) Output(i int) *Value { return at(n.outputs, i) }

func at(values []*Value, i int) *Value {
	if i >= len(values) {
		return nil
	}
	return values[i]
}

// SetInput sets one input, adding omitted ones before it if need be.
func (n *Node) SetInput(i int, v *Value) {
	for len(n.inputs) <= i {
		n.inputs, n.slots = append(n.inputs, nil), append(n.slots, 0)
	}
	if old := n.inputs[i]; old != nil {
		old.removeUse(n.slots[i])
	}
	n.inputs[i] = v
	if v != nil {
		n.slots[i] = v.addUse(Use{n, i})
	}
}

// SetInputs replaces all inputs.
func (n *Node) SetInputs(values ...*Value) {
	for i, old := range n.inputs {
		if old != nil {
			old.removeUse(n.slots[i])
		}
	}
	n.inputs, n.slots = make([]*Value, len(values)), make([]int32, len(values))
	for i, v := range values {
		n.SetInput(i, v)
	}
}

// SetOutputs replaces all outputs. A value that another node produced is taken from that node, and
// keeps its name and its uses.
func (n *Node) SetOutputs(values ...*Value) {
	values = slices.Clone(values)
	for _, old := range n.outputs {
		if old != nil {
			old.producer = nil
		}
	}
	for _, v := range values {
		if v == nil {
			continue
		}
		if from := v.producer; from != nil && from != n {
			from.outputs[slices.Index(from.outputs, v)] = nil
		}
		v.producer = n
		if n.graph != nil {
			v.graph = n.graph
		}
	}
	n.outputs = values
}

// Attr returns the attribute of that name, or nil.
func (n *Node) Attr(name string) *Attribute {
	for _, a := range n.Attributes {
		if a.Name() == name {
			return a
		}
	}
	return nil
}

// Int returns an integer attribute, or its default.
func (n *Node) Int(name string, absent int64) int64 { return attrOr(n, name, absent, (*Attribute).Int) }

// Float returns a float attribute, or its default.
func (n *Node) Float(name string, absent float32) float32 {
	return attrOr(n, name, absent, (*Attribute).Float)
}

// Text returns a string attribute, or its default.
func (n *Node) Text(name, absent string) string { return attrOr(n, name, absent, (*Attribute).Text) }

// Ints returns a list attribute, which the caller must not change, or nil.
func (n *Node) Ints(name string) []int64 { return n.Attr(name).Ints() }

func attrOr[T any](n *Node, name string, absent T, get func(*Attribute) T) T {
	if a := n.Attr(name); a != nil {
		return get(a)
	}
	return absent
}

// SetAttr replaces the attribute of the same name, or adds one.
func (n *Node) SetAttr(a *Attribute) {
	if i := slices.Index(n.Attributes, n.Attr(a.Name())); i >= 0 {
		n.Attributes[i] = a
		return
	}
	n.Attributes = append(n.Attributes, a)
}

// DeleteAttr removes an attribute, if the node has it.
func (n *Node) DeleteAttr(name string) {
	n.Attributes = slices.DeleteFunc(n.Attributes, func(a *Attribute) bool { return a.Name() == name })
}

// Subgraphs yields the graphs in the node's attributes, but not those nested in them.
func (n *Node) Subgraphs() iter.Seq[*Graph] { return subgraphs(n.Attributes) }

func subgraphs(attributes []*Attribute) iter.Seq[*Graph] {
	return func(yield func(*Graph) bool) {
		for _, a := range attributes {
			if a.parts == nil {
				continue
			}
			if a.parts.graph != nil && !yield(a.parts.graph) {
				return
			}
			for _, g := range a.parts.graphs {
				if !yield(g) {
					return
				}
			}
		}
	}
}

// Reads returns, for reading, all that the node depends on: its inputs, with nil for an omitted one,
// and then each value from outside that its subgraphs read or return.
func (n *Node) Reads() []*Value {
	c := captures{values: n.Inputs()}
	for sub := range n.Subgraphs() {
		c.add(sub)
	}
	return c.values
}

// captures gathers what the subgraphs of one node take from outside, each value once.
type captures struct {
	values []*Value
	inside map[*Graph]bool
	seen   map[*Value]bool
}

func (c *captures) add(sub *Graph) {
	if c.seen == nil {
		c.inside, c.seen = map[*Graph]bool{}, map[*Value]bool{}
	}
	for g := range sub.Graphs() {
		c.inside[g] = true
		for n := range g.Nodes() {
			c.note(n.inputs)
		}
		c.note(g.outputs)
	}
}

func (c *captures) note(values []*Value) {
	for _, v := range values {
		if v != nil && !c.inside[v.graph] && !c.seen[v] {
			c.seen[v], c.values = true, append(c.values, v)
		}
	}
}

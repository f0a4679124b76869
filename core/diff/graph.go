package diff

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/sdk/ir"
)

func (c *comparison) subgraphs(item string, a, b *ir.Graph) {
	if c.both(item, a != nil, b != nil) {
		c.graphs(item+" > ", a, b)
	}
}

// graphs compares two graphs. The scope goes in front of each item.
func (c *comparison) graphs(scope string, a, b *ir.Graph) {
	ends := c.innerEnds
	if scope == "" {
		ends = c.ends
		c.pairByName(a.FedInputs(), b.FedInputs())
	}
	c.pairByPosition(a.FedInputs(), b.FedInputs())
	c.pairByName(a.Initializers(), b.Initializers())
	nodes := c.matchNodes(a, b)

	ends(scope+"input", a.FedInputs(), b.FedInputs())
	c.nodes(scope, a, b, nodes)
	ends(scope+"output", a.Outputs(), b.Outputs())
	if !c.weightless {
		c.weights(scope, a, b)
	}
}

func (c *comparison) weights(scope string, a, b *ir.Graph) {
	for _, v := range a.Initializers() {
		item, w := fmt.Sprintf("%sweight %q", scope, v.Name()), c.partners[v]
		if c.both(item, true, w != nil) {
			c.text(item, "name", strconv.Quote(v.Name()), strconv.Quote(w.Name()))
			c.tensors(item, "", v.Const, w.Const)
			c.sparseTensors(item, "", v.Sparse, w.Sparse)
		}
	}
	for _, w := range b.Initializers() {
		c.both(fmt.Sprintf("%sweight %q", scope, w.Name()), c.paired[w], true)
	}
}

// innerEnds compares the inputs or outputs of a subgraph or a function, which go by position alone.
func (c *comparison) innerEnds(kind string, a, b []*ir.Value) {
	for i := range max(len(a), len(b)) {
		if item := fmt.Sprint(kind, " ", i); c.both(item, i < len(a), i < len(b)) {
			c.wiring(item, "source", a[i], b[i])
		}
	}
}

// ends compares a model's inputs or outputs. Callers know them by name and by position, so both count.
func (c *comparison) ends(kind string, a, b []*ir.Value) {
	place := func(values []*ir.Value) map[string]int {
		places := map[string]int{}
		for i, v := range slices.Backward(values) {
			places[v.Name()] = i
		}
		return places
	}
	inA, inB, matched := place(a), place(b), map[int]bool{}
	for i, v := range a {
		item := fmt.Sprintf("%s %q", kind, v.Name())
		j, found := inB[v.Name()]
		if i < len(b) {
			if _, taken := inA[b[i].Name()]; b[i].Name() == v.Name() || !found && !taken {
				j, found = i, true
			}
		}
		if !c.both(item, true, found) {
			continue
		}
		matched[j] = true
		c.text(item, "name", strconv.Quote(v.Name()), strconv.Quote(b[j].Name()))
		c.text(item, "type", v.Type.String(), b[j].Type.String())
		if len(a) == len(b) {
			c.text(item, "position", strconv.Itoa(i), strconv.Itoa(j))
		}
		c.wiring(item, "source", v, b[j])
	}
	for j, w := range b {
		c.both(fmt.Sprintf("%s %q", kind, w.Name()), matched[j], true)
	}
}

func (c *comparison) nodes(scope string, a, b *ir.Graph, partners map[*ir.Node]*ir.Node) {
	places, matched := map[*ir.Node]int{}, map[*ir.Node]bool{}
	for m := range b.Nodes() {
		places[m] = len(places)
	}
	var previous *ir.Node
	for n := range a.Nodes() {
		item, m := scope+n.String(), partners[n]
		if !c.both(item, true, m != nil) {
			continue
		}
		if c.ordered && previous != nil && places[m] < places[partners[previous]] {
			c.text(item, "place", "after "+previous.String(), "before it")
		}
		c.node(item, n, m)
		matched[m], previous = true, n
	}
	for m := range b.Nodes() {
		if !matched[m] {
			c.both(scope+m.String(), false, true)
		}
	}
}

func (c *comparison) node(item string, a, b *ir.Node) {
	if a.Name != b.Name {
		c.text(item, "name", strconv.Quote(a.Name), strconv.Quote(b.Name))
	}
	for i := range max(len(a.Inputs()), len(b.Inputs())) {
		c.wiring(item, "input "+strconv.Itoa(i), a.Input(i), b.Input(i))
	}
	for i := range max(len(a.Outputs()), len(b.Outputs())) {
		if (a.Output(i) == nil) != (b.Output(i) == nil) {
			c.text(item, "output "+strconv.Itoa(i), describe(a.Output(i)), describe(b.Output(i)))
		}
	}
	c.text(item, "operator", operator(a), operator(b))
	c.attributes(item, withDefaults(a, c.opsets[0]), withDefaults(b, c.opsets[1]))
}

// wiring notes that two places read values which do not correspond.
func (c *comparison) wiring(item, aspect string, a, b *ir.Value) {
	switch {
	case c.weightless && a.IsInitializer() && b.IsInitializer():
		c.text(item, aspect, typeText(a.Const), typeText(b.Const))
	case a == nil && b == nil, b != nil && c.partners[a] == b:
	case a != nil && b != nil && !a.IsDefined() && !b.IsDefined() && a.Name() == b.Name():
	default:
		c.add(Difference{Item: item, Aspect: aspect, A: describe(a), B: describe(b)})
	}
}

func describe(v *ir.Value) string {
	switch producer := v.Producer(); {
	case v == nil:
		return ""
	case producer != nil:
		return fmt.Sprintf("%q from %s", v.Name(), strings.TrimSpace(producer.Op+" "+producer.Name))
	}
	return strconv.Quote(v.Name())
}

func operator(n *ir.Node) string {
	return strings.Trim(ir.CanonicalDomain(n.Domain)+":"+n.Op+":"+n.Overload, ":")
}

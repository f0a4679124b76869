package diff

import (
	"fmt"
	"strings"

	"github.com/pipeline/pipeline/sdk/ir"
)

// pair makes two values partners, if both are free.
func (c *comparison) pair(a, b *ir.Value) {
	if a != nil && b != nil && c.partners[a] == nil && !c.paired[b] {
		c.partners[a], c.paired[b] = b, true
	}
}

func (c *comparison) pairByPosition(a, b []*ir.Value) {
	for i := range min(len(a), len(b)) {
		c.pair(a[i], b[i])
	}
}

func (c *comparison) pairByName(a, b []*ir.Value) {
	named := queues[*ir.Value]{}
	for _, w := range b {
		named.push(w.Name(), w)
	}
	for _, v := range a {
		c.pair(v, named.pop(v.Name()))
	}
}

// queues hands out the items that have a key, first come first served.
type queues[T any] map[string][]T

func (q queues[T]) push(key string, item T) { q[key] = append(q[key], item) }

func (q queues[T]) pop(key string) (item T) {
	if items := q[key]; len(items) > 0 {
		item, q[key] = items[0], items[1:]
	}
	return item
}

// matchNodes finds B's node for each of A's: by its name, by the name of its output, or else as the
// same operator on the same inputs. It pairs the nodes' outputs, and their weights if names did not.
func (c *comparison) matchNodes(a, b *ir.Graph) map[*ir.Node]*ir.Node {
	partners, taken := map[*ir.Node]*ir.Node{}, map[*ir.Node]bool{}
	pass := func(keyOfA, keyOfB func(*ir.Node) string) {
		free := queues[*ir.Node]{}
		for m := range b.Nodes() {
			if !taken[m] {
				free.push(keyOfB(m), m)
			}
		}
		delete(free, "")
		for n := range a.Nodes() {
			if partners[n] != nil {
				continue
			}
			if m := free.pop(keyOfA(n)); m != nil {
				partners[n], taken[m] = m, true
				c.pairNodeValues(n, m)
			}
		}
	}
	name := func(n *ir.Node) string { return n.Name }
	output := func(n *ir.Node) string { return n.Output(0).Name() }
	pass(name, name)
	pass(output, output)
	pass(func(n *ir.Node) string { return signature(n, func(v *ir.Value) *ir.Value { return c.partners[v] }) },
		func(m *ir.Node) string { return signature(m, func(v *ir.Value) *ir.Value { return v }) })
	return partners
}

func (c *comparison) pairNodeValues(a, b *ir.Node) {
	c.pairByPosition(a.Outputs(), b.Outputs())
	for i, v := range a.Inputs() {
		if v.IsInitializer() && b.Input(i).IsInitializer() {
			c.pair(v, b.Input(i))
		}
	}
}

// signature identifies a node by its operator and by which of B's values it reads, weights aside.
func signature(n *ir.Node, inB func(*ir.Value) *ir.Value) string {
	var key strings.Builder
	key.WriteString(operator(n))
	for _, v := range n.Inputs() {
		if v != nil && !v.IsInitializer() {
			fmt.Fprintf(&key, " %p", inB(v))
		}
	}
	return key.String()
}

package interp

import (
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

// schedule returns the nodes of g that the results need. They keep the graph's order, but one that
// depends on constants alone comes just before its first reader. Exporters put all casts and
// dequantizations of weights first, and in that order every weight would be in memory at once.
func schedule(g *ir.Graph, results []*ir.Value) ([]*ir.Node, error) {
	needed, fed := make(map[*ir.Node]bool, g.Len()), make(map[*ir.Node]bool, g.Len())
	byNeed, err := producersFirst(g, results, needed)
	if err != nil {
		return nil, err
	}
	for _, n := range byNeed {
		fed[n] = slices.ContainsFunc(n.Reads(), func(v *ir.Value) bool { return isFed(v) || fed[v.Producer()] })
	}
	var roots []*ir.Value
	for n := range g.Nodes() {
		if fed[n] {
			roots = append(roots, n.Outputs()...)
		}
	}
	clear(needed)
	return producersFirst(g, append(roots, results...), needed)
}

// producersFirst lists the nodes of g that the roots depend on, depth first. Done is false for a
// node while it is on the stack, which is explicit because chains are long.
func producersFirst(g *ir.Graph, roots []*ir.Value, done map[*ir.Node]bool) ([]*ir.Node, error) {
	type visit struct {
		node    *ir.Node
		pending []*ir.Value
	}
	var order []*ir.Node
	for stack := []visit{{pending: roots}}; ; {
		top := &stack[len(stack)-1]
		if len(top.pending) == 0 {
			if top.node == nil {
				return order, nil
			}
			done[top.node], order, stack = true, append(order, top.node), stack[:len(stack)-1]
			continue
		}
		n := top.pending[0].Producer()
		top.pending = top.pending[1:]
		if n == nil || n.Graph() != g {
			continue
		}
		if finished, seen := done[n]; !seen {
			done[n], stack = false, append(stack, visit{n, n.Reads()})
		} else if !finished {
			return nil, fmt.Errorf("%v depends on its own output", n)
		}
	}
}

package ir

import "fmt"

// Sort orders the nodes of g and of the graphs in it so that each comes after those whose outputs
// it reads. It reports whether it moved any, and fails on a cycle.
func (g *Graph) Sort() (moved bool, err error) {
	for inner := range g.Graphs() {
		order, err := inner.sortedNodes()
		if err != nil {
			return moved, err
		}
		next := inner.first
		for _, n := range order {
			if n == next {
				next = n.next
				continue
			}
			inner.InsertBefore(next, n)
			moved = true
		}
	}
	return moved, nil
}

// sortedNodes searches depth first, with a stack of its own because chains are long.
func (g *Graph) sortedNodes() ([]*Node, error) {
	type frame struct {
		node  *Node
		needs []*Value
	}
	var stack []frame
	order := make([]*Node, 0, g.count)
	done := make(map[*Node]bool, g.count) // false while on the stack
	push := func(n *Node) {
		done[n] = false
		stack = append(stack, frame{n, n.Reads()})
	}
	for n := range g.Nodes() {
		if !done[n] {
			push(n)
		}
		for len(stack) > 0 {
			top := &stack[len(stack)-1]
			if len(top.needs) == 0 {
				done[top.node] = true
				order, stack = append(order, top.node), stack[:len(stack)-1]
				continue
			}
			producer := top.needs[0].Producer()
			top.needs = top.needs[1:]
			if producer == nil || producer.graph != g {
				continue
			}
			if finished, seen := done[producer]; !seen {
				push(producer)
			} else if !finished {
				return nil, fmt.Errorf("%v depends on its own output", producer)
			}
		}
	}
	return order, nil
}

package simplify

import (
	"slices"
	"strconv"

	"github.com/pipeline/pipeline/sdk/ir"
)

// If(true, a, b) → a
// If(Not(c), a, b) → If(c, b, a)
func simplifyIf(s *simplifier, n *ir.Node) bool {
	then, otherwise := n.Attr("then_branch"), n.Attr("else_branch")
	switch condition := n.Input(0); {
	case then.Graph() == nil || otherwise.Graph() == nil:
		return false
	case s.filledWith(condition, 1):
		return s.inline(n, then.Graph())
	case s.filledWith(condition, 0):
		return s.inline(n, otherwise.Graph())
	case condition.Producer().Is("Not"):
		n.SetInput(0, condition.Producer().Input(0))
		n.SetAttr(then.Renamed("else_branch"))
		n.SetAttr(otherwise.Renamed("then_branch"))
		return true
	}
	return false
}

// inline moves a branch to just after its If, where the sweep comes to it next. An Identity takes
// each output over from the If.
func (s *simplifier) inline(n *ir.Node, branch *ir.Graph) bool {
	isSparse := func(v *ir.Value) bool { return v.Sparse != nil }
	if len(branch.Outputs()) != len(n.Outputs()) || len(branch.Inputs()) > 0 || slices.ContainsFunc(branch.Initializers(), isSparse) {
		return false
	}
	g, last := n.Graph(), n
	for _, v := range branch.Initializers() {
		g.AddInitializer(v, v.Const)
	}
	moved := slices.Collect(branch.Nodes())
	for i, v := range slices.Clone(n.Outputs()) {
		if v != nil {
			identity := ir.NewNode("Identity", branch.Outputs()[i:i+1])
			identity.SetOutputs(v)
			moved = append(moved, identity)
		}
	}
	for _, inner := range moved {
		s.claimNodeName(g, inner)
		g.InsertAfter(last, inner)
		last = inner
	}
	return true
}

// claimNodeName renames a node that is about to join g, if one there has its name. ONNX Runtime
// refuses a graph with two nodes of one name.
func (s *simplifier) claimNodeName(g *ir.Graph, n *ir.Node) {
	taken := s.nodeNames[g]
	if taken == nil {
		taken = make(map[string]int, g.Len())
		for other := range g.Nodes() {
			taken[other.Name] = 1
		}
		s.nodeNames[g] = taken
	}
	if n.Name == "" {
		return
	}
	for wanted := n.Name; taken[n.Name] > 0; taken[wanted]++ {
		n.Name = wanted + "_" + strconv.Itoa(taken[wanted])
	}
	taken[n.Name] = 1
}

// ownGraphs calls visit for g and for the graphs that standard operators hold in it, outer ones
// first. Other operators may depend on the names and the form of theirs.
func ownGraphs(g *ir.Graph, visit func(*ir.Graph)) {
	visit(g)
	for n := range g.Nodes() {
		for sub := range n.Subgraphs() {
			if n.IsStandard() {
				ownGraphs(sub, visit)
			}
		}
	}
}

// separateNames renames the values of nested graphs that share a name with any other value, so
// that a value can move to another place or scope and hide nothing.
func separateNames(main *ir.Graph) {
	var nested []*ir.Graph
	ownGraphs(main, func(g *ir.Graph) { nested = append(nested, g) })
	if len(nested) == 1 {
		return
	}
	taken := map[string]bool{}
	for _, g := range nested {
		for v := range g.Values() {
			if taken[v.Name()] && g != main {
				v.SetName(g.NewValue(v.Name()).Name())
			}
			taken[v.Name()] = true
		}
	}
}

package ir_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/sdk/ir"
)

// editor makes each edit on a graph, and on a plain list of its nodes.
type editor struct {
	graph  *ir.Graph
	nodes  []*ir.Node
	values []*ir.Value
}

func (e *editor) value(t *rapid.T) *ir.Value { return rapid.SampledFrom(e.values).Draw(t, "value") }

func (e *editor) node(t *rapid.T) *ir.Node {
	if len(e.nodes) == 0 {
		t.Skip()
	}
	return e.nodes[rapid.IntRange(0, len(e.nodes)-1).Draw(t, "node")]
}

func (e *editor) forget(n *ir.Node) {
	e.nodes = slices.DeleteFunc(e.nodes, func(other *ir.Node) bool { return other == n })
}

func (e *editor) Add(t *rapid.T) {
	v := e.graph.Add("Op", rapid.SampledFrom([]string{"v", "v_1", ""}).Draw(t, "hint"), []*ir.Value{e.value(t), nil, e.value(t)})
	e.nodes, e.values = append(e.nodes, v.Producer()), append(e.values, v)
}

func (e *editor) Remove(t *rapid.T) {
	n := e.node(t)
	n.Remove()
	e.forget(n)
}

func (e *editor) Move(t *rapid.T) {
	n, mark := e.node(t), e.node(t)
	if n == mark {
		t.Skip()
	}
	e.forget(n)
	at := slices.Index(e.nodes, mark)
	if rapid.Bool().Draw(t, "after") {
		e.graph.InsertAfter(mark, n)
		at++
	} else {
		e.graph.InsertBefore(mark, n)
	}
	e.nodes = slices.Insert(e.nodes, at, n)
}

func (e *editor) SetInput(t *rapid.T) {
	e.node(t).SetInput(rapid.IntRange(0, 4).Draw(t, "index"), e.value(t))
}

func (e *editor) SetInputs(t *rapid.T) {
	n := e.node(t)
	n.SetInputs(append(n.Inputs()[1:], e.value(t))...)
}

func (e *editor) TakeOutput(t *rapid.T) { e.node(t).SetOutputs(e.value(t)) }

func (e *editor) ReplaceUses(t *rapid.T) { e.value(t).ReplaceUses(e.value(t)) }

func (e *editor) Check(t *rapid.T) {
	backward := slices.Collect(e.graph.Backward())
	slices.Reverse(backward)
	if !slices.Equal(slices.Collect(e.graph.Nodes()), e.nodes) || !slices.Equal(backward, e.nodes) || e.graph.Len() != len(e.nodes) {
		t.Fatal("the nodes are not in the order of the edits")
	}
	uses, producers, names := map[*ir.Value]int{}, map[*ir.Value]*ir.Node{}, map[string]bool{"": true}
	for _, n := range e.nodes {
		for i, v := range n.Inputs() {
			if uses[v]++; v != nil && !slices.Contains(v.Uses(), ir.Use{Node: n, Index: i}) {
				t.Fatalf("%q does not know a use", v.Name())
			}
		}
		producers[n.Output(0)] = n
	}
	for _, v := range e.values {
		if len(v.Uses()) != uses[v] || v.Producer() != producers[v] || names[v.Name()] {
			t.Fatalf("%q has a stale use or producer, or a name that is taken", v.Name())
		}
		names[v.Name()] = true
	}
}

func TestEditsKeepTheGraphConsistent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := ir.NewGraph("g")
		t.Repeat(rapid.StateMachineActions(&editor{graph: g, values: []*ir.Value{g.NewValue("x")}}))
	})
}

func TestEditingWhileWalking(t *testing.T) {
	g := ir.NewGraph("g")
	a, b, c := g.Add("A", "a", nil).Producer(), g.Add("B", "b", nil).Producer(), g.Add("C", "c", nil).Producer()
	seen := ""
	for n := range g.Nodes() {
		switch seen += n.Op; n {
		case a:
			a.Remove()
			g.InsertAfter(b, ir.NewNode("N", nil))
		case b:
			c.Remove()
			b.Remove()
		}
	}
	if seen != "ABN" {
		t.Errorf("saw %s, want ABN", seen)
	}
}

func TestSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := ir.NewGraph("g")
		values := []*ir.Value{g.NewValue("x")}
		for range rapid.IntRange(1, 12).Draw(t, "nodes") {
			pick := func() []*ir.Value { return []*ir.Value{rapid.SampledFrom(values).Draw(t, "input")} }
			body := g.NewSubgraph("body")
			body.AddOutput(body.Add("Inner", "inner", pick()))
			values = append(values, g.Add("Outer", "v", pick(), ir.GraphAttr("body", body)))
		}
		if moved, err := g.Sort(); moved || err != nil {
			t.Fatalf("a sorted graph gives %v, %v", moved, err)
		}
		for _, n := range rapid.Permutation(slices.Collect(g.Nodes())).Draw(t, "order") {
			g.Append(n)
		}
		if _, err := g.Sort(); err != nil || g.Len() != len(values)-1 {
			t.Fatal(g.Len(), err)
		}
		done := map[*ir.Value]bool{values[0]: true}
		for n := range g.Nodes() {
			if inner := n.Attr("body").Graph().Outputs()[0].Producer(); !done[n.Input(0)] || !done[inner.Input(0)] {
				t.Fatalf("%v comes too early", n)
			}
			done[n.Output(0)] = true
		}
		values[1].Producer().SetInput(0, values[1])
		if _, err := g.Sort(); err == nil {
			t.Fatal("a cycle was sorted")
		}
	})
}

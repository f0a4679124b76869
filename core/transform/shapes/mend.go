package shapes

import (
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// mender carries one change of the inputs through the graph, node by node, and looks at each node
// whose constants could hold an old size.
type mender struct {
	was, now *ops.Table
	batch    ir.Dim // the old batch, if only batches change; else of size 0
	unfixes  bool   // a fixed size changes
	variable map[*ir.Value]bool
	targets  map[*ir.Node][]size // all that were mended, by earlier changes too
	blockers diag.List
}

func newMender(env transform.Env, m *ir.Model, was *ops.Table, inputs []input, onlyBatch bool) *mender {
	d := &mender{was: was, variable: map[*ir.Value]bool{}}
	for _, in := range inputs {
		if in.old = in.value.Type.Shape; in.leavesFixedSize() {
			if d.unfixes = true; onlyBatch && d.batch.Size == 0 {
				d.batch = in.old[0]
			}
		}
	}
	setShapes(inputs)
	if d.unfixes {
		forgetSizes(m.Graph)
	}
	d.now, _ = ops.Infer(m, env.Store) // faults count only once the mending is done
	return d
}

// forgetSizes leaves the ranks and the names in the declarations of all that the model computes.
func forgetSizes(main *ir.Graph) {
	for g := range main.Graphs() {
		for v := range g.Values() {
			if v.Const == nil && (g != main || !v.IsInput()) {
				v.Type = withoutSizes(v.Type)
			}
		}
	}
}

func withoutSizes(t *ir.Type) *ir.Type {
	if t == nil {
		return nil
	}
	loose := *t
	loose.Inner, loose.Shape = withoutSizes(t.Inner), make([]ir.Dim, len(t.Shape))
	for i, d := range t.Shape {
		loose.Shape[i] = ir.Free(d.Name)
	}
	return &loose
}

func (d *mender) blockf(n *ir.Node, format string, args ...any) {
	d.blockers = append(d.blockers, baked(n.String(), fmt.Sprintf(format, args...)))
}

func (d *mender) graph(g *ir.Graph) {
	for _, v := range g.Inputs() {
		d.variable[v] = v.Const == nil
	}
	for n := range g.Nodes() {
		for sub := range n.Subgraphs() {
			_ = d.now.Update(n) // gives the subgraph its inputs
			d.graph(sub)
		}
		_ = d.now.Update(n) // faults count only once the mending is done
		if d.unfixes && d.variable[n.Input(0)] {
			d.node(n)
		}
		if slices.ContainsFunc(n.Reads(), func(v *ir.Value) bool { return d.variable[v] }) {
			for _, v := range n.Outputs() {
				d.variable[v] = v != nil
			}
		}
	}
}

func (d *mender) node(n *ir.Node) {
	frozen := func(i int) bool { return n.Input(i) != nil && !d.variable[n.Input(i)] }
	switch {
	case n.Is("Reshape") && (frozen(1) || d.targets[n] != nil):
		d.reshape(n)
	case n.Is("Resize") && n.Input(3) != nil:
		d.resize(n, frozen(3))
	case n.Is("Slice") && (frozen(2) || n.Attr("ends") != nil):
		d.slice(n)
	case n.Is("Squeeze") && n.Input(1) == nil && n.Attr("axes") == nil:
		d.squeeze(n)
	}
}

// shapes returns what a value's shape was and is, if both ranks are known and agree.
func (d *mender) shapes(v *ir.Value) (old, shape []ir.Dim, ok bool) {
	was, now := d.was.Of(v).Type, d.now.Of(v).Type
	if !was.Ranked() || !now.Ranked() || len(was.Shape) != len(now.Shape) {
		return nil, nil, false
	}
	return was.Shape, now.Shape, true
}

// changed returns the axes that had a fixed size and now have another, or none.
func changed(old, shape []ir.Dim) (axes []int) {
	for axis, d := range old {
		if d.Known() && d != shape[axis] {
			axes = append(axes, axis)
		}
	}
	return axes
}

// resize lets a Resize to fixed sizes pass on the axes that it left alone, such as the batch.
func (d *mender) resize(n *ir.Node, frozen bool) {
	old, shape, ok := d.shapes(n.Input(0))
	oldResult, result, resultOK := d.shapes(n.Output(0))
	if !ok || !resultOK || len(old) != len(result) {
		return
	}
	stuck := slices.DeleteFunc(changed(old, shape), func(axis int) bool {
		return !result[axis].Known() || result[axis] != oldResult[axis]
	})
	if len(stuck) == 0 {
		return
	}
	sizes, _ := d.now.Of(n.Input(3)).Ints()
	target := numbers(sizes)
	for _, axis := range stuck {
		if !frozen || n.Attr("axes") != nil || len(sizes) != len(old) || old[axis] != result[axis] {
			d.blockf(n, "it resizes axis %d from %v to a fixed %v", axis, old[axis], result[axis])
			return
		}
		target[axis] = measured(shape, []int{axis})
	}
	d.setTarget(n, 3, target)
}

// slice refuses a Slice whose fixed end took all of an axis and would now take a part.
func (d *mender) slice(n *ir.Node) {
	old, shape, ok := d.shapes(n.Input(0))
	oldResult, result, resultOK := d.shapes(n.Output(0))
	if !ok || !resultOK || len(old) != len(result) {
		return
	}
	for _, axis := range changed(old, shape) {
		if oldResult[axis] == old[axis] && !ops.Same(result[axis], shape[axis]) {
			d.blockf(n, "it takes axis %d up to a fixed end, which was all of it", axis)
		}
	}
}

// squeeze refuses a Squeeze that finds its axes by their size, if it would find others.
func (d *mender) squeeze(n *ir.Node) {
	old, shape, ok := d.shapes(n.Input(0))
	if !ok || !slices.ContainsFunc(changed(old, shape), func(axis int) bool { return old[axis].Size == 1 || shape[axis].Size == 1 }) {
		return
	}
	d.blockf(n, "it drops every axis of size 1, and so would give another rank")
}

// size is one entry of a new target: a number, or else the product of some axes of the node's input.
type size struct {
	number int64
	axes   []int64
}

func numbers(values []int64) []size {
	sizes := make([]size, len(values))
	for i, n := range values {
		sizes[i].number = n
	}
	return sizes
}

// measured returns the product of some axes of a shape.
func measured(shape []ir.Dim, axes []int) size {
	s, known := size{number: 1}, true
	for _, axis := range axes {
		s.number, known = s.number*shape[axis].Size, known && shape[axis].Known()
		s.axes = append(s.axes, int64(axis))
	}
	if known {
		s.axes = nil
	}
	return s
}

// setTarget gives a node another list of sizes as input i.
func (d *mender) setTarget(n *ir.Node, i int, target []size) {
	hint := n.Output(0).Name() + "_shape"
	constant := func(values ...int64) *ir.Value { return n.Graph().Constant(hint, ir.Vector(values...)) }
	add := func(op string, inputs []*ir.Value, attributes ...*ir.Attribute) *ir.Value {
		v := transform.Insert(n, op, hint, inputs, attributes...)
		_ = d.now.Update(v.Producer()) // it is well formed
		d.variable[v] = true
		return v
	}
	var parts []*ir.Value
	var fixed []int64
	for _, s := range target {
		if s.axes == nil {
			fixed = append(fixed, s.number)
			continue
		}
		if fixed != nil {
			parts, fixed = append(parts, constant(fixed...)), nil
		}
		part := add("Gather", []*ir.Value{add("Shape", n.Inputs()[:1]), constant(s.axes...)})
		if len(s.axes) > 1 {
			part = add("ReduceProd", []*ir.Value{part})
		}
		parts = append(parts, part)
	}
	if fixed != nil {
		parts = append(parts, constant(fixed...))
	}
	if len(parts) > 1 {
		parts[0] = add("Concat", parts, ir.IntAttr("axis", 0))
	}
	n.SetInput(i, parts[0])
	_ = d.now.Update(n) // faults count only once the mending is done
	d.targets[n] = target
}

package opset

import (
	"fmt"
	"slices"

	"github.com/tphakala/simd/f16"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// vocabulary is the opset in which changes write the nodes that they add.
const vocabulary = 18

// edit is one node on its way. A method that finds the way blocked ends the change by a panic,
// which convert recovers, so changes read straight through.
type edit struct {
	*converter
	node *ir.Node
	at   int64 // the opset that the node is written in

	onlyEnlarges bool // it is a Resize that was an Upsample
}

func (e *edit) blockf(format string, args ...any) {
	panic(&blocker{reason: fmt.Sprintf(format, args...)})
}

// refuse is the change that no node can cross.
func refuse(reason string) func(*edit) { return func(e *edit) { e.blockf("%s", reason) } }

func (e *edit) signature() *ops.Signature { return ops.Lookup("", e.node.Op, e.at) }

func (e *edit) replaced() bool { return e.node.Graph() == nil }

func (e *edit) info(i int) ops.Info { return e.table.Of(e.node.Input(i)) }

func (e *edit) elem(v *ir.Value) ir.DataType {
	if t := e.table.Of(v).Type; t != nil && t.Kind == ir.KindTensor {
		return t.Elem
	}
	return ir.Undefined
}

// knownElem returns the element type of an input.
func (e *edit) knownElem(i int) ir.DataType {
	elem := e.elem(e.node.Input(i))
	if elem == ir.Undefined {
		e.blockf("the type of %q is not known", e.node.Input(i).Name())
	}
	return elem
}

// shape returns the shape of an input, whose rank must be known.
func (e *edit) shape(i int) []ir.Dim {
	t := e.info(i).Type
	if !t.Ranked() {
		e.blockf("the rank of %q is not known", e.node.Input(i).Name())
	}
	return t.Shape
}

func (e *edit) blockVariable(i int) {
	panic(&blocker{
		reason: fmt.Sprintf("its input %s is not a constant", e.signature().Input(i).Name),
		hint:   fmt.Sprintf("run simplify first, after shapes if it depends on a free size, or stay at opset %d", e.at),
	})
}

// ints returns an input that must be constant.
func (e *edit) ints(i int) []int64 {
	values, ok := e.info(i).Ints()
	if !ok {
		e.blockVariable(i)
	}
	return values
}

// float returns an input that is one constant which a float attribute can hold exactly.
func (e *edit) float(i int) (float32, bool) {
	values, _ := e.info(i).Floats()
	if len(values) != 1 {
		return 0, false
	}
	return float32(values[0]), float64(float32(values[0])) == values[0]
}

// resolved calls one of the functions of ops that resolve a node's arguments.
func resolved[T any](e *edit, resolve func(*ir.Node, ir.Opsets, []ops.Info) (T, error)) (T, bool) {
	result, err := resolve(e.node, standard(e.at), e.table.Inputs(e.node))
	return result, err == nil
}

// keepInputs drops the inputs from count on, and then omitted ones at the end.
func (e *edit) keepInputs(count int) {
	inputs := e.node.Inputs()
	count = min(count, len(inputs))
	for count > 0 && inputs[count-1] == nil && e.signature().MinInputs < count {
		count--
	}
	if count < len(inputs) {
		e.dropped = e.dropped || slices.ContainsFunc(inputs[count:], func(v *ir.Value) bool { return v != nil })
		e.node.SetInputs(inputs[:count]...)
	}
}

func (e *edit) setInput(i int, v *ir.Value) {
	e.dropped = e.dropped || e.node.Input(i) != nil
	e.node.SetInput(i, v)
}

// take removes an attribute and returns it, or nil.
func (e *edit) take(name string) *ir.Attribute {
	a := e.node.Attr(name)
	e.node.DeleteAttr(name)
	return a
}

// name returns a hint for a value that serves the node.
func (e *edit) name(role string) string { return e.node.Output(0).Name() + "_" + role }

func (e *edit) constant(t *ir.Tensor) *ir.Value {
	if !e.inFunction {
		return e.node.Graph().Constant(e.name("const"), t)
	}
	v := transform.Insert(e.node, "Constant", e.name("const"), nil, ir.TensorAttr("value", t))
	e.table.Set(v, ops.Constant(t))
	return v
}

func (e *edit) vector(values ...int64) *ir.Value { return e.constant(ir.Vector(values...)) }

// scalar returns a constant with the type of the node's first input.
func (e *edit) scalar(value float64) *ir.Value { return e.scalarOf(e.knownElem(0), value) }

func (e *edit) scalarOf(elem ir.DataType, value float64) *ir.Value {
	switch elem {
	case ir.Float32:
		return e.constant(ir.Scalar(float32(value)))
	case ir.Float64:
		return e.constant(ir.Scalar(value))
	case ir.Float16:
		return e.constant(&ir.Tensor{Elem: elem, Raw: ir.Scalar(f16.FromFloat32(float32(value))).Raw})
	}
	return e.cast(e.scalarOf(ir.Float32, value), elem)
}

func (e *edit) cast(v *ir.Value, to ir.DataType) *ir.Value {
	if e.elem(v) == to {
		return v
	}
	return e.with(ir.IntAttr("to", int64(to))).add("Cast", v)
}

// pending is the attributes of a node that is about to be added.
type pending struct {
	*edit
	attributes []*ir.Attribute
}

func (e *edit) with(attributes ...*ir.Attribute) pending { return pending{e, attributes} }

func (e *edit) add(op string, inputs ...*ir.Value) *ir.Value { return e.with().add(op, inputs...) }

// add puts a node of the vocabulary before the edited one, and converts it to the target.
func (p pending) add(op string, inputs ...*ir.Value) *ir.Value {
	v := transform.Insert(p.node, op, p.name(op), inputs, p.attributes...)
	outputs, _ := ops.InferNode(v.Producer(), standard(vocabulary), p.table.Inputs(v.Producer())) // convert checks it
	p.table.Set(v, outputs[0])
	if b := p.convert(v.Producer(), vocabulary); b != nil {
		p.blockf("it is written with %s, and there %s", op, b.reason)
	}
	return v
}

// replace removes the node. Its outputs keep their names, and come from the added nodes that gave the results.
func (e *edit) replace(results ...*ir.Value) {
	if results[0] == e.node.Input(0) {
		results[0] = e.add("Identity", results[0])
	}
	for i, old := range slices.Clone(e.node.Outputs()) {
		if old != nil {
			results[i].Producer().SetOutputs(old)
			results[i].ReplaceUses(old)
		}
	}
	e.dropped = true
	e.node.Remove()
}

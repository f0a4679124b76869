// Package emit owns the writing of ONNX nodes in few words: a [Builder], and [Size], a dimension
// that is reckoned now if it is known and by the graph if it is free.
//
// Nothing here asks whether a node will be needed. Sweep the graph once it is complete.
package emit

import (
	"fmt"

	"github.com/pipeline/pipeline/sdk/ir"
)

// Opset is the version of the operators that are written, and IRVersion the lowest that has it.
const (
	Opset     = 17
	IRVersion = 8
)

// Builder appends nodes to a graph.
type Builder struct {
	Graph *ir.Graph
	Scope string // starts the name of each new value

	root     *ir.Graph
	literals map[literal]*ir.Value
}

type literal struct {
	elem       ir.DataType
	dims, data string
}

// New returns a builder for a graph that is nested in no other.
func New(g *ir.Graph) *Builder {
	return &Builder{Graph: g, root: g, literals: map[literal]*ir.Value{}}
}

// Subgraph returns a builder for a new graph that may read this one's values.
func (b *Builder) Subgraph(name string) *Builder {
	inner := *b
	inner.Scope = b.Scope + "/" + name
	inner.Graph = b.Graph.NewSubgraph(inner.Scope)
	return &inner
}

// NewValue returns a value that nothing defines yet.
func (b *Builder) NewValue(hint string) *ir.Value { return b.Graph.NewValue(b.Scope + "/" + hint) }

// Op appends a node and returns its output. An argument is an *ir.Attribute, or an input: an
// *ir.Value, several of them, nil for one that is omitted, a [Size], several of them, or a
// constant. A float64 is a float32 constant, so that literals need no conversion.
func (b *Builder) Op(op string, arguments ...any) *ir.Value { return b.Ops(op, 1, arguments...)[0] }

// Ops is [Builder.Op] for a node with several outputs.
func (b *Builder) Ops(op string, outputs int, arguments ...any) []*ir.Value {
	var inputs []*ir.Value
	var attributes []*ir.Attribute
	for _, argument := range arguments {
		switch argument := argument.(type) {
		case *ir.Attribute:
			if argument != nil {
				attributes = append(attributes, argument)
			}
		case []*ir.Value:
			inputs = append(inputs, argument...)
		default:
			inputs = append(inputs, b.input(argument))
		}
	}
	values := make([]*ir.Value, outputs)
	for i := range values {
		values[i] = b.NewValue(op)
	}
	n := ir.NewNode(op, inputs, attributes...)
	n.SetOutputs(values...)
	b.Graph.Append(n)
	return values
}

func (b *Builder) input(argument any) *ir.Value {
	switch argument := argument.(type) {
	case nil:
		return nil
	case *ir.Value:
		return argument
	case Size:
		return b.vector([]Size{argument})
	case []Size:
		return b.vector(argument)
	case float64:
		return b.Literal(ir.Scalar(float32(argument)))
	case float32:
		return b.Literal(ir.Scalar(argument))
	case int64:
		return b.Literal(ir.Scalar(argument))
	case []float32:
		return b.Literal(ir.Vector(argument...))
	case []int64:
		return b.Literal(ir.Vector(argument...))
	case *ir.Tensor:
		return b.Literal(argument)
	}
	panic(fmt.Sprintf("emit: %T is no input", argument))
}

// Literal returns a constant that holds a tensor in memory. Equal tensors share one.
func (b *Builder) Literal(t *ir.Tensor) *ir.Value {
	key := literal{t.Elem, fmt.Sprint(t.Dims), string(t.Raw)}
	if b.literals[key] == nil {
		b.literals[key] = b.Constant(b.Scope+"/constant", t)
	}
	return b.literals[key]
}

// Constant adds an initializer to the outermost graph.
func (b *Builder) Constant(name string, t *ir.Tensor) *ir.Value { return b.root.Constant(name, t) }

// Axis returns the attribute "axis".
func Axis(axis int) *ir.Attribute { return ir.IntAttr("axis", int64(axis)) }

// Span returns the axes from one up to, but not including, another.
func Span(from, to int) []int64 {
	axes := make([]int64, 0, max(to-from, 0))
	for axis := from; axis < to; axis++ {
		axes = append(axes, int64(axis))
	}
	return axes
}

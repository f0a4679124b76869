// Package kernel owns what each operator computes.
//
// To add an operator, write a func(*Call) in the file of its family and name it in that file's
// table. By the time it runs, sdk/ops has checked the node's attributes, types and shapes, and has
// sized its outputs. A kernel that does arithmetic is generic in the class of its first input (see
// package tensor), and what it allocates for an output is narrowed to the output's type afterwards.
//
// Kernels read straight through, with no error handling: Call.require, and any method that meets
// a fault, ends the kernel by a panic that [Operator.Run] turns into an error.
package kernel

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// OldestOpset is the first in which operators broadcast as numpy does. Older versions of an operator are refused.
const OldestOpset = 7

// Kernel computes a node's outputs.
type Kernel func(*Call)

// family is kernels by the name of their operator, which outside the standard domain is DOMAIN.NAME.
type family map[string]Kernel

// Operator is the kernels of one operator.
type Operator struct {
	byClass  [tensor.Classes]Kernel // of the first input
	anyClass Kernel                 // for an operator that does no arithmetic
}

var operators = sync.OnceValue(func() map[string]*Operator {
	table := map[string]*Operator{}
	for _, kernels := range forAnyClass() {
		for name, kernel := range kernels {
			table[name] = &Operator{anyClass: kernel}
		}
	}
	for class, families := range [][]family{
		tensor.Float32s: forFloats[float32](),
		tensor.Float64s: forFloats[float64](),
		tensor.Int32s:   forIntegers[int32](),
		tensor.Int64s:   forIntegers[int64](),
		tensor.Uint64s:  forIntegers[uint64](),
		tensor.Strings:  {equality[string]()},
	} {
		for _, kernels := range families {
			for name, kernel := range kernels {
				if table[name] == nil {
					table[name] = &Operator{}
				}
				table[name].byClass[class] = kernel
			}
		}
	}
	return table
})

func forAnyClass() []family {
	return []family{
		casts(), control(), gathering(), generators(), movement(), predictors(), preprocessors(), quantization(), sequences(), tapers(),
	}
}

func forNumbers[T tensor.Number]() []family {
	return []family{
		arithmetic[T](), equality[T](), matrices[T](), maxPooling[T](), rectifiers[T](), reductions[T](), resizing[T](),
		scattering[T](), sorting[T](), {"Range": rangeOf[T]},
	}
}

func forIntegers[T tensor.Integer]() []family { return append(forNumbers[T](), integerArithmetic[T]()) }

func forFloats[T tensor.Float]() []family {
	return append(forNumbers[T](),
		convolutions[T](), detection[T](), floatActivations[T](), floatArithmetic[T](), normalizations[T](), pooling[T](),
		losses[T](), recurrent[T](), sampling[T](), signals[T](), transformer[T](), family{"Det": determinant[T]})
}

// Names lists the operators that have a kernel, in order.
func Names() []string { return slices.Sorted(maps.Keys(operators())) }

// Find returns a node's operator, or an error that names it and is the same for all nodes of its kind.
func Find(n *ir.Node, opsets ir.Opsets) (*Operator, error) {
	if domain := ir.CanonicalDomain(n.Domain); domain != "" {
		if operator := operators()[domain+"."+n.Op]; operator != nil {
			return operator, nil
		}
		return nil, fmt.Errorf("the interpreter does not run %s.%s", domain, n.Op)
	}
	operator, opset := operators()[n.Op], opsets.Version("")
	switch signature := ops.Lookup("", n.Op, opset); {
	case operator == nil:
		return nil, fmt.Errorf("the interpreter does not run %s", n.Op)
	case opset > ops.Latest(""):
		return nil, fmt.Errorf("the interpreter does not run %s of opset %d, which is newer than %d", n.Op, opset, ops.Latest(""))
	case signature == nil:
		return nil, fmt.Errorf("opset %d has no operator %s", opset, n.Op)
	case opset < OldestOpset && signature != ops.Lookup("", n.Op, OldestOpset):
		return nil, fmt.Errorf("the interpreter does not run %s of opset %d; convert the model to opset %d or later", n.Op,
			opset, OldestOpset)
	}
	return operator, nil
}

// Run computes a node. It returns one value for each of the node's outputs, for the caller to hold.
func (o *Operator) Run(c *Call) (outputs []*tensor.Tensor, err error) {
	defer catch(&err)
	defer c.release()
	c.opset, c.outputs = c.Opsets.Version(""), make([]*tensor.Tensor, len(c.Node.Outputs()))
	c.infer()
	if o.anyClass != nil {
		o.anyClass(c)
	} else {
		kernel := o.byClass[tensor.ClassOf(c.in(0).Elem)]
		c.require(kernel != nil, "the interpreter does not run %s on %v", c.Node.Op, c.in(0).Elem)
		kernel(c)
		c.narrow()
	}
	for i, t := range c.outputs {
		c.require(t != nil || !c.wants(i), "the interpreter does not compute output %d of %s", i, c.Node.Op)
		t.Hold()
	}
	return c.outputs, nil
}

// infer holds the node to its signature, and sizes its outputs.
func (c *Call) infer() {
	// The rules read sizes, axes and scales. An int64 vector costs nothing to show them.
	const longestArgument = 2 * tensor.MaxRank
	c.known = make([]ops.Info, len(c.Inputs))
	for i, t := range c.Inputs {
		switch {
		case t == nil:
			c.Node = withoutInput(c.Node, i)
		case t.Kind == ir.KindTensor && t.Rank() <= 1 && (t.Elem == ir.Int64 || t.Len() <= longestArgument):
			c.known[i] = ops.Constant(t.Export())
		case t.Kind != ir.KindOptional:
			c.known[i].Type = t.Type()
		}
	}
	c.inferred = must(ops.InferNode(c.Node, c.Opsets, c.known))
}

// withoutInput returns a stand-in for a node in a function, one of whose inputs the caller omitted.
func withoutInput(n *ir.Node, omitted int) *ir.Node {
	if n.Input(omitted) == nil {
		return n
	}
	copied := standIn(n.Op, n.Inputs(), n.Outputs(), n.Attributes)
	copied.Domain = n.Domain
	copied.SetInput(omitted, nil)
	return copied
}

// standIn returns a node that is in no graph, and whose values only have the names of the given ones.
func standIn(op string, inputs, outputs []*ir.Value, attributes []*ir.Attribute) *ir.Node {
	g := ir.NewGraph("")
	namesakes := func(values []*ir.Value) []*ir.Value {
		copies := make([]*ir.Value, len(values))
		for i, v := range values {
			if v != nil {
				copies[i] = g.NewValue(v.Name())
			}
		}
		return copies
	}
	n := ir.NewNode(op, namesakes(inputs), attributes...)
	n.SetOutputs(namesakes(outputs)...)
	return n
}

func (c *Call) narrow() {
	for _, t := range c.outputs {
		if t != nil {
			t.Narrow()
		}
	}
}

// catch turns the panic that ends a kernel into an error. The rules cannot foresee every way in
// which operands fail to fit, so Go's own bounds checks are the last line of defence.
func catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case runtime.Error:
		*err = fmt.Errorf("it cannot be computed from these inputs (%w)", cause)
	case error:
		*err = cause
	default:
		*err = fmt.Errorf("it cannot be computed from these inputs (%v)", cause)
	}
}

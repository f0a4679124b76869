package kernel

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/interp/internal/parallel"
	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// Call is one node applied to values.
type Call struct {
	Machine
	Node   *ir.Node
	Opsets ir.Opsets
	Inputs []*tensor.Tensor // nil where omitted
	// Subgraph runs the graph in one of the node's attributes. The caller holds the results.
	Subgraph func(attribute string, inputs []*tensor.Tensor) ([]*tensor.Tensor, error)

	opset           int64      // of the standard domain
	known, inferred []ops.Info // of the inputs and, by the shape rules, of the outputs
	outputs         []*tensor.Tensor
	held            []*tensor.Tensor // until the kernel returns
}

// refuse ends the kernel with an error.
func refuse(format string, args ...any) { panic(fmt.Errorf(format, args...)) }

// require refuses the node unless ok.
func (c *Call) require(ok bool, format string, args ...any) {
	if !ok {
		refuse(format, args...)
	}
}

// must refuses the node if err is not nil.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// checkpoint ends the kernel if the run has been cancelled.
func (c *Call) checkpoint() {
	if c.Ctx.Err() != nil {
		panic(context.Cause(c.Ctx))
	}
}

func (c *Call) parallel(count, cost int, work func(lo, hi int)) {
	parallel.For(c.Ctx, count, cost, work)
	c.checkpoint()
}

// each is parallel for work that keeps nothing between indices.
func (c *Call) each(count, cost int, work func(i int)) {
	c.parallel(count, cost, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			work(i)
		}
	})
}

func (c *Call) copy(shape []int, dst, src tensor.View) {
	tensor.Copy(c.Ctx, shape, dst, src)
	c.checkpoint()
}

// in returns an input that must be there.
func (c *Call) in(i int) *tensor.Tensor {
	t := c.optional(i)
	if t == nil {
		refuse("input %d is missing", i)
	}
	return t
}

// optional returns an input, or nil if it is omitted.
func (c *Call) optional(i int) *tensor.Tensor {
	if i >= len(c.Inputs) {
		return nil
	}
	return c.Inputs[i]
}

// scalarOr returns the one number in an input, or a default if the input is omitted.
func scalarOr[T tensor.Number | int](c *Call, i int, absent T) T {
	if c.optional(i) == nil {
		return absent
	}
	return scalar[T](c, c.in(i))
}

func scalar[T tensor.Number | int](c *Call, t *tensor.Tensor) T {
	c.require(t.Kind == ir.KindTensor && t.Len() == 1, "%v stands where one number is needed", t.Type())
	return tensor.As[T](t)[0]
}

func (c *Call) int(name string, absent int) int { return int(c.Node.Int(name, int64(absent))) }

func (c *Call) flag(name string) bool { return c.int(name, 0) != 0 }

func (c *Call) float(name string, absent float32) float64 { return float64(c.Node.Float(name, absent)) }

func (c *Call) ints(name string) []int { return tensor.Convert[int](c.Node.Ints(name)) }

// floats returns a list of numbers, which ai.onnx.ml may also give as the tensor NAME_as_tensor.
func (c *Call) floats(name string) []float64 {
	if t := c.Node.Attr(name + "_as_tensor").Tensor(); t != nil {
		return tensor.As[float64](c.keep(must(c.Load(t))))
	}
	return tensor.Convert[float64](c.Node.Attr(name).Floats())
}

// resolved returns what one of the shape rules' helpers makes of the node's arguments.
func resolved[T any](c *Call, helper func(*ir.Node, ir.Opsets, []ops.Info) (T, error)) T {
	return must(helper(c.Node, c.Opsets, c.known))
}

// choose returns the choice that a string attribute names, and refuses any other.
func choose[T any](c *Call, name, absent string, choices map[string]T) T {
	return pick(name, c.Node.Text(name, absent), choices)
}

func pick[T any](name, key string, choices map[string]T) T {
	choice, known := choices[key]
	if !known {
		refuse("%s is %q; the interpreter implements %s", name, key, strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
	}
	return choice
}

// position returns an axis or an index, which counts from the end if negative.
func position(what string, i, size int) int {
	if i < -size || i >= size {
		refuse("%s %d is outside [%d, %d]", what, i, -size, size-1)
	}
	if i < 0 {
		return i + size
	}
	return i
}

// axis returns the attribute "axis" as an axis of the first input.
func (c *Call) axis(absent int) int { return position("axis", c.int("axis", absent), c.in(0).Rank()) }

// wants reports whether the node has an output.
func (c *Call) wants(i int) bool { return c.Node.Output(i) != nil }

// elem returns an output's element type, by the shape rules.
func (c *Call) elem(i int) ir.DataType {
	c.require(i < len(c.inferred) && c.inferred[i].Type != nil, "the type of output %d does not follow from the inputs", i)
	return c.inferred[i].Type.Elem
}

// shape returns an output's shape, by the shape rules.
func (c *Call) shape(i int) []int {
	c.elem(i)
	dims, known := c.inferred[i].Type.Dims()
	c.require(known, "the shape of output %d does not follow from the inputs", i)
	shape := tensor.Convert[int](dims)
	tensor.CheckShape(shape)
	return shape
}

// set makes t an output, if the node has one there.
func (c *Call) set(i int, t *tensor.Tensor) *tensor.Tensor {
	if i < len(c.outputs) {
		c.outputs[i] = t
	}
	return t
}

// result allocates an output, full of zeros, as the shape rules size it.
func (c *Call) result(i int) *tensor.Tensor { return c.set(i, c.zeros(c.elem(i), c.shape(i)...)) }

// rawResult is result for a kernel that writes every element.
func (c *Call) rawResult(i int) *tensor.Tensor { return c.set(i, c.temp(c.elem(i), c.shape(i)...)) }

// temp allocates a tensor with arbitrary elements. Unless it becomes an output, it ends with the kernel.
func (c *Call) temp(elem ir.DataType, shape ...int) *tensor.Tensor {
	return c.keep(c.Pool.New(elem, shape...))
}

func (c *Call) zeros(elem ir.DataType, shape ...int) *tensor.Tensor {
	t := c.temp(elem, shape...)
	t.Zero()
	return t
}

// scratch is zeros for a kernel that needs only the elements. The shape is held to the limits.
func scratch[T tensor.Number](c *Call, shape ...int) []T {
	return tensor.Values[T](c.zeros(ir.DataTypeOf[T](), shape...))
}

// keep takes over the hold on t, until the kernel returns.
func (c *Call) keep(t *tensor.Tensor) *tensor.Tensor {
	c.held = append(c.held, t)
	return t
}

func (c *Call) release() { tensor.Release(c.held...) }

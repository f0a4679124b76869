package kernel

import (
	"context"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// Machine is what all the nodes of a run share.
type Machine struct {
	Ctx   context.Context
	Store *ir.Store
	Pool  *tensor.Pool
}

// Load reads a tensor of the model, for the caller to hold.
func (m Machine) Load(src *ir.Tensor) (t *tensor.Tensor, err error) {
	defer catch(&err)
	return m.Pool.Load(m.Ctx, m.Store, src)
}

// LoadSparse reads a sparse tensor as a dense one, for the caller to hold.
func (m Machine) LoadSparse(src *ir.SparseTensor) (t *tensor.Tensor, err error) {
	defer catch(&err)
	c := &Call{Machine: m}
	defer c.release()
	return c.dense(src).Hold(), nil
}

func (c *Call) load(src *ir.Tensor) *tensor.Tensor {
	c.require(src != nil, "a tensor is missing")
	return c.keep(must(c.Load(src)))
}

func (c *Call) dense(src *ir.SparseTensor) *tensor.Tensor {
	values, indices := c.load(src.Values), c.load(src.Indices)
	t := c.zeros(values.Elem, tensor.Convert[int](src.Dims)...)
	indexed := t.Shape
	if indices.Rank() == 1 {
		indexed = []int{t.Len()}
	}
	c.scatterRuns(t, values, coordinates(tensor.As[int](indices), indexed, tensor.Strides(indexed), values.Len()), 1)
	return t
}

func generators() family {
	return family{
		"Constant":        constant,
		"ConstantOfShape": constantOfShape,
		"EyeLike":         eyeLike,
		"Shape":           shapeOf,
		"Size":            func(c *Call) { c.set(0, integers([]int{c.in(0).Len()}).Reshaped()) },
	}
}

// vector wraps values as a tensor of one dimension.
func vector[T tensor.Number](values []T) *tensor.Tensor {
	return tensor.Of(ir.DataTypeOf[T](), []int{len(values)}, values)
}

func integers(values []int) *tensor.Tensor { return vector(tensor.Convert[int64](values)) }

func constant(c *Call) {
	c.require(len(c.Node.Attributes) == 1, "a Constant takes exactly one attribute")
	if sparse := c.Node.Attributes[0].Sparse(); sparse != nil {
		c.set(0, c.dense(sparse))
		return
	}
	c.set(0, c.load(ops.ConstantValue(c.Node.Attributes[0])))
}

func constantOfShape(c *Call) {
	y := c.result(0)
	if value := c.Node.Attr("value"); value != nil {
		c.broadcast(y, c.load(value.Tensor()).Reshaped())
	}
}

func eyeLike(c *Call) {
	y, k := c.result(0), c.int("k", 0)
	rows, columns := y.Shape[0], y.Shape[1]
	if k <= -rows || k >= columns {
		return
	}
	one := c.fillWithOnes(c.temp(y.Elem))
	diagonal := tensor.View{Of: y, Offset: max(k, -k*columns), Strides: []int{columns + 1}}
	c.copy([]int{min(rows+min(k, 0), columns-max(k, 0))}, diagonal, tensor.View{Of: one, Strides: []int{0}})
}

func shapeOf(c *Call) {
	shape, start := c.in(0).Shape, c.int("start", 0)
	if start < 0 {
		start += len(shape)
	}
	c.set(0, integers(shape[min(max(start, 0), len(shape)):][:c.shape(0)[0]]))
}

func rangeOf[T tensor.Number](c *Call) {
	start, step, values := scalar[T](c, c.in(0)), scalar[T](c, c.in(2)), tensor.Values[T](c.rawResult(0))
	for i := range values {
		values[i] = start + T(i)*step
	}
}

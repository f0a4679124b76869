package raise

import (
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/ir"
)

// innerProduct multiplies the last axis of x by a matrix that has a row for each output, or if
// transposed a column.
func (n *node) innerProduct(x *blob, matrix *ir.Tensor, transposed bool, bias *ir.Tensor) *blob {
	axis, outputs := len(x.dims)-1, matrix.Dims[0]
	if transposed {
		outputs = matrix.Dims[1]
	}
	dims := with(x.dims, axis, outputs)
	if whole := unviewed(x); len(whole.dims) > axis && slices.Equal(whole.dims[:axis], x.dims[:axis]) {
		x = whole // the layer flattens by itself
	}
	fields := param("inner_product", prototxt.NewInt("num_output", outputs), flag("bias_term", bias != nil, true),
		whole("axis", axis, 1), flag("transpose", transposed, false))
	return n.learn(n.add("InnerProduct", dims, fields, x), matrix, bias)
}

// mixed multiplies one axis of x by a matrix that has a row for each output.
func (n *node) mixed(x *blob, axis int, matrix *ir.Tensor) *blob {
	if axis == len(x.dims)-1 {
		return n.innerProduct(x, matrix, false, nil)
	}
	planes := n.reshape(x, product(x.dims[:axis]), x.dims[axis], product(x.dims[axis+1:]), 1)
	y := n.convolve(planes, filter{kernels: matrix.Reshaped(matrix.Dims[0], matrix.Dims[1], 1, 1), group: 1})
	return n.reshape(y, with(x.dims, axis, matrix.Dims[0])...)
}

const needsConstant = "Caffe multiplies matrices only if one of them is a constant"

func gemm(n *node) {
	alpha, beta := n.Float("alpha", 1), n.Float("beta", 1)
	operand := func(i int, flag string) *blob {
		if n.Int(flag, 0) != 0 {
			return n.transposed(n.in(i), []int64{1, 0})
		}
		return n.in(i)
	}
	var y *blob
	switch {
	case n.isConstant(1) && n.isConstant(2) && alpha == 1 && beta == 1 && alongOnly(n.constant(2).Dims, n.outDims(), 1):
		n.give(n.innerProduct(operand(0, "transA"), n.constant(1), n.Int("transB", 0) == 0, n.constant(2).Reshaped(n.outDims()[1])))
		return
	case n.isConstant(1):
		y = n.innerProduct(operand(0, "transA"), n.constant(1), n.Int("transB", 0) == 0, nil)
	default:
		n.need(n.isConstant(0) && n.Int("transA", 0) == 0, needsConstant)
		y = n.mixed(operand(1, "transB"), 0, n.constant(0))
	}
	switch y = n.affine(n.lead(y), alpha, 0); {
	case n.isConstant(2):
		y = n.plusConstant(y, n.mapped(n.constant(2), func(v float32) float32 { return beta * v }))
	case n.Input(2) != nil:
		y = n.plus(y, n.affine(n.in(2), beta, 0))
	}
	n.give(y)
}

func matMul(n *node) {
	n.need(n.isConstant(0) || n.isConstant(1), needsConstant)
	side := map[bool]int{true: 1}[n.isConstant(1)]
	matrix, x := n.constant(side), n.in(1-side)
	dims := aligned(matrix.Dims, 2)
	n.need(all(dims[:len(dims)-2], 1), "Caffe multiplies by one matrix, not by a stack of them")
	dims = dims[len(dims)-2:]
	if side == 1 {
		n.give(n.lead(n.innerProduct(x, matrix.Reshaped(dims...), len(matrix.Dims) > 1, nil)))
		return
	}
	n.give(n.mixed(x, max(len(x.dims)-2, 0), matrix.Reshaped(dims...)))
}

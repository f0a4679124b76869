package raise

import (
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/ir"
)

// power returns (scale * x + shift) ^ exponent.
func (n *node) power(x *blob, exponent, scale, shift float32) *blob {
	switch {
	case exponent == 1 && scale == 1 && shift == 0:
		return x
	case exponent == 1 && len(x.dims) > 1 && !n.can("Power"):
		return n.scaled(x, 1, filled(scale, x.dims[1]), filled(shift, x.dims[1]))
	case exponent == 2 && !n.can("Power"):
		x = n.affine(x, scale, shift)
		return n.times(x, x)
	}
	return n.elementwise("Power", param("power", number("power", exponent, 1), number("scale", scale, 1), number("shift", shift, 0)), x)
}

func (n *node) affine(x *blob, scale, shift float32) *blob { return n.power(x, 1, scale, shift) }

// constantLike returns a blob of x's shape that holds one value.
func (n *node) constantLike(x *blob, value float32) *blob { return n.affine(x, 0, value) }

func neg(n *node) { n.give(n.affine(n.in(0), -1, 0)) }

func toPower(exponent float32) func(*node) {
	return func(n *node) { n.give(n.power(n.in(0), exponent, 1, 0)) }
}

func pow(n *node) { n.give(n.power(n.in(0), n.scalar(1, 1), 1, 0)) }

func (n *node) eltwise(operation string, coefficients []float32, bottoms ...*blob) *blob {
	fields := []*prototxt.Field{choice("operation", operation, "SUM")}
	for _, c := range coefficients {
		fields = append(fields, prototxt.NewFloat("coeff", c))
	}
	return n.elementwise("Eltwise", param("eltwise", fields...), bottoms...)
}

// operands returns the inputs with the constants last.
func (n *node) operands() []*ir.Value {
	isConstant := func(v *ir.Value) int { return map[bool]int{true: 1}[v.Const != nil] }
	return slices.SortedStableFunc(slices.Values(n.Inputs()), func(a, b *ir.Value) int { return isConstant(a) - isConstant(b) })
}

// alike returns the inputs, if there are several and each is a blob of the result's shape.
func (n *node) alike() []*blob {
	var blobs []*blob
	for _, v := range n.Inputs() {
		if n.blobs[v] == nil || !slices.Equal(n.blobs[v].dims, n.outDims()) || len(n.Inputs()) == 1 {
			return nil
		}
		blobs = append(blobs, n.blobs[v])
	}
	return blobs
}

func add(n *node) { n.give(n.total()) }

func mean(n *node) { n.give(n.affine(n.total(), 1/float32(len(n.Inputs())), 0)) }

func (n *node) total() *blob {
	if blobs := n.alike(); len(blobs) > 2 {
		return n.eltwise("SUM", nil, blobs...)
	}
	operands := n.operands()
	y := n.blobOf(operands[0])
	if n.Op == "Add" && operands[1].Const != nil && n.absorbBias(operands[0], n.constantOf(operands[1])) {
		return y
	}
	for _, v := range operands[1:] {
		y = n.plusValue(y, v)
	}
	return y
}

func sub(n *node) {
	switch {
	case n.isConstant(1):
		n.give(n.plusConstant(n.in(0), n.mapped(n.constant(1), func(v float32) float32 { return -v })))
	case n.isConstant(0) && n.constant(0).Count() == 1:
		n.give(n.affine(n.in(1), -1, n.scalar(0, 0)))
	case n.isConstant(0):
		n.give(n.plusConstant(n.affine(n.in(1), -1, 0), n.constant(0)))
	default:
		n.give(n.difference(n.in(0), n.in(1)))
	}
}

func mul(n *node) {
	operands := n.operands()
	x := n.blobOf(operands[0])
	for _, pair := range [][2]*blob{{x, n.blobs[operands[1]]}, {n.blobs[operands[1]], x}} {
		if pair[0] == nil {
			continue
		} else if y := n.gated(pair[0], pair[1]); y != nil {
			n.give(y)
			return
		}
	}
	n.give(n.timesValue(x, operands[1]))
}

func div(n *node) {
	if n.isConstant(1) {
		n.give(n.timesConstant(n.in(0), n.mapped(n.constant(1), func(v float32) float32 { return 1 / v })))
		return
	}
	n.give(n.timesValue(n.power(n.in(1), -1, 1, 0), n.Input(0)))
}

// extreme returns the function of Max for a sign of 1, and of Min for -1.
func extreme(sign float32) func(*node) {
	return func(n *node) {
		operands := n.operands()
		if last := len(operands) - 1; last == 1 && operands[1].Const != nil && operands[1].Const.Count() == 1 {
			bound := map[float32]func(*blob, float32) *blob{1: n.atLeast, -1: n.atMost}[sign]
			n.give(bound(n.blobOf(operands[0]), n.read(n.constantOf(operands[1]))[0]))
			return
		} else if last == 0 {
			n.give(n.in(0))
			return
		}
		blobs := make([]*blob, len(operands))
		for i, v := range operands {
			blobs[i] = n.expand(n.affine(n.blobOf(v), sign, 0), n.outDims())
		}
		n.give(n.affine(n.lead(n.eltwise("MAX", nil, blobs...)), sign, 0))
	}
}

func (n *node) mapped(t *ir.Tensor, f func(float32) float32) *ir.Tensor {
	values := slices.Clone(n.read(t))
	for i, v := range values {
		values[i] = f(v)
	}
	return ir.NewTensor(t.Dims, values)
}

// absorbBias makes a constant the bias of the layer that computes v for this node alone, if it fits.
func (n *node) absorbBias(v *ir.Value, bias *ir.Tensor) bool {
	y := n.blobs[v]
	if y == nil || sole(v, "Conv", "ConvTranspose", "MatMul", "Gemm", "Mul", "Div") != y.layer.source || y.name != v.Name() ||
		len(y.layer.weights) != 1 || !slices.Equal(y.dims, n.outDims()) {
		return false
	}
	l, channels := y.layer, 1
	switch l.kind {
	case "Scale":
		axis, span := spanOf(bias.Dims, y.dims)
		if l.fields.Get("axis") != nil || axis != 1 || !slices.Equal(span, l.weights[0].Dims) || bias.Count() != product(span) {
			return false
		}
		l.fields = prototxt.NewBlock("scale_param", l.fields.Get("num_axes"), prototxt.NewBool("bias_term", true))
		l.weights, y.name = append(l.weights, bias.Reshaped(span...)), ""
		return true
	case "InnerProduct":
		channels = len(y.dims) - 1
	}
	if l.fields.Get("bias_term") == nil || !alongOnly(bias.Dims, y.dims, channels) {
		return false
	}
	l.fields.Delete("bias_term")
	l.weights, y.name = append(l.weights, bias.Reshaped(bias.Count())), ""
	return true
}

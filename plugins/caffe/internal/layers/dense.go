package layers

import (
	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/ir"
)

func innerProduct(l *layer) {
	l.refuseInPlace()
	x, shape := l.first()
	p := l.Block("inner_product_param")
	l.refuse(p, "enable_noise")
	axis, outputs := l.axis(p, "axis"), emit.Fixed(l.positive(p, "num_output"))
	inputs := emit.Product(shape[axis:])
	var y *ir.Value
	if p.Bool("transpose") {
		y = l.Op("Gemm", l.matrix(x, axis), l.weight(inputs, outputs), l.bias(p.Bool("bias_term"), outputs))
	} else {
		y = l.dense(l.matrix(x, axis), l.weight(outputs, inputs), l.bias(p.Bool("bias_term"), outputs))
	}
	each := []emit.Size{outputs}
	for int64(axis+len(each)) < min(p.Int("min_top_axes"), net.MaxAxes) { // MyCaffe's
		each = append(each, emit.Fixed(1))
	}
	if axis != 1 || len(each) > 1 {
		y = l.unfold(y, x, axis, each...)
	}
	l.top(y, append(shape[:axis], each...)...)
}

// matrix returns x with two axes, the second of which starts at one of x's.
func (l *layer) matrix(x *ir.Value, axis int) *ir.Value {
	if axis == 1 && len(x.Type.Shape) == 2 {
		return x
	}
	return l.Op("Flatten", x, emit.Axis(axis))
}

// dense multiplies by weights as Caffe stores them, a row for each output, and adds a bias if there is one.
func (l *layer) dense(x, weights *ir.Value, bias []*ir.Value) *ir.Value {
	return l.Op("Gemm", x, weights, bias, ir.IntAttr("transB", 1))
}

// bias takes the layer's next weights if it has a bias, and otherwise none.
func (l *layer) bias(present bool, outputs emit.Size) []*ir.Value {
	if !present {
		return nil
	}
	return []*ir.Value{l.weight(outputs)}
}

func embed(l *layer) {
	x, shape := l.first()
	p := l.Block("embed_param")
	outputs := emit.Fixed(l.positive(p, "num_output"))
	y := l.Op("Gather", l.weight(emit.Fixed(l.positive(p, "input_dim")), outputs), l.Cast(x, ir.Int64))
	if p.Bool("bias_term") {
		y = l.Op("Add", y, l.weight(outputs))
	}
	l.top(y, append(shape, outputs)...)
}

func parameter(l *layer) {
	shape := l.dims(l.Block("parameter_param").Block("shape"))
	l.top(l.Op("Identity", l.weight(shape...)), shape...)
}

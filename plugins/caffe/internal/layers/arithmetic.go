package layers

import (
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/ir"
)

// eltwiseOps has the last three from MyCaffe.
var eltwiseOps = map[string]string{"SUM": "Add", "PROD": "Mul", "MAX": "Max", "MIN": "Min", "DIV": "Div", "SUB": "Sub"}

const gateHint = "Caffe does not broadcast axes of size 1, though OpenCV does; " +
	"put the smaller bottom through a Flatten, and make it the second bottom of a Scale or Bias with axis: 0"

// isGate reports whether a shape has one value for each plane of an image that is known to have more.
func isGate(gate, image []emit.Size) bool {
	return len(gate) == 4 && len(image) == 4 && !gate[1].Differs(image[1]) && gate[2].Is(1) && gate[3].Is(1) &&
		(gate[2].Differs(image[2]) || gate[3].Differs(image[3]))
}

func eltwise(l *layer) {
	p := l.Block("eltwise_param")
	l.refuse(p, "coeff_blob", "allow_single_batch_input")
	operation, coefficients := p.Text("operation"), p.Floats("coeff")
	l.check(len(coefficients) == 0 || len(coefficients) == len(l.in), p, "coeff", "there must be one coeff for each bottom")
	l.check(len(coefficients) == 0 || operation != "PROD", p, "coeff", "PROD takes no coeff")
	if operation != "PROD" {
		l.refuseInPlace()
	}
	if operation != "SUM" || len(coefficients) == 0 {
		coefficients = repeated[float32](1, len(l.in))
	}
	y, shape := l.first()
	y = l.Affine(y, coefficients[0], 0)
	for i, x := range l.in[1:] {
		const fault = "the bottoms differ in shape"
		if operation == "PROD" && (isGate(l.Shape(x), shape) || isGate(shape, l.Shape(x))) {
			l.misfit(gateHint, fault)
		}
		shape = l.same(shape, l.Shape(x), fault)
		if coefficient := coefficients[i+1]; coefficient == -1 {
			y = l.Op("Sub", y, x)
		} else {
			y = l.Op(eltwiseOps[operation], y, l.Affine(x, coefficient, 0))
		}
	}
	l.top(y, shape...)
}

func scale(l *layer) {
	p := l.Block("scale_param")
	factor, shape, trailing := l.operand(p)
	y := l.Op("Mul", l.in[0], factor)
	if p.Bool("bias_term") {
		y = l.Op("Add", y, l.hold(l.blob(shape...), trailing))
	}
	l.topLikeBottom(y)
}

func bias(l *layer) {
	term, _, _ := l.operand(l.Block("bias_param"))
	l.topLikeBottom(l.Op("Add", l.in[0], term))
}

// operand returns the second bottom or else the weights, ready to broadcast from the block's axis
// on, with their own shape and the number of axes that were added to it.
func (l *layer) operand(p net.Params) (v *ir.Value, own []emit.Size, trailing int) {
	_, shape := l.first()
	if len(l.in) == 2 {
		if own = l.Shape(l.in[1]); len(own) == 0 {
			return l.in[1], nil, 0
		}
		const fault = "the second bottom must match the first from axis on"
		if isGate(own, shape) {
			l.misfit(gateHint, fault)
		}
		rest := shape[l.axis(p, "axis"):]
		l.same(rest[:min(len(own), len(rest))], own, fault)
		return l.Unsqueeze(l.in[1], emit.Span(len(own), len(rest))...), own, len(rest) - len(own)
	}
	rest, axes := shape[l.axis(p, "axis"):], int(p.Int("num_axes"))
	if axes == -1 {
		axes = len(rest)
	}
	l.fit(axes >= 0 && axes <= len(rest), "there are not %d axes from axis on", axes)
	return l.hold(l.blob(rest[:axes]...), len(rest)-axes), rest[:axes], len(rest) - axes
}

// axpy is SENet's gate * x + y.
func axpy(l *layer) {
	n, c, _, _ := l.image(1)
	gate, shape := l.first()
	const fault = "the first bottom must have one value for each channel of the second"
	if len(shape) == 2 {
		gate, shape = l.Unsqueeze(gate, 2, 3), append(shape, emit.Sizes(1, 1)...)
	}
	l.same(shape, append([]emit.Size{n, c}, emit.Sizes(1, 1)...), fault)
	shape = l.same(l.Shape(l.in[1]), l.Shape(l.in[2]), "the second and third bottoms differ in shape")
	l.top(l.Op("Add", l.Op("Mul", l.in[1], gate), l.in[2]), shape...)
}

var reductionOps = map[string]string{"SUM": "ReduceSum", "ASUM": "ReduceL1", "SUMSQ": "ReduceSumSquare", "MEAN": "ReduceMean"}

func reduction(l *layer) {
	l.refuseInPlace()
	x, shape := l.first()
	p := l.Block("reduction_param")
	op, axis := reductionOps[p.Text("operation")], l.axis(p, "axis")
	var axes any = ir.IntsAttr("axes", emit.Span(axis, len(shape))...)
	if op == "ReduceSum" { // the only one that takes its axes as an input
		axes = emit.Span(axis, len(shape))
	}
	l.top(l.Affine(l.Op(op, x, axes, ir.IntAttr("keepdims", 0)), p.Float("coeff"), 0), shape[:axis]...)
}

func argMax(l *layer) {
	l.refuseInPlace()
	x, shape := l.first()
	p := l.Block("argmax_param")
	k, withValues := emit.Fixed(l.positive(p, "top_k")), p.Bool("out_max_val")
	if p.Text("operation") == "MIN" && !k.Is(1) {
		l.unsupported("", "MIN with a top_k above 1 cannot be translated")
	}
	if p.Has("axis") {
		axis := l.axis(p, "axis")
		y, values := l.best(x, axis, shape[axis], k, p)
		if withValues {
			y = values
		}
		l.top(y, emit.With(shape, axis, k)...)
		return
	}
	l.fit(len(shape) > 0, "ArgMax needs an axis")
	y, values := l.best(l.matrix(x, 1), 1, emit.Product(shape[1:]), k, p)
	each := slices.Concat([]emit.Size{emit.Fixed(1), k}, repeated(emit.Fixed(1), max(len(shape)-3, 0)))
	if withValues {
		y, each[0] = l.Concat(1, y, values), emit.Fixed(2)
	}
	l.top(l.Reshape(y, append([]emit.Size{emit.Keep}, each...)...), append(shape[:1], each...)...)
}

// best returns the places and values of the k largest along an axis. Among equals, Caffe puts the
// last first.
func (l *layer) best(x *ir.Value, axis int, size, k emit.Size, p net.Params) (places, values *ir.Value) {
	l.fit(!size.Below(k.Size), "there are not %d values to pick", k.Size)
	if k.Is(1) {
		op, last := "ArgMax", int64(1)
		if p.Text("operation") == "MIN" {
			op, last = "ArgMin", 0
		}
		places = l.Op(op, x, emit.Axis(axis), ir.IntAttr("select_last_index", last))
	} else {
		places = l.Op("Sub", size.Plus(-1), l.Ops("TopK", 2, l.Reverse(x, axis), k, emit.Axis(axis))[1])
	}
	return l.Cast(places, ir.Float32), l.Op("GatherElements", x, places, emit.Axis(axis))
}

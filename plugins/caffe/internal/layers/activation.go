package layers

import (
	"math"

	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/ir"
)

// unary returns the function of a layer that is one operator with no parameters.
func unary(op string) func(*layer) {
	return func(l *layer) { l.topLikeBottom(l.Op(op, l.in[0])) }
}

func relu(l *layer) { l.topLikeBottom(l.rectified(l.Block("relu_param"))) }

func (l *layer) rectified(p net.Params) *ir.Value {
	if slope := p.Float("negative_slope"); slope != 0 {
		return l.Op("LeakyRelu", l.in[0], ir.FloatAttr("alpha", slope))
	}
	return l.Op("Relu", l.in[0])
}

func relu6(l *layer) {
	if p := l.Block("relu6_param"); p.Float("negative_slope") != 0 {
		l.topLikeBottom(l.Op("Min", l.rectified(p), 6.0))
		return
	}
	if l.Block("relu_param").Float("negative_slope") != 0 {
		l.unsupported("write it in relu6_param if it is meant", "forks differ on whether ReLU6 reads relu_param.negative_slope")
	}
	l.topLikeBottom(l.Op("Clip", l.in[0], 0.0, 6.0))
}

func prelu(l *layer) {
	x, shape := l.first()
	l.fit(len(shape) >= 2, "PReLU needs 2 axes or more")
	channels := shape[1]
	if l.Block("prelu_param").Bool("channel_shared") {
		channels = emit.Fixed(1)
	}
	l.topLikeBottom(l.Op("PRelu", x, l.hold(l.blob(channels), len(shape)-2)))
}

func elu(l *layer) {
	l.topLikeBottom(l.Op("Elu", l.in[0], ir.FloatAttr("alpha", l.Block("elu_param").Float("alpha"))))
}

func swish(l *layer) {
	x := l.in[0]
	l.topLikeBottom(l.Op("Mul", x, l.Op("Sigmoid", l.Affine(x, l.Block("swish_param").Float("beta"), 0))))
}

func mish(l *layer) {
	x := l.in[0]
	l.topLikeBottom(l.Op("Mul", x, l.Op("Tanh", l.Op("Softplus", x))))
}

func clip(l *layer) {
	p := l.Block("clip_param")
	l.check(p.Has("min") && p.Has("max"), p, "", "Clip needs min and max")
	// Where the bounds cross, Caffe gives the lower and ONNX the upper.
	l.topLikeBottom(l.Op("Clip", l.in[0], p.Float("min"), max(p.Float("min"), p.Float("max"))))
}

func threshold(l *layer) {
	l.topLikeBottom(l.Cast(l.Op("Greater", l.in[0], l.Block("threshold_param").Float("threshold")), ir.Float32))
}

func power(l *layer) {
	p := l.Block("power_param")
	y := l.Affine(l.in[0], p.Float("scale"), p.Float("shift"))
	if exponent := p.Float("power"); exponent != 1 {
		y = l.Op("Pow", y, exponent)
	}
	l.topLikeBottom(y)
}

func exp(l *layer) {
	p := l.Block("exp_param")
	logBase := l.logOfBase(p)
	l.topLikeBottom(l.Op("Exp", l.Affine(l.in[0], logBase*p.Float("scale"), logBase*p.Float("shift"))))
}

func log(l *layer) {
	p := l.Block("log_param")
	logBase := l.logOfBase(p)
	l.check(logBase != 0, p, "base", "base must not be 1")
	l.topLikeBottom(l.Affine(l.Op("Log", l.Affine(l.in[0], p.Float("scale"), p.Float("shift"))), 1/logBase, 0))
}

// logOfBase reads a base, for which -1 stands for e.
func (l *layer) logOfBase(p net.Params) float32 {
	base := p.Float("base")
	if base == -1 {
		return 1
	}
	l.check(base > 0, p, "base", "base must be -1 or above 0")
	return float32(math.Log(float64(base)))
}

func dropout(l *layer) {
	p := l.Block("dropout_param")
	if l.training() || p.Bool("sample_weights_test") {
		l.unsupported("remove the field that turns it on", "it drops values at random in inference too")
	}
	if p.Bool("scale_train") {
		l.topLikeBottom(l.in[0])
		return
	}
	l.topLikeBottom(l.Affine(l.in[0], 1-p.Float("dropout_ratio"), 0))
}

// training reports whether the layer's own phase makes it compute as in training. Every layer of a
// snapshot has that phase, and there it means nothing.
func (l *layer) training() bool { return !l.net.Binary && l.Has("phase") && l.Text("phase") == "TRAIN" }

func softmax(l *layer) {
	p, op := l.Block("softmax_param"), "Softmax"
	if p.Text("algorithm") == "LOG" {
		op = "LogSoftmax"
	}
	l.topLikeBottom(l.Op(op, l.in[0], emit.Axis(l.axis(p, "axis"))))
}

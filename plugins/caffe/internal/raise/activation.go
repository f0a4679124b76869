package raise

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
)

// plain returns the function of an operator that is one layer with no parameters.
func plain(kind string) func(*node) {
	return func(n *node) { n.give(n.elementwise(kind, nil, n.in(0))) }
}

func (n *node) relu(x *blob) *blob { return n.elementwise("ReLU", nil, x) }

func leakyRelu(n *node) {
	n.give(n.elementwise("ReLU", param("relu", number("negative_slope", n.Float("alpha", 0.01), 0)), n.in(0)))
}

func prelu(n *node) {
	x := n.in(0)
	if n.isConstant(1) && len(x.dims) >= 2 && n.can("PReLU") {
		slope := n.constant(1)
		if slope.Count() == 1 && x.dims[1] > 1 {
			n.give(n.learn(n.elementwise("PReLU", param("prelu", flag("channel_shared", true, false)), x), slope.Reshaped()))
			return
		} else if alongOnly(slope.Dims, x.dims, 1) {
			n.give(n.learn(n.elementwise("PReLU", nil, x), slope.Reshaped(x.dims[1])))
			return
		}
	}
	n.give(n.difference(n.relu(x), n.timesValue(n.relu(n.affine(x, -1, 0)), n.Input(1))))
}

func (n *node) elu(x *blob, alpha float32) *blob {
	return n.elementwise("ELU", param("elu", number("alpha", alpha, 1)), x)
}

func elu(n *node) { n.give(n.elu(n.in(0), n.Float("alpha", 1))) }

func selu(n *node) {
	n.give(n.affine(n.lead(n.elu(n.in(0), n.Float("alpha", 1.67326319))), n.Float("gamma", 1.05070102), 0))
}

func celu(n *node) {
	alpha := n.Float("alpha", 1)
	n.need(alpha > 0, "Caffe can compute it only for an alpha above 0")
	n.give(n.affine(n.elu(n.affine(n.in(0), 1/alpha, 0), 1), alpha, 0))
}

func softsign(n *node) {
	x := n.in(0)
	n.give(n.times(x, n.power(n.elementwise("AbsVal", nil, x), -1, 1, 1)))
}

func thresholdedRelu(n *node) {
	x := n.in(0)
	n.give(n.times(x, n.elementwise("Threshold", param("threshold", number("threshold", n.Float("alpha", 1), 0)), x)))
}

func swish(n *node) { n.give(n.swish(n.in(0), n.Float("alpha", 1))) }

func (n *node) swish(x *blob, beta float32) *blob {
	if n.can("Swish") {
		return n.elementwise("Swish", param("swish", number("beta", beta, 1)), x)
	}
	return n.times(x, n.elementwise("Sigmoid", nil, n.affine(x, beta, 0)))
}

func mish(n *node) { n.give(n.mish(n.in(0))) }

func (n *node) mish(x *blob) *blob {
	if n.can("Mish") {
		return n.elementwise("Mish", nil, x)
	}
	return n.times(x, n.elementwise("TanH", nil, n.elementwise("BNLL", nil, x)))
}

// gated returns the one layer for x times a function of x, if there is one that may be written.
func (n *node) gated(x, gate *blob) *blob {
	of := func(b *blob, kind string) *blob {
		if b == nil || b.layer.kind != kind {
			return nil
		}
		return b.layer.bottoms[0]
	}
	switch {
	case n.can("Swish") && of(gate, "Sigmoid") == x:
		return n.swish(x, 1)
	case n.can("Mish") && of(of(gate, "TanH"), "BNLL") == x:
		return n.mish(x)
	}
	return nil
}

func gelu(n *node) {
	n.need(n.Text("approximate", "none") == "tanh", "Caffe has no error function, so it computes only Gelu's tanh form")
	x := n.in(0)
	inner := n.times(x, n.affine(n.power(x, 2, 1, 0), 0.044715, 1))
	n.give(n.times(x, n.elementwise("Sigmoid", nil, n.affine(inner, float32(2*math.Sqrt(2/math.Pi)), 0))))
}

func clip(n *node) {
	const far = math.MaxFloat32
	n.give(n.clamp(n.in(0), n.scalar(1, n.Float("min", -far)), n.scalar(2, n.Float("max", far))))
}

func (n *node) clamp(x *blob, low, high float32) *blob {
	low = min(low, high)
	hasLow, hasHigh := low > -math.MaxFloat32, high < math.MaxFloat32
	switch {
	case low == 0 && high == 6 && n.can("ReLU6"):
		return n.elementwise("ReLU6", nil, x)
	case hasLow && hasHigh && n.can("Clip"):
		return n.elementwise("Clip", param("clip", prototxt.NewFloat("min", low), prototxt.NewFloat("max", high)), x)
	case hasLow:
		x = n.atLeast(x, low)
	}
	if hasHigh {
		x = n.atMost(x, high)
	}
	return x
}

func (n *node) atLeast(x *blob, low float32) *blob {
	switch {
	case low == 0:
		return n.relu(x)
	case n.can("Eltwise"):
		return n.eltwise("MAX", nil, x, n.constantLike(x, low))
	}
	return n.affine(n.relu(n.affine(x, 1, -low)), 1, low)
}

func (n *node) atMost(x *blob, high float32) *blob {
	// Subtracting a whole number twice rounds nothing below 2^24.
	if high > 0 && high == float32(int16(high)) && n.can("Eltwise") {
		return n.difference(x, n.relu(n.affine(x, 1, -high)))
	}
	return n.affine(n.atLeast(n.affine(x, -1, 0), -high), -1, 0)
}

func hardSigmoid(n *node) {
	n.give(n.clamp(n.affine(n.in(0), n.Float("alpha", 0.2), n.Float("beta", 0.5)), 0, 1))
}

func hardSwish(n *node) {
	x := n.in(0)
	if n.can("ReLU6") {
		n.give(n.times(x, n.affine(n.clamp(n.affine(x, 1, 3), 0, 6), 1.0/6, 0)))
		return
	}
	n.give(n.times(x, n.clamp(n.affine(x, 1.0/6, 0.5), 0, 1)))
}

// alongAxis returns the function of Softmax or LogSoftmax, which before opset 13 take all axes from
// theirs on as one.
func alongAxis(apply func(n *node, x *blob, axis int) *blob) func(*node) {
	return func(n *node) {
		x := n.in(0)
		if n.opset() >= 13 {
			n.give(n.lead(apply(n, x, n.axis(-1))))
			return
		}
		axis := n.axis(1)
		if axis == len(x.dims) || x.dims[axis] != product(x.dims[axis:]) {
			x = n.reshape(x, append(slices.Clone(x.dims[:axis]), product(x.dims[axis:]))...)
		}
		n.give(n.lead(apply(n, x, axis)))
	}
}

func (n *node) softmax(x *blob, axis int) *blob {
	return n.elementwise("Softmax", param("softmax", whole("axis", axis, 1)), x)
}

// logSoftmax is not the Log of a Softmax, which would give -Inf for what is merely small.
func (n *node) logSoftmax(x *blob, axis int) *blob {
	return n.difference(x, n.reshape(n.logSumExpOf(x, []int{axis}), with(x.dims, axis, 1)...))
}

package raise

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

const defaultEpsilon = 1e-5 // of ONNX and of Caffe

func batchNormalization(n *node) {
	x := n.in(0)
	scale, shift, mean, variance := n.constant(1), n.constant(2), n.constant(3), n.constant(4)
	n.need(n.Int("training_mode", 0) == 0, "it is in training mode")
	if len(x.dims) == 1 || len(mean.Dims) != 1 { // opset 7's spatial=0 has statistics for each place
		x = n.reshape(x, x.dims[0], mean.Count())
	}
	flat := func(t *ir.Tensor) *ir.Tensor { return t.Reshaped(t.Count()) }
	epsilon := n.Float("epsilon", defaultEpsilon)
	if !n.can("BatchNorm") {
		centred := n.plusConstant(x, perChannel(n.mapped(mean, func(v float32) float32 { return -v }), len(x.dims)))
		inverse := n.mapped(variance, func(v float32) float32 { return float32(1 / math.Sqrt(float64(v+epsilon))) })
		n.give(n.scaled(n.scaled(centred, 1, flat(inverse), nil), 1, flat(scale), flat(shift)))
		return
	}
	fields := param("batch_norm", flag("use_global_stats", true, false), number("eps", epsilon, defaultEpsilon))
	y := n.lead(n.learn(n.elementwise("BatchNorm", fields, x), flat(mean), flat(variance), filled(1, 1)))
	n.give(n.rescaled(y, flat(scale), flat(shift)))
}

// rescaled scales and shifts each channel, unless that would change nothing.
func (n *node) rescaled(x *blob, scale, shift *ir.Tensor) *blob {
	if all(n.read(scale), 1) && all(n.read(shift), 0) {
		return x
	}
	return n.scaled(x, 1, scale, shift)
}

// standardized gives x a mean of 0 and a variance of 1 over the axes from one on. Caffe's own MVN
// would add its epsilon outside the root.
func (n *node) standardized(x *blob, from int) *blob {
	count, kept := float32(product(x.dims[from:])), slices.Concat(x.dims[:from], repeated[int64](1, len(x.dims)-from))
	centred := n.plus(x, n.reshape(n.trailing(x, from, "MEAN", -1), kept...))
	inverse := n.power(n.trailing(centred, from, "SUMSQ", 1), -0.5, 1/count, n.Float("epsilon", defaultEpsilon))
	return n.times(centred, n.reshape(inverse, kept...))
}

func instanceNormalization(n *node) {
	n.give(n.rescaled(n.standardized(n.in(0), 2), n.constant(1), n.constant(2)))
}

// groupNormalization has a scale and a shift for each group before opset 21, and then for each channel.
func groupNormalization(n *node) {
	x, groups := n.in(0), n.Int("num_groups", 1)
	y := n.standardized(n.reshape(x, x.dims[0], groups, product(x.dims[1:])/groups), 2)
	if n.constant(1).Count() != groups {
		y = n.reshape(y, x.dims...)
	}
	n.give(n.rescaled(y, n.constant(1), n.constant(2)))
}

func layerNormalization(n *node) {
	y := n.timesValue(n.standardized(n.in(0), n.axis(-1)), n.Input(1))
	if n.Input(2) != nil {
		y = n.plusValue(y, n.Input(2))
	}
	n.give(y)
}

func lrn(n *node) {
	x, size := n.in(0), n.Int("size", 0)
	n.need(size%2 == 1, "Caffe's LRN needs an odd size")
	if len(x.dims) != 4 {
		x = n.reshape(x, x.dims[0], x.dims[1], product(x.dims[2:]), 1)
	}
	n.give(n.lead(n.elementwise("LRN", param("lrn", whole("local_size", size, 5), number("alpha", n.Float("alpha", 1e-4), 1),
		number("beta", n.Float("beta", 0.75), 0.75), number("k", n.Float("bias", 1), 1)), x)))
}

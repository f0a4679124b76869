package raise

import (
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/ops"
)

// A reducer reduces some axes of x, which are sorted. Its result may have any shape of the right size.
type reducer func(n *node, x *blob, axes []int) *blob

func reduction(reduce reducer) func(*node) {
	return func(n *node) {
		axes, err := ops.Axes(n.facts())
		n.must(err)
		n.give(n.lead(reduce(n, n.in(0), slices.Sorted(slices.Values(axes)))))
	}
}

func global(reduce reducer) func(*node) {
	return func(n *node) { n.give(reduce(n, n.in(0), spatialAxes(n.in(0)))) }
}

func spatialAxes(x *blob) (axes []int) {
	for axis := 2; axis < len(x.dims); axis++ {
		axes = append(axes, axis)
	}
	return axes
}

func globalLpPool(n *node) {
	x, p := n.in(0), float32(n.Int("p", 2))
	n.give(n.power(n.sumOf(n.magnitude(x, p), spatialAxes(x)), 1/p, 1, 0))
}

// trailing adds a Reduction of the axes from one on.
func (n *node) trailing(x *blob, from int, operation string, coefficient float32) *blob {
	if from == len(x.dims) {
		x = n.reshape(x, append(slices.Clone(x.dims), 1)...)
	}
	fields := param("reduction", choice("operation", operation, "SUM"), whole("axis", from, 0), number("coeff", coefficient, 1))
	return n.add("Reduction", x.dims[:from], fields, x)
}

// reducesTail reports whether a Reduction layer can and may do the job.
func (n *node) reducesTail(x *blob, axes []int) bool {
	return len(axes) > 0 && axes[0] == len(x.dims)-len(axes) && n.can("Reduction")
}

// pooledOver reduces any axes by pooling, a run of neighbours at a time.
func (n *node) pooledOver(method string, x *blob, axes []int) *blob {
	if len(x.dims) == 4 && slices.Equal(axes, []int{2, 3}) {
		fields := param("pooling", prototxt.NewWord("pool", method), prototxt.NewBool("global_pooling", true))
		return n.add("Pooling", []int64{x.dims[0], x.dims[1], 1, 1}, fields, x)
	}
	for len(axes) > 0 {
		length := 1
		for length < len(axes) && axes[length] == axes[0]+length {
			length++
		}
		before, after := x.dims[:axes[0]], x.dims[axes[0]+length:]
		if size := product(x.dims[axes[0]:][:length]); size > 1 {
			joined := n.reshape(x, slices.Concat(before, []int64{size}, after)...)
			y := n.poolAxis(method, joined, axes[0], run{kernel: size, stride: 1, dilation: 1, count: 1, high: size})
			x = n.reshape(y, slices.Concat(before, repeated[int64](1, length), after)...)
		}
		axes = axes[length:]
	}
	return x
}

func (n *node) maxOf(x *blob, axes []int) *blob { return n.pooledOver("MAX", x, axes) }

func (n *node) minOf(x *blob, axes []int) *blob {
	return n.affine(n.maxOf(n.affine(x, -1, 0), axes), -1, 0)
}

func (n *node) meanOf(x *blob, axes []int) *blob {
	if isPlane := len(x.dims) == 4 && len(axes) == 2 && n.can("Pooling"); n.reducesTail(x, axes) && !isPlane {
		return n.trailing(x, axes[0], "MEAN", 1)
	}
	return n.pooledOver("AVE", x, axes)
}

func (n *node) sumOf(x *blob, axes []int) *blob {
	if n.reducesTail(x, axes) {
		return n.trailing(x, axes[0], "SUM", 1)
	}
	y := n.pooledOver("AVE", x, axes)
	return n.affine(y, float32(product(x.dims)/product(y.dims)), 0)
}

func (n *node) sumOfSquares(x *blob, axes []int) *blob {
	if n.reducesTail(x, axes) {
		return n.trailing(x, axes[0], "SUMSQ", 1)
	}
	return n.sumOf(n.magnitude(x, 2), axes)
}

func (n *node) l1Of(x *blob, axes []int) *blob {
	if n.reducesTail(x, axes) {
		return n.trailing(x, axes[0], "ASUM", 1)
	}
	return n.sumOf(n.magnitude(x, 1), axes)
}

func (n *node) l2Of(x *blob, axes []int) *blob { return n.power(n.sumOfSquares(x, axes), 0.5, 1, 0) }

func (n *node) logSumExpOf(x *blob, axes []int) *blob {
	peak := n.maxOf(x, axes)
	total := n.sumOf(n.elementwise("Exp", nil, n.difference(x, peak)), axes)
	return n.plus(peak, n.reshape(n.elementwise("Log", nil, total), peak.dims...))
}

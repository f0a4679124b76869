package raise

import (
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Caffe broadcasts only in Scale and Bias, whose second operand matches a run of the first one's axes.

// aligned returns dims with ones in front, up to a rank.
func aligned(dims []int64, rank int) []int64 {
	return append(repeated[int64](1, max(rank-len(dims), 0)), dims...)
}

func broadcast(a, b []int64) []int64 {
	result := aligned(a, len(b))
	for i, size := range aligned(b, len(result)) {
		result[i] = max(result[i], size)
	}
	return result
}

// alongOnly reports whether an operand has one value for each place along one axis of a shape.
func alongOnly(operand, dims []int64, axis int) bool {
	return slices.Equal(aligned(operand, len(dims)), with(repeated[int64](1, len(dims)), axis, dims[axis]))
}

// spanOf returns the shortest run of a shape's axes outside which an operand is constant.
func spanOf(operand, dims []int64) (axis int, span []int64) {
	operand = aligned(operand, len(dims))
	end := len(dims)
	for end > 0 && operand[end-1] == 1 {
		end--
	}
	for axis < end && operand[axis] == 1 {
		axis++
	}
	return axis, dims[axis:end]
}

// expand repeats x along its axes of size 1.
func (n *node) expand(x *blob, dims []int64) *blob {
	x = n.reshape(x, aligned(x.dims, len(dims))...)
	for axis, size := range dims {
		x = n.tile(x, axis, size/x.dims[axis])
	}
	return x
}

func (n *node) plus(a, b *blob) *blob { return n.combine("SUM", "Bias", a, b) }

func (n *node) times(a, b *blob) *blob { return n.combine("PROD", "Scale", a, b) }

func (n *node) difference(a, b *blob) *blob {
	if slices.Equal(a.dims, b.dims) {
		return n.eltwise("SUM", []float32{1, -1}, a, b)
	}
	return n.plus(a, n.affine(b, -1, 0))
}

// combine applies an Eltwise operation, or the layer that does the same with broadcasting.
func (n *node) combine(operation, broadcaster string, a, b *blob) *blob {
	if product(a.dims) < product(b.dims) {
		a, b = b, a
	}
	dims := broadcast(a.dims, b.dims)
	a = n.expand(a, dims)
	if product(b.dims) == product(dims) && (n.can("Eltwise") || len(dims) == 0) || !n.can(broadcaster) {
		return n.eltwise(operation, nil, a, n.expand(b, dims))
	}
	axis, span := spanOf(b.dims, dims)
	if all(dims[:axis], 1) { // with the batch, so that the net's user can raise it
		axis, span = 0, dims[:axis+len(span)]
	}
	if product(span) != product(b.dims) {
		b = n.expand(n.reshape(b, aligned(b.dims, len(dims))[axis:axis+len(span)]...), span)
	}
	return n.elementwise(broadcaster, param(map[string]string{"Bias": "bias", "Scale": "scale"}[broadcaster], whole("axis", axis, 1)),
		a, n.reshape(b, span...))
}

func (n *node) plusValue(x *blob, v *ir.Value) *blob {
	if v.Const != nil {
		return n.plusConstant(x, n.constantOf(v))
	}
	return n.plus(x, n.blobOf(v))
}

func (n *node) timesValue(x *blob, v *ir.Value) *blob {
	if v.Const != nil {
		return n.timesConstant(x, n.constantOf(v))
	}
	return n.times(x, n.blobOf(v))
}

func (n *node) timesConstant(x *blob, t *ir.Tensor) *blob {
	x, axis, t := n.fit(x, t)
	if t.Count() == 1 {
		return n.affine(x, n.read(t)[0], 0)
	}
	return n.scaled(x, axis, t, nil)
}

func (n *node) plusConstant(x *blob, t *ir.Tensor) *blob {
	x, axis, t := n.fit(x, t)
	switch {
	case t.Count() == 1:
		return n.affine(x, 1, n.read(t)[0])
	case n.can("Bias"):
		return n.learn(n.elementwise("Bias", param("bias", spanFields(axis, t)...), x), t)
	}
	return n.scaled(x, axis, filled(1, t.Dims...), t)
}

// scaled adds a Scale layer whose weights match x from an axis on. The bias may be nil.
func (n *node) scaled(x *blob, axis int, scale, bias *ir.Tensor) *blob {
	fields := append(spanFields(axis, scale), flag("bias_term", bias != nil, false))
	return n.learn(n.elementwise("Scale", param("scale", fields...), x), scale, bias)
}

func spanFields(axis int, t *ir.Tensor) []*prototxt.Field {
	return []*prototxt.Field{whole("axis", axis, 1), whole("num_axes", len(t.Dims), 1)}
}

// fit returns x in the shape of its result with a constant, and the constant as a run of those axes.
func (n *node) fit(x *blob, t *ir.Tensor) (_ *blob, axis int, _ *ir.Tensor) {
	x = n.expand(x, broadcast(x.dims, t.Dims))
	axis, span := spanOf(t.Dims, x.dims)
	if product(span) == t.Count() {
		return x, axis, t.Reshaped(span...)
	}
	values, own := n.read(t), aligned(t.Dims, len(x.dims))[axis:]
	for i := len(span) - 1; i >= 0; i-- {
		if own[i] == span[i] {
			continue
		}
		var wider []float32
		for row := range slices.Chunk(values, int(product(span[i+1:]))) {
			wider = append(wider, slices.Repeat(row, int(span[i]))...)
		}
		values = wider
	}
	return x, axis, ir.NewTensor(span, values)
}

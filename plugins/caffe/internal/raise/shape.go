package raise

import (
	"io"
	"slices"

	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/ir"
)

// unviewed returns the blob that x is only another shape of, or x.
func unviewed(x *blob) *blob {
	if x.layer.kind == "Reshape" || x.layer.kind == "Flatten" {
		return x.layer.bottoms[0]
	}
	return x
}

// reshape copies the batch or infers the first axis, so that the net's user can raise the batch.
func (n *node) reshape(x *blob, dims ...int64) *blob {
	if slices.Equal(x.dims, dims) {
		return x
	}
	if x = unviewed(x); slices.Equal(x.dims, dims) {
		return x
	}
	written := slices.Clone(dims)
	switch keepsBatch := len(dims) > 0 && len(x.dims) > 0 && dims[0] == x.dims[0]; {
	case keepsBatch && len(dims) == 2 && len(x.dims) > 2 && n.can("Flatten"):
		return n.add("Flatten", dims, nil, x)
	case keepsBatch:
		written[0] = 0
	case len(dims) > 0:
		written[0] = -1
	}
	return n.add("Reshape", dims, param("reshape", shape(written...)), x)
}

func view(n *node) { n.give(n.in(0)) }

// reshape recognises the end of a channel shuffle: Reshape, Transpose, Reshape.
func reshape(n *node) {
	if swap := sole(n.Input(0), "Transpose"); swap != nil && n.blobs[swap.Input(0)] != nil && len(n.outDims()) == 4 {
		dims, order, grouped := n.outDims(), swap.Ints("perm"), n.blobs[swap.Input(0)]
		if len(order) > 3 && slices.Equal(order[:3], []int64{0, 2, 1}) && slices.IsSorted(order[3:]) &&
			len(grouped.dims) == len(order) && grouped.dims[0] == dims[0] && product(grouped.dims[1:3]) == dims[1] {
			n.give(n.shuffle(n.reshape(grouped, dims...), grouped.dims[1]))
			return
		}
	}
	view(n)
}

// constantOfShape streams out a constant that was too large to be folded in memory.
func constantOfShape(n *node) {
	const rowLength = 16 << 10
	var value float32
	if t := n.Attr("value").Tensor(); t != nil {
		value = n.read(t)[0]
	}
	row := rawbytes.Of(repeated(value, rowLength))
	t, err := n.store.Write(ir.Float32, n.outDims(), func(w io.Writer) (err error) {
		for left := product(n.outDims()); left > 0 && err == nil; left -= rowLength {
			_, err = w.Write(row[:4*min(left, rowLength)])
		}
		return err
	})
	n.must(err)
	n.Output(0).Const = t
}

func cast(n *node) {
	n.need(n.known.Of(n.Input(0)).Type.Elem == ir.Float32 || n.blobs[n.Input(0)] != nil, "Caffe computes only in float32")
	view(n)
}

func dropout(n *node) {
	n.need(n.scalar(2, 0) == 0, "it is in training mode")
	view(n)
}

func (n *node) concat(axis int, parts ...*blob) *blob {
	if len(parts) == 1 {
		return parts[0]
	}
	var size int64
	for _, part := range parts {
		size += part.dims[axis]
	}
	return n.add("Concat", with(parts[0].dims, axis, size), param("concat", whole("axis", axis, 1)), parts...)
}

func concat(n *node) {
	var parts []*blob
	for _, v := range n.Inputs() {
		if v.Const == nil || v.Const.Count() > 0 {
			parts = append(parts, n.blobOf(v))
		}
	}
	n.give(n.concat(n.axis(1), parts...))
}

func (n *node) tile(x *blob, axis int, times int64) *blob {
	if times == 1 || !n.can("Tile") && times <= maxPieces {
		return n.concat(axis, repeated(x, int(times))...)
	}
	return n.add("Tile", with(x.dims, axis, x.dims[axis]*times), param("tile", whole("axis", axis, 1), prototxt.NewInt("tiles", times)), x)
}

// expand serves for Tile too: both repeat each axis as often as the result's shape says.
func expand(n *node) { n.give(n.expand(n.in(0), n.outDims())) }

func transpose(n *node) {
	x, order := n.in(0), slices.Clone(n.Ints("perm"))
	for axis := len(x.dims) - 1; len(order) < len(x.dims); axis-- {
		order = append(order, int64(axis))
	}
	n.give(n.transposed(x, order))
}

func (n *node) transposed(x *blob, order []int64) *blob {
	dims := make([]int64, len(order))
	for i, axis := range order {
		dims[i] = x.dims[axis]
	}
	if slices.IsSorted(slices.DeleteFunc(slices.Clone(order), func(axis int64) bool { return x.dims[axis] == 1 })) {
		return n.reshape(x, dims...)
	}
	if n.can("Permute") {
		return n.add("Permute", dims, param("permute", list("order", order...)...), x)
	}
	// Stock layers can swap two neighbours, as long as whole rows move.
	for axis := range len(order) - 2 {
		if swapped := with(with(order, axis, order[axis+1]), axis+1, order[axis]); slices.IsSorted(swapped) {
			rows := n.reshape(x, product(x.dims[:axis]), x.dims[axis]*x.dims[axis+1], 1, product(x.dims[axis+2:]))
			return n.reshape(n.interleave(rows, x.dims[axis]), dims...)
		}
	}
	n.refuse(n.allowHint("Permute"), "stock Caffe cannot put axes in the order %v", order)
	return nil
}

func (n *node) allowHint(kind string) string {
	return "if the target has that layer, add --encode-option 'layers=[" + kind + "]'; or " + n.cutHint()
}

// shuffle deals the channels of an image out in turn from each of some groups.
func (n *node) shuffle(x *blob, groups int64) *blob {
	switch {
	case groups == 1 || groups == x.dims[1]:
		return x
	case n.can("ShuffleChannel"):
		return n.elementwise("ShuffleChannel", param("shuffle_channel", prototxt.NewInt("group", groups)), x)
	case n.can("Slice", "Concat", "Reshape") && min(groups, x.dims[1]/groups) <= maxPieces:
		return n.reshape(n.interleave(x, groups), x.dims...)
	}
	channels := x.dims[1]
	n.need(channels*channels <= maxMatrix, "it has too many channels to shuffle by a convolution")
	picks := make([]float32, channels*channels)
	for to := range channels {
		picks[to*channels+to%groups*(channels/groups)+to/groups] = 1
	}
	return n.convolve(x, filter{kernels: ir.NewTensor([]int64{channels, channels, 1, 1}, picks), group: 1})
}

// interleave is a shuffle but for its shape. Joining the groups along the rows deals them out, and
// so does taking the first of each group, then the second; it does whichever has fewer pieces.
func (n *node) interleave(x *blob, groups int64) *blob {
	each := x.dims[1] / groups
	if min(groups, each) > maxPieces {
		n.refuse(n.allowHint("Permute"), "stock Caffe would need over %d slices to swap these axes", maxPieces)
	}
	if groups <= each {
		return n.concat(2, n.cut(x, 1, repeated(each, int(groups))...)...)
	}
	grouped := n.reshape(x, x.dims[0], groups, each, product(x.dims[2:]))
	return n.concat(1, n.cut(grouped, 2, repeated[int64](1, int(each))...)...)
}

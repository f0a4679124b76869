package kernel

import (
	"slices"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/ops"
)

func movement() family {
	return family{
		"Reshape": reshape, "Flatten": reshape, "Squeeze": reshape, "Unsqueeze": reshape,

		"Dropout":       dropout,
		"Transpose":     transpose,
		"Expand":        func(c *Call) { c.broadcast(c.rawResult(0), c.in(0)) },
		"Tile":          tile,
		"Slice":         slice,
		"Concat":        func(c *Call) { c.concat(c.rawResult(0), c.Inputs, c.axis(0)) },
		"Split":         split,
		"DepthToSpace":  depthToSpace,
		"SpaceToDepth":  spaceToDepth,
		"Pad":           pad,
		"CenterCropPad": centerCropPad,
		"Trilu":         trilu,
		"Where":         where,
	}
}

func reshape(c *Call) { c.set(0, c.in(0).Reshaped(c.shape(0)...)) }

func dropout(c *Call) {
	c.require(scalarOr(c, 2, 0) == 0 || scalarOr(c, 1, 0.5) == 0, "training mode is random, and is not implemented")
	c.set(0, c.in(0))
	if c.wants(1) {
		c.fillWithOnes(c.rawResult(1))
	}
}

func (c *Call) fillWithOnes(dst *tensor.Tensor) *tensor.Tensor {
	return c.broadcast(dst, c.converted(boolean(true), dst.Elem))
}

// broadcast fills dst with src, repeated as need be.
func (c *Call) broadcast(dst, src *tensor.Tensor) *tensor.Tensor {
	c.copy(dst.Shape, dst.View(), tensor.View{Of: src, Strides: tensor.Broadcast(src.Shape, dst.Shape)})
	return dst
}

// gathered returns a view's elements as a tensor, which is the view's own memory if they lie in order.
func (c *Call) gathered(view tensor.View, shape []int) *tensor.Tensor {
	if tensor.Count(shape) > 0 && tensor.NewWalk(shape, view.Strides).InOrder() {
		return view.Of.Part(view.Offset, shape...)
	}
	dst := c.temp(view.Of.Elem, shape...)
	c.copy(shape, dst.View(), view)
	return dst
}

func (c *Call) transposed(x *tensor.Tensor, perm []int) *tensor.Tensor {
	return c.gathered(tensor.View{Of: x, Strides: permuted(tensor.Strides(x.Shape), perm)}, permuted(x.Shape, perm))
}

func permuted(values, perm []int) []int {
	out := make([]int, len(perm))
	for i, from := range perm {
		out[i] = values[from]
	}
	return out
}

func inverse(perm []int) []int {
	out := make([]int, len(perm))
	for i, from := range perm {
		out[from] = i
	}
	return out
}

func transpose(c *Call) {
	perm := c.ints("perm")
	if len(perm) == 0 {
		perm = span(0, c.in(0).Rank())
		slices.Reverse(perm)
	}
	c.require(len(perm) == c.in(0).Rank(), "perm %v does not suit %v", perm, c.in(0).Type())
	c.set(0, c.transposed(c.in(0), perm))
}

// tile gives each axis an outer one, along which the input stands still.
func tile(c *Call) {
	x, y := c.in(0), c.rawResult(0)
	var shape, strides []int
	for axis, stride := range tensor.Strides(x.Shape) {
		shape, strides = append(shape, y.Shape[axis]/max(x.Shape[axis], 1), x.Shape[axis]), append(strides, 0, stride)
	}
	c.copy(shape, y.Reshaped(shape...).View(), tensor.View{Of: x, Strides: strides})
}

func slice(c *Call) {
	view := c.in(0).View()
	for axis, r := range resolved(c, ops.Ranges) {
		view = view.From(axis, int(r.Start))
		view.Strides[axis] *= int(r.Step)
	}
	c.set(0, c.gathered(view, c.shape(0)))
}

// concat fills dst with parts that are known to fit it.
func (c *Call) concat(dst *tensor.Tensor, parts []*tensor.Tensor, axis int) *tensor.Tensor {
	view := dst.View()
	for _, part := range parts {
		c.copy(part.Shape, view, part.View())
		view = view.From(axis, part.Shape[axis])
	}
	return dst
}

// joined is concat for parts that no shape rule has seen.
func (c *Call) joined(parts []*tensor.Tensor, axis int) *tensor.Tensor {
	first, total := parts[0], 0
	axis = position("axis", axis, first.Rank())
	for _, part := range parts {
		alike := part.Elem == first.Elem && part.Rank() == first.Rank()
		if !alike || !slices.Equal(resized(part.Shape, axis, first.Shape[axis]), first.Shape) {
			refuse("%v and %v cannot be joined along axis %d", first.Type(), part.Type(), axis)
		}
		total += part.Shape[axis]
	}
	return c.concat(c.temp(first.Elem, resized(first.Shape, axis, total)...), parts, axis)
}

// stacked joins parts along a new axis.
func (c *Call) stacked(parts []*tensor.Tensor, axis int) *tensor.Tensor {
	raised := make([]*tensor.Tensor, len(parts))
	for i, part := range parts {
		raised[i] = part.Reshaped(slices.Insert(slices.Clone(part.Shape), position("axis", axis, part.Rank()+1), 1)...)
	}
	return c.joined(raised, axis)
}

func split(c *Call) {
	axis, sizes := c.axis(0), make([]int, len(c.outputs))
	for i := range sizes {
		sizes[i] = c.shape(i)[axis]
	}
	copy(c.outputs, c.split(c.in(0), axis, sizes))
}

func (c *Call) split(x *tensor.Tensor, axis int, sizes []int) []*tensor.Tensor {
	parts, done := make([]*tensor.Tensor, len(sizes)), 0
	for i, size := range sizes {
		c.require(size >= 0 && size <= x.Shape[axis]-done, "the parts are more than the %d that there is to split", x.Shape[axis])
		parts[i] = c.gathered(x.View().From(axis, done), resized(x.Shape, axis, size))
		done += size
	}
	c.require(done == x.Shape[axis], "the parts add up to %d, not %d", done, x.Shape[axis])
	return parts
}

func depthToSpace(c *Call) {
	x, shape, block := c.in(0), c.shape(0), c.int("blocksize", 0)
	batch, channels, height, width := shape[0], shape[1], x.Shape[2], x.Shape[3]
	if choose(c, "mode", "DCR", map[string]bool{"DCR": true, "CRD": false}) {
		x = c.transposed(x.Reshaped(batch, block, block, channels, height, width), []int{0, 3, 4, 1, 5, 2})
	} else {
		x = c.transposed(x.Reshaped(batch, channels, block, block, height, width), []int{0, 1, 4, 2, 5, 3})
	}
	c.set(0, x.Reshaped(shape...))
}

func spaceToDepth(c *Call) {
	x, shape, block := c.in(0), c.shape(0), c.int("blocksize", 0)
	blocks := x.Reshaped(shape[0], x.Shape[1], shape[2], block, shape[3], block)
	c.set(0, c.transposed(blocks, []int{0, 3, 5, 1, 2, 4}).Reshaped(shape...))
}

// place copies x into dst, moved by a distance along each axis, and drops what falls outside.
func (c *Call) place(dst, x *tensor.Tensor, distances []int) *tensor.Tensor {
	to, from, box := dst.View(), x.View(), make([]int, x.Rank())
	for axis := range box {
		into, skipped := max(distances[axis], 0), max(-distances[axis], 0)
		to, from = to.From(axis, into), from.From(axis, skipped)
		box[axis] = max(min(x.Shape[axis]-skipped, dst.Shape[axis]-into), 0)
	}
	c.copy(box, to, from)
	return dst
}

func pad(c *Call) {
	x, pads := c.in(0), tensor.Convert[int](resolved(c, ops.Pads))
	source := choose(c, "mode", "constant", map[string]func(i, size int) int{
		"constant": nil, "edge": clampIndex, "reflect": reflectIndex, "wrap": wrapIndex,
	})
	if source == nil {
		padWithConstant(c, pads)
		return
	}
	for axis, size := range c.shape(0) {
		before, after := pads[axis], pads[x.Rank()+axis]
		if before == 0 && after == 0 {
			continue
		}
		// Negative pads crop first, and the rest pad what is left.
		kept, places := x.Shape[axis]+min(before, 0)+min(after, 0), make([]int, size)
		c.require(kept > 0 || size == 0, "axis %d has nothing to pad with", axis)
		for i := range places {
			places[i] = source(i-max(before, 0), kept) - min(before, 0)
		}
		x = c.selected(x, axis, places)
	}
	c.set(0, x)
}

func padWithConstant(c *Call, pads []int) {
	y := c.result(0)
	if value := c.optional(2); value != nil && value.Len() > 0 {
		c.broadcast(y, value.Reshaped())
	} else if c.Node.Attr("value") != nil {
		c.broadcast(y, c.converted(vector([]float64{c.float("value", 0)}).Reshaped(), y.Elem)).Narrow()
	}
	c.place(y, c.in(0), pads)
}

func clampIndex(i, size int) int { return min(max(i, 0), size-1) }

func wrapIndex(i, size int) int { return (i%size + size) % size }

func reflectIndex(i, size int) int {
	i = wrapIndex(i, max(2*size-2, 1))
	return min(i, 2*size-2-i)
}

func centerCropPad(c *Call) {
	x, y := c.in(0), c.result(0)
	distances := make([]int, x.Rank())
	for axis := range distances {
		distances[axis] = (y.Shape[axis] - x.Shape[axis]) / 2
	}
	c.place(y, x, distances)
}

func trilu(c *Call) {
	y, upper := c.broadcast(c.rawResult(0), c.in(0)), c.int("upper", 1) != 0
	rows, columns := y.Shape[y.Rank()-2], y.Shape[y.Rank()-1]
	k := min(max(scalarOr(c, 1, 0), -rows), columns)
	c.each(y.Len()/max(columns, 1), columns, func(row int) {
		if upper {
			y.Part(row*columns, min(max(row%rows+k, 0), columns)).Zero()
		} else {
			kept := min(max(row%rows+k+1, 0), columns)
			y.Part(row*columns+kept, columns-kept).Zero()
		}
	})
}

// where starts from the second choice, and takes from the first where the condition holds.
func where(c *Call) {
	condition, chosen, y := c.in(0), c.in(1), c.broadcast(c.rawResult(0), c.in(2))
	holds := tensor.Values[int32](condition)
	walk := tensor.NewWalk(y.Shape, tensor.Broadcast(condition.Shape, y.Shape), tensor.Broadcast(chosen.Shape, y.Shape))
	c.parallel(y.Len(), callCost, func(lo, hi int) {
		sources := make([]int, hi-lo)
		walk.Runs(lo, hi, func(at, n int, start tensor.Offsets) {
			for i := range n {
				sources[at-lo+i] = (start[1] + i*walk.Step[1]) | (int(holds[start[0]+i*walk.Step[0]]) - 1) // -1 where false
			}
		})
		y.Part(lo, hi-lo).Take(chosen, sources, 1)
	})
}

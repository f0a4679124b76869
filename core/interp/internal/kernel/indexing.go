package kernel

import (
	"slices"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/ir"
)

func gathering() family {
	return family{
		"Gather":          gather,
		"GatherElements":  func(c *Call) { c.rawResult(0).Take(c.in(0), elementOffsets(c, c.in(0), c.in(1), c.axis(0)), 1) },
		"GatherND":        gatherND,
		"Compress":        compress,
		"OneHot":          oneHot,
		"NonZero":         nonZero,
		"ReverseSequence": reverseSequence,
		"TensorScatter":   tensorScatter,
	}
}

func scattering[T tensor.Number]() family {
	return family{"Scatter": scatterElements[T], "ScatterElements": scatterElements[T], "ScatterND": scatterND[T]}
}

func gather(c *Call) {
	x, axis := c.in(0), c.axis(0)
	c.takeAlong(c.rawResult(0), x, axis, positions(c.in(1), x.Shape[axis]))
}

// positions returns a tensor of indices, counted from the front.
func positions(indices *tensor.Tensor, size int) []int {
	list := tensor.As[int](indices)
	for i, index := range list {
		list[i] = position("index", index, size)
	}
	return list
}

// takeAlong fills dst with the slices of x at the given places along an axis. A negative place
// leaves its slice as it is.
func (c *Call) takeAlong(dst, x *tensor.Tensor, axis int, places []int) *tensor.Tensor {
	outer, size, inner := around(x.Shape, axis)
	starts, taken := make([]int, len(places)), len(places)*inner
	for i, place := range places {
		starts[i] = place * inner
	}
	c.each(outer, taken+callCost, func(i int) { dst.Part(i*taken, taken).Take(x.Part(i*size*inner, size*inner), starts, inner) })
	return dst
}

// selected is takeAlong into a new tensor.
func (c *Call) selected(x *tensor.Tensor, axis int, places []int) *tensor.Tensor {
	return c.takeAlong(c.temp(x.Elem, resized(x.Shape, axis, len(places))...), x, axis, places)
}

// resized returns a copy of shape with another size for one axis.
func resized(shape []int, axis, size int) []int {
	shape = slices.Clone(shape)
	shape[axis] = size
	return shape
}

// elementOffsets returns the elements of x that indices point at along an axis.
func elementOffsets(c *Call, x, indices *tensor.Tensor, axis int) []int {
	c.require(indices.Rank() == x.Rank(), "the indices %v and the data %v differ in rank", indices.Type(), x.Type())
	for i, size := range indices.Shape {
		c.require(i == axis || size <= x.Shape[i], "the indices %v reach outside the data %v", indices.Type(), x.Type())
	}
	strides := tensor.Strides(x.Shape)
	list := offsets(indices.Shape, resized(strides, axis, 0))
	for i, index := range positions(indices, x.Shape[axis]) {
		list[i] += index * strides[axis]
	}
	return list
}

// coordinates turns count tuples of indices into offsets.
func coordinates(indices, shape, strides []int, count int) []int {
	list := make([]int, count)
	for i := range list {
		for axis, size := range shape {
			list[i] += position("index", indices[i*len(shape)+axis], size) * strides[axis]
		}
	}
	return list
}

// tupleOffsets returns the runs of input 0 that the tuples of input 1 point at.
func tupleOffsets(c *Call, batchAxes int) (starts []int, run int) {
	x, indices := c.in(0), c.in(1)
	last := indices.Rank() - 1
	end := batchAxes + indices.Shape[last]
	c.require(end <= x.Rank() && slices.Equal(x.Shape[:batchAxes], indices.Shape[:batchAxes]),
		"%v cannot index %v", indices.Type(), x.Type())
	starts = coordinates(tensor.As[int](indices), x.Shape[batchAxes:end], tensor.Strides(x.Shape)[batchAxes:],
		tensor.Count(indices.Shape[:last]))
	perBatch, batchSize := tensor.Count(indices.Shape[batchAxes:last]), tensor.Count(x.Shape[batchAxes:])
	for i := range starts {
		starts[i] += i / perBatch * batchSize
	}
	return starts, tensor.Count(x.Shape[end:])
}

func gatherND(c *Call) {
	starts, run := tupleOffsets(c, c.int("batch_dims", 0))
	c.rawResult(0).Take(c.in(0), starts, run)
}

func scatterElements[T tensor.Number](c *Call) {
	c.require(slices.Equal(c.in(1).Shape, c.in(2).Shape),
		"the indices %v and the updates %v differ in shape", c.in(1).Type(), c.in(2).Type())
	scatter[T](c, elementOffsets(c, c.in(0), c.in(1), c.axis(0)), 1)
}

func scatterND[T tensor.Number](c *Call) {
	starts, run := tupleOffsets(c, 0)
	scatter[T](c, starts, run)
}

func scatter[T tensor.Number](c *Call, starts []int, run int) {
	combine := choose(c, "reduction", "none", map[string]zipper[T, T, T]{
		"none": func(dst, _, updates []T) { copy(dst, updates) },
		"add":  add[T](), "mul": mul[T](), "max": greater[T](), "min": lesser[T](),
	})
	c.require(c.in(0).Elem != ir.Bool || c.Node.Text("reduction", "") != "add", "adding bools is not implemented")
	dst, updates := tensor.Values[T](c.broadcast(c.rawResult(0), c.in(0))), tensor.Values[T](c.in(2))
	c.require(len(updates) == len(starts)*run, "the updates %v do not match the indices %v", c.in(2).Type(), c.in(1).Type())
	for i, start := range starts {
		combine(dst[start:start+run], dst[start:start+run], updates[i*run:][:run])
	}
}

// scatterRuns copies the consecutive runs of src to the given offsets of dst.
func (c *Call) scatterRuns(dst, src *tensor.Tensor, starts []int, run int) {
	for i, start := range starts {
		dst.Part(start, run).Take(src, []int{i * run}, run)
	}
}

// tensorScatter writes each batch's update into a cache, from that batch's index on.
func tensorScatter(c *Call) {
	cache, update, axis := c.broadcast(c.rawResult(0), c.in(0)), c.in(1), c.axis(-2)
	circular := choose(c, "mode", "linear", map[string]bool{"linear": false, "circular": true})
	outer, size, inner := around(cache.Shape, axis)
	length, first := update.Shape[axis], tensor.As[int](c.optional(2))
	c.require(axis > 0 && slices.Equal(update.Shape, resized(cache.Shape, axis, length)),
		"%v cannot update %v", update.Type(), cache.Type())
	starts := make([]int, outer*length)
	for i := range starts {
		place := i % length
		if first != nil {
			place += first[i/(len(starts)/cache.Shape[0])]
		}
		if circular {
			place %= size
		}
		c.require(place >= 0 && place < size, "the update reaches position %d of %d", place, size)
		starts[i] = (i/length*size + place) * inner
	}
	c.scatterRuns(cache, update, starts, inner)
}

// trueAt lists the offsets of the elements that are not zero.
func trueAt(t *tensor.Tensor) (list []int) {
	for i, v := range tensor.As[float64](t) {
		if v != 0 {
			list = append(list, i)
		}
	}
	return list
}

// axisOrFlat returns the first input and the node's axis, or if it names none, the input as a vector.
func axisOrFlat(c *Call) (*tensor.Tensor, int) {
	if c.Node.Attr("axis") == nil {
		return c.in(0).Reshaped(c.in(0).Len()), 0
	}
	return c.in(0), c.axis(0)
}

func compress(c *Call) {
	x, axis := axisOrFlat(c)
	places := trueAt(c.in(1))
	c.require(len(places) == 0 || slices.Max(places) < x.Shape[axis], "the condition selects past the end of %v", x.Type())
	c.set(0, c.selected(x, axis, places))
}

func nonZero(c *Call) {
	x, found := c.in(0), trueAt(c.in(0))
	c.require(x.Rank() > 0, "runtimes disagree on the result for a scalar")
	out := tensor.Values[int64](c.set(0, c.temp(ir.Int64, x.Rank(), len(found))))
	for axis, stride := range tensor.Strides(x.Shape) {
		for i, offset := range found {
			out[axis*len(found)+i] = int64(offset / stride % x.Shape[axis])
		}
	}
}

func oneHot(c *Call) {
	y, values := c.rawResult(0), c.in(2)
	c.broadcast(y, values.Part(0))
	_, depth, inner := around(y.Shape, position("axis", c.int("axis", -1), y.Rank()))
	on := []int{1}
	for i, index := range tensor.As[int](c.in(0)) {
		if index >= -depth && index < depth {
			y.Part((i/inner*depth+position("index", index, depth))*inner+i%inner).Take(values, on, 1)
		}
	}
}

func reverseSequence(c *Call) {
	x, lengths := c.in(0), tensor.As[int](c.in(1))
	batchAxis, timeAxis := c.int("batch_axis", 1), c.int("time_axis", 0)
	c.require(batchAxis*timeAxis == 0 && batchAxis+timeAxis == 1, "batch_axis and time_axis must be 0 and 1")
	c.require(len(lengths) == x.Shape[batchAxis], "there are %d lengths for a batch of %d", len(lengths), x.Shape[batchAxis])
	y := c.broadcast(c.rawResult(0), x)
	for batch, length := range lengths {
		c.require(length >= 0 && length <= x.Shape[timeAxis], "the length %d is outside %v", length, x.Type())
		backwards := x.View().From(batchAxis, batch).From(timeAxis, length-1)
		backwards.Strides[timeAxis] *= -1
		c.copy(resized(resized(x.Shape, batchAxis, 1), timeAxis, length), y.View().From(batchAxis, batch), backwards)
	}
}

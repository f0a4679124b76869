package layers

import (
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/ir"
)

// dims reads a BlobShape.
func (l *layer) dims(p net.Params) []emit.Size {
	dims := p.Ints("dim")
	l.check(len(dims) == 0 || slices.Min(dims) > 0, p, "dim", "each dim must be above 0")
	return emit.Sizes(dims...)
}

func split(l *layer) {
	for range l.Tops {
		l.topLikeBottom(l.in[0])
	}
}

// joint reads the axis of a Concat or a Slice, which has an older name too.
func (l *layer) joint(p net.Params, older string) int {
	if p.Has(older) {
		twice := l.Flavour() == net.MyCaffe && p.Int("axis") == p.Int(older) // it writes both
		l.check(!p.Has("axis") || twice, p, older, "give axis or %s, but not both", older)
		return l.axis(p, older)
	}
	return l.axis(p, "axis")
}

func concat(l *layer) {
	axis := l.joint(l.Block("concat_param"), "concat_dim")
	_, shape := l.first()
	for _, x := range l.in[1:] {
		other := l.Shape(x)
		l.fit(len(other) == len(shape), "the bottoms differ in their number of axes")
		total := shape[axis].Add(other[axis])
		shape = l.same(emit.With(shape, axis, total), emit.With(other, axis, total),
			"the bottoms may differ only along the joined axis")
	}
	l.top(l.Concat(axis, l.in...), shape...)
}

func slice(l *layer) {
	x, shape := l.first()
	p := l.Block("slice_param")
	axis, points, parts := l.joint(p, "slice_dim"), p.Ints("slice_point"), int64(len(l.Tops))
	var sizes, lengths []emit.Size // as known now, and as the graph is told
	if len(points) == 0 {
		l.fit(shape[axis].Divides(parts), "axis %d does not divide into %d tops", axis, parts)
		sizes = repeated(shape[axis].Over(parts), int(parts))
	} else {
		l.check(len(points) == len(l.Tops)-1, p, "slice_point", "%d tops need %d slice points", parts, parts-1)
		var from int64
		for _, point := range points {
			l.check(point > from, p, "slice_point", "the slice points must rise from above 0")
			sizes, from = append(sizes, emit.Fixed(point-from)), point
		}
		sizes = append(sizes, shape[axis].Plus(-from))
		lengths = append(slices.Clone(sizes[:len(points)]), l.tail(x, axis)[0].Plus(-from))
	}
	pieces := []*ir.Value{x}
	if len(points) > 0 {
		pieces = l.Ops("Split", len(sizes), x, lengths, emit.Axis(axis))
	} else if parts > 1 {
		pieces = l.Ops("Split", len(sizes), x, emit.Axis(axis))
	}
	for i, piece := range pieces {
		l.top(piece, emit.With(shape, axis, sizes[i])...)
	}
}

func flatten(l *layer) {
	x, shape := l.first()
	p := l.Block("flatten_param")
	from, to := l.axis(p, "axis"), l.axis(p, "end_axis")+1
	l.fit(from <= to, "end_axis comes before axis")
	result := slices.Concat(shape[:from], []emit.Size{emit.Product(shape[from:to])}, shape[to:])
	if from == 1 && to == len(shape) {
		l.top(l.Op("Flatten", x), result...)
		return
	}
	l.top(l.Reshape(x, slices.Concat(repeated(emit.Keep, from), []emit.Size{emit.Rest}, l.tail(x, to))...), result...)
}

// tail returns x's dimensions from an axis on, as arguments of a Reshape.
func (l *layer) tail(x *ir.Value, from int) []emit.Size {
	shape := l.Shape(x)
	if from == 0 && len(shape) > 0 {
		shape[0] = l.Measure(x, 0, 1)
	}
	return shape[from:]
}

func reshape(l *layer) {
	x, shape := l.first()
	p := l.Block("reshape_param")
	from, axes := int(p.Int("axis")), int(p.Int("num_axes"))
	if from < 0 {
		from += len(shape) + 1
	}
	if axes == -1 {
		axes = len(shape) - from
	}
	l.fit(from >= 0 && axes >= 0 && from+axes <= len(shape), "axis and num_axes reach outside the bottom")
	dims := p.Block("shape").Ints("dim")
	inferred := slices.Index(dims, -1)
	sound := len(dims) == 0 || slices.Min(dims) >= -1 && !slices.Contains(dims[inferred+1:], -1)
	l.check(sound, p, "shape", "at most one dim may be -1, and none less")

	// The sizes that are copied cancel, so that the rest can be reckoned even if those are free.
	written, replaced, given := emit.Sizes(dims...), slices.Clone(shape[from:from+axes]), emit.Fixed(1)
	result := slices.Concat(shape[:from], written, shape[from+axes:])
	for i, dim := range dims {
		switch {
		case dim > 0:
			given = given.Times(dim)
		case dim == 0:
			l.fit(i < axes || from+i < len(shape) && shape[from+i].Known(), "dim 0 at place %d has no axis to copy", i)
			if result[from+i] = shape[from+i]; i < axes {
				replaced[i] = emit.Fixed(1)
			} else {
				given = given.Mul(shape[from+i])
			}
		}
	}
	if inferred >= 0 {
		result[from+inferred] = l.quotient(replaced, given.Size)
	} else {
		l.fit(!emit.Product(replaced).Differs(given), "the shape %v has another number of values than the bottom", dims)
	}
	l.top(l.Reshape(x, slices.Concat(repeated(emit.Keep, from), written, l.tail(x, from+axes))...), result...)
}

// quotient divides a product of sizes, and keeps the name of a free one that comes out unchanged.
func (l *layer) quotient(sizes []emit.Size, divisor int64) emit.Size {
	known := emit.Product(slices.DeleteFunc(slices.Clone(sizes), func(s emit.Size) bool { return !s.Known() }))
	free := emit.Product(slices.DeleteFunc(slices.Clone(sizes), emit.Size.Known))
	if known.Divides(divisor) {
		return free.Mul(known.Over(divisor))
	}
	l.fit(!free.Known(), "the bottom's values do not divide by %d, as the shape needs", divisor)
	return emit.Unknown("")
}

func permute(l *layer) { l.permuted(l.Block("permute_param"), "order") }

// transpose is the layer of the text-recognition forks.
func transpose(l *layer) {
	p := l.Block("transpose_param")
	l.fit(len(p.Ints("dim")) == len(l.in[0].Type.Shape), "Transpose needs a dim for each axis")
	l.permuted(p, "dim")
}

// permuted puts the axes that a field lists first, and the others after them.
func (l *layer) permuted(p net.Params, field string) {
	x, shape := l.first()
	var order []int64
	var result []emit.Size
	listed := p.Ints(field)
	for i, axis := range append(listed, emit.Span(0, len(shape))...) {
		l.fit(axis >= 0 && axis < int64(len(shape)), "there is no axis %d", axis)
		if slices.Contains(order, axis) {
			l.check(i >= len(listed), p, field, "axis %d is listed twice", axis)
			continue
		}
		order, result = append(order, axis), append(result, shape[axis])
	}
	if !slices.IsSorted(order) {
		x = l.Transpose(x, order...)
	}
	l.top(x, result...)
}

func reverse(l *layer) {
	l.refuse(l.Params, "reshape_param") // one fork takes the length of the sequence from it
	l.topLikeBottom(l.Reverse(l.in[0], l.axis(l.Block("reverse_param"), "axis")))
}

func tile(l *layer) {
	x, shape := l.first()
	p := l.Block("tile_param")
	axis, tiles := l.axis(p, "axis"), l.positive(p, "tiles")
	repeats := emit.With(repeated(emit.Fixed(1), len(shape)), axis, emit.Fixed(tiles))
	l.top(l.Op("Tile", x, repeats), emit.With(shape, axis, shape[axis].Times(tiles))...)
}

func crop(l *layer) {
	x, shape := l.first()
	like, p := l.Shape(l.in[1]), l.Block("crop_param")
	l.fit(len(like) == len(shape), "the bottoms differ in their number of axes")
	axis, offsets := l.axis(p, "axis"), p.Ints("offset")
	if len(offsets) <= 1 {
		offsets = repeated(append(offsets, 0)[0], len(shape)-axis)
	}
	l.fit(len(offsets) == len(shape)-axis, "there are %d offsets for %d axes", len(offsets), len(shape)-axis)
	ends := l.tail(l.in[1], axis)
	for i, offset := range offsets {
		l.fit(!like[axis+i].Known() || !shape[axis+i].Below(like[axis+i].Size+offset), "axis %d is too short for offset %d",
			axis+i, offset)
		ends[i] = ends[i].Plus(offset)
	}
	if last := len(shape) - 1; !l.Has("crop_param") && like[last].Known() && like[last].Below(shape[last].Size-1) {
		l.caveat("if the net is from such a fork, write its offset in crop_param",
			"it has no crop_param, so it keeps the top left corner as BVLC Caffe does, whereas early FCN forks derive an offset")
	}
	l.top(l.Op("Slice", x, offsets, ends, emit.Span(axis, len(shape))), append(shape[:axis], like[axis:]...)...)
}

// cropCenter is waifu2x's, which takes a margin off both ends of each axis.
func cropCenter(l *layer) {
	margins := l.Block("crop_center_param").Ints("crop_size")
	x, shape := l.first()
	l.fit(len(margins) == len(shape), "CropCenter needs a crop_size for each axis")
	y, shape := l.trimmed(x, shape, margins, margins)
	l.top(y, shape...)
}

// trimmed takes margins off the start and the end of each axis.
func (l *layer) trimmed(x *ir.Value, shape []emit.Size, before, after []int64) (*ir.Value, []emit.Size) {
	var starts, ends, axes []int64
	for axis := range shape {
		if before[axis] == 0 && after[axis] == 0 {
			continue
		}
		end := -after[axis]
		if end == 0 {
			end = emit.Huge
		}
		starts, ends, axes = append(starts, before[axis]), append(ends, end), append(axes, int64(axis))
		shape = emit.With(shape, axis, shape[axis].Plus(-before[axis]-after[axis]))
	}
	if len(axes) > 0 {
		x = l.Op("Slice", x, starts, ends, axes)
	}
	return x, shape
}

func batchReindex(l *layer) {
	x, shape := l.first()
	places := l.Shape(l.in[1])
	l.fit(len(shape) > 0 && len(places) == 1, "the second bottom must be a vector of places in the first")
	l.top(l.Op("Gather", x, l.Cast(l.in[1], ir.Int64)), emit.With(shape, 0, places[0])...)
}

// filter keeps the items of each bottom for which the last bottom is not 0.
func filter(l *layer) {
	l.need(len(l.Tops) == len(l.in)-1, "Filter needs a top for each bottom but the last")
	selector := l.Shape(l.in[len(l.Tops)])
	l.fit(len(selector) > 0 && !emit.Product(selector[1:]).Differs(emit.Fixed(1)),
		"the last bottom must have one value for each item")
	kept := l.Cast(l.Reshape(l.in[len(l.Tops)], emit.Rest), ir.Bool)
	for _, x := range l.in[:len(l.Tops)] {
		shape := l.Shape(x)
		l.fit(len(shape) > 0 && !shape[0].Differs(selector[0]), "the bottoms differ in their number of items")
		l.top(l.Op("Compress", x, kept, emit.Axis(0)), emit.With(shape, 0, emit.Unknown(""))...)
	}
}

func shuffleChannel(l *layer) {
	_, c, h, w := l.image(0)
	groups := l.positive(l.Block("shuffle_channel_param"), "group")
	l.fit(c.Divides(groups), "the channels do not divide into %d groups", groups)
	grouped := l.Reshape(l.in[0], emit.Keep, emit.Fixed(groups), c.Over(groups), h, w)
	l.topLikeBottom(l.Reshape(l.Transpose(grouped, 0, 2, 1, 3, 4), emit.Keep, c, h, w))
}

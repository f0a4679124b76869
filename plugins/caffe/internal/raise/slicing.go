package raise

import (
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

const (
	// maxPieces bounds the bottoms or tops of a layer that stands in for another.
	maxPieces = 256
	// maxCropKernel bounds the work of the pooling that gives a Crop its shape.
	maxCropKernel = 25
)

// cut returns consecutive pieces of x, of sizes that add up to the axis's.
func (n *node) cut(x *blob, axis int, sizes ...int64) []*blob {
	if len(sizes) == 1 {
		return []*blob{x}
	}
	var dims [][]int64
	var points []int64
	var end int64
	for _, size := range sizes {
		dims, points, end = append(dims, with(x.dims, axis, size)), append(points, end), end+size
	}
	fields := append([]*prototxt.Field{whole("axis", axis, 1)}, list("slice_point", points[1:]...)...)
	return n.addMany("Slice", dims, param("slice", fields...), x)
}

// part returns count elements of an axis, from start on.
func (n *node) part(x *blob, axis int, start, count int64) *blob {
	sizes := slices.DeleteFunc([]int64{start, count, x.dims[axis] - start - count}, func(size int64) bool { return size == 0 })
	return n.cut(x, axis, sizes...)[min(start, 1)]
}

// crop returns the box of a shape that starts at some places.
func (n *node) crop(x *blob, starts, dims []int64) *blob {
	if len(dims) == 4 && slices.Equal(dims[:2], x.dims[:2]) && !slices.Equal(dims, x.dims) && n.can("Crop", "Pooling") {
		// Crop takes its shape from a blob. A small pooling makes one, and leaves no pieces to silence.
		var runs [2]run
		for i := range runs {
			runs[i] = run{kernel: x.dims[2+i] - dims[2+i] + 1, stride: 1, count: dims[2+i]}
		}
		if runs[0].kernel*runs[1].kernel <= maxCropKernel || !n.can("Slice", "Silence") {
			like := n.pooling("MAX", x, runs, nil)
			like.layer.role = "crop_size"
			return n.add("Crop", dims, param("crop", perAxis("offset", "", starts[2:], 0)...), x, like)
		}
	}
	for axis, size := range dims {
		x = n.part(x, axis, starts[axis], size)
	}
	return x
}

// strided returns count elements of an axis, step apart.
func (n *node) strided(x *blob, axis int, start, step, count int64) *blob {
	if step == 1 || count == 1 {
		return n.part(x, axis, start, count)
	}
	// The elements are one column of a table whose rows are a step long.
	if step > 0 {
		column := max(0, start+count*step-x.dims[axis])
		if column > start {
			return n.concat(axis, n.strided(x, axis, start, step, count-1), n.part(x, axis, start+(count-1)*step, 1))
		}
		table := n.reshape(n.part(x, axis, start-column, count*step), product(x.dims[:axis]), count, step, product(x.dims[axis+1:]))
		return n.reshape(n.part(table, 2, column, 1), with(x.dims, axis, count)...)
	}
	n.need(count <= maxPieces, "stock Caffe would need over %d slices to reverse an axis", maxPieces)
	places := make([]int64, count)
	for i := range places {
		places[i] = start + int64(i)*step
	}
	return n.pick(x, axis, places)
}

// pick returns the elements of an axis at some places, by cutting it and joining the pieces anew.
func (n *node) pick(x *blob, axis int, places []int64) *blob {
	bounds := []int64{0, x.dims[axis]}
	for i, place := range places {
		if i == 0 || place != places[i-1]+1 {
			bounds = append(bounds, place)
		}
		if i == len(places)-1 || places[i+1] != place+1 {
			bounds = append(bounds, place+1)
		}
	}
	n.need(len(bounds) <= 2*maxPieces+2, "stock Caffe would need over %d slices for it", maxPieces)
	slices.Sort(bounds)
	bounds = slices.Compact(bounds)
	sizes := make([]int64, len(bounds)-1)
	for i := range sizes {
		sizes[i] = bounds[i+1] - bounds[i]
	}
	pieces := n.cut(x, axis, sizes...)
	var parts []*blob
	for len(places) > 0 {
		i, _ := slices.BinarySearch(bounds, places[0])
		parts, places = append(parts, pieces[i]), places[sizes[i]:]
	}
	return n.concat(axis, parts...)
}

func slice(n *node) {
	ranges, err := ops.Ranges(n.facts())
	n.must(err)
	x := n.in(0)
	starts := make([]int64, len(ranges))
	for axis, r := range ranges {
		if r.Step == 1 {
			starts[axis] = r.Start
		} else {
			x = n.strided(x, axis, r.Start, r.Step, r.Count.Size)
		}
	}
	n.give(n.crop(x, starts, n.outDims()))
}

func split(n *node) {
	axis := n.axis(0)
	var sizes []int64
	var outputs []*ir.Value
	for _, v := range n.Outputs() {
		dims, fixed := n.known.Of(v).Type.Dims()
		n.need(fixed, "the size of one of its parts is not known")
		if dims[axis] > 0 {
			sizes, outputs = append(sizes, dims[axis]), append(outputs, v)
		}
	}
	for i, piece := range n.cut(n.in(0), axis, sizes...) {
		n.giveAs(outputs[i], piece)
	}
}

func gather(n *node) {
	indices := n.known.Of(n.Input(1))
	if t := indices.Const; t != nil && t.Ref != nil && t.Count() <= maxMatrix {
		data, err := n.store.Bytes(t)
		n.must(err)
		indices = ops.Constant(&ir.Tensor{Elem: t.Elem, Dims: t.Dims, Raw: data})
	}
	given, ok := indices.Ints()
	n.need(ok, "Caffe needs its indices to be constant")
	x, axis, places := n.in(0), n.axis(0), slices.Clone(given)
	for i, place := range places {
		n.need(place >= -x.dims[axis] && place < x.dims[axis], "its index %d is out of range", place)
		places[i] = (place + x.dims[axis]) % x.dims[axis]
	}
	n.give(n.pick(x, axis, places))
}

// borders give the place that a place outside an axis of some size is copied from.
var borders = map[string]func(place, size int64) int64{
	"edge": func(place, size int64) int64 { return min(max(place, 0), size-1) },
	"wrap": func(place, size int64) int64 { return (place%size + size) % size },
	"reflect": func(place, size int64) int64 {
		period := max(2*size-2, 1)
		place = max(place, -place) % period
		return min(place, period-place)
	},
}

func pad(n *node) {
	pads, err := ops.Pads(n.facts())
	n.must(err)
	x, mode := n.in(0), n.Text("mode", "constant")
	before, after := pads[:len(x.dims)], pads[len(x.dims):]
	if mode == "constant" {
		n.give(n.padded(x, before, after, n.scalar(2, n.Float("value", 0))))
		return
	}
	n.need(borders[mode] != nil, "it has the unknown mode %q", mode)
	x = n.trimmed(x, before, after)
	for axis, size := range x.dims {
		if before[axis] <= 0 && after[axis] <= 0 {
			continue
		}
		n.need(n.outDims()[axis] <= maxMatrix, "axis %d is too long to pad by %s", axis, mode)
		places := make([]int64, n.outDims()[axis])
		for i := range places {
			places[i] = borders[mode](int64(i)-max(before[axis], 0), size)
		}
		x = n.pick(x, axis, places)
	}
	n.give(x)
}

func (n *node) padsWithZeros(source *ir.Node) bool {
	value, known := n.known.Of(source.Input(2)).Floats()
	return source.Text("mode", "constant") == "constant" && source.Float("value", 0) == 0 && (source.Input(2) == nil || known && all(value, 0))
}

// trimmed applies the pads that are negative.
func (n *node) trimmed(x *blob, before, after []int64) *blob {
	starts, dims := make([]int64, len(x.dims)), slices.Clone(x.dims)
	for axis := range dims {
		starts[axis] = max(-before[axis], 0)
		dims[axis] -= starts[axis] + max(-after[axis], 0)
		n.need(dims[axis] > 0, "its padding leaves nothing of axis %d", axis)
	}
	return n.crop(x, starts, dims)
}

// padded adds a value at the ends of each axis, or takes elements off where a pad is negative.
func (n *node) padded(x *blob, before, after []int64, value float32) *blob {
	if len(x.dims) == 4 && value == 0 && all(before[:2], 0) && all(after[:2], 0) && n.can("Convolution") {
		// A convolution that copies each channel has a pad of its own.
		pad := []int64{max(before[2], after[2], 0), max(before[3], after[3], 0)}
		if !all(pad, 0) {
			x = n.convolve(x, filter{kernels: filled(1, x.dims[1], 1, 1, 1), group: x.dims[1], pad: pad})
		}
		return n.trimmed(x, []int64{0, 0, before[2] - pad[0], before[3] - pad[1]}, []int64{0, 0, after[2] - pad[0], after[3] - pad[1]})
	}
	for axis := range x.dims {
		if before[axis] <= 0 && after[axis] <= 0 {
			continue
		}
		unit, parts := n.constantLike(n.part(x, axis, 0, 1), value), []*blob{x}
		if before[axis] > 0 {
			parts = []*blob{n.tile(unit, axis, before[axis]), x}
		}
		if after[axis] > 0 {
			parts = append(parts, n.tile(unit, axis, after[axis]))
		}
		x = n.concat(axis, parts...)
	}
	return n.trimmed(x, before, after)
}

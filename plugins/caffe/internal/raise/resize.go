package raise

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// maxMatrix bounds the weights with which one axis is resampled, and the places along it.
const maxMatrix = 1 << 24

// coordinates map a place in the output to one in the input. They compute in float32, as ONNX
// Runtime does, since rounding decides ties.
var coordinates = map[string]func(place, scale, in, out float32) float32{
	"asymmetric":           func(place, scale, _, _ float32) float32 { return place / scale },
	"half_pixel":           halfPixel,
	"tf_half_pixel_for_nn": func(place, scale, _, _ float32) float32 { return (place + 0.5) / scale },
	"align_corners":        func(place, _, in, out float32) float32 { return place * (in - 1) / max(out-1, 1) },
	"pytorch_half_pixel": func(place, scale, in, out float32) float32 {
		return min(out-1, 1) * halfPixel(place, scale, in, out)
	},
	"half_pixel_symmetric": func(place, scale, in, out float32) float32 {
		return in/2*(1-out/(scale*in)) + halfPixel(place, scale, in, out)
	},
}

func halfPixel(place, scale, _, _ float32) float32 { return (place+0.5)/scale - 0.5 }

var roundings = map[string]func(float64) float64{
	"floor": math.Floor, "ceil": math.Ceil,
	"round_prefer_floor": func(v float64) float64 { return math.Ceil(v - 0.5) },
	"round_prefer_ceil":  func(v float64) float64 { return math.Floor(v + 0.5) },
}

func resize(n *node) {
	x, dims, mode := n.in(0), n.outDims(), n.Text("mode", "nearest")
	n.need(slices.Contains([]string{"nearest", "linear", "bilinear"}, mode), "Caffe resizes only by nearest or linear, not %s", mode)
	n.need(n.Int("antialias", 0) == 0, "Caffe resizes without antialiasing")
	scalings, err := ops.Scalings(n.facts())
	n.must(err)
	corners := n.Text("coordinate_transformation_mode", "") == "align_corners"
	for axis, s := range scalings {
		if exact := s.Scale * float64(x.dims[axis]); corners && math.Abs(exact-float64(s.Output.Size)) > 1e-6*exact {
			n.refuse("export it with sizes in place of scales", "runtimes differ on align_corners for the fractional size %.4g", exact)
		}
	}
	planar := len(dims) == 4 && slices.Equal(dims[:2], x.dims[:2])
	if mode != "nearest" && planar && corners && n.can("Interp") {
		n.give(n.add("Interp", dims, param("interp", prototxt.NewInt("height", dims[2]), prototxt.NewInt("width", dims[3])), x))
		return
	}
	sources := n.sources(x, scalings, mode == "nearest")
	if planar && repeatsEach(sources[0], dims[0]) && repeatsEach(sources[1], dims[1]) &&
		repeatsEach(sources[2], x.dims[2]) && repeatsEach(sources[3], x.dims[3]) {
		x = n.enlarge(x, dims)
		sources = nil
	}
	for axis, places := range sources {
		if repeatsEach(places, x.dims[axis]) {
			x = n.repeatEach(x, axis, dims[axis]/x.dims[axis])
		} else {
			x = n.mixed(x, axis, n.interpolation(places, x.dims[axis]))
		}
	}
	n.give(x)
}

// sources returns, for each axis, where in the input each place of the output lies.
func (n *node) sources(x *blob, scalings []ops.Scaling, nearest bool) [][]float32 {
	transformation := n.Text("coordinate_transformation_mode", "half_pixel")
	locate, round := coordinates[transformation], roundings[n.Text("nearest_mode", "round_prefer_floor")]
	n.need(locate != nil && round != nil, "Caffe cannot resize with %s", transformation)
	sources := make([][]float32, len(scalings))
	for axis, s := range scalings {
		if n.opset() < 11 {
			locate, round = coordinates["asymmetric"], roundings[map[bool]string{true: "ceil", false: "floor"}[s.Scale < 1]]
		}
		n.need(s.Output.Size <= maxMatrix, "axis %d is too long to resize", axis)
		for i := range s.Output.Size {
			place := float32(i)
			if s.Scale != 1 {
				place = locate(place, float32(s.Scale), float32(x.dims[axis]), float32(s.Output.Size))
			}
			if nearest {
				place = float32(round(float64(place)))
			}
			sources[axis] = append(sources[axis], min(max(place, 0), float32(x.dims[axis]-1)))
		}
	}
	return sources
}

// repeatsEach reports whether places take each of size elements in turn, equally often.
func repeatsEach(places []float32, size int64) bool {
	times := len(places) / int(size)
	for i, place := range places {
		if times == 0 || place != float32(i/times) {
			return false
		}
	}
	return len(places)%int(size) == 0
}

// enlarge repeats each pixel of x until it has a shape.
func (n *node) enlarge(x *blob, dims []int64) *blob {
	rows, columns := dims[2]/x.dims[2], dims[3]/x.dims[3]
	switch {
	case rows == 1 && columns == 1:
		return x
	case rows == columns && n.can("Upsample"):
		return n.add("Upsample", dims, param("upsample", prototxt.NewInt("scale", rows)), x)
	case n.can("Deconvolution"):
		return n.deconvolve(x, filter{kernels: filled(1, dims[1], 1, rows, columns), group: dims[1], stride: []int64{rows, columns}})
	}
	return n.repeatEach(n.repeatEach(x, 3, columns), 2, rows)
}

func (n *node) repeatEach(x *blob, axis int, times int64) *blob {
	if times == 1 {
		return x
	}
	rows := n.reshape(x, append(slices.Clone(x.dims[:axis+1]), product(x.dims[axis+1:]))...)
	return n.reshape(n.tile(rows, axis+1, times), with(x.dims, axis, x.dims[axis]*times)...)
}

// interpolation returns the matrix that blends the two elements round each place.
func (n *node) interpolation(places []float32, size int64) *ir.Tensor {
	dims := []int64{int64(len(places)), size}
	n.need(product(dims) <= maxMatrix, "resampling %d places to %d needs too large a matrix", size, len(places))
	weights := make([]float32, product(dims))
	for i, place := range places {
		row, left := weights[int64(i)*size:], int(place)
		if row[left] = 1 - (place - float32(left)); place > float32(left) {
			row[left+1] = place - float32(left)
		}
	}
	return ir.NewTensor(dims, weights)
}

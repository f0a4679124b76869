package kernel

import (
	"math"

	"github.com/pipeline/pipeline/core/interp/internal/gemm"
	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/ops"
)

func resizing[T tensor.Number]() family { return family{"Resize": resize[T], "Upsample": resize[T]} }

// stretch is what a Resize does to one axis. Coordinates are float32, as in runtimes, so that the
// nearest element is the same one where a coordinate falls on a boundary.
type stretch struct {
	from, to, scale float32
	start, end      float32 // of the region of interest
}

// length is the output's before it is rounded to a size.
func (s stretch) length() float32 {
	if exact := s.from * s.scale; math.Abs(float64(exact/s.to-1)) > 1e-6 {
		return exact
	}
	return s.to
}

func (s stretch) halfPixel(x float32) float32 { return (x+0.5)/s.scale - 0.5 }

func (s stretch) alignCorners(x float32) float32 {
	if s.to == 1 {
		return 0
	}
	return x * (s.from - 1) / (s.length() - 1)
}

func (s stretch) crop(x float32) float32 {
	if s.to == 1 {
		return (s.start + s.end) / 2 * (s.from - 1)
	}
	return s.start*(s.from-1) + x*(s.end-s.start)*(s.from-1)/(s.length()-1)
}

const cropMode = "tf_crop_and_resize"

// sourceCoordinates says where in the input each element of the output lies, by mode.
func sourceCoordinates() map[string]func(s stretch, x float32) float32 {
	return map[string]func(s stretch, x float32) float32{
		"half_pixel":           stretch.halfPixel,
		"align_corners":        stretch.alignCorners,
		cropMode:               stretch.crop,
		"asymmetric":           func(s stretch, x float32) float32 { return x / s.scale },
		"tf_half_pixel_for_nn": func(s stretch, x float32) float32 { return (x + 0.5) / s.scale },
		"half_pixel_symmetric": func(s stretch, x float32) float32 { return s.from/2*(1-s.to/s.length()) + s.halfPixel(x) },
		"pytorch_half_pixel":   func(s stretch, x float32) float32 { return s.halfPixel(x) * float32(truth(s.to > 1)) },
	}
}

// resize works on one axis at a time, which every mode allows.
func resize[T tensor.Number](c *Call) {
	x, shape, mode := c.in(0), c.shape(0), c.Node.Text("coordinate_transformation_mode", "half_pixel")
	if c.opset < 11 {
		mode = "asymmetric"
	}
	source := pick("coordinate_transformation_mode", mode, sourceCoordinates())
	nearest := c.Node.Text("mode", "nearest") == "nearest"
	c.require(nearest || x.Elem.IsFloat(), "only nearest is implemented for integers, since runtimes round them differently")
	beyond := make([][]int, len(shape))
	for axis, s := range stretches(c, mode == cropMode) {
		if s.scale == 1 && s.start == 0 && s.end == 1 {
			continue
		}
		c.require(s.from > 0 || s.to == 0, "axis %d is empty", axis)
		places := scratch[float64](c, shape[axis])
		for i := range places {
			if places[i] = float64(source(s, float32(i))); mode == cropMode && !(places[i] >= 0 && places[i] <= float64(s.from-1)) {
				places[i], beyond[axis] = 0, append(beyond[axis], i)
			}
		}
		if nearest {
			x = c.selected(x, axis, nearestIndices(c, s, places))
		} else {
			x = interpolate[T](c, x, axis, places, newFilter(c, s))
		}
	}
	y, filler := c.broadcast(c.rawResult(0), x), tensor.Of(x.Elem, nil, []T{T(c.float("extrapolation_value", 0))})
	for axis, list := range beyond {
		for _, i := range list {
			c.copy(resized(shape, axis, 1), y.View().From(axis, i), tensor.View{Of: filler, Strides: make([]int, len(shape))})
		}
	}
}

func stretches(c *Call, crops bool) []stretch {
	x := c.in(0)
	list := make([]stretch, x.Rank())
	for axis, s := range resolved(c, ops.Scalings) {
		list[axis] = stretch{from: float32(x.Shape[axis]), to: float32(s.Output.Size), scale: float32(s.Scale), end: 1}
	}
	if !crops {
		return list
	}
	region, axes := tensor.As[float32](c.optional(1)), c.ints("axes")
	if len(axes) == 0 {
		axes = span(0, x.Rank())
	}
	c.require(len(region) == 2*len(axes), "roi has %d values, for %d axes", len(region), len(axes))
	for i, axis := range axes {
		s := &list[position("axis", axis, x.Rank())]
		s.start, s.end = region[i], region[len(axes)+i]
	}
	return list
}

func nearestIndices(c *Call, s stretch, places []float64) []int {
	mode := c.Node.Text("nearest_mode", "round_prefer_floor")
	if c.opset < 11 {
		mode = map[bool]string{true: "ceil", false: "floor"}[s.scale < 1]
	}
	round := pick("nearest_mode", mode, map[string]func(float64) float64{
		"floor": math.Floor, "ceil": math.Ceil,
		"round_prefer_floor": func(x float64) float64 { return math.Ceil(x - 0.5) },
		"round_prefer_ceil":  func(x float64) float64 { return math.Floor(x + 0.5) },
	})
	indices := make([]int, len(places))
	for i, place := range places {
		indices[i] = clampIndex(int(round(place)), int(s.from))
	}
	return indices
}

// filter weighs an element by its distance from the place that is sampled.
type filter struct {
	weight func(distance float64) float64
	reach  int // the weight is 0 from this distance on
}

func linearFilter() filter { return filter{func(d float64) float64 { return max(1-d, 0) }, 1} }

func cubicFilter(a float64) filter {
	return filter{func(d float64) float64 {
		if d <= 1 {
			return ((a+2)*d-(a+3))*d*d + 1
		}
		d = min(d, 2)
		return a * (((d-5)*d+8)*d - 4)
	}, 2}
}

func newFilter(c *Call, s stretch) filter {
	f := choose(c, "mode", "", map[string]filter{"linear": linearFilter(), "cubic": cubicFilter(c.float("cubic_coeff_a", -0.75))})
	if scale := float64(s.scale); c.flag("antialias") && s.to > 0 && scale < 1 {
		return filter{func(d float64) float64 { return f.weight(d * scale) }, int(math.Ceil(float64(f.reach) / scale))}
	}
	return f
}

// interpolate samples x at the given places along an axis.
func interpolate[T tensor.Number](c *Call, x *tensor.Tensor, axis int, places []float64, f filter) *tensor.Tensor {
	outer, size, inner := around(x.Shape, axis)
	taps, excludes := 2*f.reach, c.flag("exclude_outside")
	indices, weights := scratch[int64](c, len(places), taps), scratch[float64](c, len(places), taps)
	for i, place := range places {
		for j := range taps {
			near := int(math.Floor(place)) - f.reach + 1 + j
			if indices[i*taps+j] = int64(clampIndex(near, size)); !excludes || near >= 0 && near < size {
				weights[i*taps+j] = f.weight(math.Abs(float64(near) - place))
			}
		}
		own := weights[i*taps:][:taps]
		affine(own, own, 1/sum(own), 0)
	}
	y := c.zeros(x.Elem, resized(x.Shape, axis, len(places))...)
	src, dst := tensor.Values[T](x), tensor.Values[T](y)
	c.each(outer, len(weights)*inner, func(block int) {
		from, to := src[block*size*inner:], dst[block*len(places)*inner:]
		for i := range places {
			for j := i * taps; j < (i+1)*taps; j++ {
				if inner == 1 {
					to[i] += T(weights[j]) * from[indices[j]]
				} else {
					gemm.AddScaled(to[i*inner:][:inner], T(weights[j]), from[int(indices[j])*inner:][:inner])
				}
			}
		}
	})
	return y
}

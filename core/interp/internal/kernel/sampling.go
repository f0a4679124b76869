package kernel

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/ops"
)

func sampling[T tensor.Float]() family {
	return family{"GridSample": gridSample[T], "AffineGrid": affineGrid[T], "DeformConv": deformConv[T]}
}

// term is one element of a plane, and its weight in a sample.
type term struct {
	offset int
	weight float64
}

// sampler reads planes between their elements, in any number of dimensions.
type sampler struct {
	shape  []int
	filter filter                // has no weight if the nearest element is taken
	inside func(i, size int) int // moves an index into the plane; nil if all outside it is 0
}

// terms returns what makes up the sample at a point, reusing the memory of terms.
func (s *sampler) terms(terms []term, point []float64) []term {
	terms = append(terms[:0], term{0, 1})
	for axis, size := range s.shape {
		// Clamping keeps infinite coordinates within the integers.
		place, count := min(max(point[axis], -tensor.MaxElements), tensor.MaxElements), len(terms)
		first, taps := int(math.Floor(place))-s.filter.reach+1, 2*s.filter.reach
		if s.filter.weight == nil {
			first, taps = int(math.RoundToEven(place)), 1
		}
		for tap := range taps {
			near, weight := first+tap, 1.0
			if s.filter.weight != nil {
				weight = s.filter.weight(math.Abs(float64(near) - place))
			}
			if s.inside != nil {
				near = s.inside(near, size)
			} else if near < 0 || near >= size {
				continue
			}
			for _, t := range terms[:count] {
				terms = append(terms, term{t.offset*size + near, t.weight * weight})
			}
		}
		terms = slices.Delete(terms, 0, count)
	}
	return terms
}

func sample[T tensor.Float](plane []T, terms []term) (value T) {
	for _, t := range terms {
		value += T(t.weight) * plane[t.offset]
	}
	return value
}

// mirror reflects a coordinate into the plane, about its first and last elements' centres, or about
// their outer edges.
func mirror(x float64, size int, aboutCentres bool) float64 {
	low, width := -0.5, float64(size)
	if aboutCentres {
		low, width = 0, max(width-1, math.SmallestNonzeroFloat32)
	}
	return low + math.Abs(math.Remainder(x-low, 2*width))
}

func gridSample[T tensor.Float](c *Call) {
	const mostAxes = 4 // a cubic sample has 4 to this power terms
	x, grid, y, aligned := c.in(0), tensor.As[float64](c.in(1)), c.rawResult(0), c.flag("align_corners")
	c.require(x.Rank()-2 <= mostAxes, "sampling in more than %d dimensions is not implemented", mostAxes)
	s := sampler{shape: x.Shape[2:]}
	s.filter = choose(c, "mode", "linear", map[string]filter{
		"nearest": {}, "linear": linearFilter(), "bilinear": linearFilter(), "cubic": cubicFilter(-0.75),
		"bicubic": cubicFilter(-0.75),
	})
	s.inside = choose(c, "padding_mode", "zeros", map[string]func(i, size int) int{
		"zeros": nil, "border": clampIndex,
		"reflection": func(i, size int) int { return int(math.Round(mirror(float64(i), size, aligned))) },
	})
	channels, inputs, outputs := x.Shape[1], tensor.Count(s.shape), tensor.Count(y.Shape[2:])
	src, dst := tensor.Values[T](x), tensor.Values[T](y)
	c.parallel(x.Shape[0]*outputs, 32+channels*callCost, func(lo, hi int) {
		var terms []term
		point := make([]float64, len(s.shape))
		for i := lo; i < hi; i++ {
			for axis, size := range s.shape {
				// The grid lists the last axis first, and runs from -1 to 1.
				unit := T(grid[(i+1)*len(point)-1-axis]) + 1
				if point[axis] = float64((unit*T(size) - 1) / 2); aligned {
					point[axis] = float64(unit / 2 * T(size-1))
				}
			}
			terms = s.terms(terms, point)
			for plane := i / outputs * channels; plane < (i/outputs+1)*channels; plane++ {
				dst[plane*outputs+i%outputs] = sample(src[plane*inputs:], terms)
			}
		}
	})
}

func affineGrid[T tensor.Float](c *Call) {
	theta, y, aligned := c.in(0), c.rawResult(0), c.flag("align_corners")
	shape := y.Shape[1 : y.Rank()-1]
	rank, count := len(shape), tensor.Count(shape)
	c.require(slices.Equal(theta.Shape, []int{y.Shape[0], rank, rank + 1}), "theta is %v, for a grid of %v", theta.Type(), y.Type())
	// Each point is its coordinates from -1 to 1, last axis first, and then 1.
	points := c.fillWithOnes(c.temp(y.Elem, count, rank+1))
	for axis, stride := range tensor.Strides(shape) {
		size := T(shape[axis])
		c.each(count, callCost, func(i int) {
			index := T(i / stride % shape[axis])
			coordinate := (2*index+1)/size - 1
			if aligned {
				coordinate = 2*index/max(size-1, 1) - 1
			}
			tensor.Values[T](points)[i*(rank+1)+rank-1-axis] = coordinate
		})
	}
	matMul[T](c, y.Reshaped(y.Shape[0], count, rank), points, c.transposed(theta, []int{0, 2, 1}))
}

// deformConv samples, for one image at a time, what each tap reads, and multiplies the weights by that.
func deformConv[T tensor.Float](c *Call) {
	x, w, y, windows := c.in(0), c.in(1), c.rawResult(0), resolved(c, ops.Windows)
	groups, offsetGroups, rank := c.int("group", 1), c.int("offset_group", 1), len(windows)
	channels, taps, inputs, outputs := x.Shape[1], tensor.Count(w.Shape[2:]), tensor.Count(x.Shape[2:]), tensor.Count(y.Shape[2:])
	c.require(rank <= 3 && offsetGroups > 0 && channels%offsetGroups == 0,
		"offset_group %d does not suit %v", offsetGroups, x.Type())
	c.require(slices.Equal(c.in(2).Shape, resized(y.Shape, 1, offsetGroups*taps*rank)),
		"the offsets %v do not suit %v", c.in(2).Type(), y.Type())
	s, share := sampler{shape: x.Shape[2:], filter: linearFilter()}, channels/offsetGroups
	columns := c.temp(x.Elem, groups, channels/groups*taps, outputs)
	tapStrides, outputStrides, mask := tensor.Strides(w.Shape[2:]), tensor.Strides(y.Shape[2:]), tensor.Values[T](c.optional(4))
	c.require(mask == nil || len(mask)*rank == c.in(2).Len(), "the mask does not suit the offsets")
	for image := range x.Shape[0] {
		src, shifts, dst := tensor.Values[T](slab(x, image)), tensor.Values[T](slab(c.in(2), image)), tensor.Values[T](columns)
		c.each(offsetGroups*taps, outputs*share*callCost, func(row int) {
			var terms []term
			tap, point := row%taps, make([]float64, rank)
			for i := range outputs {
				for axis, win := range windows {
					start := int64(i/outputStrides[axis])%win.Output.Size*win.Stride - win.PadBegin
					within := int64(tap/tapStrides[axis]) % win.Kernel * win.Dilation
					point[axis] = float64(start+within) + float64(shifts[(row*rank+axis)*outputs+i])
				}
				terms = s.terms(terms, point)
				gain := at(mask, (image*offsetGroups*taps+row)*outputs+i, 1)
				for channel := row / taps * share; channel < (row/taps+1)*share; channel++ {
					dst[(channel*taps+tap)*outputs+i] = gain * sample(src[channel*inputs:], terms)
				}
			}
		})
		filters := w.Shape[0] / groups
		matMul[T](c, slab(y, image).Reshaped(groups, filters, outputs), w.Reshaped(groups, filters, columns.Shape[1]), columns)
	}
	if bias := c.optional(3); bias != nil {
		zip(c, y, y, onAxis(bias, 1, y.Rank()), add[T]())
	}
}

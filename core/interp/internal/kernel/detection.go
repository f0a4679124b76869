package kernel

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
)

func detection[T tensor.Float]() family {
	return family{"NonMaxSuppression": nonMaxSuppression, "MaxRoiPool": maxRoiPool[T], "RoiAlign": roiAlign[T]}
}

// box has its corners in order.
type box struct{ top, left, bottom, right float32 }

func (b box) area() float32 { return (b.bottom - b.top) * (b.right - b.left) }

// overlap is the intersection over the union.
func (b box) overlap(other box) float32 {
	shared := box{max(b.top, other.top), max(b.left, other.left), min(b.bottom, other.bottom), min(b.right, other.right)}
	if shared.bottom <= shared.top || shared.right <= shared.left {
		return 0
	}
	return shared.area() / (b.area() + other.area() - shared.area())
}

func boxesOf(t *tensor.Tensor, fromCentre bool) (boxes []box) {
	for v := range slices.Chunk(tensor.Values[float32](t), 4) {
		if fromCentre {
			boxes = append(boxes, box{v[1] - v[3]/2, v[0] - v[2]/2, v[1] + v[3]/2, v[0] + v[2]/2})
		} else {
			boxes = append(boxes, box{min(v[0], v[2]), min(v[1], v[3]), max(v[0], v[2]), max(v[1], v[3])})
		}
	}
	return boxes
}

func nonMaxSuppression(c *Call) {
	boxes, scores := boxesOf(c.in(0), c.flag("center_point_box")), c.in(1)
	limit, threshold, least := scalarOr(c, 2, 0), scalarOr[float32](c, 3, 0), scalarOr(c, 4, float32(math.Inf(-1)))
	classes, count := scores.Shape[1], scores.Shape[2]
	kept := make([][]int, scores.Shape[0]*classes*min(count, 1))
	c.each(len(kept), count*count, func(i int) {
		own, score := boxes[i/classes*count:], tensor.Values[float32](scores)[i*count:][:count]
		candidates := slices.DeleteFunc(span(0, count), func(j int) bool { return !(score[j] > least) })
		slices.SortStableFunc(candidates, func(a, b int) int { return descending(score[a], score[b]) })
		for _, j := range candidates {
			if len(kept[i]) >= limit {
				break
			}
			if !slices.ContainsFunc(kept[i], func(k int) bool { return own[j].overlap(own[k]) > threshold }) {
				kept[i] = append(kept[i], j)
				c.checkpoint()
			}
		}
	})
	var rows []int
	for i, list := range kept {
		for _, j := range list {
			rows = append(rows, i/classes, i%classes, j)
		}
	}
	c.set(0, integers(rows).Reshaped(len(rows)/3, 3))
}

// poolRegions fills each bin of each region and channel with f of the plane that it lies in.
func poolRegions[T tensor.Float](c *Call, image func(region int) int, f func(plane []T, region, row, column int) T) {
	x, y := c.in(0), c.rawResult(0)
	channels, rows, columns, dst := x.Shape[1], y.Shape[2], y.Shape[3], tensor.Values[T](y)
	c.each(y.Shape[0]*channels, rows*columns*32, func(i int) {
		region := i / channels
		if n := image(region); n < 0 || n >= x.Shape[0] {
			refuse("region %d is in image %d, of %d", region, n, x.Shape[0])
		}
		plane := tensor.Values[T](slab(slab(x, image(region)), i%channels))
		for bin := range rows * columns {
			dst[i*rows*columns+bin] = f(plane, region, bin/columns, bin%columns)
		}
	})
}

func maxRoiPool[T tensor.Float](c *Call) {
	x, regions, scale, bins := c.in(0), tensor.Values[T](c.in(1)), T(c.float("spatial_scale", 1)), c.ints("pooled_shape")
	c.require(x.Rank() == 4 && c.in(1).Shape[1] == 5, "it takes images and rows of 5, not %v and %v", x.Type(), c.in(1).Type())
	// extent returns the elements that a bin covers along axis 0 or 1. Regions are image, x1, y1, x2, y2.
	extent := func(region, axis, bin int) (lo, hi int) {
		corner := func(i int) int { return int(math.Round(float64(regions[region*5+i-axis] * scale))) }
		size := float32(max(corner(4)-corner(2)+1, 1)) / float32(bins[axis])
		edge := func(at float64) int { return min(max(int(at)+corner(2), 0), x.Shape[2+axis]) }
		return edge(math.Floor(float64(float32(bin) * size))), edge(math.Ceil(float64(float32(bin+1) * size)))
	}
	poolRegions(c, func(region int) int { return int(regions[region*5]) }, func(plane []T, region, row, column int) T {
		top, bottom := extent(region, 0, row)
		left, right := extent(region, 1, column)
		if bottom <= top || right <= left {
			return 0
		}
		peak := T(math.Inf(-1))
		for i := top; i < bottom; i++ {
			peak = max(peak, slices.Max(plane[i*x.Shape[3]:][left:right]))
		}
		return peak
	})
}

func roiAlign[T tensor.Float](c *Call) {
	const mostSamples = 1 << 12 // along one side of a bin
	x, regions, images, bins := c.in(0), tensor.Values[T](c.in(1)), tensor.As[int](c.in(2)), c.shape(0)[2:]
	c.require(c.in(1).Shape[1] == 4, "the regions are %v, not rows of 4", c.in(1).Type())
	scale, ratio, takesMax := T(c.float("spatial_scale", 1)), c.int("sampling_ratio", 0), c.Node.Text("mode", "avg") == "max"
	aligned := c.opset >= 16 && choose(c, "coordinate_transformation_mode", "half_pixel",
		map[string]bool{"half_pixel": true, "output_half_pixel": false})
	// samples returns a bin's first sample along axis 0 or 1, their distance and their number. Regions are x1, y1, x2, y2.
	samples := func(region, axis, bin int) (first, step T, count int) {
		start := regions[region*4+1-axis] * scale
		size := regions[region*4+3-axis]*scale - start
		if aligned {
			start -= 0.5
		} else {
			size = max(size, 1)
		}
		size /= T(bins[axis])
		if count = ratio; count <= 0 {
			count = max(int(math.Ceil(float64(size))), 0)
		}
		c.require(count <= mostSamples, "a bin has too many samples")
		return start + T(bin)*size + size/T(count)/2, size / T(count), count
	}
	poolRegions(c, func(region int) int { return images[region] }, func(plane []T, region, row, column int) (result T) {
		top, down, rows := samples(region, 0, row)
		left, across, columns := samples(region, 1, column)
		for i := range rows * columns {
			terms := bilinearTerms(plane, x.Shape[2], x.Shape[3], top+T(i/columns)*down, left+T(i%columns)*across)
			switch {
			case !takesMax:
				result += sum(terms[:]) / T(rows*columns)
			case i == 0 || slices.Max(terms[:]) > result:
				result = slices.Max(terms[:])
			}
		}
		return result
	})
}

// bilinearTerms returns the four neighbours of a point, each times its weight. A point within one
// element of the plane is moved onto it, and one further out has none.
func bilinearTerms[T tensor.Float](plane []T, height, width int, y, x T) [4]T {
	if near := y >= -1 && y <= T(height) && x >= -1 && x <= T(width); !near {
		return [4]T{}
	}
	y, x = min(max(y, 0), T(height-1)), min(max(x, 0), T(width-1))
	top, left := int(y), int(x)
	upper, lower, right := plane[top*width:], plane[min(top+1, height-1)*width:], min(left+1, width-1)
	dy, dx := y-T(top), x-T(left)
	return [4]T{
		(1 - dy) * (1 - dx) * upper[left], (1 - dy) * dx * upper[right],
		dy * (1 - dx) * lower[left], dy * dx * lower[right],
	}
}

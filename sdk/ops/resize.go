package ops

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

func resizeRules() rules {
	return rules{"Resize": resize, "Upsample": resize, "GridSample": gridSample, "AffineGrid": affineGrid}
}

// Scaling is what a Resize or an Upsample does to one axis.
type Scaling struct {
	Scale  float64 // as given, or as follows from the sizes; 0 if those are not known
	Output ir.Dim
}

// Scalings returns a scaling for each axis of the input, with axes and keep_aspect_ratio_policy resolved.
func Scalings(n *ir.Node, opsets ir.Opsets, inputs []Info) ([]Scaling, error) {
	return resolve(n, opsets, inputs, (*call).scalings)
}

// filled reports whether an input is given and not empty. Opset 11 has empty tensors for omitted ones.
func (c *call) filled(i int) bool {
	return c.has(i) && (!c.ranked(i) || product(c.shape(i)...).Size != 0)
}

func (c *call) scalings() []Scaling {
	x := c.shape(0)
	list := c.given("axes").Ints()
	if len(list) == 0 {
		list = firstAxes(len(x))
	}
	axes := c.distinctAxes(list, len(x))
	scalings := mapped(x, func(d ir.Dim) Scaling { return Scaling{Scale: 1, Output: d} })
	if c.filled(3) {
		if c.filled(2) && (c.input(2).Const != nil || c.ranked(2) && product(c.shape(2)...).Known()) {
			c.failf("it has both scales and sizes")
		}
		c.resizeTo(scalings, axes, c.sizes(3))
		return scalings
	}
	scales := c.scales()
	if len(scales) != len(axes) {
		c.failf("it has %s for %d axes", counted(len(scales), "scale"), len(axes))
	}
	for i, axis := range axes {
		if !(scales[i] > 0 && scales[i] <= maxExtent) {
			c.failf("the scales %v must be positive and finite", scales)
		}
		scalings[axis] = Scaling{Scale: scales[i], Output: scaled(x[axis], scales[i])}
	}
	return scalings
}

func (c *call) scales() []float64 {
	if c.sig.Op == "Upsample" && c.sig.Since == 1 {
		return []float64{1, 1, float64(c.attr("height_scale").Float()), float64(c.attr("width_scale").Float())}
	}
	if a := c.given("scales"); a != nil {
		return mapped(a.Floats(), func(f float32) float64 { return float64(f) })
	}
	i := min(len(c.sig.Inputs)-1, 2)
	if !c.filled(i) {
		c.failf("it has neither scales nor sizes")
	}
	scales, ok := c.input(i).Floats()
	c.need(ok)
	return scales
}

func scaled(d ir.Dim, scale float64) ir.Dim {
	switch {
	case scale == math.Trunc(scale):
		return product(d, ir.Fixed(int64(scale)))
	case !d.Known():
		return formula("scale", d, ir.Fixed(int64(math.Float64bits(scale))))
	case d.Size > maxExtent:
		return unknown
	}
	// Runtimes multiply in float32, where 10 * 0.7 reaches 7.
	return ir.Fixed(int64(float32(d.Size) * float32(scale)))
}

func (c *call) resizeTo(scalings []Scaling, axes []int, sizes []ir.Dim) {
	if len(sizes) != len(axes) {
		c.failf("it has %s for %d axes", counted(len(sizes), "size"), len(axes))
	}
	x, ratios := c.shape(0), make([]float64, len(axes))
	for i, axis := range axes {
		if Same(x[axis], sizes[i]) {
			ratios[i] = 1
		} else if x[axis].Size > 0 && sizes[i].Known() {
			ratios[i] = float64(sizes[i].Size) / float64(x[axis].Size)
		}
		scalings[axis] = Scaling{Scale: ratios[i], Output: sizes[i]}
	}
	policy := c.attr("keep_aspect_ratio_policy").Text()
	if policy == "" || policy == "stretch" || len(axes) == 0 {
		return
	}
	scale := slices.Min(ratios)
	known := !slices.ContainsFunc(axes, func(axis int) bool { return !x[axis].Known() || !scalings[axis].Output.Known() })
	if policy == "not_smaller" && known {
		scale = slices.Max(ratios)
	}
	if !known {
		scale = 0
	}
	for _, axis := range axes {
		scalings[axis] = Scaling{Scale: scale, Output: unknown}
		if size := math.Round(scale * float64(x[axis].Size)); known && size <= maxExtent {
			scalings[axis].Output = ir.Fixed(int64(size))
		}
	}
}

func resize(c *call) {
	c.choice("mode", "nearest", "linear", "bilinear", "cubic")
	c.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
	c.choice("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
	c.choice("coordinate_transformation_mode", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
		"asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize")
	c.setShape(0, unknowns(len(c.shape(0)))...)
	c.setShape(0, mapped(c.scalings(), func(s Scaling) ir.Dim { return s.Output })...)
}

func gridSample(c *call) {
	c.choice("mode", "nearest", "linear", "bilinear", "cubic", "bicubic")
	c.choice("padding_mode", "zeros", "border", "reflection")
	x := c.shapeOfMinRank(0, 3)
	grid := c.shapeOfRank(1, len(x))
	c.unify("the grid's coordinates and the input's spatial axes", grid[len(x)-1], ir.Fixed(int64(len(x)-2)))
	batch := c.unify("the batches of the input and the grid", x[0], grid[0])
	c.setShape(0, append([]ir.Dim{batch, x[1]}, grid[1:len(x)-1]...)...)
}

func affineGrid(c *call) {
	c.shapeOfRank(1, 1)
	size := c.sizes(1)
	if len(size) != 4 && len(size) != 5 {
		c.failf("size has %s, but must have 4 or 5", counted(len(size), "value"))
	}
	c.setShape(0, append(without(size, 1), ir.Fixed(int64(len(size)-2)))...)
}

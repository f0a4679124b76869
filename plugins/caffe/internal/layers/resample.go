package layers

import (
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/ir"
)

// interp is DeepLab's and PSPNet's bilinear resizing, in which the corners stay in place.
func interp(l *layer) {
	l.image(0)
	p := l.Block("interp_param")
	before, after := -p.Int("pad_beg"), -p.Int("pad_end")
	l.check(before >= 0 && after >= 0, p, "", "pad_beg and pad_end can only crop, so must not be above 0")
	x, shape := l.trimmed(l.in[0], l.Shape(l.in[0]), []int64{0, 0, before, before}, []int64{0, 0, after, after})
	l.fit(!shape[2].Is(0) && !shape[3].Is(0), "pad_beg and pad_end leave nothing")
	sizes := l.interpSizes(p, shape[2:])
	y := l.Op("Resize", x, nil, nil, []emit.Size{l.Measure(x, 0, 2), sizes[0], sizes[1]},
		ir.StringAttr("mode", "linear"), ir.StringAttr("coordinate_transformation_mode", "align_corners"))
	l.top(y, shape[0], shape[1], sizes[0], sizes[1])
}

// interpSizes reads the size in each way that it is given. Forks differ on which wins, so they must agree.
func (l *layer) interpSizes(p net.Params, sizes []emit.Size) []emit.Size {
	var given [][]emit.Size
	if len(l.in) == 2 {
		_, _, h, w := l.image(1)
		given = append(given, []emit.Size{h, w})
	}
	if p.Has("zoom_factor") || p.Has("shrink_factor") {
		shrink, zoom := l.positive(p, "shrink_factor"), l.positive(p, "zoom_factor")
		resized := func(size emit.Size) emit.Size { return size.Plus(-1).Over(shrink).Times(zoom).Plus(1) }
		given = append(given, []emit.Size{resized(sizes[0]), resized(sizes[1])})
	}
	if p.Has("height") || p.Has("width") || len(given) == 0 {
		given = append(given, emit.Sizes(l.positive(p, "height"), l.positive(p, "width")))
	}
	for _, other := range given[1:] {
		if !slices.EqualFunc(given[0], other, func(a, b emit.Size) bool { return a.Known() && b.Is(a.Size) }) {
			l.abandon("its size is given in two ways that may disagree, and forks differ on which wins; keep one")
		}
	}
	return given[0]
}

// upsample is two layers of one name: SegNet's takes a pooling mask, and YOLO's repeats values.
func upsample(l *layer) {
	n, c, h, w := l.image(0)
	p := l.Block("upsample_param")
	if len(l.in) == 2 {
		l.unpool(p)
		return
	}
	l.refuse(p, "scale_h", "scale_w", "pad_out_h", "pad_out_w")
	if p.Text("mode") == "BILINEAR" {
		l.unsupported("if its corners stay in place, write it as an Interp", "forks differ on what BILINEAR means")
	}
	down, across, gain := l.upsampleFactors(p)
	h, w = h.Times(down), w.Times(across)
	// Converters from PyTorch add the size. Where it agrees with the factor, it does not matter which a fork reads.
	if !h.Is(p.Int("upsample_h")) || !w.Is(p.Int("upsample_w")) {
		l.refuse(p, "upsample_h", "upsample_w")
	}
	y := l.Op("Resize", l.in[0], nil, []float32{1, 1, float32(down), float32(across)}, ir.StringAttr("mode", "nearest"),
		ir.StringAttr("coordinate_transformation_mode", "asymmetric"), ir.StringAttr("nearest_mode", "floor"))
	l.top(l.Affine(y, gain, 0), n, c, h, w)
}

// upsampleFactors returns how often each row and each column is repeated, and what the values are multiplied by.
func (l *layer) upsampleFactors(p net.Params) (down, across int64, gain float32) {
	if p.Has("height_scale") || p.Has("width_scale") {
		l.refuse(p, "scale", "stride")
		if !p.Has("mode") {
			l.unsupported("write mode: NEAREST if that is meant", "it has no mode, and its fork's default is not known")
		}
		return l.positive(p, "height_scale"), l.positive(p, "width_scale"), 1
	}
	factor, gain := p.Float("scale"), float32(1)
	if p.Has("stride") { // Darknet's words, in which scale multiplies the values
		if factor = float32(p.Int("stride")); p.Has("scale") {
			gain = p.Float("scale")
		}
	} else if !p.Has("scale") {
		l.abandon("it has no scale, and forks differ on the default; write one")
	}
	times := int64(factor)
	l.check(times > 0 && float32(times) == factor, p, "scale", "the factor must be a whole number above 0")
	return times, times, gain
}

// unpool puts each value back at the place in its plane that the mask gives, among zeros.
func (l *layer) unpool(p net.Params) {
	l.refuse(p, "stride", "mode", "height_scale", "width_scale")
	x, shape := l.first()
	shape = l.same(shape, l.Shape(l.in[1]), "the mask must have the shape of the first bottom")
	for i, axis := range []string{"_h", "_w"} {
		switch size := &shape[2+i]; {
		case p.Has("upsample_h") && p.Has("upsample_w"):
			*size = emit.Fixed(l.positive(p, "upsample"+axis))
			continue
		case p.Has("scale_h") || p.Has("scale_w"):
			*size = size.Times(l.positive(p, "scale"+axis))
		default:
			*size = size.Times(int64(max(p.Float("scale"), 0)))
		}
		if p.Bool("pad_out" + axis) {
			shape[2+i] = shape[2+i].Plus(-1)
		}
	}
	planes := func(v *ir.Value) *ir.Value { return l.Reshape(v, emit.Keep, emit.Keep, emit.Rest) }
	zeros := l.Zeros([]emit.Size{l.Measure(x, 0, 2), emit.Product(shape[2:])})
	y := l.Op("ScatterElements", zeros, l.Cast(planes(l.in[1]), ir.Int64), planes(x), emit.Axis(2))
	l.top(l.Reshape(y, slices.Concat([]emit.Size{emit.Keep, emit.Keep}, shape[2:])...), shape...)
}

// reorg is Darknet's. Forwards, it reads its bottom as if that had fewer and larger planes.
func reorg(l *layer) {
	n, c, h, w := l.image(0)
	p := l.Block("reorg_param")
	stride := l.positive(p, "stride")
	area, block := emit.Fixed(stride).Times(stride).Size, ir.IntAttr("blocksize", stride)
	l.fit(c.Divides(area), "the channels do not divide by the square of the stride")
	if p.Bool("reverse") {
		l.top(l.Op("DepthToSpace", l.in[0], block), n, c.Over(area), h.Times(stride), w.Times(stride))
		return
	}
	l.fit(h.Divides(stride) && w.Divides(stride), "the height and width do not divide by the stride")
	y := l.Op("SpaceToDepth", l.Reshape(l.in[0], emit.Keep, c.Over(area), h.Times(stride), w.Times(stride)), block)
	c, h, w = c.Times(area), h.Over(stride), w.Over(stride)
	l.top(l.Reshape(y, emit.Keep, c, h, w), n, c, h, w)
}

func pixelShuffle(l *layer) {
	n, c, h, w := l.image(0)
	factor := l.positive(l.Block("pixelshuffle_param"), "upscale_factor")
	area := emit.Fixed(factor).Times(factor).Size
	l.fit(c.Divides(area), "the channels do not divide by the square of the factor")
	y := l.Op("DepthToSpace", l.in[0], ir.IntAttr("blocksize", factor), ir.StringAttr("mode", "CRD"))
	l.top(y, n, c.Over(area), h.Times(factor), w.Times(factor))
}

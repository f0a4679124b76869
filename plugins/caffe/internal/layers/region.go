package layers

import (
	"math"

	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/ir"
)

// regions returns the second bottom as rows of image, x1, y1, x2, y2, and their number.
func (l *layer) regions() (*ir.Value, emit.Size) {
	shape := l.Shape(l.in[1])
	l.fit(len(shape) >= 2 && !emit.Product(shape[1:]).Differs(emit.Fixed(5)),
		"the second bottom must have 5 values for each region")
	return l.matrix(l.in[1], 1), shape[0]
}

func roiPooling(l *layer) {
	_, c, _, _ := l.image(0)
	p := l.Block("roi_pooling_param")
	h, w := l.positive(p, "pooled_h"), l.positive(p, "pooled_w")
	l.check(p.Float("spatial_scale") > 0, p, "spatial_scale", "spatial_scale must be above 0")
	rois, count := l.regions()
	y := l.Op("MaxRoiPool", l.in[0], rois, ir.IntsAttr("pooled_shape", h, w),
		ir.FloatAttr("spatial_scale", p.Float("spatial_scale")))
	l.top(y, count, c, emit.Fixed(h), emit.Fixed(w))
}

// psroiPooling is R-FCN's: each bin of a region is the mean of channels of its own. A mean over a
// rectangle is a product with one vector of weights for its rows and one for its columns.
func psroiPooling(l *layer) {
	_, c, h, w := l.image(0)
	p := l.Block("psroi_pooling_param")
	outputs, bins := emit.Fixed(l.positive(p, "output_dim")), emit.Fixed(l.positive(p, "group_size"))
	l.fit(!c.Differs(outputs.Mul(bins).Mul(bins)), "the channels must number output_dim * group_size * group_size")
	rois, count := l.regions()
	columns := l.Ops("Split", 5, rois, emit.Axis(1)) // each [regions, 1]
	across := l.binWeights(columns[1], columns[3], p.Float("spatial_scale"), bins, w)
	down := l.binWeights(columns[2], columns[4], p.Float("spatial_scale"), bins, h)

	// The rows of all images are laid end to end, and a region weighs only those of its own.
	own := l.Cast(l.Op("Equal", l.Op("Floor", columns[0]), l.Range(l.Measure(l.in[0], 0, 1))), ir.Float32)
	down = l.Reshape(l.Op("Mul", l.Unsqueeze(down, 2), l.Unsqueeze(own, 2)), emit.Keep, emit.Keep, emit.Rest)
	x := l.Transpose(l.Reshape(l.in[0], emit.Keep, outputs, bins, bins, h, w), 2, 3, 0, 4, 1, 5)
	y := l.Op("MatMul", l.Unsqueeze(down, 1), l.Reshape(x, bins, bins, emit.Rest, outputs.Mul(w)))
	y = l.Op("MatMul", l.Reshape(y, bins, bins, emit.Keep, outputs, w), l.Unsqueeze(across, 3))
	l.top(l.Transpose(l.Op("Squeeze", y, []int64{4}), 2, 3, 0, 1), count, outputs, bins, bins)
}

// binWeights returns [bins, regions, size]: the share that each place along an axis has in each bin.
func (l *layer) binWeights(from, to *ir.Value, scale float32, bins, size emit.Size) *ir.Value {
	const leastLength = 0.1
	// Unlike Round, C's takes halves away from 0.
	round := func(x *ir.Value) *ir.Value {
		return l.Op("Mul", l.Op("Sign", x), l.Op("Floor", l.Op("Add", l.Op("Abs", x), 0.5)))
	}
	start, end := l.Op("Mul", round(from), scale), l.Op("Mul", l.Op("Add", round(to), 1.0), scale)
	length := l.Op("Div", l.Op("Max", l.Op("Sub", end, start), leastLength), l.Floats(bins))
	edges := l.Op("Add", l.Op("Mul", l.Unsqueeze(l.Range(bins.Plus(1)), 1, 2), length), start)
	first, last := l.Op("Floor", l.Slice(edges, 0, 0, -1)), l.Op("Ceil", l.Slice(edges, 0, 1, emit.Huge))
	places := l.Range(size)
	inside := l.Cast(l.Op("And", l.Op("GreaterOrEqual", places, first), l.Op("Less", places, last)), ir.Float32)
	return l.Op("Div", inside, l.Op("Max", l.Op("ReduceSum", inside, []int64{2}), 1.0))
}

// proposal is Faster R-CNN's, for one image. The bottoms are scores, offsets, and the image's
// height, width and scale. Boxes are in pixels, and include their last row and column.
func proposal(l *layer) {
	n, c, h, w := l.image(0)
	p := l.Block("proposal_param")
	anchors := l.anchors(p)
	perCell := int64(len(anchors) / 4)
	l.fit(n.Is(1), "Proposal takes one image")
	l.fit(!c.Differs(emit.Fixed(2*perCell)), "the first bottom must have 2 channels for each of the %d anchors", perCell)
	l.same(l.Shape(l.in[1]), []emit.Size{n, emit.Fixed(4 * perCell), h, w},
		"the second bottom must have 4 channels for each anchor")
	l.fit(!emit.Product(l.Shape(l.in[2])).Below(3), "the third bottom must hold the image's height, width and scale")
	byCell := func(x *ir.Value, shape ...emit.Size) *ir.Value {
		return l.Reshape(l.Transpose(x, 0, 2, 3, 1), shape...)
	}
	info := l.Reshape(l.in[2], emit.Rest)

	boxes := l.Op("Add", l.Op("Mul", l.cells(h, w), float32(l.positive(p, "feat_stride"))), boxList(anchors))
	boxes = l.decoded("CENTER_SIZE", l.Reshape(boxes, emit.Rest, emit.Fixed(4)), byCell(l.in[1], emit.Rest, emit.Fixed(4)))
	boxes = l.Op("Relu", l.Op("Min", boxes, l.Op("Sub", l.Op("Gather", info, []int64{1, 0, 1, 0}), 1.0)))
	outlines := l.outlines(boxes)
	low, high := l.halves(outlines)
	side := l.Op("ReduceMin", l.Op("Sub", high, low), ir.IntsAttr("axes", 1), ir.IntAttr("keepdims", 0))
	large := l.Op("GreaterOrEqual", side, l.Op("Mul", l.Op("Gather", info, int64(2)), l.leastRegion(p)))
	scores := l.Op("Where", large, byCell(l.Slice(l.in[0], 1, perCell, emit.Huge), emit.Rest), lowest)

	best := l.Ops("TopK", 2, scores, h.Mul(w).Times(perCell).Min(emit.Fixed(l.positive(p, "pre_nms_topn"))))
	selected := l.Op("NonMaxSuppression", l.Unsqueeze(l.Op("Gather", outlines, best[1]), 0), l.Unsqueeze(best[0], 0, 1),
		[]int64{l.positive(p, "post_nms_topn")}, []float32{min(max(p.Float("nms_thresh"), 0), 1)}, []float32{lowest})
	places := l.Op("Gather", best[1], l.Op("Gather", selected, int64(2), emit.Axis(1)))
	count := emit.Unknown(l.Scope + "_regions")
	l.top(l.Op("Pad", l.Op("Gather", boxes, places), []int64{0, 1, 0, 0}), count, emit.Fixed(5))
	if len(l.Tops) == 2 {
		l.top(l.Unsqueeze(l.Op("Gather", scores, places), 1), count, emit.Fixed(1))
	}
}

// leastRegion returns the least side of a region. OpenCV ignores min_size.
func (l *layer) leastRegion(p net.Params) float32 {
	if l.net.ForOpenCV {
		return 0
	}
	return float32(p.Int("min_size"))
}

// anchors returns the edges of the first cell's boxes, each of whose sides is a whole number of
// pixels before it is scaled.
func (l *layer) anchors(p net.Params) (edges []float32) {
	base, ratios, scales := float64(l.positive(p, "base_size")), p.Floats("ratio"), p.Floats("scale")
	if len(ratios) == 0 {
		ratios = []float32{0.5, 1, 2}
	}
	if len(scales) == 0 {
		scales = []float32{8, 16, 32}
	}
	l.check(len(ratios)*len(scales) <= maxAnchors, p, "", "a cell may have at most %d anchors", maxAnchors)
	for _, ratio := range ratios {
		l.check(ratio > 0, p, "ratio", "ratio must be above 0")
		width := math.Round(base / math.Sqrt(float64(ratio)))
		height := math.Round(width * float64(ratio))
		for _, scale := range scales {
			centre, w, h := float32(base)/2, float32(width)*scale/2, float32(height)*scale/2
			edges = append(edges, centre-w, centre-h, centre+w, centre+h)
		}
	}
	return edges
}

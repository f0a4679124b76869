package layers

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/ir"
)

// maxAnchors bounds the boxes of one cell. Real nets have a few dozen.
const maxAnchors = 4096

// priorBox computes SSD's boxes in the graph, so that they follow the input's size.
func priorBox(l *layer) {
	p := l.Block("prior_box_param")
	_, _, rows, columns := l.image(0)
	var height, width emit.Size
	if p.Has("img_size") || p.Has("img_h") || p.Has("img_w") {
		h, w := l.pair(p, "img_size", "img")
		height, width = emit.Fixed(int64(h)), emit.Fixed(int64(w))
	} else {
		_, _, height, width = l.image(1)
	}
	image := l.Floats(width, height, width, height)
	step := l.Op("Div", image, l.Floats(columns, rows, columns, rows))
	if p.Has("step") || p.Has("step_h") || p.Has("step_w") {
		h, w := l.pair(p, "step", "step")
		step = l.Literal(ir.Vector(w, h, w, h))
	}
	offsets, corners := l.priorsOfCell(p)
	centres := l.Op("Mul", l.Op("Add", l.cells(rows, columns), boxList(offsets)), step)
	boxes := l.Op("Div", l.Op("Add", centres, boxList(corners)), image)
	if p.Bool("clip") {
		boxes = l.Op("Clip", boxes, 0.0, 1.0)
	} else if !p.Has("clip") && !l.net.warnedOfClip && l.Flavour() != net.MyCaffe {
		l.net.warnedOfClip = true
		l.caveat("write clip: true or clip: false",
			"priors without clip may reach outside the image, as in the SSD fork, whereas OpenCV clips them")
	}
	variances := l.Op("Expand", l.variances(p), l.Op("Shape", boxes))
	y := l.Reshape(l.Concat(0, boxes, variances), emit.Fixed(1), emit.Fixed(2), emit.Rest)
	l.top(y, emit.Fixed(1), emit.Fixed(2), rows.Mul(columns).Times(int64(len(corners))))
}

// pair reads a number for the height and the width, written once or as STEM_h and STEM_w.
func (l *layer) pair(p net.Params, both, stem string) (h, w float32) {
	h, w = p.Float(both), p.Float(both)
	if p.Has(stem+"_h") || p.Has(stem+"_w") {
		l.check(!p.Has(both), p, both, "give %s, or %s_h and %s_w, but not both", both, stem, stem)
		h, w = p.Float(stem+"_h"), p.Float(stem+"_w")
	}
	l.check(h > 0 && w > 0, p, both, "%s, or %s_h and %s_w, must be above 0", both, stem, stem)
	return h, w
}

// cells returns x, y, x, y for each cell of a map, as [rows, columns, 1, 4].
func (l *layer) cells(rows, columns emit.Size) *ir.Value {
	xs := l.Op("Mul", l.Unsqueeze(l.Range(columns), 1, 2), []float32{1, 0, 1, 0})
	ys := l.Op("Mul", l.Unsqueeze(l.Range(rows), 1, 2, 3), []float32{0, 1, 0, 1})
	return l.Op("Add", xs, ys)
}

func boxList(corners []float32) *ir.Tensor {
	return ir.NewTensor([]int64{int64(len(corners) / 4), 4}, corners)
}

// priorsOfCell returns four numbers for each box: its centre in cells, twice, and its corners
// around that in pixels. OpenCV's offset_h and offset_w repeat each box at several centres.
func (l *layer) priorsOfCell(p net.Params) (offsets, corners []float32) {
	xs, ys := p.Floats("offset_w"), p.Floats("offset_h")
	l.check(len(xs) == len(ys) && (len(xs) == 0 || !p.Has("offset")), p, "offset_h",
		"give offset, or offset_h and offset_w in pairs")
	if len(xs) == 0 {
		xs, ys = []float32{p.Float("offset")}, []float32{p.Float("offset")}
	}
	widths, heights := p.Floats("width"), p.Floats("height")
	l.check(len(widths) == len(heights) && (len(widths) == 0) == p.Has("min_size"), p, "",
		"give min_size, or width and height in pairs")
	if len(widths) == 0 {
		widths, heights = l.priorSizes(p)
	}
	l.check(len(widths)*len(xs) <= maxAnchors, p, "", "a cell may have at most %d boxes", maxAnchors)
	for i, w := range widths {
		for j, x := range xs {
			offsets = append(offsets, x, ys[j], x, ys[j])
			corners = append(corners, -w/2, -heights[i]/2, w/2, heights[i]/2)
		}
	}
	return offsets, corners
}

func (l *layer) priorSizes(p net.Params) (widths, heights []float32) {
	smallest, largest, listed := p.Floats("min_size"), p.Floats("max_size"), p.Floats("aspect_ratio")
	l.check(len(largest) == 0 || len(largest) == len(smallest), p, "max_size", "there must be one max_size for each min_size")
	l.check(len(smallest)*len(listed) <= maxAnchors, p, "", "a cell may have at most %d boxes", maxAnchors)
	ratios := []float64{1}
	for _, ratio := range listed {
		l.check(ratio > 0, p, "aspect_ratio", "aspect_ratio must be above 0")
		if !slices.ContainsFunc(ratios, func(r float64) bool { return math.Abs(r-float64(ratio)) < 1e-6 }) {
			if ratios = append(ratios, float64(ratio)); p.Bool("flip") {
				ratios = append(ratios, 1/float64(ratio))
			}
		}
	}
	add := func(side, ratio float64) {
		widths, heights = append(widths, float32(side*math.Sqrt(ratio))), append(heights, float32(side/math.Sqrt(ratio)))
	}
	for i, size := range smallest {
		l.check(size > 0, p, "min_size", "min_size must be above 0")
		side := l.priorSide(size)
		add(side, 1)
		if len(largest) > 0 {
			l.check(largest[i] > size, p, "max_size", "max_size must be above min_size")
			add(math.Sqrt(side*l.priorSide(largest[i])), 1)
		}
		for _, ratio := range ratios[1:] {
			add(side, ratio)
		}
	}
	return widths, heights
}

// priorSide reads a size, whose fraction SSD's later code drops and OpenCV keeps.
func (l *layer) priorSide(size float32) float64 {
	if l.net.TruncatePriors {
		return math.Trunc(float64(size))
	}
	if size != float32(int64(size)) && !l.net.warnedOfFractions {
		l.net.warnedOfFractions = true
		l.caveat("to drop them, which moves boxes by under a pixel, set the option truncate_priors",
			"the sizes of priors keep their fractions, as in OpenCV, whereas the SSD fork drops them")
	}
	return float64(size)
}

func (l *layer) variances(p net.Params) []float32 {
	variances := p.Floats("variance")
	if len(variances) == 0 {
		return []float32{0.1}
	}
	l.check((len(variances) == 1 || len(variances) == 4) && slices.Min(variances) > 0, p, "variance",
		"give one variance or four, above 0")
	return variances
}

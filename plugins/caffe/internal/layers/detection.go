package layers

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/ir"
)

// lowest is below every score.
const lowest = -math.MaxFloat32

// detectionOutput gives rows of image, label, score and box: by image, then label, then falling score.
// The bottoms are offsets, scores and priors, and for RefineDet its first stage's scores and offsets.
func detectionOutput(l *layer) {
	p := l.Block("detection_output_param")
	nms := l.suppression(p)
	l.check(nms.Float("nms_threshold") >= 0, nms, "nms_threshold", "nms_threshold must not be negative")
	if nms.Has("eta") && nms.Float("eta") != 1 && nms.Float("nms_threshold") > 0.5 {
		l.unsupported("", "ONNX has no adaptive suppression, which an eta below 1 asks for")
	}
	if inPixels(p) && (p.Text("code_type") != "CENTER_SIZE" || p.Bool("clip") || len(l.in) > 3) {
		l.abandon("boxes in pixels, normalized_bbox: false, need code_type: CENTER_SIZE, three bottoms and no clip")
	}
	if l.drawsOnImage(p) {
		l.in = l.in[:3]
	}
	classes := l.positive(p, "num_classes")
	priors := l.countPriors(p, classes)
	labels := slices.DeleteFunc(emit.Span(0, int(classes)), func(label int64) bool { return label == p.Int("background_label_id") })
	l.check(len(labels) > 0, p, "num_classes", "there is no class but the background")

	// Each class of each image has its own candidates, in falling order: [images, labels, k].
	k := priors
	if nms.Has("top_k") && nms.Int("top_k") >= 0 {
		k = k.Min(emit.Fixed(l.positive(nms, "top_k")))
	}
	best := l.Ops("TopK", 2, l.Op("Gather", l.classScores(p, classes), labels, emit.Axis(1)), k)
	scores, boxes := best[0], l.candidateBoxes(p, classes, labels, l.Unsqueeze(best[1], 3))

	kept := l.survivors(p, boxes, scores, k)
	if limit := p.Int("keep_top_k"); limit >= 0 {
		ranked := l.Op("Flatten", l.Op("Where", kept, scores, lowest))
		places := l.Ops("TopK", 2, ranked, k.Times(int64(len(labels))).Min(emit.Fixed(limit)))[1]
		kept = l.Op("And", kept, l.ReshapeLike(l.marked(ranked, places), kept))
	}
	column := func(v *ir.Value) *ir.Value { return l.Unsqueeze(l.Op("Expand", v, l.Op("Shape", scores)), 3) }
	images := l.Unsqueeze(l.Range(l.Measure(scores, 0, 1)), 1, 2)
	table := l.Concat(3, column(images), column(l.Unsqueeze(l.Floats(emit.Sizes(labels...)...), 1)), l.Unsqueeze(scores, 3), boxes)
	rows := l.Op("Compress", l.Op("Flatten", table, emit.Axis(3)), l.Reshape(kept, emit.Rest), emit.Axis(0))
	l.top(l.Unsqueeze(rows, 0, 1), emit.Fixed(1), emit.Fixed(1), emit.Unknown(l.Scope+"_detections"), emit.Fixed(7))
}

// drawsOnImage reports whether a fourth and last bottom is the image, on which SSD's demos only draw the boxes.
// RefineDet's scores there come in pairs, so are never three channels.
func (l *layer) drawsOnImage(p net.Params) bool {
	if len(l.in) != 4 {
		return false
	}
	shape := l.Shape(l.in[3])
	return len(shape) == 4 && (shape[1].Is(3) || p.Bool("visualize"))
}

// suppression returns the block that holds nms_threshold and top_k. The first SSD had no nms_param.
func (l *layer) suppression(p net.Params) net.Params {
	if !p.Has("nms_threshold") && !p.Has("top_k") {
		return p.Block("nms_param")
	}
	l.check(!p.Has("nms_param"), p, "nms_param", "give nms_threshold and top_k in nms_param or beside it, but not both")
	return p
}

// inPixels reports whether a detection_output_param is of OpenCV's kind, which ends a Faster R-CNN.
func inPixels(p net.Params) bool { return !p.Bool("normalized_bbox") }

// OnlyOpenCVRuns reports whether a layer shows that its net was written for OpenCV.
func OnlyOpenCVRuns(l *net.Layer) bool {
	return l.Type == "DetectionOutput" && inPixels(l.Block("detection_output_param"))
}

// outlines returns the edges around boxes in pixels, which include their last row and column.
func (l *layer) outlines(boxes *ir.Value) *ir.Value { return l.Op("Add", boxes, []float32{0, 0, 1, 1}) }

// countPriors returns the number of priors, having checked that every bottom has as many.
func (l *layer) countPriors(p net.Params, classes int64) emit.Size {
	const maxClasses = 1 << 20
	l.check(classes <= maxClasses, p, "num_classes", "num_classes must be at most %d", maxClasses)
	shape := l.Shape(l.in[2])
	const fault = "the third bottom must be priors, [1, 2, 4 * boxes]"
	l.fit(len(shape) >= 3 && shape[2].Divides(4), fault)
	l.fit(!shape[1].Differs(emit.Fixed(2)) || shape[1].Is(1) && p.Bool("variance_encoded_in_target"), fault)
	priors, offsets := shape[2].Over(4), 4*boxesPerPrior(p, classes)
	for i, perPrior := range []int64{offsets, classes, 0, 2, offsets}[:len(l.in)] {
		if perPrior == 0 {
			continue
		}
		shape := l.Shape(l.in[i])
		l.fit(len(shape) >= 2 && !emit.Product(shape[1:]).Differs(priors.Times(perPrior)),
			"%q must have %d values for each of the %v priors", l.Bottoms[i], perPrior, priors)
		l.fit(!shape[0].Differs(l.Shape(l.in[0])[0]), "the bottoms differ in their number of images")
	}
	return priors
}

func boxesPerPrior(p net.Params, classes int64) int64 {
	if p.Bool("share_location") {
		return 1
	}
	return classes
}

// classScores returns [images, classes, priors]. RefineDet gives to class 0 each prior that its
// first stage rejects.
func (l *layer) classScores(p net.Params, classes int64) *ir.Value {
	scores := l.Reshape(l.in[1], emit.Keep, emit.Rest, emit.Fixed(classes))
	if len(l.in) > 3 {
		objectness := l.Slice(l.Reshape(l.in[3], emit.Keep, emit.Rest, emit.Fixed(2)), 2, 1, 2)
		background := append([]float32{1}, make([]float32, classes-1)...)
		scores = l.Op("Where", l.Op("Less", objectness, p.Float("objectness_score")), background, scores)
	}
	return l.Transpose(scores, 0, 2, 1)
}

// candidateBoxes decodes the boxes and picks those at places, to give [images, labels, k, 4].
func (l *layer) candidateBoxes(p net.Params, classes int64, labels []int64, places *ir.Value) *ir.Value {
	sets := boxesPerPrior(p, classes)
	priors := l.Slice(l.in[2], 0, 0, 1)
	row := func(i int64) *ir.Value { // the boxes, then their variances
		return l.Reshape(l.Slice(priors, 1, i, i+1), emit.Fixed(1), emit.Rest, emit.Fixed(1), emit.Fixed(4))
	}
	boxes := row(0)
	if inPixels(p) {
		boxes = l.outlines(boxes)
	}
	stages := []*ir.Value{l.in[0]}
	if len(l.in) == 5 {
		if sets > 1 {
			l.unsupported("", "RefineDet's first stage needs share_location")
		}
		stages = []*ir.Value{l.in[4], l.in[0]}
	}
	for _, offsets := range stages {
		offsets = l.Reshape(offsets, emit.Keep, emit.Rest, emit.Fixed(sets), emit.Fixed(4))
		if !p.Bool("variance_encoded_in_target") {
			offsets = l.Op("Mul", offsets, row(1))
		}
		boxes = l.decoded(p.Text("code_type"), boxes, offsets)
	}
	if p.Bool("clip") { // OpenCV's
		boxes = l.Op("Clip", boxes, 0.0, 1.0)
	}
	if sets == 1 {
		return l.Op("GatherND", l.Op("Squeeze", boxes, []int64{2}), places, ir.IntAttr("batch_dims", 1))
	}
	return l.Op("GatherND", l.Op("Gather", l.Transpose(boxes, 0, 2, 1, 3), labels, emit.Axis(1)), places,
		ir.IntAttr("batch_dims", 2))
}

// halves cuts the last axis of boxes into their two corners, or into a centre and a size.
func (l *layer) halves(boxes *ir.Value) (first, second *ir.Value) {
	parts := l.Ops("Split", 2, boxes, emit.Axis(-1))
	return parts[0], parts[1]
}

// decoded moves boxes by offsets.
func (l *layer) decoded(code string, boxes, offsets *ir.Value) *ir.Value {
	if code == "CORNER" {
		return l.Op("Add", boxes, offsets)
	}
	low, high := l.halves(boxes)
	size := l.Op("Sub", high, low)
	if code == "CORNER_SIZE" {
		return l.Op("Add", boxes, l.Op("Mul", offsets, l.Concat(-1, size, size)))
	}
	shift, growth := l.halves(offsets)
	centre := l.Op("Add", l.Op("Mul", shift, size), l.Op("Mul", l.Op("Add", low, high), 0.5))
	half := l.Op("Mul", l.Op("Mul", l.Op("Exp", growth), size), 0.5)
	return l.Concat(-1, l.Op("Sub", centre, half), l.Op("Add", centre, half))
}

// survivors says which candidates pass the threshold and the suppression.
func (l *layer) survivors(p net.Params, boxes, scores *ir.Value, k emit.Size) *ir.Value {
	if p.Text("code_type") != "CENTER_SIZE" { // to Caffe a box that is inside out is empty, and to ONNX it is not
		low, high := l.halves(boxes)
		boxes = l.Concat(-1, low, l.Op("Max", low, high))
	}
	if inPixels(p) {
		boxes = l.outlines(boxes)
	}
	threshold := float32(lowest)
	if p.Has("confidence_threshold") {
		threshold = p.Float("confidence_threshold")
	}
	// Each class of each image is an item of its own, since each has its own boxes.
	selected := l.Op("NonMaxSuppression", l.Reshape(boxes, emit.Rest, k, emit.Fixed(4)),
		l.Reshape(scores, emit.Rest, emit.Fixed(1), k),
		k, []float32{min(l.suppression(p).Float("nms_threshold"), 1)}, []float32{threshold})
	item, place := l.Op("Gather", selected, int64(0), emit.Axis(1)), l.Op("Gather", selected, int64(2), emit.Axis(1))
	return l.ReshapeLike(l.marked(l.Reshape(scores, emit.Rest), l.Op("Add", l.Op("Mul", item, k), place)), scores)
}

// marked returns booleans in the shape of a value, true at some places along its last axis.
func (l *layer) marked(like, places *ir.Value) *ir.Value {
	ones := l.Op("Expand", 1.0, l.Op("Shape", places))
	return l.Cast(l.Op("ScatterElements", l.Zeros(l.Op("Shape", like)), places, ones, emit.Axis(-1)), ir.Bool)
}

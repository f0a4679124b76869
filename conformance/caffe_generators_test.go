package conformance

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// extent is a dimension at each of the two sizes that a net is run at.
type extent [2]int64

// draw is a random net.
type draw struct {
	*rand.Rand
	names   []string
	inputs  [][]extent
	layers  []string
	resized bool // more than the batch size differs
}

func sizesAt(shape []extent, size int) []int64 {
	sizes := make([]int64, len(shape))
	for i, e := range shape {
		sizes[i] = e[size]
	}
	return sizes
}

func (d *draw) text(size int) string {
	var text strings.Builder
	for i, name := range d.names {
		fmt.Fprintf(&text, "input: %q input_shape { %s}\n", name, repeatedField("dim", sizesAt(d.inputs[i], size)...))
	}
	return text.String() + strings.Join(d.layers, "\n")
}

func (d *draw) freeShapes() map[string][]any {
	shapes := map[string][]any{}
	for i, name := range d.names {
		for _, e := range d.inputs[i] {
			var dim any = e[0]
			if e[0] != e[1] {
				dim = fmt.Sprintf("from%dto%d", e[0], e[1])
			}
			shapes[name] = append(shapes[name], dim)
		}
	}
	return shapes
}

func repeatedField[T any](name string, values ...T) string {
	var text string
	for _, v := range values {
		text += fmt.Sprintf("%s: %v ", name, v)
	}
	return text
}

// between includes both ends.
func (d *draw) between(low, high int) int { return low + d.IntN(high-low+1) }

func (d *draw) real(low, high float64) float64 { return low + (high-low)*d.Float64() }

func (d *draw) oneOf(words ...string) string { return words[d.IntN(len(words))] }

// maybe writes a field half of the time.
func (d *draw) maybe(name string, value any) string { return d.oneOf("", repeatedField(name, value)) }

func (d *draw) flag(name string) string { return d.maybe(name, d.oneOf("true", "false")) }

// axis writes an axis, from the front or the back.
func (d *draw) axis(name string, axis, rank int) string {
	return repeatedField(name, axis-rank*d.IntN(2))
}

func fixed(n int) extent { return extent{int64(n), int64(n)} }

func (d *draw) batch() extent {
	n := int64(d.between(1, 3))
	return extent{n, n%3 + 1}
}

// shape draws a batch and fixed sizes.
func (d *draw) shape(rank int) []extent {
	shape := []extent{d.batch()}
	for range rank - 1 {
		shape = append(shape, fixed(d.between(1, 6)))
	}
	return shape
}

// image draws a batch, channels, and sizes that half of the time change too.
func (d *draw) image(channels, axes, least, most int) []extent {
	shape := []extent{d.batch(), fixed(channels)}
	d.resized = d.IntN(2) == 0
	for range axes {
		size := fixed(d.between(least, most))
		if d.resized {
			size[1] = int64(d.between(least, most))
		}
		shape = append(shape, size)
	}
	return shape
}

// blob draws any shape for a layer with no weights.
func (d *draw) blob() []extent { return d.image(d.between(1, 6), d.between(0, 3), 1, 6) }

func (d *draw) input(shape []extent) string {
	d.names, d.inputs = append(d.names, fmt.Sprintf("in%d", len(d.names))), append(d.inputs, shape)
	return d.names[len(d.names)-1]
}

// layer adds a layer with one top, and returns it.
func (d *draw) layer(kind, params string, bottoms ...string) string {
	return d.layerWithTops(kind, params, 1, bottoms...)[0]
}

func (d *draw) layerWithTops(kind, params string, count int, bottoms ...string) (tops []string) {
	name, blobs := fmt.Sprintf("layer%d", len(d.layers)), ""
	for _, bottom := range bottoms {
		blobs += fmt.Sprintf("bottom: %q ", bottom)
	}
	for i := range count {
		tops = append(tops, fmt.Sprintf("%s_%d", name, i))
		blobs += fmt.Sprintf("top: %q ", tops[i])
	}
	d.layers = append(d.layers, fmt.Sprintf("layer { name: %q type: %q %s%s }", name, kind, blobs, params))
	return tops
}

func block(name string, fields ...string) string {
	return name + "_param { " + strings.Join(fields, "") + "}"
}

// bits returns a blob of zeros and ones.
func (d *draw) bits(shape ...extent) string {
	return d.layer("Threshold", "threshold_param { threshold: -0.3 }", d.input(shape))
}

// perAxis writes a window's number in any of its spellings.
func (d *draw) perAxis(field, stem string, axes, least, most int, lists bool) string {
	values := make([]int, axes)
	for i := range values {
		values[i] = d.between(least, most)
	}
	switch spelling := d.IntN(3); {
	case spelling == 0 && axes == 2 && stem != "":
		return repeatedField(stem+"_h", values[0]) + repeatedField(stem+"_w", values[1])
	case spelling == 1 && lists:
		return repeatedField(field, values...)
	}
	return repeatedField(field, values[0])
}

var layerGenerators = []struct {
	name     string
	generate func(*draw)
}{
	{"Convolution", func(d *draw) { d.convolution("Convolution") }},
	{"Deconvolution", func(d *draw) { d.convolution("Deconvolution") }},
	{"Im2col", func(d *draw) { d.convolution("Im2col") }},
	{"MaxPooling", func(d *draw) { d.pooling("MAX", 1) }},
	{"AveragePooling", func(d *draw) { d.pooling("AVE", 1) }},
	{"MaskPooling", func(d *draw) { d.pooling("MAX", 2) }},
	{"Activation", (*draw).activation},
	{"Normalization", (*draw).normalization},
	{"BatchNorm", (*draw).batchNorm},
	{"Scale", (*draw).scale},
	{"InnerProduct", (*draw).innerProduct},
	{"Eltwise", (*draw).eltwise},
	{"AlongAxis", (*draw).alongAxis},
	{"ArgMax", (*draw).argMax},
	{"ConcatSlice", (*draw).concatSlice},
	{"Reshape", (*draw).reshape},
	{"Crop", (*draw).crop},
	{"Recurrent", (*draw).recurrent},
	{"Indexing", (*draw).indexing},
	{"InPlace", (*draw).inPlace},
}

func (d *draw) convolution(kind string) {
	axes, groups := []int{1, 2, 2, 2, 3}[d.IntN(5)], d.between(1, 3)
	shape := d.image(groups*d.between(1, 2), axes, 2, 10)
	if d.resized && kind != "Deconvolution" { // with free sizes, ONNX needs the kernel to fit
		for i := 2; i < len(shape); i++ {
			shape[i] = extent{shape[i][0] + 5, shape[i][1] + 5}
		}
	}
	fields := []string{
		d.perAxis("kernel_size", "kernel", axes, 1, 4, true), d.oneOf("", d.perAxis("stride", "stride", axes, 1, 3, true)),
		d.oneOf("", d.perAxis("pad", "pad", axes, 0, 3, true)), d.oneOf("", d.perAxis("dilation", "", axes, 1, 2, true)),
	}
	count := 1
	if kind != "Im2col" {
		count = d.between(1, 2)
		fields = append(fields, repeatedField("num_output", groups*d.between(1, 3)), d.maybe("group", groups), d.flag("bias_term"))
		if d.IntN(6) == 0 {
			shape, fields = slices.Insert(shape, 1, fixed(2)), append(fields, "axis: 2 ")
		}
	}
	d.layerWithTops(kind, block("convolution", fields...), count, []string{d.input(shape), d.inputIf(count == 2, shape)}[:count]...)
}

func (d *draw) inputIf(wanted bool, shape []extent) string {
	if !wanted {
		return ""
	}
	return d.input(shape)
}

func (d *draw) pooling(method string, tops int) {
	x := d.input(d.image(d.between(1, 3), 2, 2, 13))
	window := d.perAxis("kernel_size", "kernel", 2, 2, 5, false) + d.oneOf("", d.perAxis("pad", "pad", 2, 0, 2, false)) +
		d.perAxis("stride", "stride", 2, 1, 3, false)
	switch d.IntN(12) {
	case 0:
		window = "global_pooling: true "
	case 1:
		window = "kernel_size: 1 stride: 2 "
	case 2:
		d.layer("SPP", block("spp", repeatedField("pyramid_height", d.between(1, 3)), repeatedField("pool", method)), x)
		return
	}
	d.layerWithTops("Pooling", block("pooling", repeatedField("pool", method), window), tops, x)
}

func (d *draw) activation() {
	x := d.input(d.image(d.between(1, 6), d.between(0, 2), 1, 6))
	affine := d.maybe("scale", d.real(-2, 2)) + d.maybe("shift", d.real(-1, 1))
	positive := d.layer("Power", "power_param { shift: 0.1 }", d.layer("AbsVal", "", x))
	d.layer(d.oneOf("Sigmoid", "TanH", "BNLL", "Dropout"), "", x)
	d.layer("ReLU", block("relu", d.maybe("negative_slope", d.real(-1, 2))), x)
	d.layer("PReLU", block("prelu", d.flag("channel_shared")), x)
	d.layer("ELU", block("elu", d.maybe("alpha", d.real(0, 2))), x)
	d.layer("Threshold", block("threshold", d.maybe("threshold", d.real(-1, 1))), x)
	d.layer("Exp", block("exp", affine, d.maybe("base", d.real(0.5, 3))), x)
	d.layer("Power", block("power", affine, d.maybe("power", d.between(0, 3))), x)
	d.layer("Power", block("power", d.maybe("scale", d.real(0.1, 2)), d.maybe("power", d.real(-2, 2))), positive)
	d.layer("Log", block("log", d.maybe("scale", d.real(0.1, 2)), d.maybe("shift", d.real(0, 1)),
		d.maybe("base", d.real(2, 10))), positive)
}

func (d *draw) normalization() {
	x := d.input(d.image(d.between(1, 7), 2, 2, 8))
	d.layer("LRN", block("lrn", d.maybe("local_size", 2*d.between(0, 3)+1), d.maybe("alpha", d.real(0.01, 2)),
		d.maybe("beta", d.real(0.1, 1)),
		d.maybe("k", d.real(0.5, 3)), d.maybe("norm_region", "WITHIN_CHANNEL")), x)
	d.layer("MVN", block("mvn", d.flag("normalize_variance"), d.flag("across_channels"), d.maybe("eps", d.real(0, 0.5))), x)
}

func (d *draw) batchNorm() {
	d.layer("BatchNorm", block("batch_norm", d.flag("use_global_stats"), repeatedField("eps", d.real(1e-3, 0.5))),
		d.input(d.blob()))
}

func (d *draw) scale() {
	shape := d.shape(d.between(2, 5))
	bottoms, from := []string{d.input(shape)}, d.IntN(len(shape))
	to := d.between(from+1, len(shape))
	fields := d.axis("axis", from, len(shape))
	if d.IntN(2) == 0 {
		bottoms = append(bottoms, d.input(shape[from:to]))
	} else {
		fields += d.maybe("num_axes", d.between(-1, to-from))
	}
	d.layer("Scale", block("scale", fields, d.flag("bias_term")), bottoms...)
	d.layer("Bias", block("bias", fields), bottoms...)
}

func (d *draw) innerProduct() {
	shape := d.shape(d.between(2, 4))
	d.layer("InnerProduct", block("inner_product", repeatedField("num_output", d.between(1, 7)), d.flag("bias_term"),
		d.flag("transpose"),
		d.oneOf("", d.axis("axis", d.IntN(len(shape)), len(shape)))), d.input(shape))
}

func (d *draw) eltwise() {
	shape, coefficients := d.blob(), ""
	var bottoms []string
	for range d.between(2, 4) {
		bottoms = append(bottoms, d.input(shape))
		coefficients += repeatedField("coeff", d.oneOf("1", "-1", "0.5", "0", "-2.5"))
	}
	d.layer("Eltwise", block("eltwise", d.maybe("operation", d.oneOf("SUM", "PROD", "MAX")), d.oneOf("", coefficients)), bottoms...)
}

func (d *draw) alongAxis() {
	shape := d.blob()
	x, axis := d.input(shape), func() string { return d.oneOf("", d.axis("axis", d.IntN(len(shape)), len(shape))) }
	d.layer("Softmax", block("softmax", axis()), x)
	d.layer("Tile", block("tile", axis(), repeatedField("tiles", d.between(1, 3))), x)
	d.layer("Reduction", block("reduction", axis(), d.maybe("operation", d.oneOf("SUM", "ASUM", "SUMSQ", "MEAN")),
		d.maybe("coeff", d.real(-2, 2))), x)
	from := d.IntN(len(shape))
	d.layer("Flatten", block("flatten", d.axis("axis", from, len(shape)),
		d.oneOf("", d.axis("end_axis", d.between(from, len(shape)-1), len(shape)))), x)
}

func (d *draw) argMax() {
	shape := d.blob()
	tied := d.layer("ReLU", "", d.input(shape))
	d.layer("ArgMax", block("argmax", d.flag("out_max_val"), d.maybe("top_k", d.between(1, 3)),
		d.oneOf("", d.axis("axis", d.IntN(len(shape)), len(shape)))), tied)
}

func (d *draw) concatSlice() {
	shape := d.blob()
	axis := d.IntN(len(shape))
	var bottoms []string
	for i := range d.between(1, 3) {
		shape = slices.Clone(shape)
		shape[axis] = extent{shape[axis][0] + int64(i), shape[axis][1] + int64(i)}
		bottoms = append(bottoms, d.input(shape))
	}
	joined := d.layer("Concat", block("concat", d.oneOf(repeatedField("concat_dim", axis), d.axis("axis", axis, len(shape)))),
		bottoms...)
	tops := d.between(1, 3)
	points := d.oneOf("", repeatedField("slice_point", []int{d.between(1, 2), d.between(3, 4)}[:tops-1]...))
	d.layerWithTops("Slice", block("slice", d.oneOf(repeatedField("slice_dim", axis), d.axis("axis", axis, len(shape))), points),
		tops, joined)
}

func (d *draw) reshape() {
	shape := d.blob()
	from := d.IntN(len(shape) + 1)
	axes := d.between(0, len(shape)-from)
	var dims []int64
	for _, e := range shape[from : from+axes] {
		dims = append(dims, [][]int64{{0}, {0}, {e[0]}, {1, e[0]}, {}}[d.IntN(5)]...)
	}
	if dims = append(dims, 1); d.IntN(4) > 0 {
		dims[d.IntN(len(dims))] = -1
	}
	span := repeatedField("axis", from-(len(shape)+1)*d.IntN(2)) + repeatedField("num_axes", axes)
	if from == 0 && axes == len(shape) {
		span = ""
	}
	d.layer("Reshape", block("reshape", "shape { ", repeatedField("dim", dims...), "} ", span), d.input(shape))
}

func (d *draw) crop() {
	like := d.blob()
	shape, axis := slices.Clone(like), d.IntN(len(like))
	var offsets []int
	for i := axis; i < len(shape); i++ {
		margin := int64(d.between(1, 3))
		shape[i], offsets = extent{shape[i][0] + margin, shape[i][1] + margin}, append(offsets, d.between(0, int(margin)))
	}
	d.layer("Crop", block("crop", d.axis("axis", axis, len(like)), d.oneOf("", "offset: 1 ", repeatedField("offset", offsets...))),
		d.input(shape), d.input(like))
}

func (d *draw) recurrent() {
	kind, states := "RNN", 1
	if d.IntN(2) == 0 {
		kind, states = "LSTM", 2
	}
	steps, streams, units := fixed(d.between(1, 4)), d.batch(), d.between(1, 4)
	bottoms := []string{d.input(append([]extent{steps, streams}, d.shape(d.between(2, 3))[1:]...))}
	// Caffe keeps the state of the run that drew the weights, unless the state is exposed.
	exposed := d.IntN(3) > 0
	if exposed {
		bottoms = append(bottoms, d.bits(steps, streams))
	} else {
		bottoms, states = append(bottoms, d.input([]extent{steps, streams})), 0
	}
	if d.IntN(2) == 0 {
		bottoms = append(bottoms, d.input([]extent{streams, fixed(3), fixed(2)}))
	}
	for range states {
		bottoms = append(bottoms, d.input([]extent{fixed(1), streams, fixed(units)}))
	}
	d.layerWithTops(kind, block("recurrent", repeatedField("num_output", units), repeatedField("expose_hidden", exposed)),
		1+states, bottoms...)
}

func (d *draw) indexing() {
	shape := d.shape(d.between(1, 3))
	shape[0] = extent{shape[0][0] + 1, shape[0][1] + 1}
	d.layer("Embed", block("embed", repeatedField("num_output", d.between(1, 5)), "input_dim: 7 ", d.flag("bias_term")),
		d.input(shape))
	d.layer("BatchReindex", "", d.input(shape), d.bits(fixed(d.between(1, 5))))
	units := d.between(1, 3)
	d.layerWithTops("LSTMUnit", "", 2, d.input([]extent{fixed(1), shape[0], fixed(units)}),
		d.input([]extent{fixed(1), shape[0], fixed(4 * units)}), d.bits(fixed(1), shape[0]))
}

// inPlace writes to blobs that may share their memory with others.
func (d *draw) inPlace() {
	blobs := []string{d.layer("Power", "power_param { scale: 2 }", d.input(d.shape(3)))}
	for range 4 {
		from := blobs[d.IntN(len(blobs))]
		kind := d.oneOf("Flatten", "Split", "Concat", "Slice", "Dropout", "TanH")
		top := d.layer(kind, "", from)
		if d.IntN(2) == 0 {
			d.layers = append(d.layers, fmt.Sprintf(`layer { name: "%s_relu" type: "ReLU" bottom: %[1]q top: %[1]q }`, top))
		}
		blobs = append(blobs, top)
	}
}

package layers

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// nvCaffeEpsilon is the least that NVCaffe adds to a variance.
const nvCaffeEpsilon = 1e-5

// statistics are the weights of a batch normalisation. The scale and the shift are optional.
type statistics struct {
	mean, variance blob
	scale, shift   *blob
	epsilon        float32
	ofBatch        bool // the batch's own mean and variance are used, not the stored ones
}

func batchNorm(l *layer) {
	p, channels := l.Block("batch_norm_param"), l.channels()
	s := statistics{epsilon: p.Float("eps"), ofBatch: l.training()}
	if p.Has("use_global_stats") && l.Flavour() != net.NVCaffe {
		s.ofBatch = !p.Bool("use_global_stats")
	}
	// NVCaffe, and MyCaffe unless told otherwise, follow cuDNN: the statistics are final as stored.
	final := l.Flavour() == net.NVCaffe || l.Flavour() == net.MyCaffe && p.Text("engine") != "CAFFE"
	affine := final && (p.Bool("scale_bias") || p.Has("scale_filler") || p.Has("bias_filler"))
	if l.Flavour() == net.NVCaffe {
		s.epsilon = max(s.epsilon, nvCaffeEpsilon)
	}
	if len(l.Blobs) == 5 && l.Flavour() == net.BVLC {
		l.fail(diag.Unrunnablef(CodeWeights, "it has five blobs, as NVCaffe and MyCaffe write, and BVLC Caffe reads three").
			WithHint("set the option dialect to nvcaffe or mycaffe"))
	}
	// Up to 0.15, NVCaffe always had a scale and a shift, and put them first.
	early := final && len(l.Blobs) == 5 && l.Blobs[4].Count() == 1 && l.Blobs[2].Count() > 1
	if early {
		s.scale, s.shift = new(l.blob(channels)), new(l.blob(channels))
	}
	s.mean, s.variance = l.blob(channels), l.blob(channels)
	factor := l.blob(emit.Unknown("")) // MyCaffe repeats it for each channel
	if affine && !early {
		s.scale, s.shift = new(l.blob(channels)), new(l.blob(channels))
	}
	if !final && !s.ofBatch {
		l.divideStatistics(&s, l.read(factor))
	}
	l.topLikeBottom(l.normalized(s))
}

// channels is the size of the first bottom's second axis, or 1 if it has none.
func (l *layer) channels() emit.Size {
	_, shape := l.first()
	l.fit(len(shape) > 0, "%s needs an axis", l.Type)
	return append(shape, emit.Fixed(1))[1]
}

// divideStatistics undoes BVLC's running sums. A factor of 0 makes them 0.
func (l *layer) divideStatistics(s *statistics, factor []float32) {
	if factor == nil || factor[0] == 1 {
		return
	}
	var scale float32
	if factor[0] != 0 {
		scale = 1 / factor[0]
	}
	for _, w := range []*blob{&s.mean, &s.variance} {
		values := slices.Clone(l.read(*w))
		for i := range values {
			values[i] *= scale
		}
		if values != nil {
			w.source = ir.Vector(values...)
		}
	}
}

func (l *layer) normalized(s statistics) *ir.Value {
	x, rank := l.in[0], len(l.in[0].Type.Shape)
	if s.ofBatch {
		l.caveat("use_global_stats: true uses the stored ones", "it normalises by each batch's own statistics")
		centred, variance := l.moments(x, append([]int64{0}, emit.Span(2, rank)...))
		return l.perChannel(l.Op("Div", centred, l.Op("Sqrt", l.Op("Add", variance, s.epsilon))), s.scale, s.shift)
	}
	mean := l.hold(s.mean, 0)
	filled := func(w *blob, absent float32) *ir.Value {
		switch {
		case w != nil:
			return l.hold(*w, 0)
		case s.mean.source == nil:
			return mean // it only stands in, and a second input would be counted as more weights
		}
		return l.Literal(ir.Vector(repeated(absent, int(s.mean.dims[0]))...))
	}
	arguments := []*ir.Value{filled(s.scale, 1), filled(s.shift, 0), mean, l.hold(s.variance, 0)}
	if rank == 1 {
		return l.Reshape(l.Op("BatchNormalization", l.Unsqueeze(x, 1), arguments, ir.FloatAttr("epsilon", s.epsilon)), emit.Rest)
	}
	return l.Op("BatchNormalization", x, arguments, ir.FloatAttr("epsilon", s.epsilon))
}

// moments returns x less its mean over some axes, and its variance.
func (l *layer) moments(x *ir.Value, axes []int64) (centred, variance *ir.Value) {
	centred = l.Op("Sub", x, l.Mean(x, axes))
	return centred, l.Mean(l.Op("Mul", centred, centred), axes)
}

// perChannel scales and shifts a value of the first bottom's shape, by the weights that are not nil.
func (l *layer) perChannel(x *ir.Value, scale, shift *blob) *ir.Value {
	trailing := max(len(l.in[0].Type.Shape)-2, 0)
	if scale != nil {
		x = l.Op("Mul", x, l.hold(*scale, trailing))
	}
	if shift != nil {
		x = l.Op("Add", x, l.hold(*shift, trailing))
	}
	return x
}

// bn is two layers of one name. SegNet's has a scale and a shift, and PSPNet's also keeps statistics.
func bn(l *layer) {
	const segNetEpsilon = 1e-9
	p, channels := l.Block("bn_param"), l.channels()
	s := statistics{scale: new(l.blob(channels)), shift: new(l.blob(channels)), epsilon: segNetEpsilon, ofBatch: true}
	segNet := slices.ContainsFunc([]string{"bn_mode", "scale_filler", "shift_filler"}, p.Has)
	switch {
	case segNet && len(l.Blobs) == 4:
		l.abandon("this BN has SegNet's fields but four blobs, so it comes from a fork whose arithmetic is not known")
	case p.Text("bn_mode") == "INFERENCE":
		l.topLikeBottom(l.perChannel(l.in[0], s.scale, s.shift))
		return
	case !segNet && len(l.Blobs) != 2:
		s.mean, s.variance, s.epsilon, s.ofBatch = l.blob(channels), l.blob(channels), p.Float("eps"), false
	}
	l.topLikeBottom(l.normalized(s))
}

func lrn(l *layer) {
	l.image(0)
	l.refuseInPlace()
	x, p := l.in[0], l.Block("lrn_param")
	size, alpha, beta := p.Int("local_size"), p.Float("alpha"), p.Float("beta")
	l.check(size%2 == 1, p, "local_size", "local_size must be odd")
	if p.Text("norm_region") == "ACROSS_CHANNELS" {
		if alpha == 0 || beta == 0 { // the neighbours do not count, and ONNX Runtime refuses such an LRN
			l.topLikeBottom(l.Affine(x, float32(math.Pow(float64(p.Float("k")), float64(-beta))), 0))
			return
		}
		l.topLikeBottom(l.Op("LRN", x, ir.IntAttr("size", size), ir.FloatAttr("alpha", alpha), ir.FloatAttr("beta", beta),
			ir.FloatAttr("bias", p.Float("k"))))
		return
	}
	pad := repeated(size/2, 2)
	plan := poolingPlan{window: window{repeated(size, 2), []int64{1, 1}, pad, []int64{1, 1}}, endPad: pad}
	// Within a channel Caffe adds 1, whatever k is.
	l.topLikeBottom(l.Op("Mul", x, l.Op("Pow", l.Affine(l.averaged(l.Op("Mul", x, x), plan), alpha, 1), -beta)))
}

func mvn(l *layer) {
	p, rank, from := l.Block("mvn_param"), len(l.in[0].Type.Shape), 2
	l.fit(rank <= 4, "MVN takes at most 4 axes")
	if p.Bool("across_channels") {
		from = 1
	}
	y, variance := l.moments(l.in[0], emit.Span(from, rank))
	if p.Bool("normalize_variance") {
		y = l.Op("Div", y, l.Op("Add", l.Op("Sqrt", variance), p.Float("eps")))
	}
	// Caffe gives the top four axes, whatever the bottom has.
	l.top(l.Unsqueeze(y, emit.Span(rank, 4)...), append(l.Shape(l.in[0]), repeated(emit.Fixed(1), 4-rank)...)...)
}

// normalize returns the function of SSD's layer, which MyCaffe and early OpenCV read from other blocks.
func normalize(block string) func(*layer) {
	return func(l *layer) {
		x, shape := l.first()
		l.fit(len(shape) >= 2 && len(shape) <= 4, "%s takes 2 to 4 axes", l.Type)
		p, axes, channels := l.Block(block), []int64{1}, shape[1]
		if p.Bool("across_spatial") {
			axes = emit.Span(1, len(shape))
		}
		if p.Bool("channel_shared") {
			channels = emit.Fixed(1)
		}
		norm := l.Op("Sqrt", l.Op("Add", l.Op("ReduceSum", l.Op("Mul", x, x), axes), p.Float("eps")))
		l.topLikeBottom(l.perChannel(l.Op("Div", x, norm), new(l.blob(channels)), nil))
	}
}

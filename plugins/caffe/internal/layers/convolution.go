package layers

import (
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/ir"
)

// sliding is what convolution_param says of a layer, and the shape that all its bottoms have.
type sliding struct {
	window
	net.Params
	batch, spatial []emit.Size // the axes before and after the channels
	channels       emit.Size
}

func (l *layer) sliding() sliding {
	p := l.Block("convolution_param")
	l.need(len(l.Tops) == len(l.in), "%s needs as many tops as bottoms", l.Type)
	_, shape := l.first()
	for _, x := range l.in[1:] {
		shape = l.same(shape, l.Shape(x), "the bottoms differ in shape")
	}
	axis := l.axis(p, "axis")
	s := sliding{Params: p, batch: shape[:axis], spatial: shape[axis+1:], channels: shape[axis]}
	if len(s.spatial) > 0 {
		s.window = l.window(p, len(s.spatial))
	} else {
		l.window(p, 1) // Caffe reads the fields, and has no axis to use them on
	}
	return s
}

// flat reports whether nothing follows the channels, as after an InnerProduct. Caffe then only mixes the
// channels. ONNX needs a spatial axis, so one of size 1 is added for it.
func (s sliding) flat() bool { return len(s.spatial) == 0 }

// groups returns the number of output channels and of groups.
func (l *layer) groups(s sliding) (outputs, groups int64) {
	outputs, groups = l.positive(s.Params, "num_output"), l.positive(s.Params, "group")
	l.check(outputs%groups == 0, s.Params, "group", "%d outputs do not divide into %d groups", outputs, groups)
	l.fit(s.channels.Divides(groups), "the channels do not divide into %d groups", groups)
	return outputs, groups
}

func convolution(l *layer) {
	s := l.sliding()
	outputs, groups := l.groups(s)
	l.convolve(s, outputs, groups)
}

// depthwise filters each channel by itself, whatever group says. Some forks give each channel several filters.
// Others ignore num_output, and their weights then do not fit.
func depthwise(l *layer) {
	s := l.sliding()
	outputs := l.positive(s.Params, "num_output")
	channels := outputs
	if s.channels.Known() {
		channels = s.channels.Size
	}
	if outputs%channels != 0 {
		l.misfit("if the fork ignores num_output, set it to the number of channels",
			fmt.Sprintf("num_output is %d, but must be a multiple of the number of channels", outputs))
	}
	l.convolve(s, outputs, channels)
}

func (l *layer) convolve(s sliding, outputs, groups int64) {
	kernels := l.blob(append([]emit.Size{emit.Fixed(outputs), s.channels.Over(groups)}, emit.Sizes(s.kernel...)...)...)
	if x := l.in[0]; x.IsInput() && s.channels.Dim == ir.Free("") && kernels.source != nil {
		// A data layer does not say how many channels its images have.
		x.Type = emit.FloatType(emit.With(l.Shape(x), len(s.batch), emit.Fixed(kernels.dims[1]*groups)))
	}
	sizes, endPad := s.convolved()
	l.slide("Conv", s, outputs, sizes, append(s.attributes(endPad), l.filters(s, kernels, outputs), groupAttr(groups)))
}

// convolved returns the spatial sizes of a convolution's result, and the padding that gives them.
func (s sliding) convolved() (sizes []emit.Size, endPad []int64) {
	endPad = slices.Clone(s.pad)
	for i, size := range s.spatial {
		// Caffe's division rounds towards 0, so a kernel that juts out by less than a stride gives one value.
		if jut := s.extent(i) - size.Size - 2*s.pad[i]; size.Known() && jut > 0 && jut < s.stride[i] {
			endPad[i] += jut
		}
		sizes = append(sizes, size.Plus(s.pad[i]+endPad[i]-s.extent(i)+s.stride[i]).Over(s.stride[i]))
	}
	return sizes, endPad
}

func deconvolution(l *layer) {
	s := l.sliding()
	outputs, groups := l.groups(s)
	kernels := l.blob(append([]emit.Size{s.channels, emit.Fixed(outputs / groups)}, emit.Sizes(s.kernel...)...)...)
	var sizes []emit.Size
	for i, size := range s.spatial {
		sizes = append(sizes, size.Times(s.stride[i]).Plus(s.extent(i)-s.stride[i]-2*s.pad[i]))
	}
	l.slide("ConvTranspose", s, outputs, sizes, append(s.attributes(s.pad), l.filters(s, kernels, outputs), groupAttr(groups)))
}

// im2col is a convolution in which each kernel picks one place of one channel.
func im2col(l *layer) {
	const limit = 1 << 24
	s := l.sliding()
	l.fit(!s.flat(), "Im2col needs an axis after the channels")
	places := emit.Product(emit.Sizes(s.kernel...))
	l.needFixed(s.channels, "the number of channels")
	if !s.channels.Mul(places).Mul(places).Below(limit) {
		l.abandon("Im2col needs the channels times the square of the kernel's area to be below %d", limit)
	}
	outputs := s.channels.Size * places.Size
	picks := make([]float32, outputs*places.Size)
	for i := range outputs {
		picks[i*places.Size+i%places.Size] = 1
	}
	sizes, endPad := s.convolved()
	kernels := ir.NewTensor(append([]int64{outputs, 1}, s.kernel...), picks)
	l.slide("Conv", s, outputs, sizes, append(s.attributes(endPad), kernels, groupAttr(s.channels.Size)))
}

// filters returns the kernels and, if the layer has one, the bias.
func (l *layer) filters(s sliding, kernels blob, outputs int64) []*ir.Value {
	if s.flat() || slices.Max(s.kernel) == 1 {
		l.refuseInPlace() // with any other kernel Caffe works from a copy
	}
	addedAxes := 0
	if s.flat() {
		addedAxes = 1
	}
	filters := []*ir.Value{l.hold(kernels, addedAxes)}
	if s.Bool("bias_term") {
		filters = append(filters, l.weight(emit.Fixed(outputs)))
	}
	return filters
}

func groupAttr(groups int64) *ir.Attribute { return ir.IntAttr("group", groups) }

// slide applies an operator to each bottom. ONNX has one axis of batch, and Caffe any number.
func (l *layer) slide(op string, s sliding, outputs int64, sizes []emit.Size, arguments []any) {
	each := append([]emit.Size{emit.Fixed(outputs)}, sizes...)
	spatial, reshaped := s.spatial, len(s.batch) != 1
	if s.flat() {
		spatial, reshaped = emit.Sizes(1), true
	}
	for _, x := range l.in {
		folded := x
		if reshaped {
			folded = l.Reshape(x, append([]emit.Size{emit.Rest, s.channels}, spatial...)...)
		}
		y := l.Op(op, append([]any{folded}, arguments...)...)
		if reshaped {
			y = l.unfold(y, x, len(s.batch), each...)
		}
		l.top(y, slices.Concat(s.batch, each)...)
	}
}

// unfold reshapes y to the first axes of x, and then the given ones.
func (l *layer) unfold(y, x *ir.Value, axes int, rest ...emit.Size) *ir.Value {
	if axes == 0 {
		return l.Reshape(y, rest...)
	}
	return l.Reshape(y, append([]emit.Size{l.Measure(x, 0, axes)}, rest...)...)
}

package layers

import (
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/ir"
)

// window is how a convolution or a pooling slides, for each spatial axis.
type window struct{ kernel, stride, pad, dilation []int64 }

func (l *layer) window(p net.Params, axes int) window {
	dilation := "dilation"
	if p.Has("hole") { // DeepLab's word
		dilation = "hole"
		l.check(!p.Has("dilation"), p, "hole", "give dilation or hole, but not both")
	}
	w := window{
		kernel:   l.perAxis(p, "kernel_size", "kernel", axes, 0),
		stride:   l.perAxis(p, "stride", "stride", axes, 1),
		pad:      l.perAxis(p, "pad", "pad", axes, 0),
		dilation: l.perAxis(p, dilation, dilation, axes, 1),
	}
	l.check(slices.Min(w.kernel) > 0, p, "kernel_size", "kernel_size, or kernel_h and kernel_w, must be given and above 0")
	l.check(slices.Min(w.stride) > 0, p, "stride", "stride, or stride_h and stride_w, must be above 0")
	l.check(slices.Min(w.dilation) > 0, p, dilation, "%s must be above 0", dilation)
	return w
}

// perAxis reads a number that is written once, for each axis, as STEM_h and STEM_w, or as STEM_shape.
func (l *layer) perAxis(p net.Params, field, stem string, axes int, absent int64) []int64 {
	const limit = 1 << 24 // keeps a kernel's extent far from overflow
	values := append(p.Ints(field), p.Block(stem+"_shape").Ints("dim")...)
	if height, width := stem+"_h", stem+"_w"; p.Has(height) || p.Has(width) {
		l.check(len(values) == 0, p, field, "give %s, or %s and %s, but not both", field, height, width)
		l.fit(axes == 2, "%s and %s need 2 spatial axes", height, width)
		values = []int64{p.Int(height), p.Int(width)}
	}
	if len(values) == 0 {
		values = []int64{absent}
	}
	if len(values) == 1 {
		values = slices.Repeat(values, axes)
	}
	l.fit(len(values) == axes, "%s has %d values for %d spatial axes", field, len(values), axes)
	l.check(slices.Min(values) >= 0 && slices.Max(values) <= limit, p, field, "%s must be from 0 to %d", field, limit)
	return values
}

// extent is how much of an axis the kernel covers.
func (w window) extent(axis int) int64 { return w.dilation[axis]*(w.kernel[axis]-1) + 1 }

// attributes describes the window, with padding of its own after each axis.
func (w window) attributes(endPad []int64) []any {
	if len(w.kernel) == 0 {
		return nil
	}
	attributes := []any{
		ir.IntsAttr("kernel_shape", w.kernel...), ir.IntsAttr("strides", w.stride...),
		ir.IntsAttr("pads", slices.Concat(w.pad, endPad)...),
	}
	if slices.Max(w.dilation) > 1 {
		attributes = append(attributes, ir.IntsAttr("dilations", w.dilation...))
	}
	return attributes
}

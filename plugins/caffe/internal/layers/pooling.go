package layers

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/ir"
)

func pooling(l *layer) {
	l.image(0)
	p := l.Block("pooling_param")
	l.check(p.Has("pad_h") == p.Has("pad_w"), p, "", "pad_h and pad_w go together")
	l.pool(p, l.Flavour() == net.MyCaffe || !net.RoundsDown(p))
}

// ndPooling is cuDNN's, which rounds down.
func ndPooling(l *layer) {
	l.fit(len(l.in[0].Type.Shape) > 2, "NdPooling needs an axis after the channels")
	l.pool(l.Block("pooling_param"), false)
}

func (l *layer) pool(p net.Params, roundUp bool) {
	l.refuseInPlace()
	x, shape := l.first()
	method, masked := p.Text("pool"), len(l.Tops) == 2
	l.need(!masked || method == "MAX", "only MAX pooling gives a mask as a second top")
	spatial := shape[2:]
	var w window
	if p.Bool("global_pooling") {
		l.checkGlobal(p, len(spatial))
		if op := map[string]string{"MAX": "GlobalMaxPool", "AVE": "GlobalAveragePool"}[method]; op != "" && !masked {
			l.top(l.Op(op, x), append(shape[:2], emit.Sizes(repeated[int64](1, len(spatial))...)...)...)
			return
		}
		w = l.grid(spatial, 1)
	} else {
		w = l.window(p, len(spatial))
	}
	if slices.Max(w.dilation) > 1 {
		l.abandon("pooling with a dilation cannot be translated")
	}
	plan := l.planPooling(w, spatial, roundUp && p.Text("reshape_algorithm") != "ONNX")
	results := l.pooled(method, x, plan, masked)
	l.top(results[0], slices.Concat(shape[:2], plan.sizes)...)
	if masked { // ONNX counts places through the whole tensor, and Caffe within each plane
		l.top(l.Cast(l.Op("Mod", results[1], emit.Product(spatial)), ir.Float32), slices.Concat(shape[:2], plan.sizes)...)
	}
}

func (l *layer) checkGlobal(p net.Params, axes int) {
	kernel, stride, pad := l.perAxis(p, "kernel_size", "kernel", axes, 0), l.perAxis(p, "stride", "stride", axes, 1),
		l.perAxis(p, "pad", "pad", axes, 0)
	l.check(slices.Max(kernel) == 0 && slices.Max(stride) == 1 && slices.Max(pad) == 0, p, "global_pooling",
		"global_pooling takes no kernel, stride or pad")
}

// grid returns the window that cuts each axis into so many bins.
func (l *layer) grid(spatial []emit.Size, bins int64) window {
	w := window{dilation: repeated[int64](1, len(spatial))}
	for _, size := range spatial {
		l.needFixed(size, "the height and width, on which its kernel depends,")
		kernel := (size.Size + bins - 1) / bins
		w.kernel, w.pad = append(w.kernel, kernel), append(w.pad, (kernel*bins-size.Size+1)/2)
	}
	w.stride = w.kernel
	return w
}

func repeated[T any](value T, count int) []T { return slices.Repeat([]T{value}, count) }

// poolingPlan is a window with Caffe's rounding spelt out as padding at the end of each axis.
type poolingPlan struct {
	window
	sizes    []emit.Size
	endPad   []int64
	ceilMode bool // ONNX's rounding up means the same, at any size
	empty    bool // a last window may lie wholly outside
}

// planPooling follows Caffe: sizes round up, and then, if there is any padding, a last window that
// would start in it is dropped.
func (l *layer) planPooling(w window, spatial []emit.Size, roundUp bool) poolingPlan {
	plan := poolingPlan{window: w, ceilMode: roundUp && slices.Max(w.stride) > 1}
	for i, size := range spatial {
		kernel, stride, pad := w.kernel[i], w.stride[i], w.pad[i]
		l.check(pad < kernel, l.Block("pooling_param"), "pad", "the pad, %d, must be less than the kernel, %d", pad, kernel)
		end := pad
		if roundUp {
			end += stride - 1
		}
		plan.ceilMode = plan.ceilMode && end < kernel && !size.Below(kernel-2*pad)
		if slices.Max(w.pad) > 0 {
			end = min(end, kernel-1)
		}
		windows := size.Plus(pad + end - kernel + stride).Over(stride)
		if size.Known() {
			end = max(pad, (windows.Size-1)*stride+kernel-size.Size-pad)
		}
		plan.sizes, plan.endPad, plan.empty = append(plan.sizes, windows), append(plan.endPad, end), plan.empty || end >= kernel
	}
	return plan
}

// rounded describes the window to an operator that ignores padding.
func (p poolingPlan) rounded() []any {
	if p.ceilMode {
		return append(p.attributes(p.pad), ir.IntAttr("ceil_mode", 1))
	}
	return p.attributes(p.endPad)
}

func (l *layer) pooled(method string, x *ir.Value, plan poolingPlan, masked bool) []*ir.Value {
	if plan.empty && (method != "MAX" || masked) {
		l.needFixed(emit.Product(plan.sizes), "with a stride above the kernel, the height and width")
		l.unsupported("round_mode: FLOOR leaves that window out",
			"the last window lies outside the bottom, where Caffe gives no number")
	}
	switch {
	case method == "AVE":
		return []*ir.Value{l.averaged(x, plan)}
	case method == "STOCHASTIC": // in inference, each value is weighted by its share of the window's sum
		l.check(slices.Max(plan.pad) == 0, l.Block("pooling_param"), "pad", "STOCHASTIC pooling takes no pad")
		mean := l.averaged(x, plan)
		return []*ir.Value{l.Op("Where", l.Op("Greater", mean, 0.0), l.Op("Div", l.averaged(l.Op("Mul", x, x), plan), mean), 0.0)}
	case masked:
		return l.Ops("MaxPool", 2, append(plan.rounded(), x)...)
	case plan.empty:
		x = l.padded(x, plan.pad, plan.endPad, -math.MaxFloat32)
		plan.endPad = plan.pad
	}
	return l.Ops("MaxPool", 1, append(plan.rounded(), x)...)
}

// averaged divides as Caffe does: declared padding counts, and what juts out beyond it does not.
func (l *layer) averaged(x *ir.Value, plan poolingPlan) *ir.Value {
	if slices.Max(plan.pad) == 0 {
		return l.Op("AveragePool", append(plan.rounded(), x)...)
	}
	if slices.Equal(plan.pad, plan.endPad) {
		return l.Op("AveragePool", append(plan.attributes(plan.pad), x, ir.IntAttr("count_include_pad", 1))...)
	}
	// Not ceil_mode: ONNX Runtime would fuse the Pad into that and change the values at the border.
	x = l.padded(x, plan.pad, plan.pad, 0)
	overhang := make([]int64, len(plan.pad))
	for i := range overhang {
		overhang[i] = plan.endPad[i] - plan.pad[i]
	}
	plan.pad = make([]int64, len(overhang))
	return l.Op("AveragePool", append(plan.attributes(overhang), x)...)
}

func (l *layer) padded(x *ir.Value, before, after []int64, value float32) *ir.Value {
	return l.Op("Pad", x, slices.Concat([]int64{0, 0}, before, []int64{0, 0}, after), value)
}

func spp(l *layer) {
	const maxHeight = 24
	n, c, h, w := l.image(0)
	p := l.Block("spp_param")
	method, height := p.Text("pool"), l.positive(p, "pyramid_height")
	if l.Flavour() == net.MyCaffe {
		method = p.Text("method")
	}
	l.check(height <= maxHeight, p, "pyramid_height", "pyramid_height must be at most %d", maxHeight)
	var levels []*ir.Value
	total := emit.Fixed(0)
	for level := range height {
		plan := l.planPooling(l.grid([]emit.Size{h, w}, 1<<level), []emit.Size{h, w}, true)
		y := l.pooled(method, l.in[0], plan, false)[0]
		if height == 1 {
			l.top(y, n, c, plan.sizes[0], plan.sizes[1])
			return
		}
		levels, total = append(levels, l.Op("Flatten", y)), total.Add(emit.Product(plan.sizes))
	}
	l.top(l.Concat(1, levels...), n, c.Mul(total))
}

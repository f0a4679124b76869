package raise

import (
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// filter is what a Convolution or a Deconvolution does, in Caffe's terms.
type filter struct {
	kernels, bias         *ir.Tensor // the bias may be nil
	group                 int64
	stride, pad, dilation []int64 // nil for the default
}

func (n *node) convolve(x *blob, f filter) *blob {
	return n.slide("Convolution", x, f, f.kernels.Dims[0], func(size, span, stride, pad int64) int64 { return (size+2*pad-span)/stride + 1 })
}

func (n *node) deconvolve(x *blob, f filter) *blob {
	outputs := f.kernels.Dims[1] * f.group
	return n.slide("Deconvolution", x, f, outputs, func(size, span, stride, pad int64) int64 { return (size-1)*stride + span - 2*pad })
}

func (n *node) slide(kind string, x *blob, f filter, outputs int64, sized func(size, span, stride, pad int64) int64) *blob {
	kernel, dims := f.kernels.Dims[2:], []int64{x.dims[0], outputs}
	at := func(values []int64, i int, byDefault int64) int64 {
		if values == nil {
			return byDefault
		}
		return values[i]
	}
	for i, k := range kernel {
		dims = append(dims, sized(x.dims[2+i], (k-1)*at(f.dilation, i, 1)+1, at(f.stride, i, 1), at(f.pad, i, 0)))
	}
	fields := slices.Concat(
		[]*prototxt.Field{prototxt.NewInt("num_output", outputs), flag("bias_term", f.bias != nil, true)},
		perAxis("kernel_size", "kernel", kernel, 0), perAxis("stride", "stride", f.stride, 1), perAxis("pad", "pad", f.pad, 0),
		perAxis("dilation", "", f.dilation, 1), []*prototxt.Field{whole("group", f.group, 1)},
	)
	return n.learn(n.add(kind, dims, param("convolution", fields...), x), f.kernels, f.bias)
}

func (n *node) windows() []ops.Window {
	windows, err := ops.Windows(n.facts())
	n.must(err)
	return windows
}

// filter reads a Conv or a ConvTranspose, but for its padding.
func (n *node) filter(windows []ops.Window) filter {
	f := filter{kernels: n.constant(1), group: n.Int("group", 1)}
	if n.Input(2) != nil {
		f.bias = n.constant(2)
	}
	for _, w := range windows {
		f.stride, f.dilation = append(f.stride, w.Stride), append(f.dilation, w.Dilation)
	}
	return f
}

// conv pads both ends alike, in whole strides more than the start needs, and crops the extra results.
func conv(n *node) {
	x, windows := n.in(0), n.windows()
	f, starts := n.filter(windows), []int64{0, 0}
	for _, w := range windows {
		reach := (w.Output.Size-1)*w.Stride + w.Span() - w.PadBegin - w.Input.Size // of the last window, past the end
		extra := max(0, reach-w.PadBegin+w.Stride-1) / w.Stride
		f.pad, starts = append(f.pad, w.PadBegin+extra*w.Stride), append(starts, extra)
	}
	n.give(n.crop(n.lead(n.convolve(x, f)), starts, n.outDims()))
}

// convTranspose lets the layer take off what both ends lose. Output padding may reach past all windows.
func convTranspose(n *node) {
	x, windows := n.in(0), n.windows()
	f, before, after := n.filter(windows), []int64{0, 0}, []int64{0, 0}
	for _, w := range windows {
		end := (w.Input.Size-1)*w.Stride + w.Span() - w.PadBegin - w.Output.Size
		both := max(0, min(w.PadBegin, end))
		f.pad, before, after = append(f.pad, both), append(before, both-w.PadBegin), append(after, both-end)
	}
	bias := f.bias
	if grows := slices.Max(before) > 0 || slices.Max(after) > 0; !grows || bias == nil {
		n.give(n.padded(n.lead(n.deconvolve(x, f)), before, after, 0))
		return
	}
	f.bias = nil
	y := n.padded(n.lead(n.deconvolve(x, f)), before, after, 0)
	n.give(n.plusConstant(y, perChannel(bias, len(y.dims))))
}

// perChannel shapes a vector to broadcast along the second axis of a shape of some rank.
func perChannel(t *ir.Tensor, rank int) *ir.Tensor {
	return t.Reshaped(with(repeated[int64](1, rank-1), 0, t.Count())...)
}

// blockFilter returns kernels of which each picks one place in a block of one channel, for the
// channel order of DepthToSpace's mode CRD.
func blockFilter(channels, block int64) filter {
	places := block * block
	picks := make([]float32, places*places)
	for i := range places {
		picks[i*places+i] = 1
	}
	kernels := ir.NewTensor([]int64{channels * places, 1, block, block}, slices.Repeat(picks, int(channels)))
	return filter{kernels: kernels, group: channels, stride: []int64{block, block}}
}

func (n *node) blockSize() int64 {
	block := n.Int("blocksize", 1)
	n.need(block <= maxBlock, "its block is over %d wide", maxBlock)
	return block
}

// maxBlock bounds kernels whose size grows with the fourth power of a block's.
const maxBlock = 16

func depthToSpace(n *node) {
	x, block, channels := n.in(0), n.blockSize(), n.outDims()[1]
	if n.Text("mode", "DCR") == "DCR" {
		x = n.shuffle(x, block*block)
	}
	n.give(n.deconvolve(x, blockFilter(channels, block)))
}

func spaceToDepth(n *node) {
	x := n.in(0)
	n.give(n.shuffle(n.lead(n.convolve(x, blockFilter(x.dims[1], n.blockSize()))), x.dims[1]))
}

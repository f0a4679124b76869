package ops

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

// maxExtent bounds kernels, strides, dilations and pads, so that arithmetic on them cannot overflow.
const maxExtent = 1<<31 - 1

// Window is how a convolution or pooling moves along one spatial axis, with defaults, auto_pad,
// ceil_mode and output_shape resolved.
type Window struct {
	Kernel, Stride, Dilation int64
	// Pads leave out the overhang of a last window that ceil_mode adds. A transposed convolution's
	// PadEnd is negative if its output_shape reaches past the last window.
	PadBegin, PadEnd int64
	PadsVary         bool // auto_pad makes them depend on a size that is not known
	Input, Output    ir.Dim
}

// Span is the distance from the window's first element to its last, both included.
func (w Window) Span() int64 { return (w.Kernel-1)*w.Dilation + 1 }

// Windows returns a window for each spatial axis of a convolution, transposed or not, or a pooling.
func Windows(n *ir.Node, opsets ir.Opsets, inputs []Info) ([]Window, error) {
	return resolve(n, opsets, inputs, (*call).windows)
}

// weights returns the input that holds a convolution's kernel, or -1 for a pooling.
func (c *call) weights() int {
	return slices.IndexFunc(c.sig.Inputs, func(p Parameter) bool { return p.Name == "W" || p.Name == "w" })
}

func (c *call) windows() []Window {
	spatial := c.shapeOfMinRank(0, 3)[2:]
	windows := c.declaredWindows(spatial, c.kernel(len(spatial)))
	padding := c.choice("auto_pad", "NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER")
	for i := range windows {
		w := &windows[i]
		if padding != "NOTSET" && padding != "" {
			w.PadBegin, w.PadEnd = 0, 0
		}
		switch {
		case c.sig.Op == "ConvTranspose":
			c.spread(w, i, len(windows), padding)
		case padding == "SAME_UPPER" || padding == "SAME_LOWER":
			w.keepSize(padding == "SAME_UPPER")
		default:
			c.slide(w)
		}
	}
	return windows
}

func (c *call) kernel(rank int) []int64 {
	kernel, weights := c.extents("kernel_shape", rank, 1), c.weights()
	if weights < 0 {
		c.need(kernel != nil)
		return kernel
	}
	held := c.shapeOfRank(weights, rank+2)[2:]
	if kernel == nil {
		return mapped(held, func(d ir.Dim) int64 {
			c.need(d.Size > 0 && d.Size <= maxExtent)
			return d.Size
		})
	}
	for i, d := range held {
		if differ(d, ir.Fixed(kernel[i])) {
			c.failf("kernel_shape is %v, but the weights' kernel is %s", kernel, shown(held))
		}
	}
	return kernel
}

// extents returns a list attribute that must have so many values of at least some size, or nil.
func (c *call) extents(name string, count int, least int64) []int64 {
	a := c.given(name)
	if a == nil {
		return nil
	}
	list := a.Ints()
	if len(list) != count {
		c.failAttrf("%s has %s, but the input calls for %d", name, counted(len(list), "value"), count)
	}
	for _, n := range list {
		if n < least || n > maxExtent {
			c.failAttrf("%s is %v, but its values must be from %d to %d", name, list, least, maxExtent)
		}
	}
	return list
}

func valueOr(list []int64, i int, absent int64) int64 {
	if list == nil {
		return absent
	}
	return list[i]
}

// declaredWindows reads the attributes, and leaves Output to the caller.
func (c *call) declaredWindows(spatial []ir.Dim, kernel []int64) []Window {
	rank := len(spatial)
	strides, dilations, pads := c.extents("strides", rank, 1), c.extents("dilations", rank, 1), c.extents("pads", 2*rank, 0)
	windows := make([]Window, rank)
	for i := range windows {
		windows[i] = Window{
			Kernel: kernel[i], Stride: valueOr(strides, i, 1), Dilation: valueOr(dilations, i, 1),
			PadBegin: valueOr(pads, i, 0), PadEnd: valueOr(pads, rank+i, 0), Input: spatial[i],
		}
	}
	return windows
}

// slide counts the windows that fit in the padded input.
func (c *call) slide(w *Window) {
	slack, ceil := w.PadBegin+w.PadEnd-w.Span(), c.flag("ceil_mode") && w.Stride > 1
	if !w.Input.Known() {
		if ceil {
			w.Output = formula("ceil", w.Input, ir.Fixed(slack), ir.Fixed(w.Stride), ir.Fixed(w.PadBegin))
		} else {
			w.Output = quotient(plus(w.Input, slack+w.Stride), ir.Fixed(w.Stride))
		}
		return
	}
	room := w.Input.Size + slack
	count := room/w.Stride + 1
	if ceil && room%w.Stride > 0 {
		count++
	}
	// Runtimes have always dropped a last window that starts in the padding. The checker does so from opset 22.
	if c.flag("ceil_mode") && (count-1)*w.Stride >= w.Input.Size+w.PadBegin && (c.sig.Since >= 22 || !c.asReference()) {
		count--
	}
	if count <= 0 && w.Input.Size > 0 {
		c.failf("a window of %d does not fit in a size of %d with pads of %d and %d", w.Span(), w.Input.Size, w.PadBegin, w.PadEnd)
	}
	w.Output = ir.Fixed(max(count, 0))
}

// keepSize pads so that only the stride shrinks the input.
func (w *Window) keepSize(extraAtEnd bool) {
	w.Output = quotient(plus(w.Input, w.Stride-1), ir.Fixed(w.Stride))
	switch {
	case w.Input.Known():
		w.share((w.Output.Size-1)*w.Stride+w.Span()-w.Input.Size, extraAtEnd)
	case w.Stride == 1:
		w.share(w.Span()-1, extraAtEnd)
	default:
		w.PadsVary = w.Span() > 1
	}
}

func (w *Window) share(total int64, extraAtEnd bool) {
	total = max(total, 0)
	w.PadBegin, w.PadEnd = total-total/2, total/2
	if extraAtEnd {
		w.PadBegin, w.PadEnd = w.PadEnd, w.PadBegin
	}
}

// spread sizes one axis of a transposed convolution.
func (c *call) spread(w *Window, axis, rank int, padding string) {
	// Without pads, the output is Input*Stride + excess.
	excess := w.Span() - w.Stride + valueOr(c.extents("output_padding", rank, 0), axis, 0)
	stretched := product(w.Input, ir.Fixed(w.Stride))
	if asked := c.given("output_shape").Ints(); len(asked) > 0 {
		if len(asked) != rank && len(asked) != rank+2 {
			c.failAttrf("output_shape has %s, but the input calls for %d", counted(len(asked), "value"), rank)
		}
		w.Output = c.size("a size in output_shape", number(asked[len(asked)-rank+axis]))
		if w.PadsVary = !stretched.Known(); !w.PadsVary {
			total := stretched.Size + excess - w.Output.Size
			w.share(total, padding == "SAME_UPPER")
			w.PadEnd = total - w.PadBegin
		}
		return
	}
	if padding == "SAME_UPPER" || padding == "SAME_LOWER" {
		w.share(excess, padding == "SAME_UPPER")
	}
	w.Output = c.grown(stretched, excess-w.PadBegin-w.PadEnd)
}

// grown adds to a dimension a number that may be negative.
func (c *call) grown(d ir.Dim, by int64) ir.Dim {
	if d.Known() && by < -d.Size {
		c.failf("the pads take %d from a size of %d", -by, d.Size)
	}
	return plus(d, by)
}

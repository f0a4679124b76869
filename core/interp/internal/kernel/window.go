package kernel

import (
	"sort"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/ops"
)

// maxRuns bounds the list of what a window's taps read. A real model's is a few thousand long.
const maxRuns = 1 << 24

// patches says, for each tap of a sliding window, which elements of an input plane it reads for
// which elements of an output plane. It serves any number of spatial axes, so that convolution and
// pooling need no geometry of their own.
type patches struct {
	taps          []tap
	input, output int // the size of a plane
}

// tap is one position within the window. It has no runs where it reads the padding.
type tap struct {
	runs []run // in the output's order
	step int   // in the input, between the elements of a run
}

type run struct{ output, input, length int }

func (c *Call) patches(windows []ops.Window) *patches {
	var kernel, input, output []int
	for _, w := range windows {
		kernel, input, output = append(kernel, int(w.Kernel)), append(input, int(w.Input.Size)), append(output, int(w.Output.Size))
	}
	for _, shape := range [][]int{kernel, input, output} {
		tensor.CheckShape(shape)
	}
	runs := tensor.Count(kernel) * max(tensor.Count(output[:len(output)-1]), 1)
	c.require(runs <= maxRuns, "a window of %v over %v is past the limit of %d rows in all", kernel, input, maxRuns)
	p := &patches{make([]tap, tensor.Count(kernel)), tensor.Count(input), tensor.Count(output)}
	c.each(len(p.taps), callCost*runs/len(p.taps), func(i int) {
		p.taps[i] = newTap(windows, i, tensor.Strides(input), tensor.Strides(output))
	})
	return p
}

// newTap walks the box of outputs for which the tap with that index lies inside the input.
func newTap(windows []ops.Window, index int, inputStrides, outputStrides []int) tap {
	box, first := make([]int, len(windows)), run{}
	for axis := len(windows) - 1; axis >= 0; axis-- {
		w := windows[axis]
		stride, shift := int(w.Stride), index%int(w.Kernel)*int(w.Dilation)-int(w.PadBegin)
		index /= int(w.Kernel)
		lo, hi := ceilDiv(max(-shift, 0), stride), min(ceilDiv(max(int(w.Input.Size)-shift, 0), stride), int(w.Output.Size))
		box[axis] = max(hi-lo, 0)
		first.output += lo * outputStrides[axis]
		first.input += (lo*stride + shift) * inputStrides[axis]
		inputStrides[axis] *= stride
	}
	walk := tensor.NewWalk(box, outputStrides, inputStrides)
	t := tap{step: max(walk.Step[1], 1)}
	walk.Runs(0, tensor.Count(box), func(_, n int, start tensor.Offsets) {
		if walk.Step[0] == 1 {
			t.runs = append(t.runs, run{first.output + start[0], first.input + start[1], n})
			return
		}
		for i := range n {
			t.runs = append(t.runs, run{first.output + start[0] + i*walk.Step[0], first.input + start[1] + i*walk.Step[1], 1})
		}
	})
	return t
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// read returns what the tap reads in a plane for len(row) outputs from the given one on, with zeros
// for the padding. It fills row only if it must.
func read[T tensor.Number](t *tap, plane, row []T, from int) []T {
	runs, end := t.runs, from+len(row)
	if from > 0 {
		runs = runs[sort.Search(len(runs), func(i int) bool { return runs[i].output+runs[i].length > from }):]
	}
	if len(runs) > 0 && t.step == 1 && runs[0].output <= from && runs[0].output+runs[0].length >= end {
		return plane[runs[0].input+from-runs[0].output:][:len(row)]
	}
	clear(row)
	for _, r := range runs {
		if r.output >= end {
			break
		}
		lo, hi := max(r.output, from), min(r.output+r.length, end)
		dst, src := row[lo-from:hi-from], plane[r.input+(lo-r.output)*t.step:]
		if t.step == 1 {
			copy(dst, src)
			continue
		}
		for i := range dst {
			dst[i] = src[i*t.step]
		}
	}
	return row
}

// spread is the adjoint of read: it adds each of a whole row's elements to the place that the tap reads it from.
func spread[T tensor.Number](t *tap, plane, row []T) {
	for _, r := range t.runs {
		dst := plane[r.input:]
		for i, v := range row[r.output:][:r.length] {
			dst[i*t.step] += v
		}
	}
}

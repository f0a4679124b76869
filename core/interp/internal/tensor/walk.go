package tensor

import (
	"context"
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/core/interp/internal/parallel"
)

// Strides returns the distance between neighbours along each axis of a shape stored in order.
func Strides(shape []int) []int {
	strides, stride := make([]int, len(shape)), 1
	for axis := len(shape) - 1; axis >= 0; axis-- {
		strides[axis] = stride
		stride *= shape[axis]
	}
	return strides
}

// Broadcast returns the strides with which a tensor of one shape reads as one of another.
func Broadcast(shape, to []int) []int {
	strides, added := make([]int, len(to)), len(to)-len(shape)
	for axis, stride := range Strides(shape) {
		switch {
		case added < 0 || shape[axis] != 1 && shape[axis] != to[added+axis]:
			panic(fmt.Errorf("the shape %v does not broadcast to %v", shape, to))
		case shape[axis] != 1:
			strides[added+axis] = stride
		}
	}
	return strides
}

// Offsets is a position or a distance in each of up to three tensors.
type Offsets [3]int

// Walk visits the positions of a shape in order, in runs that are as long as the strides allow.
type Walk struct {
	Step Offsets // between the elements of a run

	run   int
	outer []walkAxis // innermost first
}

type walkAxis struct {
	size   int
	stride Offsets
}

// NewWalk returns a walk over shape, in tensors that have the given strides.
func NewWalk(shape []int, strides ...[]int) *Walk {
	axes := make([]walkAxis, 0, len(shape))
	for axis, size := range slices.Backward(shape) {
		if size == 1 {
			continue
		}
		next := walkAxis{size: size}
		for i := range strides {
			next.stride[i] = strides[i][axis]
		}
		if last := len(axes) - 1; last >= 0 && next.stride == (Offsets{}).plus(axes[last].stride, axes[last].size) {
			axes[last].size *= size
		} else {
			axes = append(axes, next)
		}
	}
	if len(axes) == 0 {
		return &Walk{run: 1}
	}
	return &Walk{Step: axes[0].stride, run: axes[0].size, outer: axes[1:]}
}

func (o Offsets) plus(stride Offsets, times int) Offsets {
	return Offsets{o[0] + stride[0]*times, o[1] + stride[1]*times, o[2] + stride[2]*times}
}

// InOrder reports whether the walk reads its first tensor's memory straight through.
func (w *Walk) InOrder() bool { return len(w.outer) == 0 && (w.run == 1 || w.Step[0] == 1) }

// Runs covers the positions from lo up to hi. Each run is n positions from at on, and starts at
// the given offsets in the tensors.
func (w *Walk) Runs(lo, hi int, visit func(at, n int, offsets Offsets)) {
	if lo >= hi {
		return
	}
	var (
		index [MaxRank]int
		base  Offsets
	)
	skip, rest := lo%w.run, lo/w.run
	for i, axis := range w.outer {
		index[i], rest = rest%axis.size, rest/axis.size
		base = base.plus(axis.stride, index[i])
	}
	for at := lo; at < hi; skip = 0 {
		n := min(w.run-skip, hi-at)
		visit(at, n, base.plus(w.Step, skip))
		at += n
		for i := range w.outer {
			axis := &w.outer[i]
			if index[i]++; index[i] < axis.size {
				base = base.plus(axis.stride, 1)
				break
			}
			index[i], base = 0, base.plus(axis.stride, 1-axis.size)
		}
	}
}

// View is a tensor's elements, read from an offset on with any strides.
type View struct {
	Of      *Tensor
	Offset  int
	Strides []int
}

// View returns the tensor as it is stored.
func (t *Tensor) View() View { return View{Of: t, Strides: Strides(t.Shape)} }

// From returns the view moved along an axis.
func (v View) From(axis, index int) View {
	v.Offset += index * v.Strides[axis]
	return v
}

// Copy copies a box of the given shape between tensors of one class. It returns early once ctx is done.
func Copy(ctx context.Context, shape []int, dst, src View) {
	walk := NewWalk(shape, dst.Strides, src.Strides)
	parallel.For(ctx, Count(shape), 1, func(lo, hi int) {
		dst.Of.data.copyRuns(src.Of.data, walk, dst.Offset, src.Offset, lo, hi)
	})
}

func (e elements[T]) copyRuns(source storage, walk *Walk, to, from, lo, hi int) {
	src, dstStep, srcStep := source.(elements[T]), walk.Step[0], walk.Step[1]
	walk.Runs(lo, hi, func(_, n int, at Offsets) {
		d, s := to+at[0], from+at[1]
		switch {
		case dstStep == 1 && srcStep == 1:
			copy(e[d:d+n], src[s:s+n])
		case dstStep == 1 && srcStep == 0:
			Fill(e[d:d+n], src[s])
		default:
			for range n {
				e[d] = src[s]
				d, s = d+dstStep, s+srcStep
			}
		}
	})
}

// Take fills t with runs of src that start at the given offsets. A negative offset leaves its run as it is.
func (t *Tensor) Take(src *Tensor, offsets []int, run int) { t.data.take(src.data, offsets, run) }

func (e elements[T]) take(source storage, offsets []int, run int) {
	src := source.(elements[T])
	for i, offset := range offsets {
		switch {
		case offset < 0:
		case run == 1:
			e[i] = src[offset]
		default:
			copy(e[i*run:][:run], src[offset:offset+run])
		}
	}
}

package verify

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/ir"
)

// gap is how far one value is from what it should be.
type gap struct {
	name     string
	note     string  // how it was compared, if not as a plain output
	relative float64 // the error; infinite if no tolerance covers it
	absolute float64 // of floats that were compared in place
	detail   string  // completes "the value ..."
}

func (g gap) label() string {
	if g.note == "" {
		return fmt.Sprintf("%q", g.name)
	}
	return fmt.Sprintf("%q (%s)", g.name, g.note)
}

// onUnitScale measures a probability against 1, and not against the largest that there happens to be.
func (g gap) onUnitScale() gap {
	g.relative, g.note = g.absolute, "on a scale of 1"
	return g
}

func unlike(format string, args ...any) gap {
	return gap{relative: math.Inf(1), detail: fmt.Sprintf(format, args...)}
}

// array is a tensor with its elements as numbers, if they are real numbers or booleans.
type array struct {
	*ir.Tensor
	numbers []float64
}

func newArray(env transform.Env, t *ir.Tensor) (array, error) {
	if !t.Elem.IsFloat() && !t.Elem.IsInteger() && t.Elem != ir.Bool {
		return array{Tensor: t}, nil
	}
	wide, err := cast(env, t, ir.Float64)
	if err != nil {
		return array{}, err
	}
	numbers, err := ir.Read[float64](env.Store, wide)
	return array{t, numbers}, err
}

// comparison is one way to measure a gap.
type comparison func(want, got array) gap

func (c comparison) of(env transform.Env, name string, want, got *ir.Tensor) (gap, error) {
	a, err := newArray(env, want)
	if err != nil {
		return gap{}, err
	}
	b, err := newArray(env, got)
	if err != nil {
		return gap{}, err
	}
	g := c(a, b)
	g.name = name
	return g, nil
}

// inPlace compares element with element: floats within a tolerance, and all else exactly.
func inPlace(want, got array) gap {
	switch {
	case !slices.Equal(want.Dims, got.Dims) || (want.numbers == nil) != (got.numbers == nil) && want.Count() > 0:
		return unlike("is %v, not %v", got.Type(), want.Type())
	case want.Elem.IsFloat():
		return floatGap(want.numbers, got.numbers, want.Dims)
	}
	g := byShare(want, got)
	if g.relative > 0 {
		g.relative = math.Inf(1)
	}
	return g
}

// byShare takes as the error the share of elements that differ, which suits indices and labels.
func byShare(want, got array) gap {
	if !slices.Equal(want.Dims, got.Dims) || want.Elem.IsFloat() {
		return inPlace(want, got)
	}
	differs := func(i int) bool { return want.numbers[i] != got.numbers[i] }
	switch size := want.Elem.Bits() / 8; {
	case want.Elem == got.Elem && size > 0: // a float64 cannot tell large integers apart
		differs = func(i int) bool { return !bytes.Equal(want.Raw[i*size:][:size], got.Raw[i*size:][:size]) }
	case want.Elem == ir.String && got.Elem == ir.String:
		differs = func(i int) bool { return !bytes.Equal(want.Strings[i], got.Strings[i]) }
	case len(want.numbers) != len(got.numbers) || int64(len(want.numbers)) != want.Count():
		return unlike("is %v, not %v", got.Type(), want.Type())
	}
	count, first := 0, 0
	for i := int(want.Count()) - 1; i >= 0; i-- {
		if differs(i) {
			count, first = count+1, i
		}
	}
	if count == 0 {
		return gap{}
	}
	return gap{
		relative: float64(count) / float64(want.Count()),
		detail:   fmt.Sprintf("differs in %d of its %d elements, first at %v", count, want.Count(), position(first, want.Dims)),
	}
}

// inAnyLayout compares inner values, which a rewrite may have reshaped or transposed.
func inAnyLayout(want, got array) gap {
	if want.Count() != got.Count() || want.numbers == nil || got.numbers == nil {
		return inPlace(want, got)
	}
	return floatGap(slices.Sorted(slices.Values(want.numbers)), slices.Sorted(slices.Values(got.numbers)), nil)
}

func floatGap(want, got []float64, dims []int64) gap {
	var worst float64
	at := 0
	for i, w := range want {
		if w == got[i] || math.IsNaN(w) && math.IsNaN(got[i]) {
			continue
		}
		distance := math.Abs(w - got[i])
		if math.IsNaN(distance) || math.IsInf(distance, 0) {
			return unlike("is %.7g at %v, not %.7g", got[i], position(i, dims), w)
		}
		if distance > worst {
			worst, at = distance, i
		}
	}
	if worst == 0 {
		return gap{}
	}
	relative := worst / scale(want)
	return gap{
		relative: relative, absolute: worst,
		detail: fmt.Sprintf("has an error of %.3g (%.7g at %v, not %.7g)", relative, got[at], position(at, dims), want[at]),
	}
}

// scale is the largest finite magnitude, or 1 if there is none.
func scale(numbers []float64) float64 {
	var largest float64
	for _, x := range numbers {
		if x = math.Abs(x); x > largest && !math.IsInf(x, 0) {
			largest = x
		}
	}
	if largest == 0 {
		return 1
	}
	return largest
}

func position(flat int, dims []int64) []int64 {
	index := make([]int64, len(dims))
	rest := int64(flat)
	for axis, size := range slices.Backward(dims) {
		index[axis], rest = rest%size, rest/size
	}
	return index
}

package diff

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// chunkElements is how many elements of each tensor are in memory at a time.
const chunkElements = 1 << 16

// Error measures how two tensors of one shape differ.
type Error struct {
	Differing int64 `json:"differing"` // of elements, or of bytes if elements are smaller than that
	Count     int64 `json:"count"`
	// Largest is the largest absolute difference between finite elements.
	Largest float64 `json:"largest_error"`
	// Unmeasured counts the differing elements that Largest says nothing of: those that are not
	// finite, or whose type is not read as numbers here.
	Unmeasured int64 `json:"unmeasured,omitempty"`
}

func (e *Error) String() string {
	text := fmt.Sprintf("%d of %d differ", e.Differing, e.Count)
	if e.Differing > e.Unmeasured {
		text += fmt.Sprintf(", largest error %.3g", e.Largest)
	}
	if e.Unmeasured > 0 {
		text += fmt.Sprintf(", %d not measured", e.Unmeasured)
	}
	return text
}

func typeText(t *ir.Tensor) string {
	if t == nil {
		return ""
	}
	return t.Type().String()
}

func commensurable(a, b *ir.Tensor) bool {
	return a != nil && b != nil && slices.Equal(a.Dims, b.Dims) && (a.Elem == b.Elem || isNumeric(a) && isNumeric(b))
}

// tensors compares two tensors, which may be nil. The prefix goes in front of each aspect.
func (c *comparison) tensors(item, prefix string, a, b *ir.Tensor) {
	c.text(item, prefix+"type", typeText(a), typeText(b))
	if c.err != nil || !commensurable(a, b) {
		return
	}
	for _, t := range []*ir.Tensor{a, b} {
		if err := t.Check(); err != nil {
			c.err = fmt.Errorf("%s %w", item, err)
			return
		}
	}
	e := &Error{Count: a.Count()}
	if a.Elem == ir.String {
		e.addStrings(a.Strings, b.Strings)
	} else {
		c.err = c.measure(e, a, b)
	}
	if e.Differing > 0 {
		c.add(Difference{Item: item, Aspect: prefix + "values", Values: e})
	}
}

func (c *comparison) sparseTensors(item, prefix string, a, b *ir.SparseTensor) {
	shape := func(s *ir.SparseTensor) string {
		if s == nil {
			return ""
		}
		return fmt.Sprint(s.Dims)
	}
	if c.text(item, prefix+"sparse shape", shape(a), shape(b)); a != nil && b != nil {
		c.tensors(item, prefix+"index ", a.Indices, b.Indices)
		c.tensors(item, prefix, a.Values, b.Values)
	}
}

func (e *Error) addStrings(a, b [][]byte) {
	for i := range a {
		if !bytes.Equal(a[i], b[i]) {
			e.Differing++
			e.Unmeasured++
		}
	}
}

func numbers(elem ir.DataType, data []byte) ([]float64, bool) {
	return ops.Constant(&ir.Tensor{Elem: elem, Dims: []int64{int64(len(data) / width(elem))}, Raw: data}).Floats()
}

func isNumeric(t *ir.Tensor) bool {
	_, ok := numbers(t.Elem, make([]byte, width(t.Elem)))
	return ok
}

func width(elem ir.DataType) int { return max(elem.Bits()/8, 1) }

// measure reads two tensors side by side.
func (c *comparison) measure(e *Error, a, b *ir.Tensor) error {
	tensors, readers := [2]*ir.Tensor{a, b}, [2]io.Reader{c.store.Open(a), c.store.Open(b)}
	e.Count = a.Size() / int64(width(a.Elem))
	for done := int64(0); done < e.Count; done += chunkElements {
		for i, t := range tensors {
			size := int(min(e.Count-done, chunkElements)) * width(t.Elem)
			c.buffers[i] = slices.Grow(c.buffers[i][:0], size)[:size]
			if _, err := io.ReadFull(readers[i], c.buffers[i]); err != nil {
				return err
			}
		}
		if a.Elem != b.Elem || !bytes.Equal(c.buffers[0], c.buffers[1]) {
			e.addChunk(a.Elem, b.Elem, c.buffers[0], c.buffers[1])
		}
	}
	return nil
}

// addChunk compares elements of one type by their bits, and those of two types by their values.
func (e *Error) addChunk(elemA, elemB ir.DataType, a, b []byte) {
	valuesA, numeric := numbers(elemA, a)
	valuesB, _ := numbers(elemB, b)
	size := width(elemA)
	for i := range len(a) / size {
		x, y := math.NaN(), math.NaN()
		if numeric {
			x, y = valuesA[i], valuesB[i]
		}
		switch distance := math.Abs(x - y); {
		case distance > 0 && distance <= math.MaxFloat64:
			e.Largest = max(e.Largest, distance)
		case elemA == elemB && bytes.Equal(a[i*size:][:size], b[i*size:][:size]):
			continue
		case elemA != elemB && (x == y || math.IsNaN(x) && math.IsNaN(y)):
			continue
		case distance != 0:
			e.Unmeasured++
		}
		e.Differing++
	}
}

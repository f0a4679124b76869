package npz

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/pipeline/pipeline/sdk/ir"
)

// dtype is numpy's name for a type, less its width.
type dtype struct {
	elem ir.DataType
	kind byte
}

var dtypes = []dtype{
	{ir.Bool, 'b'}, {ir.Float16, 'f'}, {ir.Float32, 'f'}, {ir.Float64, 'f'}, {ir.Complex64, 'c'}, {ir.Complex128, 'c'},
	{ir.Int8, 'i'}, {ir.Int16, 'i'}, {ir.Int32, 'i'}, {ir.Int64, 'i'},
	{ir.Uint8, 'u'}, {ir.Uint16, 'u'}, {ir.Uint32, 'u'}, {ir.Uint64, 'u'},
}

// maxStrings bounds an array of strings, each of which takes far more memory than its characters.
const maxStrings = 1 << 24

// layout returns the type of an array's elements, the size of each, and the size of the numbers
// that each is made of, which is what byte order applies to.
func (h header) layout() (elem ir.DataType, size, part int, err error) {
	i := slices.IndexFunc(dtypes, func(d dtype) bool { return d.kind == h.kind && d.elem.Bits() == 8*h.width })
	switch {
	case h.kind == 'U' && h.width > 0:
		return ir.String, 4 * h.width, 4, nil
	case h.kind == 'S' && h.width > 0:
		return ir.String, h.width, 1, nil
	case i < 0:
		return 0, 0, 0, fmt.Errorf("no tensor has its type, '%c%d'", h.kind, h.width)
	case h.kind == 'c':
		return dtypes[i].elem, h.width, h.width / 2, nil
	}
	return dtypes[i].elem, h.width, h.width, nil
}

// readArray reads an .npy file of the given length.
func readArray(r io.Reader, length int64) (*ir.Tensor, error) {
	h, used, err := readHeader(r)
	if err != nil {
		return nil, err
	}
	elem, size, part, err := h.layout()
	if err != nil {
		return nil, err
	}
	t := &ir.Tensor{Elem: elem, Dims: h.shape}
	length -= used
	if length < 0 || length%int64(size) != 0 || length/int64(size) != t.Count() {
		return nil, fmt.Errorf("its %d bytes do not fit its shape %v", length, h.shape)
	}
	if elem == ir.String && t.Count() > maxStrings {
		return nil, fmt.Errorf("it has more than the limit of %d strings", maxStrings)
	}
	data := make([]byte, length)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	if h.bigEndian {
		for number := range slices.Chunk(data, part) {
			slices.Reverse(number)
		}
	}
	if h.fortran {
		data = fromFortran(data, size, h.shape)
	}
	switch elem {
	case ir.String:
		t.Strings = decodeStrings(data, size, h.kind == 'U')
		return t, nil
	case ir.Bool: // numpy takes any byte but 0 as true, and Go only 1
		for i, b := range data {
			data[i] = min(b, 1)
		}
	}
	t.Raw = data
	return t, nil
}

// fromFortran reorders elements of the given size so that the last index varies fastest.
func fromFortran(data []byte, size int, shape []int64) []byte {
	strides := make([]int, len(shape))
	for axis, stride := 0, size; axis < len(shape); axis++ {
		strides[axis], stride = stride, stride*int(shape[axis])
	}
	out := make([]byte, 0, len(data))
	index := make([]int64, len(shape))
	for from := 0; len(out) < len(data); {
		out = append(out, data[from:from+size]...)
		for axis := len(shape) - 1; axis >= 0; axis-- {
			from += strides[axis]
			if index[axis]++; index[axis] < shape[axis] {
				break
			}
			from -= strides[axis] * int(shape[axis])
			index[axis] = 0
		}
	}
	return out
}

// decodeStrings reads cells that are padded with zeros, and hold bytes or, if wide, UTF-32.
func decodeStrings(data []byte, size int, wide bool) [][]byte {
	texts := make([][]byte, 0, len(data)/size)
	for cell := range slices.Chunk(data, size) {
		text := cell
		if wide {
			text = nil
			for char := range slices.Chunk(cell, 4) {
				text = utf8.AppendRune(text, rune(binary.LittleEndian.Uint32(char)))
			}
		}
		texts = append(texts, bytes.TrimRight(text, "\x00"))
	}
	return texts
}

func writeArray(w io.Writer, store *ir.Store, t *ir.Tensor) error {
	if err := t.Check(); err != nil {
		return err
	}
	i := slices.IndexFunc(dtypes, func(d dtype) bool { return d.elem == t.Elem })
	switch {
	case len(t.Dims) > maxRank:
		return fmt.Errorf("numpy has no arrays of %d dimensions", len(t.Dims))
	case t.Elem == ir.String:
		return writeStrings(w, t)
	case i < 0:
		return fmt.Errorf("numpy has no type %v", t.Elem)
	}
	if _, err := w.Write(header{kind: dtypes[i].kind, width: t.Elem.Bits() / 8, shape: t.Dims}.bytes()); err != nil {
		return err
	}
	_, err := io.Copy(w, store.Open(t))
	return err
}

// writeStrings writes text as numpy's str, and anything that is not UTF-8 as its bytes.
func writeStrings(w io.Writer, t *ir.Tensor) error {
	h, charSize, cells := header{kind: 'S', shape: t.Dims}, 1, t.Strings
	if !slices.ContainsFunc(t.Strings, func(s []byte) bool { return !utf8.Valid(s) }) {
		h.kind, charSize, cells = 'U', 4, make([][]byte, len(t.Strings))
		for i, text := range t.Strings {
			for _, char := range string(text) {
				cells[i] = binary.LittleEndian.AppendUint32(cells[i], uint32(char))
			}
		}
	}
	h.width = 1
	for _, cell := range cells {
		h.width = max(h.width, len(cell)/charSize)
	}
	_, err := w.Write(h.bytes())
	padded := make([]byte, h.width*charSize)
	for i := 0; i < len(cells) && err == nil; i++ {
		clear(padded[copy(padded, cells[i]):])
		_, err = w.Write(padded)
	}
	return err
}

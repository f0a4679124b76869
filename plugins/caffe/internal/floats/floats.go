// Package floats owns the reading of Caffe's three element types as the float32 that it computes in.
package floats

import (
	"fmt"
	"io"

	"github.com/tphakala/simd/f16"

	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/sdk/ir"
)

// chunk is the number of elements that are converted at a time.
const chunk = 64 << 10

// Read returns all elements of a tensor, which the caller must not change.
func Read(store *ir.Store, t *ir.Tensor) ([]float32, error) {
	data, err := store.Bytes(t)
	if err != nil {
		return nil, err
	}
	return convert(t.Elem, data)
}

// Stored returns a tensor as float32: itself if it is, or else a copy in the store.
func Stored(store *ir.Store, t *ir.Tensor) (*ir.Tensor, error) {
	if t.Elem == ir.Float32 {
		return t, nil
	}
	return store.Write(ir.Float32, t.Dims, func(w io.Writer) error {
		source, buffer := store.Open(t), make([]byte, t.Elem.Bytes(min(t.Count(), chunk)))
		for left := t.Count(); left > 0; left -= chunk {
			data := buffer[:t.Elem.Bytes(min(left, chunk))]
			if _, err := io.ReadFull(source, data); err != nil {
				return err
			}
			values, err := convert(t.Elem, data)
			if err != nil {
				return err
			}
			if _, err := w.Write(rawbytes.Of(values)); err != nil {
				return err
			}
		}
		return nil
	})
}

func convert(elem ir.DataType, data []byte) ([]float32, error) {
	switch elem {
	case ir.Float32:
		return rawbytes.As[float32](data), nil
	case ir.Float16:
		values := make([]float32, len(data)/2)
		f16.ToFloat32Slice(values, rawbytes.As[f16.Float16](data))
		return values, nil
	case ir.Float64:
		values := make([]float32, len(data)/8)
		for i, v := range rawbytes.As[float64](data) {
			values[i] = float32(v)
		}
		return values, nil
	default:
		return nil, fmt.Errorf("a constant holds %v, and Caffe has only floats", elem)
	}
}

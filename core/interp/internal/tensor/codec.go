package tensor

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/tphakala/simd/f16"

	"github.com/pipeline/pipeline/core/interp/internal/parallel"
	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/sdk/ir"
)

// native reports whether a type's packed bytes are its class's.
func native(elem ir.DataType) bool { return elem.Bits() >= 32 && elem != ir.Uint32 }

// Load reads a tensor of the model, which the caller then holds. Like [Pool.New], it panics with
// an error if the tensor cannot be held.
func (p *Pool) Load(ctx context.Context, store *ir.Store, src *ir.Tensor) (*Tensor, error) {
	if err := src.Check(); err != nil {
		return nil, fmt.Errorf("the tensor %w", err)
	}
	if src.Ref != nil && src.Elem != ir.String {
		// Reading the last byte first lets the file's size vouch for the allocation.
		if err := probe(store, src); err != nil {
			return nil, err
		}
	}
	t := p.New(src.Elem, Convert[int](src.Dims)...)
	switch {
	case src.Elem == ir.String:
		for i, text := range src.Strings {
			Values[string](t)[i] = string(text)
		}
		return t, nil
	case native(src.Elem):
		return t, read(ctx, store, src, t.bytes())
	}
	packed := p.New(ir.Int32, (int(src.Size())+3)/4)
	defer Release(packed)
	data := packed.bytes()[:src.Size()]
	if err := read(ctx, store, src, data); err != nil {
		return nil, err
	}
	t.Unpack(data)
	return t, nil
}

func probe(store *ir.Store, src *ir.Tensor) error {
	const harmless = 16 << 20
	if src.Size() <= harmless {
		return nil
	}
	unchecked, ref := *src, *src.Ref
	ref.Checked, unchecked.Ref = false, &ref
	return store.ReadAt(&unchecked, make([]byte, 1), src.Size()-1)
}

// read shares the copying among the cores, unless a checksum needs the bytes in order.
func read(ctx context.Context, store *ir.Store, src *ir.Tensor, dst []byte) error {
	const piece = 256 << 10
	if src.Ref == nil || src.Ref.Checked {
		return store.ReadAt(src, dst, 0)
	}
	var failure atomic.Pointer[error]
	parallel.For(ctx, (len(dst)+piece-1)/piece, piece, func(lo, hi int) {
		if err := store.ReadAt(src, dst[lo*piece:min(hi*piece, len(dst))], int64(lo*piece)); err != nil {
			failure.Store(&err)
		}
	})
	if err := failure.Load(); err != nil {
		return *err
	}
	return context.Cause(ctx)
}

func (t *Tensor) bytes() []byte {
	switch values := t.data.(type) {
	case elements[float32]:
		return rawbytes.Of(values)
	case elements[float64]:
		return rawbytes.Of(values)
	case elements[int32]:
		return rawbytes.Of(values)
	case elements[int64]:
		return rawbytes.Of(values)
	}
	return rawbytes.Of(Values[uint64](t))
}

// Unpack fills a tensor of numbers from bytes in the model's layout.
func (t *Tensor) Unpack(data []byte) {
	switch bits := t.Elem.Bits(); {
	case native(t.Elem):
		copy(t.bytes(), data)
	case t.Elem == ir.Uint32:
		convert(Values[int64](t), rawbytes.As[uint32](data))
	case t.Elem == ir.Float16:
		f16.ToFloat32Slice(Values[float32](t), rawbytes.As[f16.Float16](data))
	case t.Elem == ir.BFloat16:
		mapInto(Values[float32](t), rawbytes.As[uint16](data), fromBFloat16)
	case t.Elem.IsFloat():
		mapInto(Values[float32](t), spread(data, bits), minifloats()[t.Elem].decode)
	case t.Elem == ir.Bool:
		mapInto(Values[int32](t), data, func(b byte) int32 { return int32(min(b, 1)) })
	case bits == 16:
		convert(Values[int32](t), rawbytes.As[uint16](data))
		t.Narrow()
	default:
		convert(Values[int32](t), spread(data, bits))
		t.Narrow()
	}
}

// Pack returns the bytes of a tensor of numbers in the model's layout. They may be t's own memory.
func (t *Tensor) Pack() []byte {
	switch bits := t.Elem.Bits(); {
	case native(t.Elem):
		return t.bytes()
	case t.Elem == ir.Uint32:
		return rawbytes.Of(As[uint32](t))
	case t.Elem == ir.Float16:
		halves := make([]f16.Float16, t.Len())
		f16.FromFloat32Slice(halves, Values[float32](t))
		return rawbytes.Of(halves)
	case t.Elem == ir.BFloat16:
		return rawbytes.Of(mapInto(make([]uint16, t.Len()), Values[float32](t), toBFloat16))
	case t.Elem.IsFloat():
		format := minifloats()[t.Elem]
		encode := func(v float32) byte { return format.encode(v, false) }
		return squeeze(mapInto(make([]byte, t.Len()), Values[float32](t), encode), bits)
	case bits == 16:
		return rawbytes.Of(As[uint16](t))
	default:
		return squeeze(As[uint8](t), bits)
	}
}

// Export returns t as a tensor of the model, which may share its memory.
func (t *Tensor) Export() *ir.Tensor {
	out := &ir.Tensor{Elem: t.Elem, Dims: t.Dims()}
	if t.Elem == ir.String {
		out.Strings = mapInto(make([][]byte, t.Len()), Values[string](t), func(s string) []byte { return []byte(s) })
	} else {
		out.Raw = t.Pack()
	}
	return out
}

func mapInto[To, From any](dst []To, src []From, f func(From) To) []To {
	for i := range dst {
		dst[i] = f(src[i])
	}
	return dst
}

// spread gives a byte to each code of the given number of bits. The first is in the lowest bits.
func spread(data []byte, bits int) []byte {
	if bits == 8 {
		return data
	}
	codes := make([]byte, len(data)*8/bits)
	for i := range codes {
		codes[i] = data[i*bits/8] >> (i * bits % 8) & (1<<bits - 1)
	}
	return codes
}

// squeeze undoes spread.
func squeeze(codes []byte, bits int) []byte {
	if bits == 8 {
		return codes
	}
	data := make([]byte, (len(codes)*bits+7)/8)
	for i, code := range codes {
		data[i*bits/8] |= code & (1<<bits - 1) << (i * bits % 8)
	}
	return data
}

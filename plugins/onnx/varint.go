package onnx

import (
	"encoding/binary"
	"errors"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/internal/protofile"
	"github.com/pipeline/pipeline/sdk/ir"
)

// varintChunk is how many bytes are converted at a time. It is a multiple of every element's size.
const varintChunk = 32 << 10

// errIrregular means that a typed field does not hold just its tensor's elements, each in range.
var errIrregular = errors.New("the numbers do not fit the tensor")

// varintCodec converts between packed elements and a typed integer field, which gives a varint to
// each element, or to each byte of elements smaller than that.
type varintCodec struct {
	width  int // in bytes
	signed bool
}

func varintsOf(elem ir.DataType) varintCodec {
	return varintCodec{width: max(elem.Bits()/8, 1), signed: elem == ir.Int8 || elem == ir.Int16 || elem == ir.Int32}
}

// widen returns the varint's value for the element in the low bytes of bits.
func (c varintCodec) widen(bits uint64) uint64 {
	spare := 64 - 8*c.width
	if c.signed {
		return uint64(int64(bits<<spare) >> spare)
	}
	return bits << spare >> spare
}

// decode writes the elements that a tensor's varints stand for, which must take size bytes.
func (c varintCodec) decode(w io.Writer, t *storedTensor, size int64) error {
	var elements []byte
	for f := range t.scanner.Fields(t.span) {
		for at, end := f.Body.Offset, f.Body.End(); isData(f) && at < end; {
			var used int
			elements, used = c.narrow(elements[:0], t.scanner.View(protofile.Span{Offset: at, Length: min(end-at, varintChunk)}))
			if size -= int64(len(elements)); used == 0 || size < 0 {
				return errIrregular
			}
			if _, err := w.Write(elements); err != nil {
				return err
			}
			at += int64(used)
		}
	}
	if size != 0 {
		return errIrregular
	}
	return nil
}

// narrow appends elements up to the first varint that is cut short or out of range.
func (c varintCodec) narrow(elements, varints []byte) (_ []byte, used int) {
	for {
		value, size := protowire.ConsumeVarint(varints[used:])
		if size < 0 || c.widen(value) != value {
			return elements, used
		}
		elements = binary.LittleEndian.AppendUint64(elements, value)[:len(elements)+c.width]
		used += size
	}
}

// encode writes the varints for the size bytes of elements that r gives.
func (c varintCodec) encode(w io.Writer, r io.Reader, size int64) (written int64, _ error) {
	const spare = 8 // lets the last element be loaded as a whole word
	elements, varints := make([]byte, min(size, varintChunk)+spare), []byte(nil)
	for ; size > 0; size -= varintChunk {
		n, err := io.ReadFull(r, elements[:min(size, varintChunk)])
		if err != nil {
			return written, err
		}
		varints = varints[:0]
		for i := 0; i < n; i += c.width {
			varints = binary.AppendUvarint(varints, c.widen(binary.LittleEndian.Uint64(elements[i:])))
		}
		if _, err := w.Write(varints); err != nil {
			return written, err
		}
		written += int64(len(varints))
	}
	return written, nil
}

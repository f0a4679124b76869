package protofile

import (
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
)

// MaxSize is the largest message that protobuf's own libraries read.
const MaxSize = 1<<31 - 1

// Message is a plan for writing a message: its size is known before any payload is read.
// Fields are written in the order in which they are added. The zero value is an empty message.
type Message struct {
	parts []part
	size  int64
}

// part is bytes in memory, or else a function that writes size bytes.
type part struct {
	bytes []byte
	write func(io.Writer) (int64, error)
	size  int64
}

// Size is the number of bytes that WriteTo writes.
func (m *Message) Size() int64 { return m.size }

// Raw adds fields that are already encoded. It keeps the bytes and does not copy them.
func (m *Message) Raw(fields []byte) {
	if len(fields) > 0 {
		m.parts = append(m.parts, part{bytes: fields})
		m.size += int64(len(fields))
	}
}

// Embed adds a field that holds another message, which must not change afterwards.
func (m *Message) Embed(number protowire.Number, inner *Message) {
	m.Stream(number, inner.size, inner.WriteTo)
}

// Copy adds a field that holds the size bytes that r will give, such as an opened tensor's.
// They are read straight into the buffer of a writer that has a ReadFrom method.
func (m *Message) Copy(number protowire.Number, size int64, r io.Reader) {
	m.Stream(number, size, func(w io.Writer) (int64, error) { return io.Copy(w, r) })
}

// Stream adds a field that holds the size bytes that write will give.
func (m *Message) Stream(number protowire.Number, size int64, write func(io.Writer) (int64, error)) {
	m.Raw(protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.BytesType), uint64(size)))
	m.parts = append(m.parts, part{write: write, size: size})
	m.size += size
}

// WriteTo writes the message, once, in many small writes. It fails if a payload is not of the
// size that was promised.
func (m *Message) WriteTo(w io.Writer) (total int64, _ error) {
	for _, p := range m.parts {
		n, err := p.writeTo(w)
		if total += n; err != nil {
			return total, err
		}
	}
	return total, nil
}

func (p part) writeTo(w io.Writer) (int64, error) {
	if p.write == nil {
		n, err := w.Write(p.bytes)
		return int64(n), err
	}
	n, err := p.write(w)
	if err == nil && n != p.size {
		err = fmt.Errorf("a field of %d bytes was given %d", p.size, n)
	}
	return n, err
}

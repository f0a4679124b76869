// Package protofile owns protobuf messages that are too large to hold: a [Scanner] that walks the
// fields of one without reading their payloads, and a [Message] that writes one whose payloads are
// streamed in. Neither needs a schema, and neither has protobuf's limit of 2 GB.
package protofile

import (
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// The window starts small after a jump, where the next jump is probably near, and doubles while
// the scanner reads on.
const (
	minWindow = 4 << 10
	maxWindow = 256 << 10
	maxHeader = 2 * binary.MaxVarintLen64 // a tag, and a length or a value
)

// Span is a run of bytes in a file.
type Span struct{ Offset, Length int64 }

// End is the offset just past the span.
func (s Span) End() int64 { return s.Offset + s.Length }

// Field is one field of a message.
type Field struct {
	Number protowire.Number
	Type   protowire.Type
	Value  uint64 // of a varint or a fixed-size field
	Start  int64  // the offset of its tag
	// Body is what follows the tag and any length. The bodies of a repeated number's fields join
	// up to its packed form, whether they were packed or not.
	Body Span
}

// Whole is the field with its tag.
func (f Field) Whole() Span { return Span{f.Start, f.Body.End() - f.Start} }

// Is reports whether the field has that number and type. Protobuf takes a known number with
// another type for an unknown field.
func (f Field) Is(number protowire.Number, typ protowire.Type) bool {
	return f.Number == number && f.Type == typ
}

// SyntaxError says where bytes stop being a protobuf message.
type SyntaxError struct {
	Offset  int64 // of the field at fault
	Missing int64 // if the field runs past the end of the file, by how many bytes at least
}

func (e *SyntaxError) Error() string {
	if e.Missing > 0 {
		return fmt.Sprintf("the field at byte %d runs %d bytes past the end", e.Offset, e.Missing)
	}
	return fmt.Sprintf("there is no valid protobuf field at byte %d", e.Offset)
}

// Scanner reads a file through a small window. Its first error sticks and ends every loop over
// its fields, so a caller may check [Scanner.Err] once, at the end.
type Scanner struct {
	file   io.ReaderAt
	size   int64
	window []byte
	start  int64 // of the window
	err    error
}

// NewScanner returns a scanner of the first size bytes of a file.
func NewScanner(file io.ReaderAt, size int64) *Scanner { return &Scanner{file: file, size: size} }

// ScanBytes returns a scanner of a message in memory.
func ScanBytes(data []byte) *Scanner { return &Scanner{size: int64(len(data)), window: data} }

// All is the whole file, which is the outermost message.
func (s *Scanner) All() Span { return Span{0, s.size} }

// Err returns the first error: a [*SyntaxError], the file's own, or one given to Fail.
func (s *Scanner) Err() error { return s.err }

// Fail stops the scanner, unless err is nil or it has stopped already.
func (s *Scanner) Fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// Fields yields the fields of the message in a span. Each lies wholly within it. Loops may nest.
func (s *Scanner) Fields(message Span) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		var f Field
		for at := message.Offset; s.next(&f, at, message.End()) && yield(f); {
			at = f.Body.End()
		}
	}
}

func (s *Scanner) next(f *Field, at, end int64) bool {
	if at >= end || !s.header(f, at, end) {
		return false
	}
	switch f.Type {
	case protowire.StartGroupType:
		return s.skipGroup(f, end)
	case protowire.EndGroupType:
		return s.malformed(at)
	default:
		return true
	}
}

// header reads the field at an offset, taking each end of a group for a field with no body.
func (s *Scanner) header(f *Field, at, end int64) bool {
	b := s.View(Span{at, min(maxHeader, end-at)})
	tag, tagSize := binary.Uvarint(b)
	if s.err != nil || tagSize <= 0 || tag>>3 == 0 || tag>>3 > uint64(protowire.MaxValidNumber) {
		return s.malformed(at)
	}
	*f = Field{Number: protowire.Number(tag >> 3), Type: protowire.Type(tag & 7), Start: at}
	size := 0
	switch b = b[tagSize:]; f.Type {
	case protowire.VarintType, protowire.BytesType:
		f.Value, size = protowire.ConsumeVarint(b)
	case protowire.Fixed32Type:
		var value uint32
		value, size = protowire.ConsumeFixed32(b)
		f.Value = uint64(value)
	case protowire.Fixed64Type:
		f.Value, size = protowire.ConsumeFixed64(b)
	case protowire.StartGroupType, protowire.EndGroupType:
	default:
		size = -1
	}
	if size < 0 {
		return s.malformed(at)
	}
	f.Body = Span{at + int64(tagSize), int64(size)}
	if f.Type != protowire.BytesType {
		return true
	}
	f.Body, f.Value = Span{f.Body.End(), int64(min(f.Value, 1<<62))}, 0
	if f.Body.End() > end {
		fault := &SyntaxError{Offset: at}
		if end == s.size {
			fault.Missing = f.Body.End() - end
		}
		s.Fail(fault)
	}
	return s.err == nil
}

// skipGroup extends the body of a group's start to the end that matches it.
func (s *Scanner) skipGroup(group *Field, end int64) bool {
	var f Field
	for depth := 1; depth > 0; {
		if !s.header(&f, group.Body.End(), end) {
			return false
		}
		group.Body.Length = f.Body.End() - group.Body.Offset
		switch f.Type {
		case protowire.StartGroupType:
			depth++
		case protowire.EndGroupType:
			depth--
		}
	}
	return f.Number == group.Number || s.malformed(f.Start)
}

func (s *Scanner) malformed(at int64) bool {
	s.Fail(&SyntaxError{Offset: at})
	return false
}

// View returns the bytes of a span, which the caller must not change. For a file they are valid
// until the scanner's next call. After an error it may return nil.
func (s *Scanner) View(span Span) []byte {
	if from := span.Offset - s.start; from >= 0 && from+span.Length <= int64(len(s.window)) {
		return s.window[from : from+span.Length]
	}
	return s.slide(span)
}

func (s *Scanner) slide(span Span) []byte {
	size := int64(minWindow)
	if gap := span.Offset - s.start - int64(len(s.window)); span.Offset >= s.start && gap < minWindow {
		size = min(max(2*int64(len(s.window)), size), maxWindow)
	}
	size = max(min(size, s.size-span.Offset), span.Length)
	s.start, s.window = span.Offset, s.read(s.window[:0], Span{span.Offset, size})
	if s.err != nil {
		return nil
	}
	return s.window[:span.Length]
}

// Bytes returns the bytes of a span, which the caller may keep but must not change.
func (s *Scanner) Bytes(span Span) []byte {
	if s.file == nil {
		return slices.Clip(s.View(span))
	}
	return s.Append(nil, span)
}

// Append appends the bytes of a span to dst.
func (s *Scanner) Append(dst []byte, span Span) []byte {
	if s.file == nil || span.Length <= maxWindow {
		return append(dst, s.View(span)...)
	}
	return s.read(dst, span)
}

func (s *Scanner) read(dst []byte, span Span) []byte {
	if s.err != nil {
		return dst
	}
	longer := slices.Grow(dst, int(span.Length))[:int64(len(dst))+span.Length]
	if n, err := s.file.ReadAt(longer[len(dst):], span.Offset); int64(n) < span.Length {
		s.Fail(fmt.Errorf("reading at byte %d: %w", span.Offset, err))
		return dst
	}
	return longer
}

// Copy writes the bytes of a span to w, a window at a time.
func (s *Scanner) Copy(w io.Writer, span Span) error {
	for at := span.Offset; at < span.End() && s.err == nil; at += maxWindow {
		if _, err := w.Write(s.View(Span{at, min(maxWindow, span.End()-at)})); err != nil {
			return err
		}
	}
	return s.err
}

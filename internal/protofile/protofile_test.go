package protofile_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protowire"
	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/internal/protofile"
)

// split cuts a message into fields with the scanner, through a file and its window.
func split(data []byte) ([][]byte, error) {
	s := protofile.NewScanner(bytes.NewReader(data), int64(len(data)))
	var fields [][]byte
	for f := range s.Fields(s.All()) {
		fields = append(fields, s.Append(nil, f.Whole()))
	}
	return fields, s.Err()
}

// referenceSplit does the same with protobuf's own library.
func referenceSplit(data []byte) (fields [][]byte, ok bool) {
	for len(data) > 0 {
		number, _, size := protowire.ConsumeField(data)
		if size < 0 || number > protowire.MaxValidNumber {
			return nil, false
		}
		fields, data = append(fields, data[:size]), data[size:]
	}
	return fields, true
}

func drawField(t *rapid.T) []byte {
	number := protowire.Number(rapid.IntRange(1, 1<<29-1).Draw(t, "number"))
	value := rapid.Uint64().Draw(t, "value")
	typ := protowire.Type(rapid.SampledFrom([]int{0, 1, 2, 3, 5}).Draw(t, "type"))
	tag := protowire.AppendTag(nil, number, typ)
	switch typ {
	case protowire.VarintType:
		return protowire.AppendVarint(tag, value)
	case protowire.Fixed32Type:
		return protowire.AppendFixed32(tag, uint32(value))
	case protowire.Fixed64Type:
		return protowire.AppendFixed64(tag, value)
	case protowire.StartGroupType:
		return protowire.AppendGroup(tag, number, drawField(t))
	default:
		size := rapid.SampledFrom([]int{0, 1, 127, 128, 4090, 70000, 300000}).Draw(t, "size")
		return protowire.AppendBytes(tag, bytes.Repeat([]byte{byte(value)}, size))
	}
}

func TestScannerFindsEveryField(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.Custom(drawField), 1, 20).Draw(t, "fields")
		got, err := split(bytes.Join(want, nil))
		if err != nil || !bytes.Equal(bytes.Join(got, []byte("|")), bytes.Join(want, []byte("|"))) {
			t.Fatalf("got %d fields and %v, want %d", len(got), err, len(want))
		}
	})
}

func FuzzScanner(f *testing.F) {
	f.Add([]byte("\x08\x96\x01\x12\x03abc\x1d1234\x23\x08\x01\x24"))
	f.Add([]byte("\x12\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := split(data)
		if want, ok := referenceSplit(data); ok && err == nil && !cmp.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestSyntaxErrors(t *testing.T) {
	for data, want := range map[string]protofile.SyntaxError{
		"\x08\x01\x12\x05ab": {Offset: 2, Missing: 3},
		"\x08\x01\x00":       {Offset: 2},
		"\x08\x80":           {},
		"\x0f":               {},
		"\x0c":               {},
		"\x0b\x14":           {Offset: 1},
		"\x0b":               {Offset: 1},
	} {
		_, err := split([]byte(data))
		if got, ok := errors.AsType[*protofile.SyntaxError](err); !ok || *got != want {
			t.Errorf("%q: got %v, want %v", data, err, &want)
		}
	}
}

// hollowFile has a header and then zeros, and counts what is read of it.
type hollowFile struct {
	header []byte
	read   int
}

func (f *hollowFile) ReadAt(p []byte, offset int64) (int, error) {
	f.read += len(p)
	clear(p)
	copy(p, f.header[min(offset, int64(len(f.header))):])
	return len(p), nil
}

func TestPayloadsAreNotRead(t *testing.T) {
	const size = 10 << 30
	file := &hollowFile{header: protowire.AppendVarint([]byte{0x4a}, size)}
	s := protofile.NewScanner(file, int64(len(file.header))+size)
	var got []protofile.Field
	for f := range s.Fields(s.All()) {
		got = append(got, f)
	}
	want := []protofile.Field{{Number: 9, Type: protowire.BytesType, Body: protofile.Span{Offset: 6, Length: size}}}
	if !cmp.Equal(got, want) || file.read > 8<<10 {
		t.Errorf("got %v after reading %d bytes, want %v", got, file.read, want)
	}
}

func TestMessage(t *testing.T) {
	var inner, outer protofile.Message
	inner.Raw([]byte("\x08\x01"))
	inner.Copy(9, 3, strings.NewReader("abc"))
	outer.Embed(7, &inner)
	outer.Raw([]byte("\x40\x02"))
	const want = "\x3a\x07\x08\x01\x4a\x03abc\x40\x02"
	var got strings.Builder
	if _, err := outer.WriteTo(&got); err != nil || got.String() != want || outer.Size() != int64(len(want)) {
		t.Errorf("got %q of size %d and %v, want %q", got.String(), outer.Size(), err, want)
	}

	var short protofile.Message
	short.Copy(1, 4, strings.NewReader("abc"))
	if _, err := short.WriteTo(io.Discard); err == nil {
		t.Error("a payload of the wrong size was written")
	}
}

package ir_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/pipeline/pipeline/sdk/ir"
)

func newStore(ctx context.Context, t *testing.T) *ir.Store {
	s := ir.NewStore(ctx, t.TempDir(), nil)
	t.Cleanup(func() { s.Close() })
	return s
}

// onDisk returns a tensor of 3000 bytes, with its checksum, at offset 5 of a file.
func onDisk(t *testing.T) (*ir.Tensor, []byte) {
	data, path := bytes.Repeat([]byte("abc"), 1000), filepath.Join(t.TempDir(), "weights")
	if err := os.WriteFile(path, append([]byte("head:"), data...), 0o644); err != nil {
		t.Fatal(err)
	}
	ref := &ir.Ref{Path: path, Offset: 5, Length: 3000, Checksum: xxh3.Hash(data), Checked: true}
	return &ir.Tensor{Name: "w", Elem: ir.Uint8, Dims: []int64{3000}, Ref: ref}, data
}

func TestEveryReaderChecksAReference(t *testing.T) {
	readers := map[string]func(*ir.Store, *ir.Tensor) ([]byte, error){
		"Open":  func(s *ir.Store, t *ir.Tensor) ([]byte, error) { return io.ReadAll(s.Open(t)) },
		"Bytes": (*ir.Store).Bytes,
		"ReadAt": func(s *ir.Store, t *ir.Tensor) ([]byte, error) {
			data := make([]byte, 3000)
			return data, errors.Join(s.ReadAt(t, data[:7], 0), s.ReadAt(t, data[7:], 7))
		},
	}
	faults := map[string]func(*ir.Ref){
		"fails its checksum":   func(r *ir.Ref) { r.Checksum++ },
		"ends before":          func(r *ir.Ref) { r.Offset++ },
		"not an absolute path": func(r *ir.Ref) { r.Path = "weights" },
	}
	for name, read := range readers {
		tensor, want := onDisk(t)
		if got, err := read(newStore(t.Context(), t), tensor); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s: wrong bytes, or %v", name, err)
		}
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := read(newStore(cancelled, t), tensor); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v after cancelling", name, err)
		}
		for words, spoil := range faults {
			tensor, _ := onDisk(t)
			spoil(tensor.Ref)
			if _, err := read(newStore(t.Context(), t), tensor); err == nil || !strings.Contains(err.Error(), words) {
				t.Errorf("%s: got %v, want %q", name, err, words)
			}
		}
	}
}

func TestWrite(t *testing.T) {
	s := newStore(t.Context(), t)
	for _, size := range []int{0, ir.RefThreshold - 1, ir.RefThreshold, 100_000} {
		want := bytes.Repeat([]byte{byte(size)}, size)
		write := func(data []byte) (*ir.Tensor, error) {
			return s.Write(ir.Uint8, []int64{int64(size)}, func(w io.Writer) error {
				_, err := w.Write(data)
				return err
			})
		}
		tensor, err := write(want)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := s.Bytes(tensor); err != nil || !bytes.Equal(got, want) || (tensor.Ref != nil) != (size >= ir.RefThreshold) {
			t.Errorf("%d bytes came back wrong from %v: %v", size, tensor.Ref, err)
		}
		if _, err := write(make([]byte, size+1)); err == nil {
			t.Errorf("one byte more than %d was taken", size)
		}
		if _, err := write(want[:size/2]); err == nil && size > 0 {
			t.Errorf("half of %d bytes was taken", size)
		}
	}
}

func TestTypedFieldsReadAsPackedElements(t *testing.T) {
	for text, want := range map[string][]byte{
		`data_type: 3 dims: 2 int32_data: [-1, 2]`:       {0xff, 2},
		`data_type: 10 int32_data: 15360`:                {0, 0x3c},
		`data_type: 22 dims: 3 int32_data: [0x21, 0x03]`: {0x21, 3},
		`data_type: 12 uint64_data: 0x01020304`:          {4, 3, 2, 1},
		`data_type: 14 float_data: [1, -2]`:              {0, 0, 0x80, 0x3f, 0, 0, 0, 0xc0},
	} {
		tensor := ir.FromProto(parse(t, "graph { initializer { "+text+" } }")).Tensors()[0]
		if got, err := newStore(t.Context(), t).Bytes(tensor); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %x, %v; want %x", text, got, err, want)
		}
	}
}

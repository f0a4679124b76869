package ir

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

// Write returns a new tensor whose bytes fill streams, all of them and in order. A large one goes
// to the scratch file and a small one stays in memory.
func (s *Store) Write(elem DataType, dims []int64, fill func(io.Writer) error) (*Tensor, error) {
	t := &Tensor{Elem: elem, Dims: dims}
	if t.Size() < RefThreshold {
		buffer := bytes.NewBuffer(make([]byte, 0, t.Size()))
		if err := fill(buffer); err != nil {
			return nil, err
		}
		t.Raw = buffer.Bytes()
		return t, checked(t)
	}
	var err error
	t.Ref, err = s.WriteRef(t.Size(), fill)
	return t, err
}

// WriteRef puts exactly size bytes, which fill streams, in the scratch file.
func (s *Store) WriteRef(size int64, fill func(io.Writer) error) (*Ref, error) {
	file, offset, err := s.reserve(size)
	if err != nil {
		return nil, err
	}
	section := &scratchWriter{store: s, to: io.NewOffsetWriter(file, offset), left: size}
	w := bufio.NewWriterSize(section, int(min(size, 64<<10)))
	if err := fill(w); err != nil {
		return nil, err
	}
	if err := w.Flush(); err != nil {
		return nil, err
	}
	if section.left != 0 {
		return nil, fmt.Errorf("a computed tensor lacks %d of its %d bytes", section.left, size)
	}
	return &Ref{Path: file.Name(), Offset: offset, Length: size}, nil
}

func (s *Store) reserve(size int64) (*os.File, int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.scratch == nil {
		file, err := os.CreateTemp(s.workspace, "scratch-")
		if err != nil {
			return nil, 0, err
		}
		s.scratch, s.reserved, s.files[file.Name()] = file, 0, file
	}
	s.reserved += size
	return s.scratch, s.reserved - size, nil
}

type scratchWriter struct {
	store *Store
	to    io.Writer
	left  int64
}

func (w *scratchWriter) Write(p []byte) (int, error) {
	if err := context.Cause(w.store.ctx); err != nil {
		return 0, err
	}
	if int64(len(p)) > w.left {
		return 0, errors.New("a computed tensor has more bytes than its dimensions call for")
	}
	n, err := w.to.Write(p)
	w.left -= int64(n)
	w.store.progress(int64(n))
	return n, err
}

// Spill moves a tensor's Raw bytes to the scratch file if they are RefThreshold or more.
func (s *Store) Spill(tensors ...*Tensor) error {
	for _, t := range tensors {
		if t.Ref != nil || len(t.Raw) < RefThreshold {
			continue
		}
		ref, err := s.WriteRef(int64(len(t.Raw)), func(w io.Writer) error {
			_, err := w.Write(t.Raw)
			return err
		})
		if err != nil {
			return err
		}
		t.Ref, t.Raw = ref, nil
	}
	return nil
}

package ir

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/pipeline/pipeline/internal/rawbytes"
)

// readChunk bounds one read, so that cancellation and progress are timely.
const readChunk = 4 << 20

// maxOpenFiles bounds the files that a Store keeps open. Some models have one for each tensor.
const maxOpenFiles = 128

// Store reads tensors wherever they are, and writes computed ones to a scratch file.
// It is safe for concurrent use.
type Store struct {
	ctx       context.Context
	workspace string
	progress  func(bytes int64)

	mu       sync.Mutex
	files    map[string]*os.File
	verified map[Ref]bool
	scratch  *os.File
	reserved int64 // bytes of the scratch file
}

// NewStore returns a store whose scratch file goes in the workspace folder, and whose reads fail
// once ctx is done. Progress, if not nil, is told of the bytes in each read or write.
func NewStore(ctx context.Context, workspace string, progress func(bytes int64)) *Store {
	if progress == nil {
		progress = func(int64) {}
	}
	return &Store{ctx: ctx, workspace: workspace, progress: progress, files: map[string]*os.File{}, verified: map[Ref]bool{}}
}

// Close closes the store's files. References into its scratch file stay valid.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	for _, f := range s.files {
		err = errors.Join(err, f.Close())
	}
	clear(s.files)
	s.scratch = nil
	return err
}

// withFile calls use with the open file at path.
func (s *Store) withFile(path string, use func(*os.File) error) error {
	if !filepath.IsAbs(path) {
		return fmt.Errorf("the reference to %q is not an absolute path", path)
	}
	s.mu.Lock()
	f, kept := s.files[path]
	if !kept {
		var err error
		if f, err = os.Open(path); err != nil {
			s.mu.Unlock()
			return err
		}
		if kept = len(s.files) < maxOpenFiles; kept {
			s.files[path] = f
		}
	}
	s.mu.Unlock()
	if !kept {
		defer f.Close()
	}
	return use(f)
}

func (s *Store) readAt(ref *Ref, dst []byte, offset int64) error {
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	err := s.withFile(ref.Path, func(f *os.File) error {
		_, err := f.ReadAt(dst, ref.Offset+offset)
		return err
	})
	if errors.Is(err, io.EOF) {
		return errCutShort(ref)
	}
	s.progress(int64(len(dst)))
	return err
}

func errCutShort(ref *Ref) error {
	return fmt.Errorf("%s ends before the %d bytes at offset %d", ref.Path, ref.Length, ref.Offset)
}

// refReader streams a reference. It withholds the last bytes unless the checksum is right.
type refReader struct {
	store *Store
	ref   Ref
	name  string
	done  int64
	hash  *xxh3.Hasher
}

func (r *refReader) Read(p []byte) (int, error) {
	if r.ref.Offset < 0 || r.ref.Length < 0 {
		return 0, errCutShort(&r.ref)
	}
	if r.done == r.ref.Length {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), r.ref.Length-r.done, readChunk)]
	if err := r.store.readAt(&r.ref, p, r.done); err != nil {
		return 0, err
	}
	if r.ref.Checked && !r.sumFits(p) {
		return 0, fmt.Errorf("%s is damaged: the value of tensor %q at offset %d fails its checksum", r.ref.Path, r.name, r.ref.Offset)
	}
	r.done += int64(len(p))
	return len(p), nil
}

// sumFits adds p to the checksum, and is false if p is the end and the sum is wrong.
func (r *refReader) sumFits(p []byte) bool {
	if int64(len(p)) == r.ref.Length {
		return xxh3.Hash(p) == r.ref.Checksum
	}
	if r.hash == nil {
		r.hash = xxh3.New()
	}
	_, _ = r.hash.Write(p) // never fails
	return r.done+int64(len(p)) < r.ref.Length || r.hash.Sum64() == r.ref.Checksum
}

// Open streams the bytes that a tensor holds. A wrong checksum is an error at the last read.
func (s *Store) Open(t *Tensor) io.Reader {
	if t.Ref == nil {
		return bytes.NewReader(t.inline())
	}
	return &refReader{store: s, ref: *t.Ref, name: t.Name}
}

// Verify reads a tensor that has a checksum, unless it has done so before.
func (s *Store) Verify(t *Tensor) error {
	if t.Ref == nil || !t.Ref.Checked {
		return nil
	}
	s.mu.Lock()
	verified := s.verified[*t.Ref]
	s.mu.Unlock()
	if verified {
		return nil
	}
	// Hiding Discard's ReadFrom makes the copy use this buffer and not its small one.
	buffer := make([]byte, min(max(t.Ref.Length, 1), 256<<10))
	if _, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, s.Open(t), buffer); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.verified[*t.Ref] = true
	return nil
}

// ReadAt fills dst with a tensor's bytes from an offset on. Reading only a part of a tensor that
// has a checksum costs one pass over all of it, the first time.
func (s *Store) ReadAt(t *Tensor, dst []byte, offset int64) error {
	if err := checked(t); err != nil {
		return err
	}
	switch size := t.Size(); {
	case offset < 0 || offset+int64(len(dst)) > size:
		return fmt.Errorf("tensor %q has %d bytes, not %d at offset %d", t.Name, size, len(dst), offset)
	case int64(len(dst)) == size:
		_, err := io.ReadFull(s.Open(t), dst)
		return err
	case t.Ref == nil:
		copy(dst, t.inline()[offset:])
		return nil
	}
	if err := s.Verify(t); err != nil {
		return err
	}
	return s.readAt(t.Ref, dst, offset)
}

// Bytes returns all of a tensor's bytes, which the caller must not change.
func (s *Store) Bytes(t *Tensor) ([]byte, error) {
	if err := checked(t); err != nil {
		return nil, err
	}
	if t.Ref == nil {
		return t.inline(), nil
	}
	// The file's size vouches for the allocation.
	err := s.withFile(t.Ref.Path, func(f *os.File) error {
		info, err := f.Stat()
		if err == nil && !t.Ref.Within(info.Size()) {
			return errCutShort(t.Ref)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	data := make([]byte, t.Ref.Length)
	return data, s.ReadAt(t, data, 0)
}

func checked(t *Tensor) error {
	if err := t.Check(); err != nil {
		return fmt.Errorf("tensor %q %w", t.Name, err)
	}
	return nil
}

// Read returns all elements of a tensor of type T, which the caller must not change.
func Read[T Element](s *Store, t *Tensor) ([]T, error) {
	if want := DataTypeOf[T](); t.Elem != want {
		return nil, fmt.Errorf("tensor %q holds %v, not %v", t.Name, t.Elem, want)
	}
	data, err := s.Bytes(t)
	return rawbytes.As[T](data), err
}

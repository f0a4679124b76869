package sdk

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/pipeline/pipeline/sdk/ir"
)

const (
	// bufferSize fits the processor's cache, and beats copy_file_range and mmap.
	bufferSize = 1 << 20
	// writebackStep is how much is written before the disk is asked to start on it, so that the
	// runtime's sync finds little left to do.
	writebackStep = 4 << 20
)

var buffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, bufferSize) }}

// Output is a file that Encode writes from start to end. Its first error sticks and fails the
// call, so an encoder need not check each write.
type Output struct {
	buffer *bufio.Writer
	disk   *diskWriter
	store  *ir.Store
	err    error
}

// Create starts a file in the staging folder: first the one at the call's path, then any
// companions beside it. Size is how long it will be, or 0 if that is not known.
func (c *Call) Create(path string, size int64) (*Output, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	out := &Output{buffer: buffers.Get().(*bufio.Writer), disk: &diskWriter{call: c, file: f}, store: c.store}
	out.buffer.Reset(out.disk)
	c.closers = append(c.closers, out.close)
	c.result.Written = append(c.result.Written, filepath.Base(path))
	if size > bufferSize {
		out.err = preallocate(f, size)
	}
	return out, out.err
}

// Offset is the number of bytes written so far.
func (o *Output) Offset() int64 { return o.disk.written + int64(o.buffer.Buffered()) }

// Err returns the first error.
func (o *Output) Err() error { return o.err }

func (o *Output) Write(p []byte) (n int, _ error) {
	if o.err == nil {
		n, o.err = o.buffer.Write(p)
	}
	return n, o.err
}

// ReadFrom appends all that r gives, reading it straight into the output's buffer.
func (o *Output) ReadFrom(r io.Reader) (n int64, _ error) {
	if o.err == nil {
		n, o.err = o.buffer.ReadFrom(r)
	}
	return n, o.err
}

// WriteTensor appends a tensor's bytes.
func (o *Output) WriteTensor(t *ir.Tensor) error {
	_, err := o.ReadFrom(o.store.Open(t))
	return err
}

// Align appends zeros up to a multiple of n bytes.
func (o *Output) Align(n int64) error {
	_, err := o.Write(make([]byte, (n-o.Offset()%n)%n))
	return err
}

// WriteAt replaces bytes that were written before, such as a table of checksums.
func (o *Output) WriteAt(p []byte, offset int64) (n int, _ error) {
	if o.err == nil {
		o.err = o.buffer.Flush()
	}
	if o.err == nil {
		n, o.err = o.disk.file.WriteAt(p, offset)
	}
	return n, o.err
}

func (o *Output) close() error {
	if o.err == nil {
		o.err = o.buffer.Flush()
	}
	o.disk.startWriteback()
	o.buffer.Reset(nil)
	buffers.Put(o.buffer)
	return errors.Join(o.err, o.disk.file.Close())
}

type diskWriter struct {
	call             *Call
	file             *os.File
	written, started int64
}

func (w *diskWriter) Write(p []byte) (int, error) {
	if err := context.Cause(w.call.ctx); err != nil {
		return 0, err
	}
	n, err := w.file.Write(p)
	w.written += int64(n)
	if w.written-w.started >= writebackStep {
		w.startWriteback()
	}
	w.call.Progress(0)
	return n, err
}

func (w *diskWriter) startWriteback() {
	startWriteback(w.file, w.started, w.written-w.started)
	w.started = w.written
}

// Package npz owns numpy's .npz files: the inputs and outputs that users exchange with Python.
//
// The container is archive/zip's. The array header is read here because the Go libraries for it
// have no float16, write no array of three dimensions, and trust the sizes in the file.
package npz

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/files"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// MaxBytes bounds what the arrays of one file take once unpacked, since all are held in memory.
const MaxBytes = 4 << 30

// maxDeflateRatio is the most that the deflate format can expand.
const maxDeflateRatio = 1032

const suffix = ".npy"

// ReadFile returns the arrays of a file by name, in memory.
func ReadFile(path string) (map[string]*ir.Tensor, error) {
	stamp, err := files.Stamp(path)
	if err != nil {
		return nil, err
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	arrays, err := Read(f, stamp.GetSize())
	if err != nil {
		return nil, diag.Errorf("npz.invalid", "%v", err).At(diag.Place{File: path})
	}
	return arrays, nil
}

// Read is [ReadFile] for a file that is open.
func Read(r io.ReaderAt, size int64) (map[string]*ir.Tensor, error) {
	// An .npy file is told apart first, since its data may happen to end like an archive.
	start := make([]byte, len(magic))
	if _, err := r.ReadAt(start, 0); err == nil && bytes.Equal(start, []byte(magic)) {
		return nil, errors.New("this is an .npy file, whose array has no name: save it with numpy.savez(path, NAME=array)")
	}
	archive, err := zip.NewReader(r, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // names here are not paths
		return nil, fmt.Errorf("this is not an .npz file, or is cut short (%w)", err)
	}
	if err := checkSizes(archive.File, uint64(size)); err != nil {
		return nil, err
	}
	arrays := make(map[string]*ir.Tensor, len(archive.File))
	for _, member := range archive.File {
		name := strings.TrimSuffix(member.Name, suffix)
		if arrays[name] != nil {
			return nil, fmt.Errorf("there are two arrays named %q", name)
		}
		if arrays[name], err = readMember(member); err != nil {
			return nil, fmt.Errorf("array %q: %w", name, err)
		}
	}
	return arrays, nil
}

// NameSole names a file's only array, if it was saved without a name: numpy.savez(path, array).
func NameSole(arrays map[string]*ir.Tensor, name string) {
	if unnamed := arrays["arr_0"]; unnamed != nil && len(arrays) == 1 {
		clear(arrays)
		arrays[name] = unnamed
	}
}

// checkSizes makes the file's own length vouch for the sizes that it declares.
func checkSizes(members []*zip.File, fileSize uint64) error {
	var packed, unpacked uint64
	for _, m := range members {
		if m.CompressedSize64 > fileSize-packed || m.UncompressedSize64/maxDeflateRatio > m.CompressedSize64 {
			return fmt.Errorf("%q declares more data than the file holds", m.Name)
		}
		packed += m.CompressedSize64
		if unpacked += m.UncompressedSize64; unpacked > MaxBytes {
			return fmt.Errorf("the arrays take more than the limit of %d GiB", MaxBytes>>30)
		}
	}
	return nil
}

func readMember(member *zip.File) (*ir.Tensor, error) {
	r, err := member.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	t, err := readArray(r, int64(member.UncompressedSize64))
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(io.Discard, r) // the checksum is tested at the end
	return t, err
}

// Write writes arrays as numpy.savez does, in the order of their names. The store may be nil if no
// tensor is a reference.
func Write(w io.Writer, store *ir.Store, arrays map[string]*ir.Tensor) error {
	archive := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: name + suffix, Method: zip.Store})
		if err == nil {
			err = writeArray(member, store, arrays[name])
		}
		if err != nil {
			return fmt.Errorf("array %q: %w", name, err)
		}
	}
	return archive.Close()
}

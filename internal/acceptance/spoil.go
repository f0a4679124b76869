package acceptance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/pipeline/pipeline/sdk/ir"
)

const (
	cuts    = 24 // of each file
	damages = 48
	// maxSpoiled bounds the files of one sample that are spoiled. Some models have one for each tensor.
	maxSpoiled = 4
	// edge is the stretch at each end of a file in which headers and trailers lie.
	edge = 64
)

func (s *Suite) missingInput(ctx context.Context) error {
	_, err := s.decode(ctx, filepath.Join(s.Folder, "absent", s.outputName("")))
	switch {
	case err == nil:
		return errors.New("it decoded a file that does not exist")
	case isRefusal(err):
		return nil
	}
	return err
}

// victim is a copy of one of a sample's files.
type victim struct {
	*os.File
	size     int64
	original *model
	refs     []ir.NamedRef // those of the original that lie in this file
	// decode reads the sample as it now is. It gives no model, and no error, if that is refused.
	decode func() (*model, error)
}

// spoil has a copy of each of a sample's files spoiled in turn.
func (s *Suite) spoil(ctx context.Context, m *model, sample string, how func(victim) error) error {
	for _, path := range m.read[:min(len(m.read), maxSpoiled)] {
		folder, err := s.newFolder()
		if err != nil {
			return err
		}
		copies, err := copyFiles(m.read, folder)
		if err != nil {
			return err
		}
		v := victim{original: m, decode: func() (*model, error) { return s.decodeSpoiled(ctx, copies[sample]) }}
		v.refs = slices.DeleteFunc(slices.Clone(m.Refs), func(ref ir.NamedRef) bool { return ref.Path != path })
		if v.File, err = os.OpenFile(copies[path], os.O_RDWR, 0); err != nil {
			return err
		}
		if v.size, err = v.Seek(0, io.SeekEnd); err == nil && v.size > 0 {
			err = how(v)
		}
		if err = errors.Join(err, v.Close(), os.RemoveAll(folder)); err != nil {
			return fmt.Errorf("%s %w", filepath.Base(path), err)
		}
	}
	return nil
}

// decodeSpoiled may be refused, but the plugin must not break down, nor over what it accepts.
func (s *Suite) decodeSpoiled(ctx context.Context, path string) (*model, error) {
	m, err := s.decode(ctx, path)
	if err == nil && m.dialect() == s.Description.GetDialect().GetName() {
		err = s.validate(ctx, m, "")
	}
	if isRefusal(err) {
		return nil, nil
	}
	return m, err
}

// copyFiles copies files with their whole paths, so that they find each other as before.
func copyFiles(paths []string, folder string) (map[string]string, error) {
	copies := map[string]string{}
	for _, path := range paths {
		copies[path] = filepath.Join(folder, path[len(filepath.VolumeName(path)):])
		if err := copyFile(path, copies[path]); err != nil {
			return nil, err
		}
	}
	return copies, nil
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// places returns seeded offsets in the file: a third near each end, and the rest anywhere.
func (v victim) places(count int) []int64 {
	random := rand.New(rand.NewPCG(1, uint64(v.size)))
	places := []int64{0, v.size - 1}
	for len(places) < count {
		near := min(v.size, edge)
		places = append(places, random.Int64N(near), v.size-1-random.Int64N(near), v.structure(random))
	}
	return places
}

// structure returns an offset that is seldom among a tensor's values, where any bytes are as good.
func (v victim) structure(random *rand.Rand) int64 {
	offset := random.Int64N(v.size)
	for _, ref := range v.refs {
		if offset >= ref.Offset && offset < ref.Offset+ref.Length {
			return max(0, ref.Offset-1-random.Int64N(edge))
		}
	}
	return offset
}

// truncate cuts the file ever shorter. What is left may be a smaller model, but not one with other values.
func truncate(v victim) error {
	want, err := v.original.content()
	if err != nil {
		return err
	}
	// A number in a text that is cut short is another number, and no reader can tell.
	head, _ := io.ReadAll(io.NewSectionReader(v, 0, 1<<20))
	isText := utf8.Valid(head) && !bytes.Contains(head, []byte{0})
	lengths := append(v.places(cuts), v.size/2)
	slices.Sort(lengths)
	for _, length := range slices.Backward(slices.Compact(lengths)) {
		if err := v.Truncate(length); err != nil {
			return err
		}
		m, err := v.decode()
		if m != nil && err == nil && !isText {
			err = nothingMadeUp(m, want)
		}
		if err != nil {
			return fmt.Errorf("cut to %d of %d bytes: %w", length, v.size, err)
		}
	}
	return nil
}

func nothingMadeUp(m *model, want *content) error {
	got, err := m.content()
	if err != nil {
		return fmt.Errorf("it was accepted, but %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(got.weights)) {
		if original, known := want.weights[name]; known && original != got.weights[name] {
			return fmt.Errorf("it was accepted, with other values for %q", name)
		}
	}
	return nil
}

// damage overwrites a few bytes at a time, with what makes counts huge, negative, zero or just wrong.
func damage(v victim) error {
	patterns := [][]byte{{0xff}, {0}, {0xff, 0xff, 0xff, 0x7f}, {'9'}, bytes.Repeat([]byte{0xff}, 8), {'-'}, {1}}
	for i, offset := range v.places(damages) {
		pattern := patterns[i%len(patterns)]
		pattern = pattern[:min(int64(len(pattern)), v.size-offset)]
		saved := make([]byte, len(pattern))
		_, errRead := v.ReadAt(saved, offset)
		_, errWrite := v.WriteAt(pattern, offset)
		_, err := v.decode()
		_, errRestore := v.WriteAt(saved, offset)
		if err = errors.Join(errRead, errWrite, err, errRestore); err != nil {
			return fmt.Errorf("with % x at offset %d: %w", pattern, offset, err)
		}
	}
	return nil
}

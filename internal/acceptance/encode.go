package acceptance

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// output is the files that one Encode wrote.
type output struct {
	main  string
	files map[string]digest // by name
}

// outputName returns a name for Encode's file, of the same type as the sample if that is the plugin's.
func (s *Suite) outputName(sample string) string {
	extension := ""
	for i, t := range s.Description.GetFileTypes() {
		if i == 0 || strings.HasSuffix(strings.ToLower(sample), t.GetExtension()) {
			extension = t.GetExtension()
		}
	}
	return "model" + extension
}

// writing runs the checks of Encode. The sample is the file from which the plugin itself decoded the
// model, or is empty.
func (s *Suite) writing(ctx context.Context, subject string, get func() (*model, error), sample string) {
	var m *model
	var written *output
	native := sample != ""
	encoded := s.check(ctx, subject, "encode", func() (err error) {
		if m, err = get(); err != nil {
			return err
		}
		if written, err = s.encodeRepeatably(ctx, m, s.outputName(sample)); !native {
			return skipRefusal(err)
		}
		return err
	})
	if encoded && s.Description.Has(pluginpb.Decode) {
		s.check(ctx, subject, "round trip", func() error { return s.roundTrip(ctx, m, written, native) })
	}
}

func (s *Suite) encodeRepeatably(ctx context.Context, m *model, name string) (*output, error) {
	first, err := s.encode(ctx, m, name)
	for i := 1; i < repeats && err == nil; i++ {
		var again *output
		if again, err = s.encode(ctx, m, name); err != nil {
			break
		}
		if !maps.Equal(first.files, again.files) {
			return nil, errors.New("it is not deterministic: the same model gave different files")
		}
		err = os.RemoveAll(filepath.Dir(again.main))
	}
	return first, err
}

// encode validates and writes a model as a job does, and checks the plugin's account of its files.
func (s *Suite) encode(ctx context.Context, m *model, name string) (*output, error) {
	staging, err := s.newFolder()
	if err != nil {
		return nil, err
	}
	out := &output{main: filepath.Join(staging, name), files: map[string]digest{}}
	if err := s.validate(ctx, m, out.main); err != nil {
		return nil, err
	}
	result, err := s.call(ctx, pluginpb.Encode, &pluginpb.Request{Model: m.wire, Path: out.main})
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(staging)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if out.files[entry.Name()], err = digestOf(filepath.Join(staging, entry.Name())); err != nil {
			return nil, err
		}
	}
	written, found := result.GetWritten(), slices.Sorted(maps.Keys(out.files))
	if len(written) == 0 || written[0] != name || !slices.Equal(slices.Sorted(slices.Values(written)), found) {
		return nil, fmt.Errorf("asked for %q, it wrote %q and reports %q", name, found, written)
	}
	return out, s.checkMagic(out.main)
}

func (s *Suite) checkMagic(path string) error {
	var fault error
	for _, t := range s.Description.GetFileTypes() {
		if !strings.HasSuffix(path, t.GetExtension()) {
			continue
		}
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		head, err := io.ReadAll(io.LimitReader(f, int64(len(t.GetMagic()))))
		if err = errors.Join(err, f.Close()); err != nil || bytes.Equal(head, t.GetMagic()) {
			return err
		}
		fault = fmt.Errorf("the file starts with %q, not with the magic bytes %q", head, t.GetMagic())
	}
	return fault
}

func digestOf(path string) (digest, error) {
	f, err := os.Open(path)
	if err != nil {
		return digest{}, err
	}
	defer f.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return digest(hash.Sum(nil)), err
}

// roundTrip reads back what was written. The first writing may lay a file out anew; the second must
// change nothing.
func (s *Suite) roundTrip(ctx context.Context, m *model, written *output, native bool) error {
	back, err := s.decode(ctx, written.main)
	if err != nil {
		return fmt.Errorf("it cannot read what it wrote: %w", err)
	}
	before, errBefore := m.content()
	after, errAfter := back.content()
	if err := errors.Join(errBefore, errAfter); err != nil {
		return err
	}
	compare := sameValues
	if native {
		compare = sameModel
	}
	if err := compare(before, after); err != nil || !s.writes(back.dialect()) {
		return err
	}
	again, err := s.encode(ctx, back, filepath.Base(written.main))
	if err == nil && !maps.Equal(written.files, again.files) {
		return errors.New("writing what was read back gave different files")
	}
	return err
}

func sameModel(before, after *content) error {
	if !slices.Equal(before.operators, after.operators) {
		return fmt.Errorf("the operators changed: there were %d and are %d", len(before.operators), len(after.operators))
	}
	for _, name := range slices.Sorted(maps.Keys(before.weights)) {
		if before.weights[name] != after.weights[name] {
			return fmt.Errorf("the weight %q was lost or changed", name)
		}
	}
	if len(after.weights) > len(before.weights) {
		return errors.New("it has more weights than before")
	}
	return nil
}

// sameValues is for a model of another format, whose names and operators the plugin's may not hold.
func sameValues(before, after *content) error {
	kept := map[digest]bool{}
	for _, w := range after.weights {
		kept[w.values] = true
	}
	for _, name := range slices.Sorted(maps.Keys(before.weights)) {
		if !kept[before.weights[name].values] {
			return fmt.Errorf("the weight %q was lost or changed", name)
		}
	}
	return nil
}

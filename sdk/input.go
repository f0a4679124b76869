package sdk

import (
	"io"
	"os"

	"github.com/pipeline/pipeline/internal/files"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// Input is a file that a call reads, as large as it was when opened.
type Input struct {
	*io.SectionReader
	Path string
}

// Ref points at bytes of the file.
func (in *Input) Ref(offset, length int64) *ir.Ref {
	return &ir.Ref{Path: in.Path, Offset: offset, Length: length}
}

// Open opens a regular file by its absolute path. References may point only into files that were
// opened so, or named to [Call.Stat].
func (c *Call) Open(path string) (*Input, error) {
	size, err := c.Stat(path)
	if err != nil {
		return nil, err
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	c.closers = append(c.closers, f.Close)
	return &Input{io.NewSectionReader(f, 0, size), path}, nil
}

// Stat returns the size of a regular file, and reports the file as read without opening it.
func (c *Call) Stat(path string) (int64, error) {
	file, err := files.Stamp(path)
	if err != nil {
		c.result.Searched = append(c.result.Searched, &pluginpb.Search{Pattern: path})
		return 0, err
	}
	c.result.Read = append(c.result.Read, file)
	return file.GetSize(), nil
}

// Exists reports whether there is a file at an absolute path. A batch redoes the job when the
// answer changes.
func (c *Call) Exists(path string) bool {
	found, _ := c.Glob("", path) // only a pattern can be malformed
	return len(found) > 0
}

// Glob returns the files that match a pattern, which is absolute or relative to folder, in order.
// A batch redoes the job when the answer changes.
func (c *Call) Glob(folder, pattern string) ([]string, error) {
	found, err := files.Search(folder, pattern)
	if err == nil {
		c.result.Searched = append(c.result.Searched, &pluginpb.Search{Folder: folder, Pattern: pattern, Found: found})
	}
	return found, err
}

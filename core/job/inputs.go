package job

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/core/publish"
	"github.com/pipeline/pipeline/internal/files"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// Reads records that the job is about to read the file at an absolute path. The job fails if the
// file changes before it ends, and a batch redoes it when the file changes later.
func (j *Job) Reads(path string) error {
	if _, err := j.fetch([]string{path}); err != nil {
		return err
	}
	file, err := files.Stamp(path)
	if errors.Is(err, fs.ErrNotExist) {
		return missing(path)
	} else if err != nil {
		return err
	}
	return j.noteRead(file)
}

// Glob returns the files that match an absolute pattern, and records them as [Job.Reads] does.
func (j *Job) Glob(pattern string) ([]string, error) {
	folder := filepath.VolumeName(pattern) + string(filepath.Separator)
	if _, err := j.fetch(nil, &pluginpb.Search{Folder: folder, Pattern: pattern}); err != nil {
		return nil, err
	}
	found, err := files.Search(folder, pattern)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, missing(pattern)
	}
	j.result.Searched = append(j.result.Searched, &pluginpb.Search{Folder: folder, Pattern: pattern, Found: found})
	for _, path := range found {
		if err := j.Reads(path); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// maxSiblings bounds the folders in which a near name is looked for, since every job of a batch may ask.
const maxSiblings = 1000

func missing(path string) error {
	fault := diag.Errorf("input.missing", "there is no such file").At(diag.Place{File: path})
	folder, err := os.OpenInRoot(filepath.Dir(path), ".")
	if err != nil {
		return fault
	}
	defer folder.Close()
	if siblings, _ := folder.Readdirnames(maxSiblings); len(siblings) < maxSiblings {
		slices.Sort(siblings)
		fault.Hint = diag.Suggest(filepath.Base(path), siblings)
	}
	return fault
}

// noteFiles records the files that a call read and looked for.
func (j *Job) noteFiles(result *pluginpb.Result) error {
	for _, search := range result.GetSearched() {
		if !j.isOwn(files.Resolve(search.GetFolder(), search.GetPattern())) {
			j.result.Searched = append(j.result.Searched, search)
		}
	}
	for _, file := range result.GetRead() {
		if !filepath.IsAbs(file.GetPath()) {
			return fmt.Errorf("the plugin reports reading %q, which is not an absolute path", file.GetPath())
		}
		var err error
		if file.GetSize() == 0 && file.GetModifiedUnixNanos() == 0 {
			err = j.Reads(file.GetPath())
		} else {
			err = j.noteRead(file)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) noteRead(file *pluginpb.File) error {
	path := file.GetPath()
	if earlier := j.read[path]; earlier != nil {
		if !proto.Equal(earlier, file) {
			return ErrChanged(path)
		}
		return nil
	}
	j.read[path] = file
	if !j.isOwn(path) {
		j.result.Read = append(j.result.Read, file)
	}
	return nil
}

// isOwn reports whether a path is in the job's workspace or staging, by whatever name.
func (j *Job) isOwn(path string) bool {
	return j.inWorkspace(path) || len(j.outputs.Outputs) > 0 && publish.IsStaged(path)
}

func (j *Job) inWorkspace(path string) bool {
	return strings.HasPrefix(filepath.Clean(path), j.workspace+string(filepath.Separator))
}

// fetch brings files from the job's source, and reports whether any were missing.
func (j *Job) fetch(read []string, searched ...*pluginpb.Search) (bool, error) {
	if j.spec.Source == nil {
		return false, nil
	}
	return j.spec.Source.Fetch(j.ctx, read, searched)
}

// checkUnchanged fails if an input is not as it was when it was first read. References are lazy,
// so the outputs could otherwise mix two versions of it.
func (j *Job) checkUnchanged() error {
	for _, file := range j.result.Read {
		if now, err := files.Stamp(file.GetPath()); err != nil || !proto.Equal(now, file) {
			return ErrChanged(file.GetPath())
		}
	}
	return nil
}

// ErrChanged is the failure of a job whose input changed under it.
func ErrChanged(path string) error {
	return diag.Errorf("input.changed", "the file changed while the job was reading it").At(diag.Place{File: path}).
		WithHint("run the job again once the file is complete")
}

// confine fails if a reference leads outside the job's inputs and workspace.
func (j *Job) confine(refs []ir.NamedRef) error {
	scratch := map[string]*pluginpb.File{}
	for _, ref := range refs {
		file := j.read[ref.Path]
		if file == nil && j.inWorkspace(ref.Path) {
			if file = scratch[ref.Path]; file == nil {
				file, _ = files.Stamp(ref.Path) // a file that is not there is refused below
				scratch[ref.Path] = file
			}
		}
		switch {
		case file == nil:
			return diag.Errorf("plugin.reference", "tensor %q refers to %q, which is none of the job's files", ref.Tensor, ref.Path)
		case !ref.Within(file.GetSize()):
			return diag.Errorf("plugin.reference", "tensor %q refers to %d bytes at offset %d, out of the bounds of %s (%d bytes)",
				ref.Tensor, ref.Length, ref.Offset, ref.Path, file.GetSize())
		}
	}
	return nil
}

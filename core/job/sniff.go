package job

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/pipeline/pipeline/sdk/diag"
)

const codeEmpty = "input.empty"

// sniff returns the start of a file. It fails if that is one of the things that a failed download
// leaves under a model's name.
func sniff(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	head := make([]byte, 512)
	n, err := f.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	head = head[:n]
	refuse := func(code, what, hint string) ([]byte, error) {
		return nil, diag.Errorf(code, "the file is %s", what).At(diag.Place{File: path}).WithHint(hint)
	}
	switch {
	case n == 0:
		return refuse(codeEmpty, "empty", "download or export it again")
	case bytes.HasPrefix(head, []byte("version https://git-lfs.github.com/spec/")):
		return refuse("input.lfs-pointer", "a Git LFS pointer, not the data itself", "fetch the data with `git lfs pull`")
	case strings.HasPrefix(http.DetectContentType(head), "text/html"):
		return refuse("input.html", "an HTML page, not a model", "download the raw file, not the page that shows it")
	}
	return head, nil
}

// blameImposter replaces an error with its cause, if one of the job's files is no model data at
// all. A companion may well be empty, so that counts only if the error is about it, and is
// otherwise just mentioned.
func (j *Job) blameImposter(err error) error {
	for _, path := range j.result.ReadPaths() {
		_, imposter := sniff(path)
		if imposter == nil {
			continue
		}
		d := diag.From(imposter, "")[0]
		if d.Code != codeEmpty || path == j.spec.Input || strings.Contains(err.Error(), filepath.Base(path)) {
			return imposter
		}
		d.Severity, d.Hint = diag.Warning, "if it should hold data, "+d.Hint
		j.result.Diagnostics = append(j.result.Diagnostics, d)
	}
	return err
}

package job

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/pipeline/pipeline/sdk/diag"
)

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
	if err != nil && err != io.EOF {
		return nil, err
	}
	head = head[:n]
	refuse := func(code, what, hint string) ([]byte, error) {
		return nil, diag.Errorf(code, "the file is %s", what).At(diag.Place{File: path}).WithHint(hint)
	}
	switch {
	case n == 0:
		return refuse("input.empty", "empty", "download or export it again")
	case bytes.HasPrefix(head, []byte("version https://git-lfs.github.com/spec/")):
		return refuse("input.lfs-pointer", "a Git LFS pointer, not the data itself", "fetch the data with `git lfs pull`")
	case strings.HasPrefix(http.DetectContentType(head), "text/html"):
		return refuse("input.html", "an HTML page, not a model", "download the raw file, not the page that shows it")
	}
	return head, nil
}

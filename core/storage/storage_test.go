package storage

import (
	"errors"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/pipeline/pipeline/sdk/diag"
)

func TestAnObjectKeepsItsNameThroughTheMirror(t *testing.T) {
	root := t.TempDir()
	mirror := new(Storage).NewMirror(root)
	for written, want := range map[string]string{
		"s3://bucket/a b/é [1].onnx": "s3://bucket/a b/é [1].onnx",
		"s3://bucket//out/./a.onnx":  "s3://bucket/out/a.onnx",
	} {
		local := mirror.Local(Resolve("/elsewhere", written))
		if got := URL(mirror.Remote(local)); got != want || !strings.HasPrefix(local, root) || filepath.ToSlash(mirror.Reword(local)) != want {
			t.Errorf("%s is mirrored at %s, and comes back as %s", written, local, got)
		}
	}
}

func TestAServersOwnWordsAreNotRepeated(t *testing.T) {
	for code, response := range map[string]minio.ErrorResponse{
		"s3.denied":  {StatusCode: http.StatusForbidden, Code: "InvalidAccessKeyId"},
		"s3.failed":  {StatusCode: http.StatusBadRequest, Code: "ExpiredToken"},
		ConflictCode: {StatusCode: http.StatusPreconditionFailed},
	} {
		response.Message = "the key AKIA123"
		if err := explain("s3:/b/k", response); diag.From(err, "")[0].Code != code || strings.Contains(err.Error(), "AKIA123") {
			t.Errorf("%s: got %v", code, err)
		}
	}
	if err := explain("s3:/b/k", minio.ErrorResponse{Code: minio.NoSuchKey}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing object gives %v", err)
	}
}

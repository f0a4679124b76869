// Package storage owns the files that a batch names, which may be local or objects in S3.
//
// An object's path is its URL as filepath.Clean leaves it, s3:/BUCKET/KEY, so that all logic on
// paths serves for both. [URL] gives the form that people read.
package storage

import (
	"path/filepath"
	"strings"

	"github.com/pipeline/pipeline/internal/files"
)

const scheme = "s3:/"

// IsRemote reports whether a path, or a URL, names an object.
func IsRemote(path string) bool { return strings.HasPrefix(filepath.ToSlash(path), scheme) }

// Resolve returns an object's path, or a file's absolute one if it is relative to folder.
func Resolve(folder, path string) string {
	if IsRemote(path) {
		return filepath.Clean(path)
	}
	return files.Resolve(folder, path)
}

// URL returns a path as people write it.
func URL(path string) string {
	if !IsRemote(path) {
		return path
	}
	bucket, key := split(path)
	return "s3://" + bucket + "/" + key
}

func split(path string) (bucket, key string) {
	bucket, key, _ = strings.Cut(strings.TrimLeft(filepath.ToSlash(path)[len(scheme):], "/"), "/")
	return bucket, key
}

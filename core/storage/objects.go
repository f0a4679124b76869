package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/minio/minio-go/v7"

	"github.com/pipeline/pipeline/internal/files"
	"github.com/pipeline/pipeline/sdk/diag"
)

// Object is one version of an object. The ETag is empty if there is no such object.
type Object struct {
	Path string
	Size int64
	ETag string
}

// Stat describes the object at a path, which need not exist.
func (s *Storage) Stat(ctx context.Context, path string) (Object, error) {
	client, err := s.s3()
	if err != nil {
		return Object{}, err
	}
	bucket, key := split(path)
	info, err := client.StatObject(ctx, bucket, key, minio.StatObjectOptions{})
	if err = explain(path, err); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return Object{path, info.Size, info.ETag}, err
}

// List returns the names below a remote root that match a glob, in order.
func (s *Storage) List(ctx context.Context, root, glob string) ([]string, error) {
	client, err := s.s3()
	if err != nil {
		return nil, err
	}
	bucket, folder := split(root)
	if folder != "" {
		folder += "/"
	}
	deep := strings.Contains(glob, "/") || strings.Contains(glob, "**")
	options := minio.ListObjectsOptions{Prefix: folder + files.Prefix(glob), Recursive: deep}
	var names []string
	for object := range client.ListObjectsIter(ctx, bucket, options) {
		name := strings.TrimPrefix(object.Key, folder)
		switch {
		case object.Err != nil:
			return nil, explain(root, object.Err)
		case strings.HasSuffix(name, "/") || !doublestar.MatchUnvalidated(glob, name):
		case name != path.Clean(name) || !filepath.IsLocal(name):
			return nil, diag.Errorf("s3.key", "the key %q is not a plain path", object.Key).WithHint("rename the object")
		default:
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, ctx.Err()
}

// Search is [files.Search] for files and objects alike.
func (s *Storage) Search(ctx context.Context, folder, pattern string) ([]string, error) {
	plain := Resolve(folder, pattern)
	if !IsRemote(plain) {
		return files.Search(folder, pattern)
	}
	if object, err := s.Stat(ctx, plain); object.ETag != "" {
		return []string{plain}, nil
	} else if err != nil || folder == "" {
		return nil, err
	}
	root, glob := doublestar.SplitPattern(filepath.ToSlash(pattern))
	root = Resolve(folder, filepath.FromSlash(root))
	found, err := s.List(ctx, root, glob)
	for i, name := range found {
		found[i] = filepath.Join(root, filepath.FromSlash(name))
	}
	return found, err
}

// get streams one version of an object, and returns which.
func (s *Storage) get(ctx context.Context, path string, to io.Writer) (Object, error) {
	client, err := s.s3()
	if err != nil {
		return Object{}, err
	}
	bucket, key := split(path)
	body, info, _, err := minio.Core{Client: client}.GetObject(ctx, bucket, key, minio.GetObjectOptions{})
	if err != nil {
		return Object{}, explain(path, err)
	}
	defer body.Close()
	size, err := io.CopyBuffer(struct{ io.Writer }{to}, body, make([]byte, min(max(info.Size, 512), 1<<20)))
	return Object{path, size, info.ETag}, explain(path, err)
}

// download replaces a local file with an object.
func (s *Storage) download(ctx context.Context, path, local string) (Object, error) {
	if err := os.MkdirAll(filepath.Dir(local), 0o700); err != nil {
		return Object{}, err
	}
	f, err := os.Create(local)
	if err != nil {
		return Object{}, err
	}
	object, err := s.get(ctx, path, f)
	return object, errors.Join(err, f.Close())
}

// upload replaces one version of an object, or its absence, with a local file.
func (s *Storage) upload(ctx context.Context, local string, over Object) (Object, error) {
	client, err := s.s3()
	if err != nil {
		return Object{}, err
	}
	var options minio.PutObjectOptions
	if over.ETag == "" {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(over.ETag)
	}
	bucket, key := split(over.Path)
	info, err := client.FPutObject(ctx, bucket, key, local, options)
	return Object{over.Path, info.Size, info.ETag}, explain(over.Path, err)
}

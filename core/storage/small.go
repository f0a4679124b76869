package storage

import (
	"bytes"
	"context"
	"io"
	"os"

	"github.com/minio/minio-go/v7"

	"github.com/pipeline/pipeline/core/publish"
)

// ReadFile returns all of a file or an object.
func (s *Storage) ReadFile(ctx context.Context, path string) ([]byte, error) {
	if !IsRemote(path) {
		return os.ReadFile(path)
	}
	var data bytes.Buffer
	_, err := s.get(ctx, path, &data)
	return data.Bytes(), err
}

// WriteFile publishes a file or an object that write fills. It refuses to replace any of the local inputs.
func (s *Storage) WriteFile(ctx context.Context, path string, write func(io.Writer) error, inputs ...string) error {
	if !IsRemote(path) {
		return publish.File(path, write, inputs...)
	}
	var data bytes.Buffer
	if err := write(&data); err != nil {
		return err
	}
	client, err := s.s3()
	if err != nil {
		return err
	}
	bucket, key := split(path)
	_, err = client.PutObject(ctx, bucket, key, &data, int64(data.Len()), minio.PutObjectOptions{})
	return explain(path, err)
}

// Remove deletes a file or an object.
func (s *Storage) Remove(ctx context.Context, path string) error {
	if !IsRemote(path) {
		return os.Remove(path)
	}
	client, err := s.s3()
	if err != nil {
		return err
	}
	bucket, key := split(path)
	return explain(path, client.RemoveObject(ctx, bucket, key, minio.RemoveObjectOptions{}))
}

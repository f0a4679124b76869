//go:build linux

package conformance

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const testKeyID, testSecret = "test-key-id", "test-secret-key"

// bucket is the bucket "store" on a MinIO server that lasts for one test.
type bucket struct {
	t      *testing.T
	client *minio.Client
}

func (s *modelStore) addBucket() bucket {
	t, data := s.t, s.t.TempDir()
	address := serve(t, "minio", func(port string) []string {
		return []string{"server", data, "--quiet", "--address", "127.0.0.1:" + port}
	},
		"MINIO_ROOT_USER="+testKeyID, "MINIO_ROOT_PASSWORD="+testSecret, "MINIO_BROWSER=off", "MINIO_UPDATE=off")
	s.env = append(s.env, "AWS_ENDPOINT_URL=http://"+address, "AWS_REGION=us-east-1",
		"AWS_ACCESS_KEY_ID="+testKeyID, "AWS_SECRET_ACCESS_KEY="+testSecret)
	client := must(minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(testKeyID, testSecret, ""), Region: "us-east-1"}))(t)
	eventually(t, "there is a bucket", func() bool { return client.MakeBucket(t.Context(), "store", minio.MakeBucketOptions{}) == nil })
	return bucket{t, client}
}

func (b bucket) put(key string, data []byte) {
	must(b.client.PutObject(b.t.Context(), "store", key, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{}))(b.t)
}

func (b bucket) tree(prefix string) map[string]string {
	objects := map[string]string{}
	for object := range b.client.ListObjectsIter(b.t.Context(), "store", minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		noError(b.t, object.Err)
		if name := strings.TrimPrefix(object.Key, prefix); !strings.HasPrefix(name, ".pipeline-state") {
			body := must(b.client.GetObject(b.t.Context(), "store", object.Key, minio.GetObjectOptions{}))(b.t)
			objects[name] = string(must(io.ReadAll(body))(b.t))
		}
	}
	return objects
}

const snapshots = `input: "%[1]smodels/**/*.prototxt"
stages:
  - decode: {weights: "${name}_iter_*.caffemodel", pick: latest}
  - encode: {path: "%[1]sout/${dir}/${name}.prototxt"}
  - encode: {path: "%[1]sout/${dir}/${name}.onnx", external_data: true}
  - verify
`

func TestObjectStorage(t *testing.T) {
	local, s := newModelStore(t, fmt.Sprintf(snapshots, "")), newModelStore(t, fmt.Sprintf(snapshots, "s3://store/"))
	b := s.addBucket()
	add := func(name string, iteration int) {
		prototxt, weights := s.version(iteration)
		for key, data := range map[string][]byte{name + ".prototxt": prototxt, fmt.Sprintf("%s_iter_%d.caffemodel", name, iteration): weights} {
			local.write(key, data)
			b.put(key, data)
		}
	}
	wantSame := func() {
		t.Helper()
		local.run(0)
		if want := local.tree("out"); len(want) == 0 || !maps.Equal(b.tree("out/"), want) {
			t.Error("the objects differ from a local run's files")
		}
	}
	add("models/a", 1)
	add("models/sub dir/é [1]", 9)
	add("models/sub dir/é [1]", 10)
	for i := range 1100 { // more than one page of a listing, ahead of the models
		b.put(fmt.Sprintf("models/0-%d.txt", i), nil)
	}
	s.run(0).want(t, 2, 0, 0)
	wantSame()
	s.run(0).want(t, 0, 2, 0)

	add("models/a", 2)
	s.run(0).want(t, 1, 1, 0)
	wantSame()

	b.put("out/a.caffemodel", []byte("someone's own"))
	if r := s.run(3); !strings.Contains(r.text, "s3://store/out/a.caffemodel exists and differs") {
		t.Errorf("a foreign companion gives: %s", r.text)
	}
	s.run(0, "--force").want(t, 2, 0, 0)
	wantSame()

	b.put("models/broken.prototxt", []byte("layer {"))
	if r := s.run(3); !strings.Contains(r.text, "s3://store/models/broken.prototxt:1:") {
		t.Errorf("a broken object is not named by its URL: %s", r.text)
	}

	s.write("pipeline.yaml", []byte("input: s3://store/out/a.onnx\nstages:\n  - encode: {path: back.onnx, external_data: true}\n"))
	s.run(0).want(t, 1, 0, 0)
	if got := s.tree(".")["back.onnx.data"]; got == "" || got != local.tree("out")["a.onnx.data"] {
		t.Error("external data did not come back")
	}

	const copyTo = "input: s3://store/out/a.onnx\nstages:\n  - encode: {path: s3://store/copy/a.onnx, external_data: %t}\n"
	for i, external := range []bool{true, false} {
		s.write("pipeline.yaml", fmt.Appendf(nil, copyTo, external))
		if s.run(0); len(b.tree("copy/")) != 2-i {
			t.Errorf("external_data: %t leaves %d objects", external, len(b.tree("copy/")))
		}
	}
	s.write("pipeline.yaml", fmt.Appendf(nil, copyTo+"  - encode: {path: s3://store/copy/a.onnx}\n", true))
	if r := s.run(1); !strings.Contains(r.text, "writes s3://store/copy/a.onnx twice") {
		t.Errorf("one object written twice gives: %s", r.text)
	}

	s.env = append(s.env, "AWS_SECRET_ACCESS_KEY=wrong-secret")
	r := s.run(1, "--log-level", "trace")
	if !strings.Contains(r.text, "refused access") || strings.Contains(r.text, "wrong-secret") || strings.Contains(r.text, testKeyID) {
		t.Errorf("wrong credentials give: %s", r.text)
	}
	s.wantNothingLeft()
}

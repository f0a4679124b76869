package caffe

import (
	"encoding/binary"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/plugins/caffe/internal/floats"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/formattest"
)

// Caffemodels are spelt out field by field, so that no test reads only what the encoder wrote.

func wireBytes(number protowire.Number, parts ...string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), strings.Join(parts, "")))
}

func wireNumber(number protowire.Number, v uint64) string {
	return string(protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), v))
}

func wireShape(dims ...uint64) string {
	var packed []byte
	for _, dim := range dims {
		packed = binary.AppendUvarint(packed, dim)
	}
	return wireBytes(7, wireBytes(1, string(packed)))
}

func wireFloats(values ...float32) string { return wireBytes(5, string(rawbytes.Of(values))) }

// wireVector is a layer's field that holds a blob of one dimension.
func wireVector(values ...float32) string {
	return wireBytes(7, wireShape(uint64(len(values))), wireFloats(values...))
}

func wireLayer(name string, fields ...string) string {
	return wireBytes(100, wireBytes(1, name), strings.Join(fields, ""))
}

// myCaffeVector was written by MyCaffe's own code: layer ip1 with the blobs {1, -2} and {0.5}.
func myCaffeVector() string {
	data, _ := hex.DecodeString("0a00a206240a036970313a103a040a0201022a080000803f000000c03a0b3a030a01012a040000003f" +
		strings.Repeat("00", 256) + "6d7963616666652e6169312e302e31" + strings.Repeat("00", 27) + "29010000000000006d7963616666652e6169")
	return string(data)
}

// folder is a temporary folder of files, with the plugin to read and write them.
type folder struct {
	*formattest.Harness
	t    *testing.T
	root string
}

func newFolder(t *testing.T, files map[string]string) folder {
	t.Helper()
	f := folder{formattest.New(t, Format), t, t.TempDir()}
	for name, content := range files {
		if err := os.WriteFile(f.path(name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

func (f folder) path(name string) string { return filepath.Join(f.root, name) }

func (f folder) content(name string) string {
	f.t.Helper()
	data, err := os.ReadFile(f.path(name))
	if err != nil {
		f.t.Fatal(err)
	}
	return string(data)
}

func (f folder) net(name string, options formattest.Options) *net.Net {
	f.t.Helper()
	n, err := net.FromModel(f.Must(f.Decode(f.path(name), options)))
	if err != nil {
		f.t.Fatal(err)
	}
	return n
}

func (f folder) rewrite(from, to string, decoding, encoding formattest.Options) diag.List {
	f.t.Helper()
	return f.Encode(f.Must(f.Decode(f.path(from), decoding)), f.path(to), encoding)
}

// values returns the values of each of a layer's blobs.
func (f folder) values(l *net.Layer) (all [][]float32) {
	f.t.Helper()
	for _, blob := range l.Blobs {
		values, err := floats.Read(f.Store, blob.Tensor)
		if err != nil {
			f.t.Fatal(err)
		}
		all = append(all, values)
	}
	return all
}

package onnx_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/pipeline/pipeline/plugins/onnx"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

const asExternal = `{"external_data": true}`

// externalTensor returns a tensor of bytes whose external_data has the given keys and values.
func externalTensor(name string, size int64, pairs ...string) *modelpb.TensorProto {
	p := rawTensor(name, nil)
	p.Dims, p.DataLocation = []int64{size}, modelpb.TensorProto_EXTERNAL.Enum()
	for pair := range slices.Chunk(pairs, 2) {
		p.ExternalData = append(p.ExternalData, &modelpb.StringStringEntryProto{Key: &pair[0], Value: &pair[1]})
	}
	return p
}

func link(t *testing.T, target, path string) string {
	t.Helper()
	noError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	if err := os.Symlink(target, path); err != nil {
		t.Skip(err)
	}
	return path
}

func TestReadingExternalData(t *testing.T) {
	data := counting(5000, 0)
	path := save(t, withWeights(t,
		externalTensor("whole", 2000, "location", "sub/w.bin", "offset", "7", "length", "2000", "checksum", "unused"),
		externalTensor("no offset", 1024, "location", "./sub/w.bin", "length", "1024"),
		externalTensor("no length", 3000, "location", "sub/w.bin", "offset", "100"),
		externalTensor("tiny", 3, "location", "sub/w.bin", "offset", "4997"),
		externalTensor("empty", 0, "location", "sub/w.bin", "offset", "5000", "length", "0"),
	))
	writeFile(t, filepath.Join(filepath.Dir(path), "sub", "w.bin"), data)
	got := load(t, converted(t, path, "{}")).Graph.Initializer
	for i, want := range [][]byte{data[7:2007], data[:1024], data[100:3100], data[4997:], {}} {
		if !bytes.Equal(got[i].RawData, want) || got[i].ExternalData != nil || got[i].GetDataLocation() != modelpb.TensorProto_DEFAULT {
			t.Errorf("tensor %q is wrong", got[i].GetName())
		}
	}
}

func TestBadExternalData(t *testing.T) {
	root := t.TempDir()
	secret := writeFile(t, filepath.Join(root, "secret"), counting(2000, 0))
	writeFile(t, filepath.Join(root, "model", "w.bin"), counting(2000, 0))
	link(t, secret, filepath.Join(root, "model", "link"))
	link(t, root, filepath.Join(root, "model", "up"))
	both := externalTensor("w", 2000, "location", "w.bin")
	both.RawData = counting(2000, 0)
	for words, test := range map[string]struct {
		tensor *modelpb.TensorProto
		code   string
	}{
		`"../secret"`:         {externalTensor("w", 8, "location", "../secret"), "onnx.external-data-outside"},
		"relative path":       {externalTensor("w", 8, "location", secret), "onnx.external-data-outside"},
		`"link"`:              {externalTensor("w", 8, "location", "link"), "onnx.external-data-outside"},
		`"up/secret"`:         {externalTensor("w", 8, "location", "up/secret"), "onnx.external-data-outside"},
		"lies outside":        {externalTensor("w", 8, "location", "w.bin", "location", "../secret"), "onnx.external-data-outside"},
		`"gone.bin"`:          {externalTensor("w", 8, "location", "gone.bin"), "onnx.external-data-missing"},
		"has 2000 bytes":      {externalTensor("w", 8, "location", "w.bin", "offset", "1999"), "onnx.external-data-short"},
		"no location":         {externalTensor("w", 8), "onnx.external-data"},
		"is a folder":         {externalTensor("w", 8, "location", "."), "onnx.external-data"},
		`"-1", is not`:        {externalTensor("w", 8, "location", "w.bin", "offset", "-1"), "onnx.external-data"},
		"holds data too":      {both, "onnx.external-data"},
		"holds 1500 bytes, b": {externalTensor("w", 1600, "location", "w.bin", "length", "1500"), "onnx.bad-tensor"},
	} {
		path := writeFile(t, filepath.Join(root, "model", "m.onnx"), marshal(t, withWeights(t, test.tensor)))
		wantFault(t, convert(t, path, filepath.Join(t.TempDir(), "out.onnx"), "{}"), test.code, words)
	}
}

func TestModelCaches(t *testing.T) {
	root, data := t.TempDir(), counting(2000, 0)
	blob := writeFile(t, filepath.Join(root, "blobs", "1a"), marshal(t, withWeights(t, externalTensor("w", 2000, "location", "w.bin"))))
	link(t, "../../blobs/2b", filepath.Join(root, "snapshots", "main", "w.bin"))
	writeFile(t, filepath.Join(root, "blobs", "2b"), data)
	writeFile(t, filepath.Join(root, "blobs", "w.bin"), data)
	for name, path := range map[string]string{
		"both are links into the blobs": link(t, "../../blobs/1a", filepath.Join(root, "snapshots", "main", "m.onnx")),
		"only the model is linked":      link(t, blob, filepath.Join(root, "elsewhere", "m.onnx")),
		"the folder is a link":          filepath.Join(link(t, "snapshots/main", filepath.Join(root, "latest")), "m.onnx"),
	} {
		if !bytes.Equal(load(t, converted(t, path, "{}")).Graph.Initializer[0].RawData, data) {
			t.Errorf("%s: wrong data", name)
		}
	}
}

func TestStaleEntriesAreDropped(t *testing.T) {
	var stale, clean []*modelpb.TensorProto
	for _, size := range []int{8, 2000} {
		p := rawTensor(fmt.Sprint(size), counting(size, 0))
		p.ExternalData = externalTensor("", 0, "location", "/home/someone/w.bin").ExternalData
		stale, clean = append(stale, p), append(clean, rawTensor(fmt.Sprint(size), counting(size, 0)))
	}
	if !bytes.Equal(readFile(t, converted(t, save(t, withWeights(t, stale...)), "{}")), marshal(t, withWeights(t, clean...))) {
		t.Error("the output is not the model without its stale entries")
	}
}

func TestWritingExternalData(t *testing.T) {
	in := save(t, withLargeTensors(t))
	out := converted(t, in, asExternal)
	var offsets []int64
	for _, tensor := range ir.FromProto(load(t, out)).Tensors() {
		if ref := tensor.Ref; ref != nil {
			offsets = append(offsets, ref.Offset)
			if ref.Path != "out.onnx.data" || ref.Length != 1500 || ref.Hint != "" {
				t.Errorf("tensor %q points at %+v", tensor.Name, ref)
			}
		}
	}
	// The reference would not load those of the sparse tensor, the function's default and the training graph.
	if slices.Sort(offsets); !slices.Equal(offsets, []int64{0, 4096, 8192, 12288}) {
		t.Errorf("the external tensors are at %v", offsets)
	}

	again := converted(t, out, asExternal)
	if !bytes.Equal(readFile(t, again), readFile(t, out)) || !bytes.Equal(readFile(t, again+".data"), readFile(t, out+".data")) {
		t.Error("saving twice gives other bytes")
	}
	h := formattest.New(t, onnx.Format)
	got, want := h.Must(h.Decode(out, nil)).Tensors(), h.Must(h.Decode(in, nil)).Tensors()
	for i := range want {
		a, _ := h.Store.Bytes(got[i])
		if b, err := h.Store.Bytes(want[i]); err != nil || !bytes.Equal(a, b) {
			t.Errorf("tensor %q changed: %v", want[i].Name, err)
		}
	}
}

func TestThousandsOfTinyExternalTensors(t *testing.T) {
	const count = 3000
	m, data := withWeights(t), counting(count*4, 0)
	for i := range count {
		m.Graph.Initializer = append(m.Graph.Initializer,
			externalTensor(fmt.Sprint("w", i), 4, "location", "w.bin", "offset", strconv.Itoa(4*i)))
	}
	path := save(t, m)
	writeFile(t, filepath.Join(filepath.Dir(path), "w.bin"), data)
	out := converted(t, path, asExternal)
	var got []byte
	for _, p := range load(t, out).Graph.Initializer {
		got = append(got, p.RawData...)
	}
	if _, err := os.Stat(out + ".data"); err == nil || !bytes.Equal(got, data) {
		t.Error("tiny tensors must stay in the model, and not take a page each")
	}
}

func TestOverTwoGigabytes(t *testing.T) {
	// Forty tensors of 64 MiB share one hole in a file.
	m := withWeights(t)
	for i := range 40 {
		m.Graph.Initializer = append(m.Graph.Initializer, externalTensor(fmt.Sprint("w", i), 64<<20, "location", "w.bin"))
	}
	path, out := save(t, m), filepath.Join(t.TempDir(), "out.onnx")
	noError(t, os.Truncate(writeFile(t, filepath.Join(filepath.Dir(path), "w.bin"), nil), 64<<20))
	wantFault(t, convert(t, path, out, `{"external_data": false}`), "onnx.too-large", "external_data: false")

	// A file in the way of the data stops the encoder once it has chosen.
	writeFile(t, out+".data", nil)
	wantFault(t, convert(t, path, out, "{}"), "onnx.external-data", "out.onnx.data")
	got := ir.FromProto(load(t, out)).Tensors()[39].Ref
	if *got != (ir.Ref{Path: "out.onnx.data", Offset: 39 * 64 << 20, Length: 64 << 20}) {
		t.Errorf("the last tensor is at %+v", got)
	}
}

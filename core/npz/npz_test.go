package npz

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/sdk/ir"
)

var samples = []string{"testdata/plain.npz", "testdata/compressed.npz"}

func difference(want, got map[string]*ir.Tensor) string {
	return cmp.Diff(want, got, cmpopts.IgnoreUnexported(ir.Tensor{}), cmpopts.EquateEmpty())
}

func TestReadsWhatNumpyWrote(t *testing.T) {
	values := make([]float32, 24)
	for i := range values {
		values[i] = float32(i)
	}
	counting := ir.NewTensor([]int64{2, 3, 4}, values)
	want := map[string]*ir.Tensor{
		"float32": counting, "fortran": counting, "big-endian": counting,
		"layer/half": {Elem: ir.Float16, Dims: []int64{3}, Raw: ir.Vector[uint16](0x3c00, 0xc000, 0x7bff).Raw},
		"bool":       ir.Vector(true, false),
		"scalar":     ir.Scalar[int64](-7),
		"empty":      {Elem: ir.Uint8, Dims: []int64{2, 0}},
		"complex":    {Elem: ir.Complex64, Dims: []int64{1}, Raw: ir.Vector[float32](1, 2).Raw},
		"text":       {Elem: ir.String, Dims: []int64{2}, Strings: [][]byte{[]byte("héllo"), nil}},
		"bytes":      {Elem: ir.String, Dims: []int64{2}, Strings: [][]byte{{0xff}, []byte("ab")}},
	}
	for _, path := range samples {
		got, err := ReadFile(path)
		if d := difference(want, got); err != nil || d != "" {
			t.Errorf("%s: %v\n%s", path, err, d)
		}
		roundTrip(t, got)
	}
}

func roundTrip(t interface{ Fatalf(string, ...any) }, arrays map[string]*ir.Tensor) {
	var file bytes.Buffer
	if err := Write(&file, nil, arrays); err != nil {
		t.Fatalf("%v", err)
	}
	got, err := Read(bytes.NewReader(file.Bytes()), int64(file.Len()))
	if d := difference(arrays, got); err != nil || d != "" {
		t.Fatalf("%v\n%s", err, d)
	}
}

func TestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		array := &ir.Tensor{
			Elem: rapid.SampledFrom(dtypes[1:]).Draw(t, "type").elem,
			Dims: rapid.SliceOfN(rapid.Int64Range(0, 3), 0, 4).Draw(t, "dims"),
		}
		array.Raw = rapid.SliceOfN(rapid.Byte(), int(array.Size()), int(array.Size())).Draw(t, "bytes")
		roundTrip(t, map[string]*ir.Tensor{rapid.StringN(0, 20, -1).Draw(t, "name"): array})
	})
}

func npy(dictionary string, dataSize int) []byte {
	start := binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(len(dictionary)))
	return append(append(start, dictionary...), make([]byte, dataSize)...)
}

func zipped(content []byte, declaredSize uint64) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	member, _ := archive.CreateRaw(&zip.FileHeader{
		Name: "x.npy", CRC32: 1, CompressedSize64: uint64(len(content)), UncompressedSize64: max(declaredSize, uint64(len(content))),
	})
	_, _ = member.Write(content)
	_ = archive.Close()
	return file.Bytes()
}

func TestRefusals(t *testing.T) {
	array := func(descr, shape string, size int) []byte {
		return npy("{'descr': "+descr+", 'fortran_order': False, 'shape': "+shape+"}", size)
	}
	good := array("'<f4'", "(2,)", 8)
	for want, file := range map[string][]byte{
		"not an .npz file":        nil,
		"numpy.savez(path":        good,
		"checksum":                zipped(good, 0),
		"more data than the file": zipped(good, 1<<40),
		"not a numpy array":       zipped([]byte("some other text"), 0),
		"header is damaged":       zipped(npy("{}", 0), 0),
		"header is longer":        zipped([]byte(magic+"\x02\x00\xff\xff\xff\xff"), 0),
		"do not fit its shape":    zipped(array("'<f4'", "(1000000000000,)", 8), 0),
		"impossible shape":        zipped(array("'<f4'", "(99999999999999999999,)", 8), 0),
		"pickled":                 zipped(array("'|O'", "(1,)", 8), 0),
		"named fields":            zipped(array("[('a', '<f4')]", "(1,)", 4), 0),
		"its type, 'M8'":          zipped(array("'<M8[s]'", "(1,)", 8), 0),
	} {
		if _, err := Read(bytes.NewReader(file), int64(len(file))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	err := Write(&bytes.Buffer{}, nil, map[string]*ir.Tensor{"y": {Elem: ir.BFloat16, Raw: []byte{0, 0}}})
	if err == nil || err.Error() != `array "y": numpy has no type bfloat16` {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	for _, path := range samples {
		file, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(file)
	}
	f.Add(npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3)}", 12))
	f.Add(npy("{'descr': '<U2', 'fortran_order': False, 'shape': ()}", 8))
	f.Fuzz(func(t *testing.T, file []byte) {
		if arrays, err := Read(bytes.NewReader(file), int64(len(file))); err == nil {
			roundTrip(t, arrays)
		}
		// Without an archive around it, no checksum shields the array's parser.
		if array, err := readArray(bytes.NewReader(file), int64(len(file))); err == nil {
			roundTrip(t, map[string]*ir.Tensor{"x": array})
		}
	})
}

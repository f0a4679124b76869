package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
)

// sample was written by the safetensors package.
const sample = "testdata/sample.safetensors"

func TestConformance(t *testing.T) { formattest.Run(t, format, sample) }

func TestDecodeRefersToTheFile(t *testing.T) {
	h := formattest.New(t, format)
	m := h.Must(h.Decode(sample, nil))
	var got []string
	for _, w := range m.Weights() {
		got = append(got, fmt.Sprint(w.Name, " ", w.Type(), " in ", filepath.Base(w.Ref.Path)))
		if values, _ := ir.Read[float32](h.Store, w.Tensor); w.Name == "conv/0" && values[511] != 511 {
			t.Errorf("the last value is %v", values[511])
		}
	}
	slices.Sort(got)
	for i, want := range []string{"conv/0 float32[2,256]", "empty float32[0,3]", "half float16[3]", "mask bool[2]", "steps int64[]"} {
		if want += " in sample.safetensors"; got[i] != want {
			t.Errorf("got %q, want %q", got[i], want)
		}
	}
	if m.Metadata.Get("format") != "np" {
		t.Error("the metadata is lost")
	}
}

func file(header string, dataSize int) []byte {
	return append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), make([]byte, dataSize)...)
}

func write(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "a.safetensors")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestMalformedFilesAreRefused(t *testing.T) {
	const a = `"a":{"dtype":"U8","shape":[4],"data_offsets":[0,4]}`
	h := formattest.New(t, format)
	for want, data := range map[string][]byte{
		"may be cut short":     file("{"+a+"}", 3),
		"follow the last":      file("{"+a+"}", 5),
		"does not start where": file("{"+a+`,"b":{"dtype":"U8","shape":[4],"data_offsets":[2,6]}}`, 6),
		"calls for 16":         file("{"+strings.Replace(a, "U8", "F32", 1)+"}", 4),
		`the type "F6"`:        file("{"+strings.Replace(a, "U8", "F6", 1)+"}", 4),
		"the header claims":    []byte("\xff\xff\xff\xff\xff\xff\xff\xff{}"),
	} {
		if _, faults := h.Decode(write(t, data), nil); !strings.Contains(faults.Error(), want) {
			t.Errorf("got %q, want %q", faults, want)
		}
	}
}

func TestStringsAreRefusedUnlessSkipped(t *testing.T) {
	h, m := formattest.New(t, format), ir.NewWeights()
	m.AddWeight("labels", &ir.Tensor{Elem: ir.String, Strings: [][]byte{[]byte("cat")}})
	m.AddWeight("one", ir.Scalar[float32](1))
	path := filepath.Join(t.TempDir(), "a.safetensors")
	if faults := h.Encode(m, path, nil); !faults.Fails() {
		t.Error("the strings were dropped")
	}
	if remarks := h.Encode(m, path, formattest.Options{"skip_unsupported": true}); remarks.Fails() || len(remarks) != 1 {
		t.Errorf("got %v", remarks)
	}
	if weights := h.Must(h.Decode(path, nil)).Weights(); len(weights) != 1 || weights[0].Name != "one" {
		t.Errorf("got %v", weights)
	}
}

func FuzzDecode(f *testing.F) {
	seed, err := os.ReadFile(sample)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, _ := formattest.New(t, format).Decode(write(t, data), nil); m != nil {
			for _, w := range m.Weights() {
				if !w.Ref.Within(int64(len(data))) {
					t.Errorf("%q lies outside the file", w.Name)
				}
			}
		}
	})
}

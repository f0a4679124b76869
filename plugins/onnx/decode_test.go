package onnx_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/internal/modelwire"
	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/plugins/onnx"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

func field(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func TestEverythingSurvives(t *testing.T) {
	m := everything(t)
	unknown := field(999, []byte("from the future"))
	m.ProtoReflect().SetUnknown(unknown)
	m.Graph.ProtoReflect().SetUnknown(unknown)
	m.Graph.Node[0].ProtoReflect().SetUnknown(unknown)
	m.Graph.Node[0].Attribute[4].ProtoReflect().SetUnknown(unknown)
	m.Graph.Initializer[0].ProtoReflect().SetUnknown(unknown)
	wantSameBytes(t, save(t, m))
}

// withLargeTensors returns the sample with a large tensor in each of seven places.
func withLargeTensors(t *testing.T) *modelpb.ModelProto {
	m, seed := everything(t), byte(0)
	large := func() *modelpb.TensorProto {
		seed++
		return rawTensor(fmt.Sprint("large", seed), counting(1500, seed))
	}
	m.Graph.Initializer = append(m.Graph.Initializer, large())
	m.Graph.Node[0].Attribute[4].T = large()
	m.Graph.Node[0].Attribute[5].Tensors[0] = large()
	m.Graph.Node[1].Attribute[0].G.Initializer = []*modelpb.TensorProto{large()}
	m.Functions[0].AttributeProto[0].T = large()
	m.TrainingInfo[0].Algorithm.Initializer = []*modelpb.TensorProto{large()}
	indices := make([]int64, 200)
	for i := range indices {
		indices[i] = int64(3 * i)
	}
	m.Graph.SparseInitializer[0] = &modelpb.SparseTensorProto{
		Dims: []int64{600}, Values: rawTensor("thin", counting(200, 0)),
		Indices: &modelpb.TensorProto{DataType: new(int32(ir.Int64)), Dims: []int64{200}, Int64Data: indices},
	}
	return m
}

func TestLargeTensorsAreReferencesEverywhere(t *testing.T) {
	path, h := save(t, withLargeTensors(t)), formattest.New(t, onnx.Format)
	refs := slices.DeleteFunc(h.Must(h.Decode(path, nil)).Tensors(), func(t *ir.Tensor) bool { return t.Ref == nil })
	if len(refs) != 7 {
		t.Errorf("got %d references, want 7", len(refs))
	}
	wantSameBytes(t, path)
}

// typedTensor stores packed elements in the typed field that onnx.proto gives their type.
func typedTensor(elem ir.DataType, data []byte) *modelpb.TensorProto {
	p := &modelpb.TensorProto{Name: new("w"), DataType: new(int32(elem)), Dims: []int64{int64(len(data) * 8 / elem.Bits())}}
	switch elem {
	case ir.Float32, ir.Complex64:
		p.FloatData = rawbytes.As[float32](data)
	case ir.Float64, ir.Complex128:
		p.DoubleData = rawbytes.As[float64](data)
	case ir.Int64:
		p.Int64Data = rawbytes.As[int64](data)
	case ir.Uint64:
		p.Uint64Data = rawbytes.As[uint64](data)
	case ir.Uint32:
		p.Uint64Data = widened[uint32, uint64](data)
	case ir.Int32:
		p.Int32Data = rawbytes.As[int32](data)
	case ir.Int16:
		p.Int32Data = widened[int16, int32](data)
	case ir.Int8:
		p.Int32Data = widened[int8, int32](data)
	case ir.Uint16, ir.Float16, ir.BFloat16:
		p.Int32Data = widened[uint16, int32](data)
	default:
		p.Int32Data = widened[uint8, int32](data)
	}
	return p
}

func widened[From int8 | uint8 | int16 | uint16 | uint32, To int32 | uint64](data []byte) (wide []To) {
	for _, v := range rawbytes.As[From](data) {
		wide = append(wide, To(v))
	}
	return wide
}

func TestTypedFields(t *testing.T) {
	h := formattest.New(t, onnx.Format)
	rapid.Check(t, func(r *rapid.T) {
		elem := ir.DataType(rapid.Int32Range(int32(ir.Float32), int32(ir.Int2)).Draw(r, "elem"))
		if elem == ir.String {
			r.Skip()
		}
		size := rapid.SampledFrom([]int{16, 1008, 1024, 40000}).Draw(r, "size")
		data := bytes.Repeat(rapid.SliceOfN(rapid.Byte(), 17, 17).Draw(r, "bytes"), size/17+1)[:size]
		stored := typedTensor(elem, data)
		if rapid.Bool().Draw(r, "located") {
			stored.DataLocation, stored.DocString = modelpb.TensorProto_DEFAULT.Enum(), new("doc")
			stored.MetadataProps = []*modelpb.StringStringEntryProto{{Key: new("k")}}
		}
		path := save(t, withWeights(t, stored))
		got := h.Must(h.Decode(path, nil)).Tensors()[0]
		elements, err := h.Store.Bytes(got)
		if err != nil || !bytes.Equal(elements, data) || (got.Ref != nil) != (size >= ir.RefThreshold) {
			r.Fatalf("wrong elements, or the wrong place for them: %v, %v", got.Ref, err)
		}
		wantSameBytes(t, path)
	})
}

func TestValuesOutOfRangeAreKept(t *testing.T) {
	// Some exporters write float16 with its sign extended.
	stored := typedTensor(ir.Int16, counting(4000, 0))
	stored.DataType = new(int32(ir.Float16))
	wantSameBytes(t, save(t, withWeights(t, stored)))
}

func TestUnpackedAndSplitNumbers(t *testing.T) {
	data := counting(4000, 0)
	var floats, ints []byte
	for word := range slices.Chunk(data, 4) {
		floats = append(protowire.AppendTag(floats, 4, protowire.Fixed32Type), word...)
		ints = protowire.AppendVarint(protowire.AppendTag(ints, 11, protowire.VarintType), uint64(binary.LittleEndian.Uint32(word)))
	}
	for name, test := range map[string]struct {
		elem   ir.DataType
		fields []byte
	}{
		"floats, one at a time":   {ir.Float32, floats},
		"floats in two runs":      {ir.Float32, slices.Concat(field(4, data[:40]), field(4, data[40:]))},
		"integers, one at a time": {ir.Uint32, ints},
	} {
		header := marshal(t, &modelpb.TensorProto{Name: new("w"), DataType: new(int32(test.elem)), Dims: []int64{1000}})
		file := slices.Concat(marshal(t, withWeights(t)), field(7, field(5, test.fields, header)))
		got := load(t, converted(t, writeFile(t, filepath.Join(t.TempDir(), "in.onnx"), file), "{}"))
		if !bytes.Equal(marshal(t, got), marshal(t, withWeights(t, typedTensor(test.elem, data)))) {
			t.Errorf("%s: the model changed", name)
		}
	}
}

func TestUnsortedNodes(t *testing.T) {
	for name, nodesOf := range map[string]func(*modelpb.ModelProto) []*modelpb.NodeProto{
		"the main graph": func(m *modelpb.ModelProto) []*modelpb.NodeProto { return m.Graph.Node },
		"a subgraph":     func(m *modelpb.ModelProto) []*modelpb.NodeProto { return m.Graph.Node[1].Attribute[0].G.Node },
		"a function":     func(m *modelpb.ModelProto) []*modelpb.NodeProto { return m.Functions[0].Node },
	} {
		m, out := everything(t), filepath.Join(t.TempDir(), "out.onnx")
		slices.Reverse(nodesOf(m))
		wantFault(t, convert(t, save(t, m), out, "{}"), "onnx.unsorted", "put in order")
		if !bytes.Equal(readFile(t, out), marshal(t, everything(t))) {
			t.Errorf("%s was not put back in order", name)
		}
	}
	got := convert(t, save(t, everything(t)), filepath.Join(t.TempDir(), "out.onnx"), "{}")
	if strings.Contains(got.Error(), "put in order") {
		t.Errorf("branches that reuse a name are taken for unsorted: %v", got)
	}
}

func TestBadFiles(t *testing.T) {
	whole := marshal(t, withLargeTensors(t))
	deep := []byte{}
	for range modelwire.MaxNesting {
		deep = field(1, field(5, field(6, deep)))
	}
	for name, test := range map[string]struct {
		file        []byte
		code, words string
	}{
		"cut short":       {whole[:len(whole)/2], "onnx.truncated", "download"},
		"text":            {[]byte("name: \"net\"\nlayer {}\n"), "onnx.malformed", "not an ONNX model"},
		"a zip":           {[]byte("PK\x03\x04\x00\x00\x08\x08"), "onnx.malformed", "not an ONNX model"},
		"another message": {field(1, []byte("net")), "onnx.not-a-model", "no graph"},
		"too deep":        {field(7, deep), "onnx.limit", "nest"},
	} {
		t.Run(name, func(t *testing.T) {
			_, got := formattest.New(t, onnx.Format).Decode(writeFile(t, filepath.Join(t.TempDir(), "bad.onnx"), test.file), nil)
			wantFault(t, got, test.code, test.words)
		})
	}
}

// FuzzConvert checks that any file is refused without a panic, or gives a copy that copies to itself.
func FuzzConvert(f *testing.F) {
	f.Add(marshal(f, everything(f)))
	f.Add(marshal(f, withWeights(f, typedTensor(ir.Int64, make([]byte, 1024)))))
	f.Add(marshal(f, withWeights(f, externalTensor("w", 8, "location", "in.onnx", "offset", "2"))))
	f.Fuzz(func(t *testing.T, file []byte) {
		folder := t.TempDir()
		out := filepath.Join(folder, "out.onnx")
		got := convert(t, writeFile(t, filepath.Join(folder, "in.onnx"), file), out, "{}")
		for _, d := range got {
			if d.Code == "plugin.panic" {
				t.Fatal(d)
			}
		}
		if !got.Fails() && !bytes.Equal(readFile(t, converted(t, out, "{}")), readFile(t, out)) {
			t.Error("a second copy differs from the first")
		}
	})
}

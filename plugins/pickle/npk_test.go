package pickle

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

func ramp(dims ...int64) *ir.Tensor {
	t := &ir.Tensor{Dims: dims}
	values := make([]float32, t.Count())
	for i := range values {
		values[i] = float32(i)
	}
	return ir.NewTensor(dims, values)
}

func typed(elem ir.DataType, count int64, p *modelpb.TensorProto) *ir.Tensor {
	p.DataType, p.Dims = new(int32(elem)), []int64{count}
	return ir.TensorFromProto(p)
}

// network holds a tensor in each way and in each place that there is.
func network() *ir.Model {
	g := ir.NewGraph("network")
	x := g.NewValue("x")
	x.Type = ir.TensorType(ir.Float32, 1, 20)
	g.AddInput(x)
	y := g.Add("Gemm", "y", []*ir.Value{x, g.Constant("weight", ramp(20, 13)), g.Constant("bias", ramp(13))})
	branch := func(name string) *ir.Attribute {
		sub := g.NewSubgraph(name)
		sub.AddOutput(sub.Add("Constant", name, nil, ir.TensorAttr("value", ramp(257))))
		return ir.GraphAttr(name, sub)
	}
	g.Add("If", "z", []*ir.Value{g.Constant("flag", ir.Scalar(true))}, branch("then_branch"), branch("else_branch"))
	g.Constant("floats", typed(ir.Float32, 2, &modelpb.TensorProto{FloatData: []float32{1.5, -2}}))
	g.Constant("small", typed(ir.Int8, 2, &modelpb.TensorProto{Int32Data: []int32{-3, 100}}))
	g.Constant("long", typed(ir.Int64, 1, &modelpb.TensorProto{Int64Data: []int64{-1}}))
	g.Constant("out_of_range", typed(ir.Uint8, 1, &modelpb.TensorProto{Int32Data: []int32{300}}))
	g.Constant("words", typed(ir.String, 2, &modelpb.TensorProto{StringData: [][]byte{[]byte("a"), {}}}))
	g.Constant("empty", ramp(0))
	y.Type = ir.TensorType(ir.Float32, 1, 13)
	g.AddOutput(y)
	m := &ir.Model{IRVersion: 8, Graph: g, Doc: "A sample."}
	m.Opsets.Set("", 13)
	return m
}

// content returns a model's wire form with each reference's bytes and hint in its place.
func content(r *rig, m *ir.Model) ([]byte, error) {
	for _, t := range m.Tensors() {
		if t.Ref != nil {
			data, err := io.ReadAll(r.Store.Open(t))
			if err != nil {
				return nil, err
			}
			t.Ref, t.Raw = nil, slices.Concat(data, []byte("ref "+t.Ref.Hint))
		}
	}
	return ir.Marshal(m)
}

func mustContent(r *rig, m *ir.Model) []byte {
	r.t.Helper()
	wire, err := content(r, m)
	if err != nil {
		r.t.Fatal(err)
	}
	return wire
}

func pickled(r *rig, m *ir.Model) []byte {
	r.t.Helper()
	data, faults := r.encode(m, ".npk")
	if faults != nil {
		r.t.Fatal(faults)
	}
	return data
}

func TestNPKKeepsEverything(t *testing.T) {
	r, m := newRig(t), network()
	if err := r.Store.Spill(m.Tensors()...); err != nil {
		t.Fatal(err)
	}
	m.Graph.Initializers()[0].Const.Ref.Hint = "as it was"
	data := pickled(r, m)
	if bytes.Contains(data, []byte(os.TempDir())) {
		t.Error("the file holds an absolute path")
	}
	sameBytes(t, mustContent(r, r.Must(r.decode(".npk", data, nil))), mustContent(r, m))
	sameBytes(t, r.through(data, ".npk", ".npk"), data)
}

func TestNPKKeepsEveryByteOfTheWireForm(t *testing.T) {
	folder := t.TempDir()
	tensor := rapid.Custom(func(t *rapid.T) *modelpb.TensorProto {
		p := &modelpb.TensorProto{DataType: new(rapid.Int32Range(0, 30).Draw(t, "type"))}
		for _, fill := range rapid.SliceOfN(rapid.SampledFrom([]func(){
			func() { p.RawData = rapid.SliceOf(rapid.Byte()).Draw(t, "raw") },
			func() { p.Int32Data = rapid.SliceOf(rapid.Int32()).Draw(t, "int32") },
			func() { p.Int64Data = rapid.SliceOf(rapid.Int64()).Draw(t, "int64") },
			func() { p.Uint64Data = rapid.SliceOf(rapid.Uint64()).Draw(t, "uint64") },
			func() { p.DoubleData = rapid.SliceOf(rapid.Float64()).Draw(t, "double") },
			func() { p.ProtoReflect().SetUnknown([]byte{0xf8, 0x07, 1, 0x38, 5}) }, // with an unpacked int64_data
		}), 0, 2).Draw(t, "fields") {
			fill()
		}
		return p
	})
	rapid.Check(t, func(t *rapid.T) {
		var wire []byte
		for range rapid.IntRange(1, 3).Draw(t, "parts") { // messages that follow each other merge
			wire, _ = proto.MarshalOptions{}.MarshalAppend(wire, &modelpb.ModelProto{IrVersion: new(int64(8)), Graph: &modelpb.GraphProto{
				Initializer: rapid.SliceOfN(tensor, 0, 3).Draw(t, "initializers"),
				Node:        []*modelpb.NodeProto{{}, {Attribute: []*modelpb.AttributeProto{{T: tensor.Draw(t, "attribute")}}}},
				Output:      []*modelpb.ValueInfoProto{{Name: new(rapid.String().Draw(t, "name"))}},
			}})
		}
		request := &pluginpb.Request{Path: filepath.Join(folder, "m.npk"), Model: wire}
		defer os.Remove(request.Path)
		written := Format.Invoke(t.Context(), pluginpb.Encode, request, nil)
		if result := Format.Invoke(t.Context(), pluginpb.Decode, request, nil); !bytes.Equal(result.GetModel(), wire) {
			t.Fatalf("got %x, want %x; %v %v", result.GetModel(), wire, written, result.GetDiagnostics())
		}
	})
}

// cursor reads a file as docs/npk.md says to, and shares no code with the plugin.
type cursor struct {
	data []byte
	at   int
}

func (c *cursor) take(size int) []byte {
	c.at += size
	return c.data[c.at-size : c.at]
}

func (c *cursor) u32() int    { return int(binary.LittleEndian.Uint32(c.take(4))) }
func (c *cursor) u64() uint64 { return binary.LittleEndian.Uint64(c.take(8)) }

func (c *cursor) text() string {
	size := c.u32()
	return string(c.take((size + 3) / 4 * 4)[:size])
}

func TestNPKFollowsItsSpecification(t *testing.T) {
	data := pickled(newRig(t), network())
	c := &cursor{data: data}
	got := []any{string(c.take(8)), c.u32(), c.u32(), c.u64()}
	end := 48 + int(c.u64())
	got = append(got, c.u64() == xxh3.Hash(data[48:end]), c.u64() == xxh3.Hash(data[:40]))
	var types []string
	for range c.u32() {
		types = append(types, c.text()+c.text())
	}
	for range c.u32() {
		got = append(got, types[c.u32()])
		c.text()
	}
	for range 2 {
		for range c.u32() {
			got = append(got, c.text())
			c.text()
		}
	}
	for range c.u32() {
		name, elem, dims := c.text(), c.u32(), []uint64{}
		for range c.u32() {
			dims = append(dims, c.u64())
		}
		offset, size, sum, field := c.u64(), c.u64(), c.u64(), c.u32()
		value := data[offset:][:size]
		if c.text(); c.text() == "" || offset%64 != 0 || field != 0 && sum != xxh3.Hash(value) {
			t.Errorf("parameter %q is at %d with the checksum %x", name, offset, sum)
		}
		got = append(got, fmt.Sprintf("%s %d %v %d %x", name, elem, dims, field, value[:min(size, 8)]))
	}
	c.text()
	want := []any{
		"\x89NPK\r\n\x1a\n", 1, 0, uint64(len(data)), true, true, "Gemm", "If", "x", "y",
		" 1 [257] 13 000000000000803f", " 1 [257] 13 000000000000803f",
		"weight 1 [20 13] 13 000000000000803f", "bias 1 [13] 9 000000000000803f", "flag 9 [] 9 01",
		"floats 1 [2] 4 0000c03f000000c0", "small 3 [2] 5 fd64", "long 7 [1] 7 ffffffffffffffff",
		"out_of_range 2 [1] 0 ", "words 8 [2] 0 ", "empty 1 [0] 9 ",
	}
	if !slices.Equal(got, want) || c.at != end {
		t.Errorf("the structure ends at %d, not %d, or:\n got %q\nwant %q", c.at, end, got, want)
	}
}

func TestAnyFlippedByteFailsOrChangesNothing(t *testing.T) {
	r := newRig(t)
	data := pickled(r, network())
	r.Must(r.decode(".npk", data, nil))
	file, err := os.OpenFile(filepath.Join(r.folder, "in.npk"), os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for at, b := range data {
		_, _ = file.WriteAt([]byte{b ^ 1<<(at%8)}, int64(at))
		if m, _ := r.Decode(file.Name(), nil); m != nil {
			if again, faults := r.encode(m, ".npk"); faults == nil && (b != 0 || !bytes.Equal(again, data)) {
				t.Fatalf("the change at offset %d was not noticed", at)
			}
		}
		_, _ = file.WriteAt([]byte{b}, int64(at))
	}
}

// resealed returns a file whose header has the right checksums, so that changes reach the parser.
func resealed(data []byte) []byte {
	if len(data) >= 48 {
		size := min(binary.LittleEndian.Uint64(data[24:]), uint64(len(data)-48))
		put(data, 32, xxh3.Hash(data[48:][:size]))
		put(data, 40, xxh3.Hash(data[:40]))
	}
	return data
}

func TestBadNPKsAreRefusedByPart(t *testing.T) {
	r := newRig(t)
	data := pickled(r, network())
	changed := func(offset int, values ...any) []byte {
		b := slices.Clone(data)
		put(b, offset, values...)
		return b
	}
	bias := bytes.Index(data, ramp(13).Raw)
	biasOffset := bytes.Index(data, binary.LittleEndian.AppendUint64(nil, uint64(bias)))
	operators := bytes.Index(data, []byte("If\x00\x00")) + 4
	for want, file := range map[string][]byte{
		"magic bytes": changed(1, "P"),
		"of version 7, and this program reads up": changed(8, int32(7)),
		"the header fails its checksum":           changed(17, "x"),
		"the structure fails its checksum":        changed(60, "x"),
		`the value of parameter 3, "bias", fails`: changed(bias+5, "x"),
		"before the end of the header":            data[:5],
		"before the end of the structure":         data[:100],
		`end of the value of parameter 3, "bias"`: data[:bias+1],
		`of the value of parameter 2, "weight"`:   data[:len(data)-1],
		"1 bytes follow its end":                  append(slices.Clone(data), 0),
		"runs past the end":                       resealed(changed(48, int32(-1))),
		"has the type id 9":                       resealed(changed(operators+4, int32(9))),
		`"bias", is out of place`:                 resealed(changed(biasOffset+8, int64(-1))),
		"the unknown field 6":                     resealed(changed(biasOffset+24, int32(6))),
	} {
		_, faults := r.decode(".npk", file, nil)
		hasFault(t, faults, diag.Error, want)
	}
	_, faults := r.encode(r.Must(r.decode(".npk", changed(len(data)-1, "x"), nil)), ".npk")
	hasFault(t, faults, diag.Error, `the value of tensor "weight"`)
}

func FuzzNPK(f *testing.F) {
	f.Add(read(f, "testdata/v1/onnx.npk"))
	f.Fuzz(func(t *testing.T, data []byte) {
		path := filepath.Join(t.TempDir(), "in.npk")
		if err := os.WriteFile(path, resealed(slices.Clone(data)), 0o644); err != nil {
			t.Fatal(err)
		}
		result := Format.Invoke(t.Context(), pluginpb.Decode, &pluginpb.Request{Path: path}, nil)
		for _, d := range result.GetDiagnostics() {
			if d.GetCode() == "plugin.panic" {
				t.Fatal(d.GetMessage())
			}
		}
	})
}

// These files are never to be written again: every release must open them.
func TestVersion1FilesOpen(t *testing.T) {
	r, m := newRig(t), network()
	if err := r.Store.Spill(m.Tensors()...); err != nil {
		t.Fatal(err)
	}
	sameBytes(t, mustContent(r, r.Must(r.Decode("testdata/v1/onnx.npk", nil))), mustContent(r, m))
	sameBytes(t, r.through(read(t, "testdata/v1/bees.npk"), ".npk", ".scn"), wobble())
}

func BenchmarkManyNodesAndTensors(b *testing.B) {
	m := network()
	for x := m.Graph.Inputs()[0]; m.Graph.Len() < 100_000; {
		x = m.Graph.Add("Add", "sum", []*ir.Value{x, m.Graph.Constant("term", ramp(4))})
	}
	wire, _ := ir.Marshal(m)
	request := &pluginpb.Request{Path: filepath.Join(b.TempDir(), "m.npk"), Model: wire}
	for _, method := range []pluginpb.Method{pluginpb.Encode, pluginpb.Decode} {
		b.Run(string(method), func(b *testing.B) {
			for b.Loop() {
				if method == pluginpb.Encode {
					_ = os.Remove(request.Path)
				}
				if faults := Format.Invoke(b.Context(), method, request, nil).GetDiagnostics(); len(faults) > 0 {
					b.Fatal(faults)
				}
			}
		})
	}
}

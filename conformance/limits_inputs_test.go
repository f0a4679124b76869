package conformance

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/internal/modeltext"
	"github.com/pipeline/pipeline/sdk/ir"
)

// folder writes oversized inputs cheaply. Its methods return the file's name, unless they say otherwise.
type folder struct {
	t    testing.TB
	path string
}

func (f folder) text(name, text string) string { return f.sparse(name, []byte(text), 0) }

// sparse writes a head, and then zeros that take no room on disk.
func (f folder) sparse(name string, head []byte, zeros int64) string {
	path := filepath.Join(f.path, name)
	noError(f.t, os.WriteFile(path, head, 0o644))
	noError(f.t, os.Truncate(path, int64(len(head))+zeros))
	return name
}

// onnx writes a model in the notation of [modeltext]. Given dimensions, it may read w, which is external zeros.
func (f folder) onnx(text string, dims ...int64) string {
	w := &ir.Tensor{Elem: ir.Float32, Dims: dims}
	w.Ref = &ir.Ref{Path: f.sparse("zeros", nil, w.Size()), Length: w.Size()}
	return f.sparse("model.onnx", must(ir.Marshal(modeltext.ParseWith(17, text, map[string]*ir.Tensor{"w": w})))(f.t), 0)
}

// scene writes a scene with one list, whose items are numbered.
func (f folder) scene(key, item string, count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(item, i)
	}
	return f.text("s.scn.json", fmt.Sprintf(`{"bees_version": "0.8.1", %q: [%s]}`, key, strings.Join(items, ",")))
}

// eval returns the arguments that run a model with no inputs.
func (f folder) eval(text string) string { return "eval " + f.onnx(text) + " --outputs out.npz" }

// evalOn returns the arguments that feed a model an array. Its archive declares size bytes of
// elements, and holds only as many as would be enough if they were deflated.
func (f folder) evalOn(dtype, shape string, size uint64) string {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s)}", dtype, shape)
	head := append(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header))), header...)
	member := append(slices.Clone(head), make([]byte, size/1000)...)
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	w := must(archive.CreateRaw(&zip.FileHeader{
		Name: "x.npy", CompressedSize64: uint64(len(member)), UncompressedSize64: uint64(len(head)) + size,
	}))(f.t)
	must(w.Write(member))(f.t)
	noError(f.t, archive.Close())
	return f.eval("input x uint8[?] y = Identity(x) output y uint8[?]") + " --inputs " + f.sparse("in.npz", file.Bytes(), 0)
}

func nested(before, inmost, after string, depth int) string {
	return strings.Repeat(before, depth) + inmost + strings.Repeat(after, depth)
}

// opening returns the start of protobuf fields that lie one in the other, around size bytes.
func opening(size uint64, fields ...protowire.Number) (head []byte) {
	for _, number := range slices.Backward(fields) {
		tag := protowire.AppendTag(nil, number, protowire.BytesType)
		head = append(protowire.AppendVarint(tag, size+uint64(len(head))), head...)
	}
	return head
}

// pickleHeader follows docs/npk.md.
func pickleHeader(structureSize uint64) []byte {
	const version, size = 1, 48
	header := []byte("\x89NPK\r\n\x1a\n")
	for _, field := range []uint64{version, size + structureSize, structureSize, 0} {
		header = binary.LittleEndian.AppendUint64(header, field)
	}
	return binary.LittleEndian.AppendUint64(header, xxh3.Hash(header))
}

func caffeInput(dims string) string {
	return `layer { name: "x" type: "Input" top: "x" input_param { shape { ` + dims + " } } }\n"
}

// branches returns a model of If nodes that lie one in the other.
func branches(depth int) string {
	text := "y0 = Neg([1.0]) output y0"
	for i := 1; i <= depth; i++ {
		text = fmt.Sprintf("y%d = If(true) then_branch={%s} else_branch={e = Neg([1.0]) output e} output y%[1]d", i, text)
	}
	return text + " float32[1]"
}

// doublingFunctions returns a model whose functions each call the one before twice.
func doublingFunctions(count int) string {
	text := "function F0 {input p q = Neg(p) output q}\n"
	for i := range count {
		text += fmt.Sprintf("function F%d {input p a = F%d(p) q = F%[2]d(a) output q}\n", i+1, i)
	}
	return text + fmt.Sprintf("y = F%d([1.0]) output y float32[1]", count)
}

// chain returns a model whose nodes lead from v0 to v1, v2 and so on.
func chain(length int) string {
	var text strings.Builder
	text.WriteString("input v0 float32[1]")
	for i := range length {
		fmt.Fprintf(&text, " v%d = Neg(v%d)", i+1, i)
	}
	return fmt.Sprintf("%s output v%d float32[1]", &text, length)
}

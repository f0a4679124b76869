package onnx

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/internal/modelwire"
	"github.com/pipeline/pipeline/internal/protofile"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// The fields of a TensorProto that hold its numbers, or say where they are.
const (
	floatData    protowire.Number = 4
	int32Data    protowire.Number = 5
	int64Data    protowire.Number = 7
	rawData      protowire.Number = 9
	doubleData   protowire.Number = 10
	uint64Data   protowire.Number = 11
	externalData protowire.Number = 13
	dataLocation protowire.Number = 14
)

// typedField is the field, other than raw_data, that may hold numbers of a type.
func typedField(elem ir.DataType) protowire.Number {
	switch elem {
	case ir.Float32, ir.Complex64:
		return floatData
	case ir.Float64, ir.Complex128:
		return doubleData
	case ir.Int64:
		return int64Data
	case ir.Uint32, ir.Uint64:
		return uint64Data
	default:
		return int32Data
	}
}

func holdsVarints(field protowire.Number) bool {
	return field == int32Data || field == int64Data || field == uint64Data
}

// isData reports whether a field of a tensor holds numbers, packed or one at a time.
func isData(f protofile.Field) bool {
	switch f.Type {
	case protowire.BytesType:
		return f.Number == rawData || f.Number == floatData || f.Number == doubleData || holdsVarints(f.Number)
	case protowire.Fixed32Type:
		return f.Number == floatData
	case protowire.Fixed64Type:
		return f.Number == doubleData
	default:
		return f.Type == protowire.VarintType && holdsVarints(f.Number)
	}
}

func isLocation(f protofile.Field) bool {
	return f.Is(externalData, protowire.BytesType) || f.Is(dataLocation, protowire.VarintType)
}

// storedTensor is what one pass over a TensorProto learns, without reading its numbers.
type storedTensor struct {
	scanner *protofile.Scanner
	span    protofile.Span

	data     protofile.Field // the last field of numbers
	pieces   int             // how many such fields there are
	size     int64           // of their bodies
	mixed    bool            // they have different numbers
	external bool            // data_location is EXTERNAL
	entries  bool            // external_data is present
}

func survey(s *protofile.Scanner, span protofile.Span) storedTensor {
	t := storedTensor{scanner: s, span: span}
	for f := range s.Fields(span) {
		switch {
		case isData(f):
			t.mixed = t.mixed || t.pieces > 0 && f.Number != t.data.Number
			t.data, t.pieces, t.size = f, t.pieces+1, t.size+f.Body.Length
		case f.Is(dataLocation, protowire.VarintType):
			t.external = modelpb.TensorProto_DataLocation(f.Value) == modelpb.TensorProto_EXTERNAL
		case f.Is(externalData, protowire.BytesType):
			t.entries = true
		}
	}
	return t
}

// fields returns the bytes of the fields for which keep is true.
func (t *storedTensor) fields(keep func(protofile.Field) bool) (kept []byte) {
	for f := range t.scanner.Fields(t.span) {
		if !keep(f) {
			continue
		}
		if int64(len(kept))+f.Whole().Length > protofile.MaxSize {
			t.scanner.Fail(modelwire.ErrTooLarge)
			return nil
		}
		kept = t.scanner.Append(kept, f.Whole())
	}
	return kept
}

// describe parses all of the tensor but its numbers.
func (t *storedTensor) describe() *modelpb.TensorProto {
	p := &modelpb.TensorProto{}
	t.scanner.Fail(proto.Unmarshal(t.fields(func(f protofile.Field) bool { return !isData(f) }), p))
	return p
}

// header returns the fields that stay the same wherever the numbers are.
func (t *storedTensor) header() header {
	return t.fields(func(f protofile.Field) bool { return !isData(f) && !isLocation(f) })
}

// withoutEntries returns the tensor less external_data that data_location does not call on. Such
// entries are left by tools that have loaded the data, and may hold a path of their machine.
func (t *storedTensor) withoutEntries() *protofile.Message {
	if !t.entries {
		return nil
	}
	m := &protofile.Message{}
	m.Raw(t.fields(func(f protofile.Field) bool { return !f.Is(externalData, protowire.BytesType) }))
	return m
}

// header is encoded fields of a tensor. Others are put among them in the order of their numbers,
// as the reference writes them.
type header []byte

// moveUpTo adds to m the fields that come before a number, and returns the others.
func (h header) moveUpTo(m *protofile.Message, number protowire.Number) header {
	s, end := protofile.ScanBytes(h), int64(len(h))
	for f := range s.Fields(s.All()) {
		if f.Number > number {
			end = f.Start
			break
		}
	}
	m.Raw(h[:end])
	return h[end:]
}

// pointingAt returns the tensor with its data elsewhere.
func (h header) pointingAt(ref *ir.Ref) *protofile.Message {
	m := &protofile.Message{}
	h = h.moveUpTo(m, dataLocation)
	// Marshal fails only for want of a required field, and ONNX has none.
	location, _ := proto.Marshal(&modelpb.TensorProto{ExternalData: ref.Entries(), DataLocation: modelpb.TensorProto_EXTERNAL.Enum()})
	m.Raw(location)
	m.Raw(h)
	return m
}

// holding returns the tensor with its data inside, in the field that addData adds.
func (h header) holding(field protowire.Number, how storage, addData func(*protofile.Message)) *protofile.Message {
	m := &protofile.Message{}
	h = h.moveUpTo(m, field)
	addData(m)
	if how.located {
		h = h.moveUpTo(m, dataLocation)
		m.Raw(protowire.AppendVarint(protowire.AppendTag(nil, dataLocation, protowire.VarintType), uint64(modelpb.TensorProto_DEFAULT)))
	}
	m.Raw(h)
	return m
}

// storage is how a file held a large tensor, where that was not simply in raw_data. It travels as
// the reference's hint, so that the same bytes are written back.
type storage struct {
	typed   bool // in the typed field
	located bool // with data_location written out as DEFAULT, as the reference leaves all that was once external
}

const (
	hintTyped   = "onnx.typed"
	hintLocated = "onnx.located"
)

func (s storage) hint() string {
	var words []string
	if s.typed {
		words = append(words, hintTyped)
	}
	if s.located {
		words = append(words, hintLocated)
	}
	return strings.Join(words, " ")
}

func storageOf(hint string) storage {
	words := strings.Fields(hint)
	return storage{typed: slices.Contains(words, hintTyped), located: slices.Contains(words, hintLocated)}
}

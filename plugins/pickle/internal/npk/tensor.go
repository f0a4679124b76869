package npk

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/internal/protofile"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// The fields of a TensorProto that a value can come from.
const (
	floatData    = 4
	int32Data    = 5
	int64Data    = 7
	rawData      = 9
	doubleData   = 10
	uint64Data   = 11
	externalData = 13
)

func holdsVarints(field uint32) bool {
	return field == int32Data || field == int64Data || field == uint64Data
}

func holdsNumbers(field uint32) bool {
	return field == rawData || field == floatData || field == doubleData || holdsVarints(field)
}

// splitTensor parts a tensor into its parameter, which has no place in the file yet, and its value.
// The value is nil if the descriptor has to keep it.
func splitTensor(tensor []byte) (p parameter, value *ir.Tensor, _ error) {
	source := &modelpb.TensorProto{}
	if err := proto.Unmarshal(tensor, source); err != nil {
		return p, nil, err
	}
	t := ir.TensorFromProto(source)
	p = parameter{name: t.Name, elem: int32(t.Elem), dims: t.Dims, descriptor: tensor}
	if t.Ref != nil {
		if t.Ref.Length < 0 {
			return p, nil, fmt.Errorf("the reference of tensor %q has no length", t.Name)
		}
		p.field, p.size, p.hint = externalData, uint64(t.Ref.Length), t.Ref.Hint
		p.descriptor = replaceField(tensor, externalData, appendField(nil, externalData, nil))
		return p, t, nil
	}
	field, elements := soleNumbers(tensor)
	if holdsVarints(field) {
		varints := elements
		if elements = narrow(varints, t.Elem); !bytes.Equal(widen(elements, t.Elem), varints) {
			field = noValue
		}
	}
	if field == noValue {
		return p, nil, nil
	}
	p.field, p.size = field, uint64(len(elements))
	p.descriptor = replaceField(tensor, field, appendField(nil, protowire.Number(field), nil))
	return p, &ir.Tensor{Raw: elements}, nil
}

// holding returns the tensor of a parameter whose value goes inside it.
func (p *parameter) holding(elements []byte) []byte {
	if holdsVarints(p.field) {
		elements = widen(elements, ir.DataType(p.elem))
	}
	return replaceField(p.descriptor, p.field, appendField(nil, protowire.Number(p.field), elements))
}

// pointingInto returns the tensor of a parameter whose value stays in the file.
func (p *parameter) pointingInto(path string) ([]byte, error) {
	ref := ir.Ref{Path: path, Offset: int64(p.offset), Length: int64(p.size), Checksum: p.checksum, Checked: true, Hint: p.hint}
	entries, err := proto.Marshal(&modelpb.TensorProto{ExternalData: ref.Entries()})
	return replaceField(p.descriptor, externalData, entries), err
}

// soleNumbers returns the field that holds a tensor's numbers, if there is just one and it is packed.
func soleNumbers(tensor []byte) (field uint32, body []byte) {
	s := protofile.ScanBytes(tensor)
	for f := range s.Fields(s.All()) {
		switch {
		case !holdsNumbers(uint32(f.Number)):
		case field != noValue || f.Type != protowire.BytesType:
			return noValue, nil
		default:
			field, body = uint32(f.Number), s.View(f.Body)
		}
	}
	return field, body
}

// replaceField drops every field of a number, and puts encoded fields where the first one was.
// A malformed end is kept, for whoever parses the result to refuse.
func replaceField(message []byte, number uint32, encoded []byte) []byte {
	replaced, done := make([]byte, 0, len(message)+len(encoded)), int64(0)
	s := protofile.ScanBytes(message)
	for f := range s.Fields(s.All()) {
		if f.Is(protowire.Number(number), protowire.BytesType) {
			replaced = append(append(replaced, message[done:f.Start]...), encoded...)
			encoded, done = nil, f.Body.End()
		}
	}
	return append(replaced, message[done:]...)
}

// varintWidth is the number of bytes that one varint of a typed field stands for. It is part of the
// file format, so a type that ONNX adds later has the width 1.
func varintWidth(elem ir.DataType) int {
	switch elem {
	case ir.Int16, ir.Uint16, ir.Float16, ir.BFloat16:
		return 2
	case ir.Int32, ir.Uint32:
		return 4
	case ir.Int64, ir.Uint64:
		return 8
	}
	return 1
}

// narrow returns the low bytes of each varint.
func narrow(varints []byte, elem ir.DataType) []byte {
	elements, width := []byte{}, varintWidth(elem)
	for {
		value, size := binary.Uvarint(varints)
		if size <= 0 {
			return elements
		}
		elements, varints = binary.LittleEndian.AppendUint64(elements, value)[:len(elements)+width], varints[size:]
	}
}

// widen is the reverse of narrow, for elements that are in their type's range.
func widen(elements []byte, elem ir.DataType) (varints []byte) {
	for width := varintWidth(elem); len(elements) >= width; elements = elements[width:] {
		var word [8]byte
		copy(word[:], elements[:width])
		value := binary.LittleEndian.Uint64(word[:])
		if spare := 64 - 8*width; elem == ir.Int8 || elem == ir.Int16 || elem == ir.Int32 {
			value = uint64(int64(value<<spare) >> spare)
		}
		varints = binary.AppendUvarint(varints, value)
	}
	return varints
}

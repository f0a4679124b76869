package npk

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/ir"
)

// value is the content of one parameter.
type value struct {
	parameter int
	tensor    *ir.Tensor
}

// Write writes a model's wire form to a new file.
func Write(c *sdk.Call, wire []byte, path string) error {
	s, values, err := split(wire)
	if err != nil {
		return fmt.Errorf("malformed model: %w", err)
	}
	start := headerSize + structureCodec().Size(*s)
	end := uint64(start)
	for _, v := range values {
		p := &s.parameters[v.parameter]
		p.offset = (end + valueAlignment - 1) / valueAlignment * valueAlignment
		end = p.offset + p.size
	}
	out, err := c.Create(path, int64(end))
	if err != nil {
		return err
	}
	// The structure holds the values' checksums, which are known only once they are copied.
	_, _ = out.Write(make([]byte, start)) // its errors stick
	hash := xxh3.New()
	for _, v := range values {
		_ = out.Align(valueAlignment)
		if s.parameters[v.parameter].checksum, err = copyValue(out, c.Store(), v.tensor, hash); err != nil {
			return err
		}
	}
	return writeFront(out, s, end)
}

// copyValue appends a value and returns its checksum.
func copyValue(out *sdk.Output, store *ir.Store, t *ir.Tensor, hash *xxh3.Hasher) (uint64, error) {
	switch {
	case t.Ref == nil:
		_, err := out.Write(t.Raw)
		return xxh3.Hash(t.Raw), err
	case t.Ref.Checked && t.Ref.Length > 0: // the store hashes it on the way
		return t.Ref.Checksum, out.WriteTensor(t)
	}
	hash.Reset()
	_, err := out.ReadFrom(io.TeeReader(store.Open(t), hash))
	return hash.Sum64(), err
}

func writeFront(out io.WriterAt, s *structure, fileSize uint64) error {
	encoded, err := structureCodec().Marshal(*s)
	if err != nil {
		return err
	}
	front, err := binary.Append(nil, binary.LittleEndian, header{
		Magic: [8]byte([]byte(Magic)), Version: version,
		FileSize: fileSize, StructureSize: uint64(len(encoded)), StructureSum: xxh3.Hash(encoded),
	})
	if err != nil {
		return err
	}
	summed := front[:headerSize-checksumSize]
	if _, err := out.WriteAt(binary.LittleEndian.AppendUint64(summed, xxh3.Hash(summed)), 0); err != nil {
		return err
	}
	_, err = out.WriteAt(encoded, headerSize)
	return err
}

// split takes a model apart. The values are in the order of the file: first those that a reader
// loads, so that it finds them together, and then those that it only points at.
func split(wire []byte) (*structure, []value, error) {
	s := &structure{}
	var inline, referenced []value
	stubbed, err := mapTensors(wire, func(tensor []byte) ([]byte, error) {
		index := len(s.parameters)
		p, content, err := splitTensor(tensor)
		switch s.parameters = append(s.parameters, p); {
		case content == nil:
		case content.Ref == nil:
			inline = append(inline, value{index, content})
		default:
			referenced = append(referenced, value{index, content})
		}
		return stub(index), err
	})
	if err != nil {
		return nil, nil, err
	}
	typeIDs := map[operatorType]uint32{}
	s.frame, err = mapMainGraph(stubbed, func(number protowire.Number, body []byte) []byte {
		switch number {
		case graphNode:
			s.addOperator(body, typeIDs)
		case graphInput:
			s.inputs = append(s.inputs, port{string(stringField(body, valueInfoName)), body})
		case graphOutput:
			s.outputs = append(s.outputs, port{string(stringField(body, valueInfoName)), body})
		default:
			return body
		}
		return nil
	})
	return s, append(inline, referenced...), err
}

func (s *structure) addOperator(node []byte, typeIDs map[operatorType]uint32) {
	t := operatorType{string(stringField(node, nodeDomain)), string(stringField(node, nodeOp))}
	id, known := typeIDs[t]
	if !known {
		id = uint32(len(s.types))
		typeIDs[t], s.types = id, append(s.types, t)
	}
	s.operators = append(s.operators, operator{id, node})
}

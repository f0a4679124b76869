package npk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/internal/protofile"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
)

// Read returns the wire form of the model in a file. It checks the structure and the values that
// the wire form holds itself. The others become references that carry their checksums.
func Read(in *sdk.Input) ([]byte, error) {
	r := &reader{path: in.Path, file: protofile.NewScanner(in, in.Size()), size: uint64(in.Size())}
	if err := r.readHeader(); err != nil {
		return nil, err
	}
	if err := r.readStructure(); err != nil {
		return nil, err
	}
	if err := r.checkPlaces(); err != nil {
		return nil, err
	}
	wire, err := r.join()
	if _, described := errors.AsType[diag.Diagnostic](err); err != nil && !described {
		return nil, malformed("%v", err)
	}
	return wire, err
}

type reader struct {
	path      string
	file      *protofile.Scanner
	size      uint64
	header    header
	structure structure
}

const restoreHint = "copy or write the file again"

func damaged(part string) error {
	return diag.Errorf("npk.damaged", "the file is damaged: %s fails its checksum", part).WithHint(restoreHint)
}

func (r *reader) truncated(part string) error {
	return diag.Errorf("npk.truncated", "the file is cut short: it ends at byte %d, before the end of %s", r.size, part).WithHint(restoreHint)
}

// malformed is for a file whose checksums are right, so its writer is at fault.
func malformed(format string, args ...any) error {
	return diag.Errorf("npk.malformed", "the file is not a well-formed network pickle: %s", fmt.Sprintf(format, args...))
}

func (r *reader) readHeader() error {
	front := r.file.View(protofile.Span{Length: int64(min(r.size, headerSize))})
	if err := r.file.Err(); err != nil {
		return err
	}
	h := &r.header
	if _, err := binary.Decode(slices.Concat(front, make([]byte, headerSize)), binary.LittleEndian, h); err != nil {
		return err
	}
	switch {
	case !strings.HasPrefix(Magic, string(front[:min(len(front), len(Magic))])):
		return diag.Errorf("npk.magic", "the file does not start with the magic bytes of a network pickle")
	case h.Version > version:
		return diag.Errorf("npk.newer", "the file is a network pickle of version %d, and this program reads up to version %d",
			h.Version, version).WithHint("upgrade pipeline")
	case len(front) < headerSize:
		return r.truncated("the header")
	case xxh3.Hash(front[:headerSize-checksumSize]) != h.HeaderSum:
		return damaged("the header")
	case h.Version == 0 || h.Reserved != 0:
		return malformed("its header is impossible")
	case h.StructureSize > protofile.MaxSize:
		return malformed("its structure has %d bytes, and the limit is %d", h.StructureSize, protofile.MaxSize)
	case r.size > h.FileSize:
		return diag.Errorf("npk.damaged", "the file is damaged: %d bytes follow its end", r.size-h.FileSize).WithHint(restoreHint)
	}
	return nil
}

func (r *reader) readStructure() (err error) {
	if r.header.StructureSize > r.size-headerSize {
		return r.truncated("the structure")
	}
	encoded := r.file.Append(nil, protofile.Span{Offset: headerSize, Length: int64(r.header.StructureSize)})
	if err := r.file.Err(); err != nil {
		return err
	}
	if xxh3.Hash(encoded) != r.header.StructureSum {
		return damaged("the structure")
	}
	if r.structure, err = structureCodec().Unmarshal(encoded); err != nil {
		return malformed("in its structure, %v", err)
	}
	return nil
}

func (p *parameter) part(index int) string {
	return fmt.Sprintf("the value of parameter %d, %q,", index, p.name)
}

// checkPlaces sees that each value lies in the file, and that together they are no larger than it.
func (r *reader) checkPlaces() error {
	start, end := headerSize+r.header.StructureSize, r.header.FileSize
	total, cut := start, -1
	for i := range r.structure.parameters {
		p := &r.structure.parameters[i]
		switch {
		case p.field == noValue:
			continue
		case p.field != externalData && !holdsNumbers(p.field):
			return malformed("%s belongs in the unknown field %d", p.part(i), p.field)
		case p.offset < start || p.offset > end || p.size > end-p.offset || p.size > end-total || p.offset%valueAlignment != 0:
			return malformed("%s is out of place", p.part(i))
		case p.offset+p.size > r.size && (cut < 0 || p.offset < r.structure.parameters[cut].offset):
			cut = i
		}
		total += p.size
	}
	if cut >= 0 {
		return r.truncated(strings.TrimSuffix(r.structure.parameters[cut].part(cut), ","))
	}
	if r.size < end {
		return r.truncated("its last part")
	}
	return nil
}

// join puts the model together again.
func (r *reader) join() ([]byte, error) {
	stubbed, err := r.structure.fillFrame()
	if err != nil {
		return nil, err
	}
	next := 0
	wire, err := mapTensors(stubbed, func(hole []byte) ([]byte, error) {
		if next == len(r.structure.parameters) || !bytes.Equal(hole, stub(next)) {
			return nil, errHoles
		}
		next++
		return r.tensor(next - 1)
	})
	if err == nil && next < len(r.structure.parameters) {
		return nil, errHoles
	}
	return wire, err
}

func (s *structure) fillFrame() ([]byte, error) {
	states := map[protowire.Number]*[][]byte{graphNode: {}, graphInput: portStates(s.inputs), graphOutput: portStates(s.outputs)}
	for i, op := range s.operators {
		if op.typeID >= uint32(len(s.types)) {
			return nil, fmt.Errorf("operator %d has the type id %d, and there are %d types", i, op.typeID, len(s.types))
		}
		*states[graphNode] = append(*states[graphNode], op.state)
	}
	fits := true
	model, err := mapMainGraph(s.frame, func(number protowire.Number, body []byte) []byte {
		switch left := states[number]; {
		case left == nil:
		case len(*left) == 0 || len(body) > 0:
			fits = false
		default:
			body, *left = (*left)[0], (*left)[1:]
		}
		return body
	})
	if err == nil && (!fits || len(*states[graphNode])+len(*states[graphInput])+len(*states[graphOutput]) > 0) {
		return nil, errHoles
	}
	return model, err
}

func portStates(ports []port) *[][]byte {
	states := make([][]byte, len(ports))
	for i, p := range ports {
		states[i] = p.state
	}
	return &states
}

func (r *reader) tensor(index int) ([]byte, error) {
	switch p := &r.structure.parameters[index]; {
	case p.field == noValue:
		return p.descriptor, nil
	case p.field == externalData:
		return p.pointingInto(r.path)
	case p.size > protofile.MaxSize:
		return nil, fmt.Errorf("%s is too large to go inside its tensor", p.part(index))
	default:
		elements := r.file.View(protofile.Span{Offset: int64(p.offset), Length: int64(p.size)})
		if r.file.Err() == nil && xxh3.Hash(elements) != p.checksum {
			return nil, damaged(p.part(index))
		}
		return p.holding(elements), r.file.Err()
	}
}

// Package npk owns the network pickle file, which docs/npk.md specifies.
//
// Writing cuts the operators, inputs, outputs and tensors out of a model's wire form and leaves a
// hole for each; reading fills the holes in order. So every byte of the wire form comes back, and
// the graph is never built.
package npk

import (
	"sync"

	"github.com/pipeline/pipeline/plugins/pickle/internal/sizefirst"
)

// Magic starts every file. Like PNG's, it shows damage from a transfer in text mode.
const Magic = "\x89NPK\r\n\x1a\n"

const (
	version        = 1
	headerSize     = 48
	checksumSize   = 8
	wordSize       = 4
	valueAlignment = 64
)

// header starts the file. Only Magic and Version keep their places in every version.
type header struct {
	Magic         [8]byte
	Version       uint32
	Reserved      uint32
	FileSize      uint64
	StructureSize uint64
	StructureSum  uint64
	HeaderSum     uint64 // of the fields above
}

// structure follows the header. It is all of the model but its parameters' values.
type structure struct {
	types           []operatorType
	operators       []operator
	inputs, outputs []port
	parameters      []parameter
	frame           []byte // a ModelProto with holes for all of the above
}

type operatorType struct{ domain, name string }

type operator struct {
	typeID uint32
	state  []byte // a NodeProto
}

type port struct {
	name  string
	state []byte // a ValueInfoProto
}

// parameter is one tensor, wherever the model holds it.
type parameter struct {
	name         string
	elem         int32
	dims         []int64
	offset, size uint64
	checksum     uint64
	field        uint32 // the field of the descriptor that the value belongs in, or noValue
	hint         string
	descriptor   []byte // a TensorProto with that field emptied
}

// noValue is the field of a parameter whose descriptor holds all of it, such as a list of strings.
const noValue = 0

var structureCodec = sync.OnceValue(func() sizefirst.Codec[structure] {
	text := sizefirst.Padded(sizefirst.String[string](), wordSize)
	message := sizefirst.Padded(sizefirst.String[[]byte](), wordSize)
	u32, u64 := sizefirst.Plain[uint32](), sizefirst.Plain[uint64]()

	types := sizefirst.List(sizefirst.Record(
		sizefirst.Member(text, func(t *operatorType) *string { return &t.domain }),
		sizefirst.Member(text, func(t *operatorType) *string { return &t.name })))
	operators := sizefirst.List(sizefirst.Record(
		sizefirst.Member(u32, func(o *operator) *uint32 { return &o.typeID }),
		sizefirst.Member(message, func(o *operator) *[]byte { return &o.state })))
	ports := sizefirst.List(sizefirst.Record(
		sizefirst.Member(text, func(p *port) *string { return &p.name }),
		sizefirst.Member(message, func(p *port) *[]byte { return &p.state })))
	parameters := sizefirst.List(sizefirst.Record(
		sizefirst.Member(text, func(p *parameter) *string { return &p.name }),
		sizefirst.Member(sizefirst.Plain[int32](), func(p *parameter) *int32 { return &p.elem }),
		sizefirst.Member(sizefirst.List(sizefirst.Plain[int64]()), func(p *parameter) *[]int64 { return &p.dims }),
		sizefirst.Member(u64, func(p *parameter) *uint64 { return &p.offset }),
		sizefirst.Member(u64, func(p *parameter) *uint64 { return &p.size }),
		sizefirst.Member(u64, func(p *parameter) *uint64 { return &p.checksum }),
		sizefirst.Member(u32, func(p *parameter) *uint32 { return &p.field }),
		sizefirst.Member(text, func(p *parameter) *string { return &p.hint }),
		sizefirst.Member(message, func(p *parameter) *[]byte { return &p.descriptor })))
	return sizefirst.Record(
		sizefirst.Member(types, func(s *structure) *[]operatorType { return &s.types }),
		sizefirst.Member(operators, func(s *structure) *[]operator { return &s.operators }),
		sizefirst.Member(ports, func(s *structure) *[]port { return &s.inputs }),
		sizefirst.Member(ports, func(s *structure) *[]port { return &s.outputs }),
		sizefirst.Member(parameters, func(s *structure) *[]parameter { return &s.parameters }),
		sizefirst.Member(message, func(s *structure) *[]byte { return &s.frame }))
})

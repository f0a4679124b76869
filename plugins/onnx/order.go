package onnx

import (
	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/internal/protofile"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// The fields of a NodeProto that name values.
const (
	nodeInput  protowire.Number = 1
	nodeOutput protowire.Number = 2
)

// orderWatch proves during the scan that nodes are sorted: none gives a name that was read before.
// It may doubt a sorted model, such as one whose branches reuse names, but never passes an unsorted one.
type orderWatch struct {
	read     map[uint64]struct{} // the hashes of the names
	doubtful bool
}

func (w *orderWatch) node(s *protofile.Scanner, node protofile.Span) {
	if w.read == nil {
		w.read = map[uint64]struct{}{}
	}
	for f := range s.Fields(node) {
		switch {
		case w.doubtful:
			return
		case f.Body.Length == 0:
		case f.Is(nodeInput, protowire.BytesType):
			w.read[hashName(s, f.Body)] = struct{}{}
		case f.Is(nodeOutput, protowire.BytesType):
			_, w.doubtful = w.read[hashName(s, f.Body)]
		}
	}
}

func hashName(s *protofile.Scanner, name protofile.Span) uint64 {
	const enough = 4096
	return xxh3.Hash(s.View(protofile.Span{Offset: name.Offset, Length: min(name.Length, enough)}))
}

// leaveScope is called after the main graph and after each function.
func (w *orderWatch) leaveScope() { w.read = nil }

// sortNodes returns the model with its nodes in order. A cycle is left for Validate to report.
func sortNodes(c *sdk.Call, wire []byte) ([]byte, error) {
	m, err := ir.Unmarshal(wire)
	if err != nil {
		return nil, err
	}
	moved := false
	for g := range m.Graphs() {
		if g.Parent() == nil {
			some, _ := g.Sort()
			moved = moved || some
		}
	}
	if !moved {
		return wire, nil
	}
	c.Report(diag.Warningf("onnx.unsorted", "some nodes came before those that they read from, and were put in order").
		At(diag.Place{File: c.Path()}))
	return ir.Marshal(m)
}

// Package modelwire owns the routes through an ONNX ModelProto that lead to its tensors, and the
// one walk along them. With it a model is outlined, read and written without building its graph.
package modelwire

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/internal/protofile"
)

// MaxNesting is how deep messages may nest. A subgraph takes three levels.
const MaxNesting = 1000

// The limits that stop a walk.
var (
	ErrTooDeep  = fmt.Errorf("messages nest more than %d deep", MaxNesting)
	ErrTooLarge = fmt.Errorf("the model takes more than %d bytes without its weights", protofile.MaxSize)
)

// Kind is a type of message that leads to a tensor or an import.
type Kind uint8

// The kinds of message.
const (
	other Kind = iota
	Model
	Opset // one of the model's own imports
	Training
	Function
	Graph
	Node
	Attribute
	Sparse
	Tensor
)

// routes gives, by message and field number, the kind of each field that a walk enters.
var routes = [Tensor + 1][26]Kind{
	Model:     {7: Graph, 8: Opset, 20: Training, 25: Function},
	Training:  {1: Graph, 2: Graph},
	Function:  {7: Node, 11: Attribute},
	Graph:     {1: Node, 5: Tensor, 15: Sparse},
	Node:      {5: Attribute},
	Attribute: {5: Tensor, 6: Graph, 10: Tensor, 11: Graph, 22: Sparse, 23: Sparse},
	Sparse:    {1: Tensor, 2: Tensor},
}

// Path is the kinds of message from the model down to the one that is visited.
type Path []Kind

// Kind is that of the message itself.
func (p Path) Kind() Kind { return p[len(p)-1] }

// Visitor is shown a message after those in it. It returns a replacement, or nil to keep it.
type Visitor func(path Path, message protofile.Span) *protofile.Message

// Walk shows a visitor every message on the routes. It returns the model with the visitor's
// replacements, or nil if there were none. Errors are the scanner's.
func Walk(s *protofile.Scanner, visit Visitor) *protofile.Message {
	w := walker{scanner: s, visit: visit}
	return w.message(append(make(Path, 0, 32), Model), s.All())
}

// Rewrite is [Walk] with a result that is never nil.
func Rewrite(s *protofile.Scanner, visit Visitor) (*protofile.Message, error) {
	model := Walk(s, visit)
	if model == nil {
		model = &protofile.Message{}
		(&walker{scanner: s}).keep(model, 0, s.All().End())
	}
	return model, s.Err()
}

type walker struct {
	scanner *protofile.Scanner
	visit   Visitor
	kept    int64 // bytes held in memory
}

func (w *walker) message(path Path, span protofile.Span) *protofile.Message {
	if len(path) > MaxNesting {
		w.scanner.Fail(ErrTooDeep)
		return nil
	}
	var rewritten *protofile.Message
	if path.Kind() != Tensor {
		rewritten = w.fields(path, span)
	}
	if replacement := w.visit(path, span); replacement != nil {
		return replacement
	}
	return rewritten
}

func (w *walker) fields(path Path, span protofile.Span) (rewritten *protofile.Message) {
	route, done := &routes[path.Kind()], span.Offset
	for f := range w.scanner.Fields(span) {
		if f.Type != protowire.BytesType || int(f.Number) >= len(route) || route[f.Number] == other {
			continue
		}
		if inner := w.message(append(path, route[f.Number]), f.Body); inner != nil {
			if rewritten == nil {
				rewritten = &protofile.Message{}
			}
			w.keep(rewritten, done, f.Start)
			rewritten.Embed(f.Number, inner)
			done = f.Body.End()
		}
	}
	if rewritten != nil {
		w.keep(rewritten, done, span.End())
	}
	return rewritten
}

// keep adds a run of unchanged fields.
func (w *walker) keep(m *protofile.Message, from, to int64) {
	if w.kept += to - from; w.kept > protofile.MaxSize {
		w.scanner.Fail(ErrTooLarge)
	} else if to > from {
		m.Raw(w.scanner.Bytes(protofile.Span{Offset: from, Length: to - from}))
	}
}

package ir

import (
	"fmt"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/internal/modelwire"
	"github.com/pipeline/pipeline/internal/protofile"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// Marshal returns the model's wire form. [Store.Spill] its tensors first if large ones may be in memory.
func Marshal(m *Model) ([]byte, error) { return proto.Marshal(m.Proto()) }

// Unmarshal builds a model from its wire form.
func Unmarshal(wire []byte) (*Model, error) {
	p := &modelpb.ModelProto{}
	if err := (proto.UnmarshalOptions{RecursionLimit: modelwire.MaxNesting}).Unmarshal(wire, p); err != nil {
		return nil, fmt.Errorf("malformed model: %w", err)
	}
	return FromProto(p), nil
}

// Outline is what can be learnt from a model's wire form without building the model.
type Outline struct {
	Opsets Opsets
	Refs   []NamedRef
}

// NamedRef is a reference with the name of its tensor.
type NamedRef struct {
	Ref
	Tensor string
}

// Peek outlines a model in one pass over its wire form.
func Peek(wire []byte) (*Outline, error) {
	outline, s := &Outline{}, protofile.ScanBytes(wire)
	modelwire.Walk(s, func(path modelwire.Path, message protofile.Span) *protofile.Message {
		if path.Kind() == modelwire.Opset {
			s.Fail(outline.addOpset(s.View(message)))
		} else if path.Kind() == modelwire.Tensor && hasExternalData(s, message) {
			s.Fail(outline.addTensor(s.View(message)))
		}
		return nil
	})
	if s.Err() != nil {
		return nil, fmt.Errorf("malformed model: %w", s.Err())
	}
	return outline, nil
}

func (o *Outline) addOpset(wire []byte) error {
	p := &modelpb.OperatorSetIdProto{}
	err := proto.Unmarshal(wire, p)
	o.Opsets = append(o.Opsets, Opset{Domain: p.GetDomain(), Version: p.GetVersion()})
	return err
}

func hasExternalData(s *protofile.Scanner, tensor protofile.Span) bool {
	const externalData = 13
	for f := range s.Fields(tensor) {
		if f.Number == externalData {
			return true
		}
	}
	return false
}

// addTensor notes any absolute location, whatever data_location says: protobuf merges repeats of a
// field, so that may be set elsewhere. A Store reads no other kind of location.
func (o *Outline) addTensor(wire []byte) error {
	p := &modelpb.TensorProto{}
	if err := proto.Unmarshal(wire, p); err != nil {
		return err
	}
	if ref := refFromEntries(p.ExternalData); p.GetDataLocation() == modelpb.TensorProto_EXTERNAL || filepath.IsAbs(ref.Path) {
		o.Refs = append(o.Refs, NamedRef{*ref, p.GetName()})
	}
	return nil
}

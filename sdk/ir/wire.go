package ir

import (
	"errors"
	"fmt"
	"path/filepath"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// MaxNesting is how deep the wire form's messages may nest. A subgraph takes three levels.
const MaxNesting = 1000

var errTooDeep = fmt.Errorf("messages nest more than %d deep", MaxNesting)

// Marshal returns the model's wire form. [Store.Spill] its tensors first if large ones may be in memory.
func Marshal(m *Model) ([]byte, error) { return proto.Marshal(m.Proto()) }

// Unmarshal builds a model from its wire form.
func Unmarshal(wire []byte) (*Model, error) {
	p := &modelpb.ModelProto{}
	if err := (proto.UnmarshalOptions{RecursionLimit: MaxNesting}).Unmarshal(wire, p); err != nil {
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
	outline := &Outline{}
	if err := outline.scan(wire, inModel, 0); err != nil {
		return nil, fmt.Errorf("malformed model: %w", err)
	}
	return outline, nil
}

// message is a type of message that leads to a tensor or an import.
type message uint8

const (
	inOther message = iota
	inModel
	inOpset
	inTraining
	inFunction
	inGraph
	inNode
	inAttribute
	inSparse
	inTensor
)

// routes gives, by message and field number, the type of each field that Peek enters.
var routes = [inTensor][26]message{
	inModel:     {7: inGraph, 8: inOpset, 20: inTraining, 25: inFunction},
	inTraining:  {1: inGraph, 2: inGraph},
	inFunction:  {7: inNode, 11: inAttribute},
	inGraph:     {1: inNode, 5: inTensor, 15: inSparse},
	inNode:      {5: inAttribute},
	inAttribute: {5: inTensor, 6: inGraph, 10: inTensor, 11: inGraph, 22: inSparse, 23: inSparse},
	inSparse:    {1: inTensor, 2: inTensor},
}

func (o *Outline) scan(b []byte, in message, depth int) error {
	switch {
	case depth > MaxNesting:
		return errTooDeep
	case in == inTensor:
		return o.addTensor(b)
	case in == inOpset:
		p := &modelpb.OperatorSetIdProto{}
		err := proto.Unmarshal(b, p)
		o.Opsets = append(o.Opsets, Opset{Domain: p.GetDomain(), Version: p.GetVersion()})
		return err
	}
	return eachField(b, func(number protowire.Number, body []byte) error {
		if int(number) >= len(routes[in]) || routes[in][number] == inOther {
			return nil
		}
		return o.scan(body, routes[in][number], depth+1)
	})
}

// addTensor notes any absolute location, whatever data_location says: protobuf merges repeats of a
// field, so that may be set elsewhere. A Store reads no other kind of location.
func (o *Outline) addTensor(b []byte) error {
	const externalData = 13
	external := false
	err := eachField(b, func(number protowire.Number, _ []byte) error {
		external = external || number == externalData
		return nil
	})
	if err != nil || !external {
		return err
	}
	p := &modelpb.TensorProto{}
	if err := proto.Unmarshal(b, p); err != nil {
		return err
	}
	if ref := refFromEntries(p.ExternalData); p.GetDataLocation() == modelpb.TensorProto_EXTERNAL || filepath.IsAbs(ref.Path) {
		o.Refs = append(o.Refs, NamedRef{*ref, p.GetName()})
	}
	return nil
}

// eachField visits a message's length-delimited fields.
func eachField(b []byte, visit func(protowire.Number, []byte) error) error {
	for len(b) > 0 {
		number, typ, size := protowire.ConsumeField(b)
		if size < 0 {
			return errors.New("a field is cut short")
		}
		if typ == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(b)
			body, _ := protowire.ConsumeBytes(b[tag:])
			if err := visit(number, body); err != nil {
				return err
			}
		}
		b = b[size:]
	}
	return nil
}

package npk

import (
	"bytes"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/internal/modelwire"
	"github.com/pipeline/pipeline/internal/protofile"
)

// The fields of ONNX's messages that the tables take out or repeat.
const (
	modelGraph    protowire.Number = 7
	graphNode     protowire.Number = 1
	graphInput    protowire.Number = 11
	graphOutput   protowire.Number = 12
	nodeOp        protowire.Number = 4
	nodeDomain    protowire.Number = 7
	valueInfoName protowire.Number = 1
)

var errHoles = errors.New("its tables do not match the holes in its frame")

func appendField(dst []byte, number protowire.Number, body []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, number, protowire.BytesType), body)
}

// mapFields returns a message in which replace has given each length-delimited field its body.
func mapFields(message []byte, replace func(number protowire.Number, body []byte) []byte) ([]byte, error) {
	mapped := make([]byte, 0, len(message))
	s := protofile.ScanBytes(message)
	for f := range s.Fields(s.All()) {
		if f.Type == protowire.BytesType {
			mapped = appendField(mapped, f.Number, replace(f.Number, s.View(f.Body)))
		} else {
			mapped = append(mapped, s.View(f.Whole())...)
		}
	}
	return mapped, s.Err()
}

// mapMainGraph is mapFields for the fields of a model's main graph.
func mapMainGraph(model []byte, replace func(number protowire.Number, body []byte) []byte) ([]byte, error) {
	var graphErr error
	mapped, err := mapFields(model, func(number protowire.Number, body []byte) []byte {
		if number == modelGraph && graphErr == nil {
			body, graphErr = mapFields(body, replace)
		}
		return body
	})
	return mapped, errors.Join(err, graphErr)
}

// mapTensors returns a model in which replace has given each tensor, in the order of the bytes.
func mapTensors(model []byte, replace func(tensor []byte) ([]byte, error)) ([]byte, error) {
	s := protofile.ScanBytes(model)
	plan, err := modelwire.Rewrite(s, func(path modelwire.Path, span protofile.Span) *protofile.Message {
		if path.Kind() != modelwire.Tensor {
			return nil
		}
		tensor, err := replace(s.View(span))
		s.Fail(err)
		replacement := &protofile.Message{}
		replacement.Raw(tensor)
		return replacement
	})
	if err != nil {
		return nil, err
	}
	mapped := bytes.NewBuffer(make([]byte, 0, plan.Size()))
	_, err = plan.WriteTo(mapped)
	return mapped.Bytes(), err
}

// stub stands where a tensor stood: a message whose field 1 is the number of its parameter.
func stub(index int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), uint64(index))
}

// stringField returns a string field of a message, or nothing.
func stringField(message []byte, number protowire.Number) (value []byte) {
	s := protofile.ScanBytes(message)
	for f := range s.Fields(s.All()) {
		if f.Is(number, protowire.BytesType) {
			value = s.View(f.Body)
		}
	}
	return value
}

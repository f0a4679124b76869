package main

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/option"
)

func decode(c *sdk.Call, path string, _ option.None) (*ir.Model, error) {
	in, err := c.Open(path)
	if err != nil {
		return nil, err
	}
	m, err := read(in)
	if err != nil {
		return nil, diag.Errorf("safetensors.malformed", "%v", err).At(diag.Place{File: path})
	}
	return m, nil
}

func read(in *sdk.Input) (*ir.Model, error) {
	header, start, err := readHeader(in)
	if err != nil {
		return nil, err
	}
	m := ir.NewWeights()
	if text, ok := header[metadataKey]; ok {
		var metadata map[string]string
		if err := json.Unmarshal(text, &metadata); err != nil {
			return nil, fmt.Errorf("%s: %w", metadataKey, err)
		}
		for _, key := range slices.Sorted(maps.Keys(metadata)) {
			m.Metadata.Set(key, metadata[key])
		}
		delete(header, metadataKey)
	}
	var tensors []*ir.Tensor
	for _, name := range slices.Sorted(maps.Keys(header)) {
		t, err := locate(in, start, header[name])
		if err != nil {
			return nil, fmt.Errorf("the tensor %q %w", name, err)
		}
		t.Name, tensors = name, append(tensors, t)
	}
	slices.SortStableFunc(tensors, func(a, b *ir.Tensor) int {
		return cmp.Or(cmp.Compare(a.Ref.Offset, b.Ref.Offset), cmp.Compare(a.Ref.Length, b.Ref.Length))
	})
	end := start
	for _, t := range tensors {
		if t.Ref.Offset != end {
			return nil, fmt.Errorf("the tensor %q does not start where the one before it ends", t.Name)
		}
		if end += t.Ref.Length; !m.AddWeight(t.Name, t) {
			return nil, errors.New("a tensor has no name")
		}
	}
	if end != in.Size() {
		return nil, fmt.Errorf("%d bytes follow the last tensor", in.Size()-end)
	}
	return m, nil
}

// readHeader returns the header's entries, and the offset of its end.
func readHeader(in *sdk.Input) (header map[string]json.RawMessage, end int64, _ error) {
	var length uint64
	if err := binary.Read(in, binary.LittleEndian, &length); err != nil {
		return nil, 0, errors.New("the file ends before its header")
	}
	if length > maxHeader || int64(length) > in.Size()-lengthSize {
		return nil, 0, fmt.Errorf("the header claims %d bytes, in a file of %d; the limit is %d", length, in.Size(), maxHeader)
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(in, text); err != nil {
		return nil, 0, err
	}
	if err := json.Unmarshal(text, &header); err != nil {
		return nil, 0, fmt.Errorf("the header cannot be read: %w", err)
	}
	return header, lengthSize + int64(length), nil
}

// locate returns the tensor that an entry describes, as a reference into the file.
func locate(in *sdk.Input, start int64, text json.RawMessage) (*ir.Tensor, error) {
	var e entry
	if err := json.Unmarshal(text, &e); err != nil {
		return nil, fmt.Errorf("has a malformed entry: %w", err)
	}
	elem, known := types[e.Type]
	switch {
	case !known:
		return nil, fmt.Errorf("has the type %q, which this plugin does not read", e.Type)
	case len(e.Offsets) != 2 || e.Offsets[0] < 0 || e.Offsets[1] < e.Offsets[0]:
		return nil, fmt.Errorf("has the offsets %v", e.Offsets)
	case e.Offsets[1] > in.Size()-start:
		return nil, errors.New("ends after the end of the file, which may be cut short")
	}
	t := &ir.Tensor{Elem: elem, Dims: e.Shape, Ref: in.Ref(start+e.Offsets[0], e.Offsets[1]-e.Offsets[0])}
	return t, t.Check()
}

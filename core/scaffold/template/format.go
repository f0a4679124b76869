package main

import (
	"encoding/json"
	"io"
	"strings"

	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/option"
)

// A file is the magic line, a JSON list of entries, and the bytes of each entry's tensor in turn.
const (
	magic     = "newformat 1\n"
	maxHeader = 64 << 20
)

type entry struct {
	Name string      `json:"name"`
	Type ir.DataType `json:"type"`
	Dims []int64     `json:"dims"`
}

// format tells the runtime what the plugin can do. Leave out the calls that yours does not have.
var format = &sdk.Format{
	Name:      "newformat",
	Version:   "0.1.0",
	Doc:       "The weights of a model.",
	FileTypes: []sdk.FileType{{Extension: ".newformat", Magic: magic}},
	Writes:    []string{sdk.AnyDialect}, // with ir.Standard, encode would get ONNX operators
	Decode:    sdk.Decoder(decode),
	Encode:    sdk.Encoder(encode),
}

// decode reads only the header. Each tensor is a reference to its bytes in the file.
func decode(c *sdk.Call, path string, _ option.None) (*ir.Model, error) {
	in, err := c.Open(path)
	if err != nil {
		return nil, err
	}
	malformed := func(message string, args ...any) (*ir.Model, error) {
		return nil, diag.Errorf("newformat.malformed", message, args...).At(diag.Place{File: path})
	}
	head := make([]byte, len(magic))
	if _, err := io.ReadFull(in, head); err != nil || string(head) != magic {
		return malformed("the file does not start with %q", magic)
	}
	var entries []entry
	header := json.NewDecoder(io.LimitReader(in, maxHeader))
	if err := header.Decode(&entries); err != nil {
		return malformed("the header cannot be read: %v", err)
	}

	m := ir.NewWeights()
	offset := int64(len(magic)) + header.InputOffset()
	for _, e := range entries {
		t := &ir.Tensor{Elem: e.Type, Dims: e.Dims}
		t.Ref = in.Ref(offset, t.Size())
		if err := t.Check(); err != nil {
			return malformed("%q %v", e.Name, err)
		}
		if !t.Ref.Within(in.Size()) {
			return malformed("the file ends within %q", e.Name)
		}
		if !m.AddWeight(e.Name, t) {
			return malformed("the name %q is empty or repeated", e.Name)
		}
		offset += t.Size()
	}
	if offset != in.Size() {
		return malformed("%d bytes follow the last tensor", in.Size()-offset)
	}
	return m, nil
}

// The tags give an option its checking, its default and its help.
type encodeOptions struct {
	Prefix string `json:"prefix" doc:"Write only the weights whose names start with this."`
}

// encode streams each tensor from wherever it is.
func encode(c *sdk.Call, m *ir.Model, path string, options encodeOptions) error {
	entries, tensors := []entry{}, []*ir.Tensor{}
	for _, w := range m.Weights() {
		if !strings.HasPrefix(w.Name, options.Prefix) {
			continue
		}
		if w.Elem == ir.String {
			return diag.Errorf("newformat.type", "%q holds strings, which the format cannot", w.Name)
		}
		entries, tensors = append(entries, entry{w.Name, w.Elem, w.Dims}), append(tensors, w.Tensor)
	}
	header, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	out, err := c.Create(path, 0)
	if err != nil {
		return err
	}
	if _, err := out.Write(append([]byte(magic), header...)); err != nil {
		return err
	}
	for _, t := range tensors {
		if err := out.WriteTensor(t); err != nil {
			return err
		}
	}
	return nil
}

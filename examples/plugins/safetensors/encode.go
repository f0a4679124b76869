package main

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

type encodeOptions struct {
	SkipUnsupported bool `json:"skip_unsupported" doc:"Leave out, with a warning, the weights that the format cannot hold."`
}

func encode(c *sdk.Call, m *ir.Model, path string, options encodeOptions) error {
	weights, faults := choose(m)
	for i := range faults {
		if options.SkipUnsupported {
			faults[i].Severity = diag.Warning
		} else {
			faults[i].Hint = "set skip_unsupported to leave it out"
		}
	}
	if c.Report(faults...); faults.Fails() {
		return nil
	}
	if len(weights) == 0 {
		c.Report(diag.Warningf("safetensors.empty", "the model has no weights"))
	}
	// With the widest types first, every tensor is aligned for a reader that maps the file.
	slices.SortFunc(weights, func(a, b ir.Weight) int {
		return cmp.Or(cmp.Compare(b.Elem.Bits(), a.Elem.Bits()), cmp.Compare(a.Name, b.Name))
	})
	header, size, err := headerOf(m, weights)
	if err != nil {
		return err
	}
	out, err := c.Create(path, int64(len(header))+size)
	if err != nil {
		return err
	}
	_, _ = out.Write(header) // an output's first error sticks
	for _, w := range weights {
		_ = out.WriteTensor(w.Tensor)
	}
	return out.Err()
}

// typeName returns the format's name for a type, or "".
func typeName(elem ir.DataType) string {
	for name, known := range types {
		if known == elem {
			return name
		}
	}
	return ""
}

// choose returns the weights that a file can hold, and a fault for each of the others.
func choose(m *ir.Model) (weights []ir.Weight, faults diag.List) {
	refuse := func(name, why string) {
		faults = append(faults, diag.Errorf("safetensors.unsupported", "the weight %q %s", name, why))
	}
	for _, w := range m.Weights() {
		switch err := w.Check(); {
		case err != nil:
			refuse(w.Name, err.Error())
		case typeName(w.Elem) == "":
			refuse(w.Name, fmt.Sprintf("is of type %v, which the format does not have", w.Elem))
		case w.Name == metadataKey || !utf8.ValidString(w.Name):
			refuse(w.Name, "has a name that the header cannot hold")
		default:
			weights = append(weights, w)
		}
	}
	for g := range m.Graph.Graphs() {
		for _, v := range g.Initializers() {
			if v.Sparse != nil {
				refuse(v.Name(), "is sparse")
			}
		}
	}
	return weights, faults
}

// headerOf returns all that precedes the weights, and their size.
func headerOf(m *ir.Model, weights []ir.Weight) (_ []byte, size int64, _ error) {
	header := map[string]any{}
	for _, w := range weights {
		header[w.Name] = entry{typeName(w.Elem), append([]int64{}, w.Dims...), []int64{size, size + w.Size()}}
		size += w.Size()
	}
	// Another dialect's metadata is its plugin's own business.
	if dialect, _ := m.Opsets.Dialect(); dialect == ir.Standard && len(m.Metadata) > 0 {
		metadata := map[string]string{}
		for _, pair := range m.Metadata {
			metadata[pair.GetKey()] = pair.GetValue()
		}
		header[metadataKey] = metadata
	}
	text, err := json.Marshal(header)
	for len(text)%lengthSize != 0 {
		text = append(text, ' ')
	}
	if len(text) > maxHeader {
		err = fmt.Errorf("the header would take %d bytes, and readers stop at %d", len(text), maxHeader)
	}
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...), size, err
}

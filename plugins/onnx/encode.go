package onnx

import (
	"io"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/internal/modelwire"
	"github.com/pipeline/pipeline/internal/protofile"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// pageSize aligns external data, so that a runtime can map it into memory.
const pageSize = 4096

type encodeOptions struct {
	ExternalData *bool `json:"external_data" doc:"Put tensors of 1 KiB or more in NAME.onnx.data. By default, only past 2 GB."`
}

// layout is the plan of a model's files, made before any is written.
type layout struct {
	store    *ir.Store
	model    *protofile.Message
	dataName string       // of the file of external data; empty if all data stays in the model
	external []*ir.Tensor // in that file's order
	dataSize int64
}

func encode(c *sdk.Call, wire []byte, path string, options encodeOptions) error {
	dataPath := strings.TrimSuffix(path, filepath.Ext(path)) + dataExtension
	l, err := chooseLayout(c, wire, filepath.Base(dataPath), options.ExternalData)
	if err != nil {
		return err
	}
	out, err := c.Create(path, l.model.Size())
	if err != nil {
		return err
	}
	if _, err := l.model.WriteTo(out); err != nil || len(l.external) == 0 {
		return err
	}
	data, err := c.Create(dataPath, l.dataSize)
	for _, t := range l.external {
		if err == nil {
			err = data.Align(pageSize)
		}
		if err == nil {
			err = data.WriteTensor(t)
		}
	}
	return err
}

func chooseLayout(c *sdk.Call, wire []byte, dataName string, external *bool) (*layout, error) {
	if external == nil || !*external {
		l, err := plan(c.Store(), wire, "")
		if err != nil || l.model.Size() <= protofile.MaxSize {
			return l, err
		}
		if external != nil {
			return nil, diag.Errorf("onnx.too-large", "the model takes %d bytes, and one ONNX file holds at most 2 GB", l.model.Size()).
				WithHint("leave out `external_data: false`")
		}
		c.Report(diag.Infof("onnx.external-data", "the model is over 2 GB, so its weights go in %s", dataName))
	}
	l, err := plan(c.Store(), wire, dataName)
	if err == nil && l.model.Size() > protofile.MaxSize {
		return nil, diag.Errorf("onnx.too-large", "the model takes %d bytes even with external data, and one ONNX file holds at most 2 GB",
			l.model.Size()).WithHint("strings, sparse tensors and training graphs cannot be external")
	}
	return l, err
}

func plan(store *ir.Store, wire []byte, dataName string) (l *layout, err error) {
	l = &layout{store: store, dataName: dataName}
	s := protofile.ScanBytes(wire)
	l.model, err = modelwire.Rewrite(s, func(path modelwire.Path, message protofile.Span) *protofile.Message {
		if path.Kind() != modelwire.Tensor {
			return nil
		}
		return l.place(survey(s, message), dataName != "" && mayBeExternal(path))
	})
	return l, err
}

// mayBeExternal is false in the places where the reference does not load external data: sparse
// tensors, training graphs and the defaults of a function's attributes.
func mayBeExternal(path modelwire.Path) bool {
	return !slices.Contains(path, modelwire.Sparse) && path[1] != modelwire.Training && path[2] != modelwire.Attribute
}

// place returns a tensor as the file holds it, or nil if that is as the wire form does.
func (l *layout) place(stored storedTensor, mayMove bool) *protofile.Message {
	if !stored.external && (!mayMove || stored.size < ir.RefThreshold) {
		return stored.withoutEntries()
	}
	p := &modelpb.TensorProto{}
	stored.scanner.Fail(proto.Unmarshal(stored.scanner.View(stored.span), p))
	t := ir.TensorFromProto(p)
	switch {
	case mayMove && t.Size() >= ir.RefThreshold:
		offset := (l.dataSize + pageSize - 1) / pageSize * pageSize
		l.external, l.dataSize = append(l.external, t), offset+t.Size()
		return stored.header().pointingAt(&ir.Ref{Path: l.dataName, Offset: offset, Length: t.Size()})
	case t.Ref == nil:
		return stored.withoutEntries()
	}
	return l.inline(&stored, t)
}

// inline returns a referenced tensor with its data inside, stored as it was when it was read.
func (l *layout) inline(stored *storedTensor, t *ir.Tensor) *protofile.Message {
	how, field := storageOf(t.Ref.Hint), rawData
	if how.typed {
		field = typedField(t.Elem)
	}
	return stored.header().holding(field, how, func(m *protofile.Message) {
		if !holdsVarints(field) {
			m.Copy(field, t.Ref.Length, l.store.Open(t))
			return
		}
		write := func(w io.Writer) (int64, error) { return varintsOf(t.Elem).encode(w, l.store.Open(t), t.Ref.Length) }
		size, err := write(io.Discard)
		stored.scanner.Fail(err)
		m.Stream(field, size, write)
	})
}

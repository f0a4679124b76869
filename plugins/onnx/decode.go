package onnx

import (
	"bytes"
	"errors"
	"io"
	"io/fs"

	"github.com/pipeline/pipeline/internal/modelwire"
	"github.com/pipeline/pipeline/internal/protofile"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/option"
)

type decoder struct {
	call     *sdk.Call
	input    *sdk.Input
	scanner  *protofile.Scanner
	external *dataFiles
	order    orderWatch
	hasGraph bool
	stale    int // tensors whose external_data meant nothing
}

// decode returns the file's own bytes, with references in place of its large tensors' data.
func decode(c *sdk.Call, path string, _ option.None) ([]byte, error) {
	in, err := c.Open(path)
	if err != nil {
		return nil, err
	}
	d := &decoder{call: c, input: in, scanner: protofile.NewScanner(in, in.Size()), external: newDataFiles(c, path)}
	model, err := modelwire.Rewrite(d.scanner, d.visit)
	switch {
	case err != nil:
		return nil, d.explain(err)
	case !d.hasGraph:
		return nil, diag.Errorf("onnx.not-a-model", "this is not an ONNX model: it holds no graph").At(diag.Place{File: path})
	case d.external.faults.Fails():
		return nil, d.external.faults
	case model.Size() > protofile.MaxSize:
		return nil, d.explain(modelwire.ErrTooLarge)
	}
	if d.stale > 0 {
		c.Report(diag.Infof("onnx.stale-external-data", "dropped unused external_data from %d tensors that hold their own data", d.stale))
	}
	wire := bytes.NewBuffer(make([]byte, 0, model.Size()))
	if _, err := model.WriteTo(wire); err != nil {
		return nil, err
	}
	if d.order.doubtful {
		return sortNodes(c, wire.Bytes())
	}
	return wire.Bytes(), nil
}

// explain turns the error that stopped the scan into one for users.
func (d *decoder) explain(err error) error {
	place := diag.Place{File: d.input.Path}
	syntax, _ := errors.AsType[*protofile.SyntaxError](err)
	_, fromSystem := errors.AsType[*fs.PathError](err)
	switch {
	case fromSystem || d.call.Context().Err() != nil:
		return err
	case errors.Is(err, modelwire.ErrTooDeep) || errors.Is(err, modelwire.ErrTooLarge):
		return diag.Errorf("onnx.limit", "%v", err).At(place)
	case syntax != nil && syntax.Missing > 0 && startsLikeModel(d.input):
		return diag.Errorf("onnx.truncated", "the file is cut short: %v", err).At(place).WithHint("download or copy it again")
	}
	return diag.Errorf("onnx.malformed", "this is not an ONNX model, or it is damaged: %v", err).At(place)
}

// startsLikeModel reports whether a file opens with the tag of ir_version, as all exporters' do.
func startsLikeModel(file io.ReaderAt) bool {
	var first [1]byte
	_, err := file.ReadAt(first[:], 0)
	return err == nil && first[0] == 0x08
}

func (d *decoder) visit(path modelwire.Path, message protofile.Span) *protofile.Message {
	switch kind := path.Kind(); {
	case kind == modelwire.Node:
		d.order.node(d.scanner, message)
	case kind == modelwire.Tensor:
		return d.tensor(survey(d.scanner, message))
	case len(path) == 2:
		d.hasGraph = d.hasGraph || kind == modelwire.Graph
		d.order.leaveScope()
	}
	return nil
}

func (d *decoder) tensor(stored storedTensor) *protofile.Message {
	if stored.external {
		return d.external.resolve(&stored)
	}
	if stored.entries {
		d.stale++
	}
	// One byte of a varint can stand for an element of eight.
	if stored.size < ir.RefThreshold/8 || stored.mixed {
		return stored.withoutEntries()
	}
	described := stored.describe()
	ref, err := d.point(&stored, ir.TensorFromProto(described))
	if ref == nil {
		d.scanner.Fail(err)
		return stored.withoutEntries()
	}
	ref.Hint = storage{typed: stored.data.Number != rawData, located: described.DataLocation != nil}.hint()
	return stored.header().pointingAt(ref)
}

// point returns a reference to a tensor's elements. It returns nil if they are few, or are stored
// in a way that a reference could not bring back, which is then for Validate to judge.
func (d *decoder) point(stored *storedTensor, t *ir.Tensor) (*ir.Ref, error) {
	field, store := stored.data.Number, d.call.Store()
	switch {
	case t.Elem == ir.String, field != rawData && field != typedField(t.Elem), field == rawData && stored.pieces > 1:
		return nil, nil
	case holdsVarints(field):
		if t.Size() < ir.RefThreshold || t.Size() > 8*stored.size {
			return nil, nil
		}
		ref, err := store.WriteRef(t.Size(), func(w io.Writer) error { return varintsOf(t.Elem).decode(w, stored, t.Size()) })
		if errors.Is(err, errIrregular) {
			return nil, nil
		}
		return ref, err
	case stored.size < ir.RefThreshold:
		return nil, nil
	case stored.pieces == 1:
		return d.input.Ref(stored.data.Body.Offset, stored.size), nil
	}
	return store.WriteRef(stored.size, func(w io.Writer) error {
		for f := range d.scanner.Fields(stored.span) {
			if isData(f) {
				d.scanner.Fail(d.scanner.Copy(w, f.Body))
			}
		}
		return d.scanner.Err()
	})
}

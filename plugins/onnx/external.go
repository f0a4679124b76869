package onnx

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/pipeline/pipeline/internal/protofile"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// dataFiles finds the files of a model's external data, and keeps them within the model's folder.
type dataFiles struct {
	call   *sdk.Call
	model  string
	found  map[string]*dataFile // by location; nil once a fault with it is reported
	faults diag.List
}

type dataFile struct {
	path string // with no symbolic link in it
	size int64
}

func newDataFiles(c *sdk.Call, model string) *dataFiles {
	return &dataFiles{call: c, model: model, found: map[string]*dataFile{}}
}

// resolve returns an external tensor as the wire form holds it: a small one with its data, and a
// large one with an absolute reference.
func (d *dataFiles) resolve(stored *storedTensor) *protofile.Message {
	described := stored.describe()
	t := &ir.Tensor{Name: described.GetName(), Elem: ir.DataType(described.GetDataType()), Dims: described.Dims}
	var err error
	if stored.size > 0 {
		err = diag.Errorf("onnx.external-data", "it is marked as external, but holds data too")
	} else {
		t.Ref, err = d.locate(described.ExternalData, t.Size())
	}
	if err == nil && t.Ref != nil && t.Ref.Length < ir.RefThreshold {
		t.Raw, err = d.call.Store().Bytes(&ir.Tensor{Elem: ir.Uint8, Dims: []int64{t.Ref.Length}, Ref: t.Ref})
	}
	for _, fault := range diag.From(err, "onnx.external-data") {
		d.faults = append(d.faults, fault.At(diag.Place{File: d.model, Item: fmt.Sprintf("tensor %q", t.Name)}))
	}
	how := storage{located: true}
	switch {
	case t.Ref == nil:
		return nil
	case t.Raw != nil:
		return stored.header().holding(rawData, how, func(m *protofile.Message) { m.Copy(rawData, t.Ref.Length, bytes.NewReader(t.Raw)) })
	}
	t.Ref.Hint = how.hint()
	return stored.header().pointingAt(t.Ref)
}

// locate reads a tensor's external_data. With no length, the tensor takes the size that its type
// calls for. The result is nil with no error if the fault is the file's and was reported before.
func (d *dataFiles) locate(entries ir.Metadata, size int64) (*ir.Ref, error) {
	ref := &ir.Ref{}
	var location string
	for _, entry := range entries {
		var err error
		switch key, value := entry.GetKey(), entry.GetValue(); key {
		case "location":
			location = value
		case "offset":
			ref.Offset, err = parseCount(key, value)
		case "length":
			ref.Length, err = parseCount(key, value)
		}
		if err != nil {
			return nil, err
		}
	}
	if location == "" {
		return nil, errors.New("it is marked as external, but has no location")
	}
	if ref.Length == 0 {
		ref.Length = size
	}
	file, seen := d.found[location]
	var err error
	if !seen {
		file, err = d.find(location)
		d.found[location] = file
	}
	if file == nil {
		return nil, err
	}
	if ref.Path = file.path; !ref.Within(file.size) {
		d.found[location] = nil
		return nil, diag.Errorf("onnx.external-data-short", "%q has %d bytes, too few for the %d at offset %d",
			location, file.size, ref.Length, ref.Offset).WithHint("the file is cut short, or belongs to another model")
	}
	return ref, nil
}

func parseCount(key, text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("the %s of its external data, %q, is not a number of bytes", key, text)
	}
	return n, nil
}

// find looks in the model's folder as named, and then as resolved. The file may be a link into
// either, as in a cache where the model and its data both point into one folder of blobs.
func (d *dataFiles) find(location string) (*dataFile, error) {
	outside := diag.Errorf("onnx.external-data-outside", "its data, %q, lies outside the model's folder", location).
		WithHint("external data must be named by a relative path, and must not be a link to another place")
	if !filepath.IsLocal(location) {
		return nil, outside
	}
	folders, err := d.folders()
	if err != nil {
		return nil, err
	}
	for _, folder := range []string{filepath.Dir(d.model), folders[1]} {
		named := filepath.Join(folder, location)
		resolved, err := filepath.EvalSymlinks(named)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			d.call.Exists(named) // so that a batch tries again once it does
			continue
		case err != nil:
			return nil, err
		case !slices.ContainsFunc(folders, func(folder string) bool { return contains(folder, resolved) }):
			return nil, outside
		}
		// The link counts as read too: it may come to point elsewhere.
		size, err := d.call.Stat(named)
		if err == nil && resolved != named {
			size, err = d.call.Stat(resolved)
		}
		if err != nil {
			return nil, err
		}
		return &dataFile{path: resolved, size: size}, nil
	}
	return nil, diag.Errorf("onnx.external-data-missing", "its data, %q, is missing", location).
		WithHint("put the file in the model's folder, under that name")
}

// folders returns the true places of the model's folder as named, and of its folder as resolved.
func (d *dataFiles) folders() ([]string, error) {
	named, err := filepath.EvalSymlinks(filepath.Dir(d.model))
	if err != nil {
		return nil, err
	}
	model, err := filepath.EvalSymlinks(d.model)
	return []string{named, filepath.Dir(model)}, err
}

func contains(folder, path string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

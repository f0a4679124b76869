// Package formattest owns the testing of format plugins: a [Harness] that makes single calls in a
// plugin's own tests, and the conformance suite that every plugin passes.
package formattest

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// Options are a call's options, as users write them. They may be nil.
type Options map[string]any

// Harness calls a format in the test's own process. Models cross in their wire form, as they do
// between processes.
type Harness struct {
	Store           *ir.Store            // reads the tensors of the models that calls return
	WeightsOptional bool                 // for Decode
	Auxiliary       map[string]*ir.Model // the models that options name

	t         testing.TB
	format    *sdk.Format
	workspace string
}

// New returns a harness whose workspace lasts until the test ends.
func New(t testing.TB, format *sdk.Format) *Harness {
	h := &Harness{t: t, format: format, workspace: t.TempDir()}
	h.Store = ir.NewStore(t.Context(), h.workspace, nil)
	t.Cleanup(func() { h.must(h.Store.Close()) })
	return h
}

// Decode reads a file. The model is nil if the call gave none.
func (h *Harness) Decode(path string, options Options) (*ir.Model, diag.List) {
	return h.call(pluginpb.Decode, nil, path, options)
}

// Validate checks a model, as for encoding to path, or with no path for lowering.
func (h *Harness) Validate(m *ir.Model, path string, options Options) diag.List {
	_, diagnostics := h.call(pluginpb.Validate, m, path, options)
	return diagnostics
}

// Encode writes a model to path, which must not exist.
func (h *Harness) Encode(m *ir.Model, path string, options Options) diag.List {
	_, diagnostics := h.call(pluginpb.Encode, m, path, options)
	return diagnostics
}

// Lower translates a model to standard operators. The result is nil if the call gave none.
func (h *Harness) Lower(m *ir.Model, options Options) (*ir.Model, diag.List) {
	return h.call(pluginpb.Lower, m, "", options)
}

// Raise translates a model to the format's dialect. The result is nil if the call gave none.
func (h *Harness) Raise(m *ir.Model, options Options) (*ir.Model, diag.List) {
	return h.call(pluginpb.Raise, m, "", options)
}

// Must returns a call's model, and ends the test if the call failed.
func (h *Harness) Must(m *ir.Model, diagnostics diag.List) *ir.Model {
	h.t.Helper()
	h.must(diagnostics.Err())
	return m
}

func (h *Harness) call(method pluginpb.Method, m *ir.Model, path string, options Options) (*ir.Model, diag.List) {
	request := &pluginpb.Request{Workspace: h.workspace, WeightsOptional: h.WeightsOptional, Auxiliary: map[string][]byte{}}
	var err error
	if path != "" {
		request.Path, err = filepath.Abs(path)
		h.must(err)
	}
	if m != nil {
		request.Model = h.wire(m)
	}
	for name, auxiliary := range h.Auxiliary {
		request.Auxiliary[name] = h.wire(auxiliary)
	}
	request.Options, err = json.Marshal(options)
	h.must(err)

	result := h.format.Invoke(h.t.Context(), method, request, nil)
	diagnostics := diag.FromProto(result.GetDiagnostics())
	for _, d := range diagnostics {
		if d.Code == "plugin.panic" {
			h.t.Fatal(d)
		}
	}
	if result.GetModel() == nil {
		return nil, diagnostics
	}
	m, err = ir.Unmarshal(result.GetModel())
	h.must(err)
	return m, diagnostics
}

func (h *Harness) wire(m *ir.Model) []byte {
	h.must(h.Store.Spill(m.Tensors()...))
	wire, err := ir.Marshal(m)
	h.must(err)
	return wire
}

func (h *Harness) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

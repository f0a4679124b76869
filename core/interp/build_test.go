package interp_test

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/core/interp/interptest"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newStore(t testing.TB) *ir.Store {
	store := ir.NewStore(t.Context(), t.TempDir(), nil)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func addInput(g *ir.Graph, name string, typ *ir.Type) *ir.Value {
	v := g.NewValue(name)
	v.Type = typ
	g.AddInput(v)
	return v
}

func modelOf(g *ir.Graph, opset int64) *ir.Model {
	return &ir.Model{Graph: g, Opsets: ir.Opsets{{Version: opset}}}
}

// node appends a node with as many outputs as are named.
func node(g *ir.Graph, op string, inputs []*ir.Value, outputs []string, attributes ...*ir.Attribute) *ir.Node {
	n := ir.NewNode(op, inputs, attributes...)
	var values []*ir.Value
	for _, name := range outputs {
		values = append(values, g.NewValue(name))
	}
	n.SetOutputs(values...)
	g.Append(n)
	return n
}

func in(values ...*ir.Value) []*ir.Value { return values }

// array returns a tensor of the given dimensions.
func array[T ir.Element](values []T, dims ...int64) *ir.Tensor { return ir.NewTensor(dims, values) }

func floats(values ...float32) []float32 { return values }

// as returns a tensor of a type that Go lacks, from its bytes.
func as(elem ir.DataType, count int64, data ...byte) *ir.Tensor {
	return &ir.Tensor{Elem: elem, Dims: []int64{count}, Raw: data}
}

func texts(values ...string) *ir.Tensor {
	t := &ir.Tensor{Elem: ir.String, Dims: []int64{int64(len(values))}}
	for _, v := range values {
		t.Strings = append(t.Strings, []byte(v))
	}
	return t
}

func expect(t *testing.T, got, want *ir.Tensor) {
	t.Helper()
	if err := (interptest.Tolerance{Absolute: 1e-7, OfElement: 1e-5}).Compare(got, want); err != nil {
		t.Errorf("the result %v", err)
	}
}

// expectOutputs runs a model that has no inputs.
func expectOutputs(t *testing.T, m *ir.Model, want ...*ir.Tensor) {
	t.Helper()
	outputs, err := must(interp.New(m, newStore(t))).Run(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	for i, v := range m.Graph.Outputs() {
		expect(t, outputs[v.Name()], want[i])
	}
}

// expectFaults wants one diagnostic of that code for each phrase.
func expectFaults(t *testing.T, err error, code string, phrases ...string) {
	t.Helper()
	faults := diag.From(err, "")
	if len(faults) != len(phrases) {
		t.Fatalf("got %d faults, want %d: %v", len(faults), len(phrases), err)
	}
	for i, d := range faults {
		if d.Code != code || !strings.Contains(d.Error(), phrases[i]) {
			t.Errorf("got %s: %v\nwant %s: %s", d.Code, d, code, phrases[i])
		}
	}
}

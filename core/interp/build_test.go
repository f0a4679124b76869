package interp_test

import (
	"testing"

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

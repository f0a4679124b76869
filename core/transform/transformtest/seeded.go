package transformtest

import (
	"math/rand/v2"
	"testing"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/core/interp/interptest"
	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/internal/modeltext"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// Sample checks a model as it would be read back, and returns its first output on seeded inputs.
// Free dimensions get the given size.
func Sample(t testing.TB, m *ir.Model, free int64) *ir.Tensor {
	t.Helper()
	m, env := ir.FromProto(m.Proto()), Env(t)
	if faults := ops.Check(m, env.Store); faults != nil {
		t.Fatal(faults)
	}
	if err := transform.InlineFunctions(m); err != nil {
		t.Fatal(err)
	}
	session, err := interp.New(m, env.Store)
	if err != nil {
		t.Fatal(err)
	}
	random, inputs := rand.New(rand.NewPCG(3, 4)), map[string]*ir.Tensor{}
	for _, v := range session.Inputs() {
		dims := make([]int64, len(v.Type.Shape))
		for i, d := range v.Type.Shape {
			if dims[i] = d.Size; !d.Known() {
				dims[i] = free
			}
		}
		inputs[v.Name()] = modeltext.Noise(random, dims)
	}
	outputs, err := session.Run(t.Context(), inputs)
	if err != nil {
		t.Fatal(err)
	}
	return outputs[m.Graph.Outputs()[0].Name()]
}

// Same fails the test unless two tensors agree up to rounding.
func Same(t testing.TB, got, want *ir.Tensor) {
	t.Helper()
	if err := (interptest.Tolerance{Absolute: 1e-4}).Compare(got, want); err != nil {
		t.Error("the result", err)
	}
}

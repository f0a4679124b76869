// Package transformtest owns what the tests of rewrites share: small models, and running them.
package transformtest

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/internal/modeltext"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// Tensors are constants or inputs, by name.
type Tensors = map[string]*ir.Tensor

// Env returns an environment that lasts until the test ends.
func Env(t testing.TB) transform.Env {
	store := ir.NewStore(t.Context(), t.TempDir(), nil)
	t.Cleanup(func() { store.Close() })
	return transform.Env{Context: t.Context(), Store: store, Log: hclog.NewNullLogger()}
}

// Noise returns a float32 tensor of numbers between -1 and 1, the same for the same seed.
func Noise(seed uint64, dims ...int64) *ir.Tensor {
	random, values := rand.New(rand.NewPCG(seed, 0)), make([]float32, ir.Count(dims))
	for i := range values {
		values[i] = 2*random.Float32() - 1
	}
	return ir.NewTensor(dims, values)
}

// Model builds a model at opset 17 from the notation of [modeltext], with the types of all values
// declared. Each node is named after its first output.
func Model(t testing.TB, text string, constants Tensors) *ir.Model {
	t.Helper()
	m := modeltext.ParseWith(17, text, constants)
	for g := range m.Graphs() {
		for n := range g.Nodes() {
			n.Name = n.Output(0).Name()
		}
	}
	types, faults := ops.Infer(m, nil)
	if faults.Fails() {
		t.Fatal(faults)
	}
	types.Annotate()
	return m
}

// Reread returns the model as the next stage would get it, and fails the test unless it is sound.
func Reread(t testing.TB, env transform.Env, m *ir.Model) *ir.Model {
	t.Helper()
	m = ir.FromProto(m.Proto())
	for g := range m.Graphs() {
		for n := range g.Nodes() {
			for _, v := range n.Inputs() {
				if v != nil && !v.IsDefined() {
					t.Fatalf("nothing gives %q", v.Name())
				}
			}
		}
	}
	if moved, err := m.Graph.Sort(); moved || err != nil {
		t.Fatalf("the nodes are out of order: %v", err)
	}
	if faults := ops.Check(m, env.Store); len(faults) > 0 {
		t.Fatal(faults)
	}
	return m
}

// Run returns the elements of one float32 value of a model.
func Run(t testing.TB, env transform.Env, m *ir.Model, inputs Tensors, name string) []float32 {
	t.Helper()
	session, err := interp.New(m, env.Store)
	if err != nil {
		t.Fatal(err)
	}
	results, err := session.Run(env.Context, inputs, name)
	if err != nil {
		t.Fatal(err)
	}
	values, err := ir.Read[float32](env.Store, results[name])
	if err != nil {
		t.Fatal(err)
	}
	return values
}

// Deviation is the largest difference between two results, relative to the largest that is wanted.
func Deviation(got, want []float32) float32 {
	var worst, scale float32
	for i, w := range want {
		worst, scale = max(worst, got[i]-w, w-got[i]), max(scale, w, -w)
	}
	return worst / scale
}

// Names returns the names of values, joined by spaces.
func Names(values []*ir.Value) string {
	names := make([]string, len(values))
	for i, v := range values {
		names[i] = v.Name()
	}
	return strings.Join(names, " ")
}

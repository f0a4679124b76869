package simplify

import (
	"bytes"
	"context"
	"flag"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// The flags -rapid.seed and -rapid.checks override these.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "300")
	m.Run()
}

// tester is what *testing.T and *rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must[T any](value T, err error) func(tester) T {
	return func(t tester) T {
		t.Helper()
		if err != nil {
			t.Fatalf("%v", err)
		}
		return value
	}
}

func newEnv(t testing.TB) transform.Env {
	store := ir.NewStore(t.Context(), t.TempDir(), nil)
	t.Cleanup(func() { store.Close() })
	return transform.Env{Context: t.Context(), Store: store, Log: hclog.NewNullLogger()}
}

// reread passes a model through its wire form, in which values are linked by name alone.
func reread(t tester, m *ir.Model) *ir.Model { return must(ir.Unmarshal(must(ir.Marshal(m))(t)))(t) }

// simplifyCopy returns a simplified model, which must be sound, and how often each rewrite applied.
func simplifyCopy(t tester, env transform.Env, m *ir.Model, skip ...Name) (*ir.Model, map[Name]int) {
	t.Helper()
	s := newSimplifier(env, reread(t, m), Options{Skip: skip})
	if err := s.run(); err != nil {
		t.Fatalf("%v", err)
	}
	result := reread(t, s.model)
	if moved := must(result.Graph.Sort())(t); moved {
		t.Fatalf("the nodes are out of order: %s", operators(s.model.Graph))
	}
	if faults := ops.Check(result, env.Store); faults.Fails() && !ops.Check(m, env.Store).Fails() {
		t.Fatalf("%v", faults)
	}
	if got, want := names(result.Graph.Outputs()), names(m.Graph.Outputs()); !slices.Equal(got, want) {
		t.Fatalf("the outputs are %q, want %q", got, want)
	}
	maps.DeleteFunc(s.applied, func(_ Name, times int) bool { return times == 0 })
	return result, s.applied
}

func names(values []*ir.Value) (all []string) {
	for _, v := range values {
		all = append(all, v.Name())
	}
	return all
}

// simplifyAndCompare tries the result with two sets of sizes for the free dimensions, which all differ.
func simplifyAndCompare(t tester, env transform.Env, m *ir.Model, skip ...Name) (*ir.Model, map[Name]int) {
	t.Helper()
	simplified, applied := simplifyCopy(t, env, m, skip...)
	for _, size := range []int64{1, 5} {
		var fed [][]int64
		for _, v := range m.Graph.Inputs() {
			var dims []int64
			for _, d := range v.Type.Shape {
				if !d.Known() {
					d.Size, size = size, size+1
				}
				dims = append(dims, d.Size)
			}
			fed = append(fed, dims)
		}
		compare(t, env, m, simplified, fed)
	}
	return simplified, applied
}

// compare runs two models on inputs of the given dimensions. Every value that both name must agree.
func compare(t tester, env transform.Env, before, after *ir.Model, fed [][]int64) {
	t.Helper()
	inputs, random := map[string]*ir.Tensor{}, rand.New(rand.NewPCG(3, 4))
	for i, v := range before.Graph.Inputs() {
		numbers := must(ir.Read[float32](env.Store, noise(random, fed[i])))(t)
		for j := range numbers {
			numbers[j] = 4 * (numbers[j] - 1)
		}
		inputs[v.Name()] = ir.NewTensor(fed[i], numbers)
	}
	want := runAll(t, env, before, inputs)
	for name, got := range runAll(t, env, after, inputs) {
		if want[name] != nil && !agree(t, env.Store, got, want[name]) {
			t.Fatalf("%q differs\nbefore: %s\nafter:  %s", name, operators(before.Graph), operators(after.Graph))
		}
	}
}

// runAll returns the outputs of a model, and all that they were computed from.
func runAll(t tester, env transform.Env, m *ir.Model, inputs map[string]*ir.Tensor) map[string]*ir.Tensor {
	t.Helper()
	values := map[string]*ir.Tensor{}
	for _, v := range m.Graph.Initializers() {
		values[v.Name()] = v.Const
	}
	session := must(interp.New(m, env.Store))(t)
	maps.Copy(values, must(session.Observe(context.Background(), inputs, func(v *ir.Value, computed *ir.Tensor) error {
		values[v.Name()] = &ir.Tensor{Elem: computed.Elem, Dims: slices.Clone(computed.Dims), Raw: bytes.Clone(computed.Raw)}
		return nil
	}))(t))
	return values
}

func agree(t tester, store *ir.Store, got, want *ir.Tensor) bool {
	if got.Elem != want.Elem || !slices.Equal(got.Dims, want.Dims) {
		return false
	}
	a, b := must(store.Bytes(got))(t), must(store.Bytes(want))(t)
	if bytes.Equal(a, b) || !got.Elem.IsFloat() {
		return bytes.Equal(a, b)
	}
	wanted, largest, tolerance := decode(want.Elem, b), 1.0, 1e-4
	if want.Elem == ir.Float16 {
		tolerance = 1e-2
	}
	for _, x := range wanted {
		largest = max(largest, math.Abs(x))
	}
	return slices.EqualFunc(decode(got.Elem, a), wanted, func(x, y float64) bool { return math.Abs(x-y) <= tolerance*largest })
}

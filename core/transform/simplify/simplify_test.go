package simplify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/ir"
)

func apply(t testing.TB, env transform.Env, m *ir.Model, skip ...Name) {
	t.Helper()
	if err := Apply(env, m, Options{Skip: skip}); err != nil {
		t.Fatal(err)
	}
}

func TestRandomOperatorsStay(t *testing.T) {
	b := newBuilder(17)
	like := b.weights(3)
	b.AddOutput(b.op("Sub", b.op("RandomUniformLike", like), b.op("RandomUniformLike", like)))
	b.AddOutput(b.op("Dropout", like, 0.5, true))
	apply(t, newEnv(t), b.model)
	if got, want := operators(b.Graph), "RandomUniformLike RandomUniformLike Sub Dropout"; got != want {
		t.Errorf("left %q, want %q", got, want)
	}
}

func TestInitializersLeaveTheInputs(t *testing.T) {
	b := newBuilder(8)
	x, w := b.input(3), b.weights(3)
	b.AddInput(w)
	b.AddOutput(b.op("Mul", x, w))
	b.model.IRVersion = 3
	apply(t, newEnv(t), b.model)
	if got := names(b.Inputs()); !slices.Equal(got, []string{"x"}) || b.model.IRVersion != 4 {
		t.Errorf("the inputs are %q in IR version %d, want only x in version 4", got, b.model.IRVersion)
	}
}

func TestModelWithOnlyTheMLDomain(t *testing.T) {
	b := newBuilder(0)
	b.model.Opsets = ir.Opsets{{Domain: "ai.onnx.ml", Version: 1}}
	x := b.input(2, 3)
	for range 2 {
		y := b.op("Normalizer", x)
		y.Producer().Domain = "ai.onnx.ml"
		b.AddOutput(y)
	}
	apply(t, newEnv(t), b.model)
	if got := operators(b.Graph); got != "Normalizer Normalizer" || len(b.model.Opsets) != 1 {
		t.Errorf("left %q with the imports %v", got, b.model.Opsets)
	}
}

func TestInlinedNamesDoNotClash(t *testing.T) {
	b := newBuilder(17)
	y := b.input(3)
	for _, op := range []string{"Exp", "Sin", "Abs"} {
		x := y
		y = b.branch(true, func(b builder) *ir.Value {
			inner := b.op(op, x)
			inner.SetName("inner")
			inner.Producer().Name = "node"
			return b.op("Neg", inner)
		}, func(builder) *ir.Value { return x })
	}
	b.AddOutput(y)
	m, _ := simplifyAndCompare(t, newEnv(t), b.model)
	var nodes []string
	for n := range m.Graph.Nodes() {
		nodes = append(nodes, n.Name+"/"+n.Op)
	}
	if got, want := strings.Join(nodes, " "), "node/Exp /Neg node_1/Sin /Neg node_2/Abs /Neg"; got != want {
		t.Errorf("the nodes are %q, want %q", got, want)
	}
}

func TestLoopBodyIsSimplifiedForEveryIteration(t *testing.T) {
	b := newBuilder(17)
	x := b.input(2)
	body := b.graph("body", func(b builder) *ir.Value {
		step, condition := b.NewValue("step"), b.NewValue("condition")
		b.SetInputs(step, condition)
		grown := b.input(free)
		b.AddOutput(b.op("Identity", condition))
		return b.concat(0, b.op("Mul", grown, 1.0), b.cast(b.op("Shape", grown), ir.Float32))
	})
	b.AddOutput(b.op("Loop", 3, true, x, body))
	m, _ := simplifyAndCompare(t, newEnv(t), b.model)
	if got, want := operators(m.Graph), "Loop{Identity Shape Cast Concat}"; got != want {
		t.Errorf("left %q, want %q", got, want)
	}
}

func TestFoldedLayerTakesTheLastName(t *testing.T) {
	b := newBuilder(17)
	normalized := b.batchNorm(b.op("Conv", b.input(2, 3, 5), b.weights(4, 3, 2)), 4)
	b.AddOutput(b.op("Relu", normalized))
	m, _ := simplifyAndCompare(t, newEnv(t), b.model)
	if conv := m.Graph.Outputs()[0].Producer().Input(0); !conv.Producer().Is("Conv") || conv.Name() != normalized.Name() {
		t.Errorf("Relu reads %q from %v, want %q from the Conv", conv.Name(), conv.Producer(), normalized.Name())
	}
}

func TestFloat16IsFoldedUnlessItOverflows(t *testing.T) {
	half := func(dims ints, numbers ...float64) *ir.Tensor {
		vector, _ := floatVector(ir.Float16, numbers)
		return vector.Reshaped(dims...)
	}
	for factor, want := range map[float64]string{3: "Cast Conv", 1000: "Cast Conv Mul"} {
		b := newBuilder(17)
		conv := b.op("Conv", b.cast(b.input(1, 2, 3), ir.Float16), half(ints{1, 2, 1}, 0.5, 70))
		b.AddOutput(b.op("Mul", conv, half(nil, factor)))
		if m, _ := simplifyAndCompare(t, newEnv(t), b.model); operators(m.Graph) != want {
			t.Errorf("with a factor of %v, left %q, want %q", factor, operators(m.Graph), want)
		}
	}
}

func TestStaleDeclarationIsCorrected(t *testing.T) {
	b := newBuilder(17)
	x := b.input(2, 3)
	y := b.op("Expand", b.input(3), b.op("Shape", x))
	y.Type = ir.TensorType(ir.Float32, 1, 3)
	b.AddOutput(y)
	apply(t, newEnv(t), b.model)
	if got := y.Type.String(); got != "float32[2,3]" {
		t.Errorf("the output is declared as %s", got)
	}
}

// onDisk returns a model whose weights are references, and a count of the bytes
// that are read and written from then on.
func onDisk(t *testing.T) (transform.Env, builder, *int64) {
	var moved int64
	env, b := newEnv(t), newBuilder(17)
	env.Store = ir.NewStore(t.Context(), t.TempDir(), func(bytes int64) { moved += bytes })
	y := b.input(1, 64, 9)
	for range 4 {
		y = b.batchNorm(b.op("Conv", y, b.op("Reshape", b.weights(64*64), ints{64, 64, 1})), 64)
	}
	b.AddOutput(y)
	if err := env.Store.Spill(b.model.Tensors()...); err != nil {
		t.Fatal(err)
	}
	moved = 0
	return env, b, &moved
}

func TestWeightsAreNotReadWithoutWeightFolding(t *testing.T) {
	env, b, moved := onDisk(t)
	apply(t, env, b.model, WeightFolding()...)
	const oneWeight = 64 * 64 * 4
	if got := operators(b.Graph); *moved >= oneWeight || got != strings.TrimSpace(strings.Repeat("Conv BatchNormalization ", 4)) {
		t.Errorf("moved %d bytes of weights, and left %q", *moved, got)
	}
}

func TestWeightsThatBeginAlikeStayApart(t *testing.T) {
	env, b := newEnv(t), newBuilder(17)
	x := b.input(1000)
	for _, last := range []float32{1, 2, 1} {
		b.AddOutput(b.op("Sin", b.op("Add", x, ir.Vector(append(make([]float32, 999), last)...))))
	}
	if m, _ := simplifyAndCompare(t, env, b.model); len(m.Graph.Initializers()) != 2 {
		t.Errorf("left %d weights, want 2", len(m.Graph.Initializers()))
	}
}

func TestUnreadableWeightsFail(t *testing.T) {
	env, b, _ := onDisk(t)
	env.Store.Close() // new weights then go to another file
	if err := os.Truncate(b.Initializers()[0].Const.Ref.Path, 20000); err != nil {
		t.Fatal(err)
	}
	if err := Apply(env, b.model, Options{}); err == nil || !strings.Contains(err.Error(), "ends before") {
		t.Errorf("got %v, want an error about the file's end", err)
	}
}

func TestCancellationStopsIt(t *testing.T) {
	env, b, _ := onDisk(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	env.Context = ctx
	if err := Apply(env, b.model, Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTrainingIsRefused(t *testing.T) {
	b := newBuilder(17)
	b.model.Training = []*ir.Training{{}}
	if err := Apply(newEnv(t), b.model, Options{}); err == nil || !strings.Contains(err.Error(), "training") {
		t.Errorf("got %v", err)
	}
}

// blocks returns a model with ten nodes for each block, of which four remain.
func blocks(count int) *ir.Model {
	b := newBuilder(17)
	y := b.input(free, 4, 6)
	for range count {
		y = b.op("Relu", b.op("Identity", b.batchNorm(b.op("Conv", y, b.weights(4, 4, 1)), 4)))
		y = b.op("Tanh", b.op("Reshape", y, b.concat(0, b.op("Slice", b.op("Shape", y), ints{0}, ints{1}), ints{4, 6})))
		y = b.op("Neg", y)
	}
	b.AddOutput(y)
	return b.model
}

func TestSameBytesEveryTime(t *testing.T) {
	var wires [2][]byte
	for i := range wires {
		m := blocks(50)
		apply(t, newEnv(t), m)
		wires[i] = must(ir.Marshal(m))(t)
	}
	if !bytes.Equal(wires[0], wires[1]) {
		t.Error("two runs differ")
	}
}

func BenchmarkNodes(b *testing.B) {
	for _, nodes := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			env, original := newEnv(b), blocks(nodes/10)
			for b.Loop() {
				b.StopTimer()
				m := reread(b, original)
				b.StartTimer()
				apply(b, env, m)
			}
		})
	}
}

package interp_test

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/sdk/ir"
)

// twoBranches computes doubled = x + x, y = relu(doubled), and z from another input by operators
// that the interpreter lacks.
func twoBranches() *ir.Model {
	g := ir.NewGraph("g")
	x := addInput(g, "x", &ir.Type{Elem: ir.Float32, Shape: []ir.Dim{ir.Free("N"), ir.Fixed(2)}})
	other := addInput(g, "other", ir.TensorType(ir.Float32, 1))
	g.AddOutput(g.Add("Relu", "y", in(g.Add("Add", "doubled", in(x, x)))))
	foreign := node(g, "FusedConv", in(g.Add("Bernoulli", "b", in(g.Add("Bernoulli", "a", in(other))))), []string{"z"})
	foreign.Domain = "com.example"
	g.AddOutput(foreign.Output(0))
	return modelOf(g, 21)
}

func TestRunsOnlyWhatIsWanted(t *testing.T) {
	session := must(interp.New(twoBranches(), newStore(t)))
	var runs sync.WaitGroup
	for batch := range int64(4) {
		runs.Go(func() {
			repeated := func(row ...float32) *ir.Tensor { return array(slices.Repeat(row, int(batch)), batch, 2) }
			outputs := must(session.Run(t.Context(), map[string]*ir.Tensor{"x": repeated(-1, 3)}, "y", "doubled", "x"))
			expect(t, outputs["x"], repeated(-1, 3))
			expect(t, outputs["doubled"], repeated(-2, 6))
			expect(t, outputs["y"], repeated(0, 6))
		})
	}
	runs.Wait()
}

func TestRefusesEveryOperatorBeforeAnyWork(t *testing.T) {
	session := must(interp.New(twoBranches(), newStore(t)))
	_, err := session.Observe(t.Context(), nil, func(*ir.Value, *ir.Tensor) error { return errors.New("a node ran") })
	expectFaults(t, err, interp.CodeUnsupported, "and 1 more: the interpreter does not run Bernoulli", "com.example.FusedConv")
	expectFaults(t, session.Check("dobled"), interp.CodeNoValue, `did you mean "doubled"?`)
}

func TestRefusesOtherDialects(t *testing.T) {
	m := twoBranches()
	m.Opsets.Set(ir.DialectDomain("caffe"), 1)
	_, err := interp.New(m, newStore(t))
	expectFaults(t, err, interp.CodeUnsupported, "must be lowered")
}

func TestChecksInputs(t *testing.T) {
	session, good := must(interp.New(twoBranches(), newStore(t))), array(floats(1, 2), 1, 2)
	for name, c := range map[string]struct {
		inputs map[string]*ir.Tensor
		want   []string
	}{
		"misspelt": {map[string]*ir.Tensor{"X": good}, []string{`"x": is missing`, `did you mean "x"?`}},
		"type": {
			map[string]*ir.Tensor{"x": array([]float64{1, 2}, 1, 2)}, []string{"is float64[1,2], but the model takes float32[N,2]"},
		},
		"rank":      {map[string]*ir.Tensor{"x": ir.Vector[float32](1, 2)}, []string{"is float32[2], but"}},
		"size":      {map[string]*ir.Tensor{"x": array(floats(1, 2), 2, 1)}, []string{"is float32[2,1], but"}},
		"cut short": {map[string]*ir.Tensor{"x": array(floats(1), 1, 2)}, []string{"holds 4 bytes"}},
		"inner":     {map[string]*ir.Tensor{"x": good, "doubled": good}, []string{"is not an input"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := session.Run(t.Context(), c.inputs, "y")
			expectFaults(t, err, interp.CodeBadInput, c.want...)
		})
	}
}

func TestObserverSeesWeightsPreparedLate(t *testing.T) {
	g := ir.NewGraph("g")
	x, w := addInput(g, "x", nil), g.Add("Neg", "w", in(g.Constant("stored", ir.Vector[float32](5))))
	g.AddOutput(g.Add("Mul", "c", in(g.Add("Abs", "b", in(g.Add("Neg", "a", in(x)))), w)))
	session, inputs := must(interp.New(modelOf(g, 21), newStore(t))), map[string]*ir.Tensor{"x": ir.Vector[float32](2)}
	var seen []string
	must(session.Observe(t.Context(), inputs, func(v *ir.Value, got *ir.Tensor) error {
		seen = append(seen, v.Name())
		expect(t, got, ir.Vector(map[string]float32{"a": -2, "b": 2, "w": -5, "c": -10}[v.Name()]))
		return nil
	}))
	if want := []string{"a", "b", "w", "c"}; !slices.Equal(seen, want) {
		t.Errorf("saw %v, want %v", seen, want)
	}
	if _, err := session.Observe(t.Context(), inputs, func(*ir.Value, *ir.Tensor) error {
		return io.EOF
	}); !errors.Is(err, io.EOF) {
		t.Errorf("the observer's error became %v", err)
	}
}

// A view, a value that is read twice and one that a sequence holds must outlive the reuse of memory around them.
func TestReuseKeepsLiveValues(t *testing.T) {
	const size = 1 << 14
	filled := func(v float32) *ir.Tensor { return ir.Vector(slices.Repeat(floats(v), size)...) }
	g := ir.NewGraph("g")
	x := addInput(g, "x", nil)
	twice := g.Add("Add", "twice", in(x, x))
	view := g.Add("Reshape", "view", in(g.Add("Neg", "negated", in(x)), g.Constant("shape", ir.Vector[int64](-1))))
	list := g.Add("SequenceConstruct", "list", in(g.Add("Mul", "squared", in(x, x))))
	churned := twice
	for range 4 {
		churned = g.Add("Add", "churned", in(churned, x))
	}
	item := g.Add("SequenceAt", "item", in(list, g.Constant("first", ir.Scalar[int64](0))))
	g.AddOutput(g.Add("Sum", "y", in(churned, twice, view, item)))
	outputs := must(must(interp.New(modelOf(g, 21), newStore(t))).Run(t.Context(), map[string]*ir.Tensor{"x": filled(3)}))
	expect(t, outputs["y"], filled(18+6-3+9))
}

func zerosOnDisk(store *ir.Store, elem ir.DataType, dims ...int64) *ir.Tensor {
	return must(store.Write(elem, dims, func(w io.Writer) error {
		_, err := w.Write(make([]byte, (&ir.Tensor{Elem: elem, Dims: dims}).Size()))
		return err
	}))
}

func TestMemoryIsThatOfOneLayer(t *testing.T) {
	const layers, width = 100, 512
	store, g := newStore(t), ir.NewGraph("g")
	stored, x := zerosOnDisk(store, ir.Float16, width, width), addInput(g, "x", nil)
	var weights []*ir.Value
	for range layers {
		weights = append(weights, g.Add("Cast", "w", in(g.Constant("stored", stored)), ir.IntAttr("to", int64(ir.Float32))))
	}
	for _, w := range weights {
		x = g.Add("MatMul", "x", in(x, w))
	}
	g.AddOutput(x)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(must(interp.New(modelOf(g, 21), store)).Run(t.Context(),
		map[string]*ir.Tensor{"x": array(make([]float32, width), 1, width)}))
	runtime.ReadMemStats(&after)
	if allocated, all := after.TotalAlloc-before.TotalAlloc, uint64(layers*width*width*4); allocated > all/3 {
		t.Errorf("the run allocated %d bytes, for weights of %d", allocated, all)
	}
}

func TestWeightsThatAreCutShort(t *testing.T) {
	store, g := newStore(t), ir.NewGraph("g")
	stored := zerosOnDisk(store, ir.Float32, 1<<18)
	g.AddOutput(g.Add("Neg", "y", in(g.Constant("w", stored))))
	if err := os.Truncate(stored.Ref.Path, 1<<19); err != nil {
		t.Fatal(err)
	}
	for _, count := range []int64{1 << 18, 1 << 30} {
		stored.Dims[0], stored.Ref.Length = count, 4*count
		_, err := must(interp.New(modelOf(g, 21), store)).Run(t.Context(), nil)
		expectFaults(t, err, interp.CodeFailed, "ends before")
	}
}

func TestMalformedGraphs(t *testing.T) {
	g := ir.NewGraph("g")
	first := node(g, "Neg", in(g.NewValue("ghost")), []string{"a"})
	g.AddOutput(g.Add("Neg", "b", first.Outputs()))
	_, err := must(interp.New(modelOf(g, 21), newStore(t))).Run(t.Context(), nil)
	expectFaults(t, err, interp.CodeFailed, `value "ghost": nothing gives it a value`)
	first.SetInput(0, g.Outputs()[0])
	expectFaults(t, must(interp.New(modelOf(g, 21), newStore(t))).Check(), interp.CodeFailed, "depends on its own output")
}

func TestCancellingEndsAnEndlessLoop(t *testing.T) {
	g := ir.NewGraph("g")
	body := g.NewSubgraph("body")
	addInput(body, "i", nil)
	body.SetOutputs(addInput(body, "goOn", nil), addInput(body, "state", nil))
	g.AddOutput(g.Add("Loop", "y", in(nil, g.Constant("yes", ir.Scalar(true)), g.Constant("start", ir.Scalar[float32](0))),
		ir.GraphAttr("body", body)))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := must(interp.New(modelOf(g, 21), newStore(t))).Run(ctx, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestSparseInitializer(t *testing.T) {
	for _, indices := range []*ir.Tensor{ir.Vector[int64](1, 5), array([]int64{0, 1, 1, 2}, 2, 2)} {
		g := ir.NewGraph("g")
		w := g.Constant("w", nil)
		w.Sparse = &ir.SparseTensor{Values: ir.Vector[float32](7, 8), Indices: indices, Dims: []int64{2, 3}}
		g.AddOutput(g.Add("Identity", "y", in(w)))
		expectOutputs(t, modelOf(g, 21), array(floats(0, 7, 0, 0, 0, 8), 2, 3))
	}
}

package diff

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pipeline/pipeline/sdk/ir"
)

// sample is x -> Gemm -> Relu -> If -> y.
type sample struct {
	*ir.Model
	x, weight       *ir.Value
	gemm, relu, neg *ir.Node
}

func newSample() sample {
	g := ir.NewGraph("g")
	s := sample{Model: &ir.Model{Graph: g}, x: g.NewValue("x"), weight: g.Constant("w", ir.Vector[float32](1, 2, 3))}
	s.Opsets.Set("", 17)
	s.x.Type = ir.TensorType(ir.Float32, 2, 3)
	g.AddInput(s.x)
	s.gemm = g.Add("Gemm", "dense", []*ir.Value{s.x, s.weight}).Producer()
	s.gemm.Name = "gemm"
	s.relu = g.Add("Relu", "active", s.gemm.Outputs()).Producer()
	branch := g.NewSubgraph("branch")
	s.neg = branch.Add("Neg", "negated", s.relu.Outputs()).Producer()
	branch.AddOutput(s.neg.Output(0))
	g.AddOutput(g.Add("If", "y", []*ir.Value{s.x}, ir.GraphAttr("then_branch", branch)))
	return s
}

func lines(t *testing.T, a, b *ir.Model) (texts []string) {
	t.Helper()
	store := ir.NewStore(t.Context(), t.TempDir(), nil)
	defer store.Close()
	if err := store.Spill(slices.Concat(a.Tensors(), b.Tensors())...); err != nil {
		t.Fatal(err)
	}
	differences, err := Models(Side{Model: a}, Side{Model: b}, store)
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range differences {
		texts = append(texts, d.String())
	}
	return texts
}

func TestStructure(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(sample)
		want []string
	}{
		"nothing":              {func(s sample) { s.Producer, s.gemm.Doc = "other", "other" }, nil},
		"a default spelt out":  {func(s sample) { s.gemm.SetAttr(ir.FloatAttr("alpha", 1)) }, nil},
		"inner values renamed": {func(s sample) { s.relu.Output(0).SetName("a"); s.neg.Output(0).SetName("b") }, nil},
		"attribute": {func(s sample) { s.gemm.SetAttr(ir.FloatAttr("alpha", 0.5)) },
			[]string{`~ node "gemm" (Gemm): attribute alpha: 1 -> 0.5`}},
		"opset and metadata": {func(s sample) { s.Opsets.Set("", 18); s.Metadata.Set("labels", "cat") },
			[]string{`~ model: opset ai.onnx: 17 -> 18`, `~ model: metadata labels: none -> "cat"`}},
		"input": {func(s sample) { s.x.SetName("image"); s.x.Type = ir.TensorType(ir.Float32, 1, 3) },
			[]string{`~ input "x": name: "x" -> "image"`, `~ input "x": type: float32[2,3] -> float32[1,3]`}},
		"node and weight renamed": {func(s sample) { s.gemm.Name = "fc"; s.gemm.Output(0).SetName("fc"); s.weight.SetName("v") },
			[]string{`~ node "gemm" (Gemm): name: "gemm" -> "fc"`, `~ weight "w": name: "w" -> "v"`}},
		"inputs swapped": {func(s sample) { s.gemm.SetInputs(s.weight, s.x) },
			[]string{`~ node "gemm" (Gemm): input 0: "x" -> "w"`, `~ node "gemm" (Gemm): input 1: "w" -> "x"`}},
		"operator in a subgraph": {func(s sample) { s.neg.Op = "Abs" },
			[]string{`~ the If node that gives "y" > then_branch > the Neg node that gives "negated": operator: Neg -> Abs`}},
		"node removed": {func(s sample) { s.neg.SetInput(0, s.gemm.Output(0)); s.relu.Remove() }, []string{
			`- the Relu node that gives "active"`,
			`~ the If node that gives "y" > then_branch > the Neg node that gives "negated": input 0: "active" from Relu -> "dense" from Gemm gemm`,
		}},
		"additions": {func(s sample) {
			s.Graph.AddOutput(s.Graph.Add("Exp", "e", []*ir.Value{s.Graph.Constant("c", ir.Scalar(1.0))}))
			s.Functions = append(s.Functions, &ir.Function{Domain: "local", Name: "F", Body: ir.NewGraph("")})
		}, []string{`+ the Exp node that gives "e"`, `+ output "e"`, `+ weight "c"`, `+ function "local:F"`}},
	} {
		edited := newSample()
		c.edit(edited)
		if difference := cmp.Diff(c.want, lines(t, newSample().Model, edited.Model)); difference != "" {
			t.Errorf("%s (-want +got):\n%s", name, difference)
		}
	}
}

func TestOrderCountsOnlyOutsideONNX(t *testing.T) {
	a, b := newSample(), newSample()
	b.Graph.Append(b.gemm)
	if got := lines(t, a.Model, b.Model); got != nil {
		t.Errorf("got %q", got)
	}
	a.Opsets.Set("pipeline.caffe", 1)
	b.Opsets.Set("pipeline.caffe", 1)
	if got := lines(t, a.Model, b.Model); len(got) != 1 || !strings.HasSuffix(got[0], `place: after node "gemm" (Gemm) -> before it`) {
		t.Errorf("got %q", got)
	}
}

func TestLongAttributesShowWhereTheyDiffer(t *testing.T) {
	a, b, long := newSample(), newSample(), make([]int64, 1000)
	a.gemm.SetAttr(ir.IntsAttr("table", long...))
	b.gemm.SetAttr(ir.IntsAttr("table", slices.Replace(slices.Clone(long), 700, 701, 42)...))
	if got := lines(t, a.Model, b.Model); len(got) != 1 || len(got[0]) > 200 || !strings.Contains(got[0], " 0 42 0 ") {
		t.Errorf("got %q", got)
	}
}

func TestValues(t *testing.T) {
	nan, large := float32(math.NaN()), make([]float32, 3*chunkElements+5)
	changed := slices.Clone(large)
	changed[1], changed[len(large)-1] = 0.25, -3
	raw := func(elem ir.DataType, data ...byte) *ir.Tensor {
		return &ir.Tensor{Elem: elem, Dims: []int64{2}, Raw: data}
	}
	words := func(second string) *ir.Tensor {
		return &ir.Tensor{Elem: ir.String, Dims: []int64{2}, Strings: [][]byte{nil, []byte(second)}}
	}
	for _, c := range []struct {
		a, b *ir.Tensor
		want string
	}{
		{ir.Vector(nan, 1), ir.Vector(nan, 1), ""},
		{ir.Vector(large...), ir.Vector(changed...), "values: 2 of 196613 differ, largest error 3"},
		{ir.Vector(nan, 1, 2), ir.Vector[float32](0, 1, 2.5), "values: 2 of 3 differ, largest error 0.5, 1 not measured"},
		{ir.Vector(0.0), ir.Vector(math.Copysign(0, -1)), "values: 1 of 1 differ, largest error 0"},
		{ir.Vector[int64](1 << 60), ir.Vector[int64](1<<60 + 1), "values: 1 of 1 differ, largest error 0"},
		{ir.Vector[uint64](1 << 63), ir.Vector[uint64](1 << 62), "values: 1 of 1 differ, largest error 4.61e+18"},
		{ir.Vector[float32](1, 2.125), raw(ir.Float16, 0, 0x3c, 0, 0x40),
			"type: float32[2] -> float16[2]; values: 1 of 2 differ, largest error 0.125"},
		{ir.Vector[float32](1, 2), ir.Vector[float32](1), "type: float32[2] -> float32[1]"},
		{raw(ir.Float8E5M2, 1, 2), raw(ir.Float8E5M2, 1, 3), "values: 1 of 2 differ, 1 not measured"},
		{words("a"), words("b"), "values: 1 of 2 differ, 1 not measured"},
	} {
		a, b := newSample(), newSample()
		a.weight.Const, b.weight.Const = c.a, c.b
		if got := strings.ReplaceAll(strings.Join(lines(t, a.Model, b.Model), "; "), `~ weight "w": `, ""); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestTensorInAnAttribute(t *testing.T) {
	a, b := newSample(), newSample()
	a.gemm.SetAttr(ir.TensorAttr("value", ir.Vector[int32](1, 5)))
	b.gemm.SetAttr(ir.TensorAttr("value", ir.Vector[int32](1, 9)))
	want := []string{`~ node "gemm" (Gemm): attribute value, values: 1 of 2 differ, largest error 4`}
	if got := lines(t, a.Model, b.Model); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

package weights

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pipeline/pipeline/core/transform/transformtest"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

type tensors = map[string]*ir.Tensor

func file(all tensors) *ir.Model {
	m := ir.NewWeights()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		m.AddWeight(name, all[name])
	}
	return m
}

// network has a weight in each kind of place, and the name "inner" in both branches of an If.
func network() *ir.Model {
	m := file(tensors{"kernel": ir.Vector[float32](1, 2), "bias": ir.Vector[float32](3)})
	g := m.Graph
	g.Add("Constant", "constant", nil, ir.TensorAttr("value", ir.Vector[float32](4)))
	var branches []*ir.Attribute
	for i, name := range []string{"then_branch", "else_branch"} {
		branch := g.NewSubgraph(name)
		branch.Constant("", ir.Vector(float32(5+i))).SetName("inner")
		branches = append(branches, ir.GraphAttr(name, branch))
	}
	g.Add("If", "chosen", nil, branches...)
	return m
}

func TestWeightsAreReplacedWhereverTheyAre(t *testing.T) {
	env, m := transformtest.Env(t), network()
	source := file(tensors{
		"kernel": ir.Vector[float32](10, 20), "constant": ir.Vector[float32](40), "inner#2": ir.Vector[float32](60),
		"extra": ir.Scalar(true),
	})
	if err := Apply(env, m, source, Options{AllowUnused: true}); err != nil {
		t.Fatal(err)
	}
	got := map[string][]float32{}
	for _, w := range ir.FromProto(m.Proto()).Weights() {
		got[w.Name], _ = ir.Read[float32](env.Store, w.Tensor)
	}
	want := map[string][]float32{"kernel": {10, 20}, "bias": {3}, "constant": {40}, "inner": {5}, "inner#2": {60}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestALargeWeightStaysOnDisk(t *testing.T) {
	large := func(path, hint string) *ir.Model {
		return file(tensors{"w": {Elem: ir.Uint8, Dims: []int64{4096}, Ref: &ir.Ref{Path: path, Length: 4096, Hint: hint}}})
	}
	m := large("/old", "the model's")
	if err := Apply(transformtest.Env(t), m, large("/new", "the file's"), Options{}); err != nil {
		t.Fatal(err)
	}
	if ref := m.Weights()[0].Ref; ref.Path != "/new" || ref.Hint != "the model's" {
		t.Errorf("got %+v", ref)
	}
}

func TestEveryFaultIsListed(t *testing.T) {
	stray := tensors{"kernal": ir.Vector[float32](1, 2)}
	for _, c := range []struct {
		model   *ir.Model
		source  tensors
		options Options
		want    []string
	}{
		{network(), tensors{"bias": ir.Vector(3.0), "kernel": ir.NewTensor([]int64{2, 1}, []float32{1, 2}), "z": ir.Scalar(true)}, Options{},
			[]string{"weights.type save it as float32", "weights.shape ", "weights.unused set allow_unused to pass over such names"}},
		{network(), tensors{"bias": {Elem: ir.Float32, Dims: []int64{1}}}, Options{}, []string{"weights.malformed "}},
		{network(), stray, Options{}, []string{`weights.unused did you mean "kernel"?`}},
		{network(), stray, Options{AllowUnused: true}, []string{"weights.none "}},
		{network(), nil, Options{}, []string{"weights.none "}},
		{file(nil), stray, Options{}, []string{"weights.none decode it with its weights"}},
	} {
		var got []string
		for _, d := range diag.From(Apply(transformtest.Env(t), c.model, file(c.source), c.options), "") {
			got = append(got, d.Code+" "+d.Hint)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Error(diff)
		}
	}
}

package transform_test

import (
	"slices"
	"testing"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/ir"
)

func listing(g *ir.Graph) (lines []string) {
	for n := range g.Nodes() {
		lines = append(lines, n.Output(0).Name()+"="+n.Op+"("+n.Input(0).Name()+")")
	}
	return lines
}

func TestReplace(t *testing.T) {
	for name, test := range map[string]struct {
		old, with string
		want      []string
	}{
		"an inner value":          {"a", "x", []string{"b=Abs(x)", "y=Neg(b)"}},
		"an output":               {"y", "b", []string{"a=Relu(x)", "y=Abs(a)"}},
		"an output, by the input": {"y", "x", []string{"y=Identity(x)"}},
	} {
		g := ir.NewGraph("g")
		values := map[string]*ir.Value{"x": g.NewValue("x")}
		values["a"] = g.Add("Relu", "a", []*ir.Value{values["x"]})
		values["b"] = g.Add("Abs", "b", []*ir.Value{values["a"]})
		values["y"] = g.Add("Neg", "y", []*ir.Value{values["b"]})
		g.SetInputs(values["x"])
		g.SetOutputs(values["y"])

		transform.Replace(values[test.old], values[test.with])
		transform.RemoveDead(g)
		if got := listing(g); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestRemoveDeadKeepsWhatSubgraphsRead(t *testing.T) {
	g := ir.NewGraph("g")
	x, read, unread := g.NewValue("x"), g.Constant("read", ir.Scalar[int64](1)), g.Constant("unread", ir.Scalar[int64](2))
	g.SetInputs(x, unread)
	body := g.NewSubgraph("body")
	body.Add("Neg", "dead", []*ir.Value{g.Add("Abs", "feeds_dead", []*ir.Value{unread})})
	body.SetOutputs(body.Add("Neg", "live", []*ir.Value{read}))
	g.SetOutputs(g.Add("If", "y", []*ir.Value{x}, ir.GraphAttr("then_branch", body)))

	if removed := transform.RemoveDead(g); removed != 2 || transform.CountNodes(g) != 2 {
		t.Errorf("removed %d nodes and left %d, want 2 and 2", removed, transform.CountNodes(g))
	}
	if !slices.Equal(g.Inputs(), []*ir.Value{x}) || !slices.Equal(g.Initializers(), []*ir.Value{read}) {
		t.Errorf("left %d inputs and %d initializers, want only x and read", len(g.Inputs()), len(g.Initializers()))
	}
}

func TestInts(t *testing.T) {
	g := ir.NewGraph("g")
	env := transform.Env{Store: ir.NewStore(t.Context(), t.TempDir(), nil)}
	for v, want := range map[*ir.Value][]int64{
		g.Constant("narrow", ir.Vector[int32](-1, 2)):                                 {-1, 2},
		g.Add("Constant", "list", nil, ir.IntsAttr("value_ints", 3, 4)):               {3, 4},
		g.Add("Constant", "tensor", nil, ir.TensorAttr("value", ir.Scalar[int64](5))): {5},
		g.Constant("floats", ir.Vector[float32](1)):                                   nil,
		g.NewValue("fed"): nil,
		nil:               nil,
	} {
		if got, ok := env.Ints(v); ok != (want != nil) || !slices.Equal(got, want) {
			t.Errorf("%q: got %v, %v; want %v", v.Name(), got, ok, want)
		}
	}
}

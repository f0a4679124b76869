package extract_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/core/transform/extract"
	"github.com/pipeline/pipeline/core/transform/transformtest"
	"github.com/pipeline/pipeline/sdk/ir"
)

// sample returns a model that, like most files, does not declare its inner values.
func sample(t *testing.T) *ir.Model {
	m := transformtest.Model(t, `input x float32[2,6]; input z float32[2,3]
		a = Mul(x, w); left, right = Split(a) axis=1; b = Sub(left, right)
		c = If(yes) then_branch={inner = Neg(z); output inner} else_branch={other = Abs(b); output other}
		y = Add(b, c); output y`,
		transformtest.Tensors{"w": transformtest.Noise(1, 6), "yes": ir.Scalar(true)})
	for v := range m.Graph.Values() {
		if v.Producer() != nil && !v.IsOutput() {
			v.Type = nil
		}
	}
	return m
}

func TestCuts(t *testing.T) {
	for name, test := range map[string]struct {
		inputs, outputs string
		want            string // inputs, initializers and outputs
		nodes           int
	}{
		"a head":                  {"", "right a", "x; w; right a", 2},
		"a tail":                  {"b z", "", "b z; yes; y", 4},
		"a middle":                {"a", "b", "a; ; b", 2},
		"one output of a node":    {"x left", "b", "x left; w; b", 3},
		"a weight":                {"w x", "a", "w x; ; a", 1},
		"what a subgraph reads":   {"", "c", "x z; w yes; c", 6},
		"an input that is unused": {"a z", "b", "a z; ; b", 2},
	} {
		t.Run(name, func(t *testing.T) {
			env, whole, m := transformtest.Env(t), sample(t), sample(t)
			o := extract.Options{Inputs: strings.Fields(test.inputs), Outputs: strings.Fields(test.outputs)}
			if err := extract.Apply(env, m, o); err != nil {
				t.Fatal(err)
			}
			m = transformtest.Reread(t, env, m)
			g := m.Graph
			got := transformtest.Names(g.Inputs()) + "; " + transformtest.Names(g.Initializers()) + "; " + transformtest.Names(g.Outputs())
			if got != test.want || transform.CountNodes(g) != test.nodes {
				t.Errorf("got %q with %d nodes, want %q with %d", got, transform.CountNodes(g), test.want, test.nodes)
			}

			original := transformtest.Tensors{"x": transformtest.Noise(2, 2, 6), "z": transformtest.Noise(3, 2, 3)}
			cut := transformtest.Tensors{}
			for _, v := range g.Inputs() {
				dims, _ := v.Type.Dims()
				cut[v.Name()] = ir.NewTensor(dims, transformtest.Run(t, env, whole, original, v.Name()))
			}
			for _, v := range g.Outputs() {
				want := transformtest.Run(t, env, whole, original, v.Name())
				if !v.Type.Ranked() || !slices.Equal(transformtest.Run(t, env, m, cut, v.Name()), want) {
					t.Errorf("%q, of type %v, is not what it was", v.Name(), v.Type)
				}
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	for want, o := range map[string]extract.Options{
		`did you mean "right"?`:        {Outputs: []string{"rigth"}},
		`"inner", which is no value`:   {Outputs: []string{"inner"}},
		`names "a" twice`:              {Inputs: []string{"a", "a"}},
		`also depend on the input "z"`: {Inputs: []string{"b"}},
		`also depend on the input "x"`: {Inputs: []string{"left"}, Outputs: []string{"b"}},
	} {
		if err := extract.Apply(transformtest.Env(t), sample(t), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOnlyCalledFunctionsStay(t *testing.T) {
	m := transformtest.Model(t, "input x float32[2]; a = Neg(x); y = Abs(a); output y", nil)
	for _, names := range [][2]string{{"Unused", "Relu"}, {"Inner", "Relu"}, {"Outer", "Inner"}} {
		body := transformtest.Model(t, "input p float32[2]; q = Relu(p); output q", nil)
		if call := body.Graph.Outputs()[0].Producer(); names[1] != call.Op {
			call.Op, call.Domain = names[1], "local"
		}
		m.Functions = append(m.Functions, &ir.Function{Name: names[0], Domain: "local", Body: body.Graph, Opsets: body.Opsets})
	}
	first := slices.Collect(m.Graph.Nodes())[0]
	first.Op, first.Domain = "Outer", "local"
	if err := extract.Apply(transformtest.Env(t), m, extract.Options{Outputs: []string{"a"}}); err != nil {
		t.Fatal(err)
	}
	if len(m.Functions) != 2 || m.Functions[0].Name != "Inner" {
		t.Errorf("%d functions are left, want Inner and Outer", len(m.Functions))
	}
}

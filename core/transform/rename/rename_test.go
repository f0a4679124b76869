package rename_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/transform/rename"
	"github.com/pipeline/pipeline/core/transform/transformtest"
	"github.com/pipeline/pipeline/sdk/ir"
)

type names = map[string]string

func sample(t *testing.T) *ir.Model {
	return transformtest.Model(t, `input x float32[2]; input z float32[2]; a = Sub(x, z)
		y = If(yes) then_branch={inner = Neg(a); both = Mul(inner, x); output both} else_branch={other = Abs(z); output other}
		output y; output z`, transformtest.Tensors{"yes": ir.Scalar(true)})
}

func TestRename(t *testing.T) {
	for name, test := range map[string]struct {
		options rename.Options
		want    names
	}{
		"plain":                   {rename.Options{Inputs: names{"x": "in"}, Outputs: names{"y": "out"}}, names{"x": "in", "y": "out"}},
		"a swap":                  {rename.Options{Inputs: names{"x": "z", "z": "x"}}, names{"x": "z", "z": "x"}},
		"an inner value's name":   {rename.Options{Outputs: names{"y": "a"}}, names{"y": "a", "a": "a_1"}},
		"a name from a subgraph":  {rename.Options{Inputs: names{"x": "inner"}}, names{"x": "inner"}},
		"the name that it has":    {rename.Options{Inputs: names{"x": "x"}}, names{"x": "x"}},
		"an input that is output": {rename.Options{Inputs: names{"z": "q"}, Outputs: names{"z": "q"}}, names{"z": "q"}},
	} {
		t.Run(name, func(t *testing.T) {
			env, m := transformtest.Env(t), sample(t)
			got, err := rename.Apply(env, m, test.options)
			if err != nil || !maps.Equal(got, test.want) {
				t.Fatalf("got %v, %v; want %v", got, err, test.want)
			}
			now := names{"x": "x", "y": "y", "z": "z"}
			maps.Copy(now, got)
			inputs := transformtest.Tensors{now["x"]: ir.Vector[float32](2, 3), now["z"]: ir.Vector[float32](7, 1)}
			if y := transformtest.Run(t, env, transformtest.Reread(t, env, m), inputs, now["y"]); !slices.Equal(y, []float32{10, -6}) {
				t.Errorf("got %v, want (z - x) * x", y)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	for want, o := range map[string]rename.Options{
		`no input "data"; its inputs are ["x" "z"]`: {Inputs: names{"data": "d"}},
		`no output "a"`:                 {Outputs: names{"a": "b"}},
		`"x" and "y" would both be`:     {Outputs: names{"y": "x"}},
		`is empty`:                      {Inputs: names{"x": ""}},
		`"z" is both an input and an o`: {Inputs: names{"z": "p"}, Outputs: names{"z": "q"}},
	} {
		if _, err := rename.Apply(transformtest.Env(t), sample(t), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

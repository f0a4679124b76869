package verify

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/npz"
	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// net builds a small model, in which values are referred to by name.
type net struct {
	*ir.Graph
	values map[string]*ir.Value
}

// input takes sizes as ints, and free dimensions as their names.
func (n net) input(name string, elem ir.DataType, dims ...any) {
	v := n.NewValue(name)
	v.Type = &ir.Type{Elem: elem}
	for _, d := range dims {
		if size, fixed := d.(int); fixed {
			v.Type.Shape = append(v.Type.Shape, ir.Fixed(int64(size)))
		} else {
			v.Type.Shape = append(v.Type.Shape, ir.Free(d.(string)))
		}
	}
	n.AddInput(v)
	n.values[name] = v
}

// node takes names of values, float32 scalars as float64s, tensors and attributes.
func (n net) node(name, op string, arguments ...any) {
	var inputs []*ir.Value
	var attributes []*ir.Attribute
	for _, argument := range arguments {
		switch a := argument.(type) {
		case string:
			inputs = append(inputs, n.values[a])
		case float64:
			inputs = append(inputs, n.Constant("constant", ir.Scalar(float32(a))))
		case *ir.Tensor:
			inputs = append(inputs, n.Constant("constant", a))
		case *ir.Attribute:
			attributes = append(attributes, a)
		}
	}
	n.values[name] = n.Add(op, name, inputs, attributes...)
}

func (n net) output(names ...string) {
	for _, name := range names {
		n.AddOutput(n.values[name])
	}
}

func step(stage string, build func(net)) Step {
	return Step{Stage: stage, Dialect: ir.Standard, Load: func() (*ir.Model, error) {
		n := net{ir.NewGraph("test"), map[string]*ir.Value{}}
		build(n)
		return &ir.Model{IRVersion: 8, Opsets: ir.Opsets{{Version: 17}, {Domain: ops.MLDomain, Version: 1}}, Graph: n.Graph}, nil
	}}
}

func (s Step) with(effect job.Effect) Step {
	s.Effect = effect
	return s
}

// pair is the history of a plain conversion.
func pair(baseline, written func(net)) []Step {
	return []Step{step("decode", baseline), step("encode", written)}
}

// unary is a model from x, of 3 by 5 floats, to y.
func unary(body func(net)) func(net) {
	return func(n net) {
		n.input("x", ir.Float32, 3, 5)
		body(n)
		n.output("y")
	}
}

func times(factor float64) func(net) { return unary(func(n net) { n.node("y", "Mul", "x", factor) }) }

// outcome is all that a verification said: each diagnostic as "code: text", on a line of its own.
type outcome struct {
	t      *testing.T
	passed bool
	text   string
	report *Report
}

func run(t *testing.T, steps []Step, options Options) outcome {
	t.Helper()
	store := ir.NewStore(t.Context(), t.TempDir(), nil)
	defer store.Close()
	report, err := Run(transform.Env{Context: t.Context(), Store: store, Log: hclog.NewNullLogger()}, steps, options)
	said := diag.From(err, "other")
	if err == nil {
		said = report.Remarks
	}
	o := outcome{t: t, passed: err == nil, report: report}
	for _, d := range said {
		o.text += d.Code + ": " + d.Error() + "\n"
	}
	return o
}

func (o outcome) passes(texts ...string) outcome { o.t.Helper(); return o.is(true, texts) }
func (o outcome) fails(texts ...string) outcome  { o.t.Helper(); return o.is(false, texts) }

func (o outcome) is(passed bool, texts []string) outcome {
	o.t.Helper()
	if o.passed != passed {
		o.t.Fatalf("passed is %v:\n%s", o.passed, o.text)
	}
	for _, text := range texts {
		if !strings.Contains(o.text, text) {
			o.t.Errorf("%q is missing from:\n%s", text, o.text)
		}
	}
	return o
}

func save(t *testing.T, name string, content arrays) string {
	t.Helper()
	f, err := os.Create(filepath.Join(t.TempDir(), name))
	if err == nil {
		defer f.Close()
		err = npz.Write(f, nil, content)
	}
	if err != nil {
		t.Fatal(err)
	}
	return f.Name()
}

package verify

import (
	"context"
	"slices"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// version is the model of one step.
type version struct {
	env   transform.Env
	step  int
	title string
	model *ir.Model

	// Set by start, after which the model does not change.
	session *interp.Session
	values  map[string]*ir.Value
	tails   map[string]tail // by output
	wanted  []string        // the outputs and their taps
}

func (m *version) String() string { return m.title }

// cut makes inputs of the named values that nodes compute, so that those nodes need not run.
func (m *version) cut(names []string) {
	g := m.model.Graph
	inner := slices.DeleteFunc(slices.Collect(g.Values()), func(v *ir.Value) bool {
		return v.Producer() == nil || !slices.Contains(names, v.Name())
	})
	if len(inner) == 0 {
		return
	}
	table, _ := ops.Infer(m.model, m.env.Store) // a value of unknown type takes any
	for _, v := range inner {
		name, input := v.Name(), g.NewValue(v.Name())
		v.SetName(input.Name())
		input.SetName(name)
		input.Type = table.Of(v).Type
		v.ReplaceUses(input)
		g.AddInput(input)
	}
}

func (m *version) start(outputs []string) (err error) {
	if m.session, err = interp.New(m.model, m.env.Store); err != nil {
		return m.cannotRun(err)
	}
	m.values = map[string]*ir.Value{}
	for v := range m.model.Graph.Values() {
		m.values[v.Name()] = v
	}
	m.tails = findTails(m.model.Graph, m.values, outputs)
	for _, output := range outputs {
		m.wanted = append(append(m.wanted, output), m.tails[output].taps...)
	}
	return nil
}

// lacks returns the first of the names that the model has no value for, or "".
func (m *version) lacks(names []string) string {
	for _, name := range names {
		if m.values[name] == nil {
			return name
		}
	}
	return ""
}

// fits is an error unless the model takes inputs of these shapes and has these outputs.
func (m *version) fits(inputs arrays, outputs []string) error {
	if name := m.lacks(outputs); name != "" {
		return diag.Errorf(codeMismatch, "%v has no value %q", m, name)
	}
	for _, name := range sortedKeys(inputs) {
		switch in := m.values[name]; {
		case in == nil:
			return diag.Errorf(codeMismatch, "the written model has the input %q, which %v lacks", name, m)
		case !allows(in.Type, inputs[name].Dims):
			return diag.Errorf(codeMismatch, "the written model takes %q as %v, and %v as %v", name, inputs[name].Type(), m, in.Type)
		}
	}
	return nil
}

func allows(t *ir.Type, dims []int64) bool {
	return !t.Ranked() || slices.EqualFunc(t.Shape, dims, func(d ir.Dim, size int64) bool { return !d.Known() || d.Size == size })
}

func (m *version) checkRunnable() error { return m.cannotRun(m.session.Check(m.wanted...)) }

// run computes values. Each input is converted to the type that this model takes it in.
func (m *version) run(inputs arrays, wanted ...string) (arrays, error) {
	fed := arrays{}
	for _, in := range m.session.Inputs() {
		t := inputs[in.Name()]
		if t == nil {
			continue
		}
		if in.Type != nil && in.Type.Elem != ir.Undefined {
			var err error
			if t, err = cast(m.env, t, in.Type.Elem); err != nil {
				return nil, err
			}
		}
		fed[in.Name()] = t
	}
	results, err := m.session.Run(m.env.Context, fed, slices.Compact(slices.Sorted(slices.Values(wanted)))...)
	return results, m.cannotRun(err)
}

// cannotRun says in which model the interpreter's errors lie, and that nothing was verified.
func (m *version) cannotRun(err error) error {
	if cause := context.Cause(m.env.Context); err == nil || cause != nil {
		return cause
	}
	summary := diag.Errorf(codeCannotRun, "nothing was verified, because %v cannot be run", m)
	return append(diag.List{summary}, diag.From(err, interp.CodeFailed)...)
}

// cast converts a tensor's elements as ONNX's Cast does.
func cast(env transform.Env, t *ir.Tensor, to ir.DataType) (*ir.Tensor, error) {
	if t.Elem == to {
		return t, nil
	}
	g := ir.NewGraph("")
	node := g.Add("Cast", "to", []*ir.Value{g.NewValue("from")}, ir.IntAttr("to", int64(to))).Producer()
	results, err := interp.EvalNode(env.Context, env.Store, node, ir.Opsets{{Version: 21}}, []*ir.Tensor{t})
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

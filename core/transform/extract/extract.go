// Package extract owns cutting out the part of a model between some of its values.
package extract

import (
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/internal/calls"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
	"github.com/pipeline/pipeline/sdk/option"
)

// Options are those of the extract stage.
type Options struct {
	Inputs  option.List[string] `json:"inputs" doc:"The values that become the inputs. By default, the model's own that are still needed."`
	Outputs option.List[string] `json:"outputs" doc:"The values that become the outputs. By default, the model's own."`
}

// Apply leaves only the nodes that compute the outputs from the inputs.
func Apply(env transform.Env, m *ir.Model, o Options) error {
	g := m.Graph
	inputs, badInputs := find(g, "inputs", o.Inputs)
	outputs, badOutputs := find(g, "outputs", o.Outputs)
	if faults := slices.Concat(badInputs, badOutputs); faults.Fails() {
		return faults
	}
	if err := declare(env, m, slices.Concat(inputs, outputs)).Err(); err != nil {
		return err
	}
	if len(outputs) > 0 {
		g.SetOutputs(outputs...)
	}
	detach(g, inputs)
	removed := transform.RemoveDead(g)
	if err := setInputs(env, g, inputs).Err(); err != nil {
		return err
	}
	if len(m.Training) > 0 {
		env.Log.Warn("the training graphs are left out")
	}
	m.Training, m.Functions = nil, calledFunctions(m)
	env.Log.Info("extracted", "nodes", transform.CountNodes(g), "removed", removed)
	return nil
}

// find returns the main graph's values of the given names.
func find(g *ir.Graph, role string, names []string) (found []*ir.Value, faults diag.List) {
	byName := map[string]*ir.Value{}
	var known []string
	for v := range g.Values() {
		byName[v.Name()], known = v, append(known, v.Name())
	}
	for i, name := range names {
		switch v := byName[name]; {
		case v == nil:
			faults = append(faults, diag.Errorf("extract.unknown-value", "%s names %q, which is no value of the main graph", role, name).
				WithHint(hint(g, name, known)))
		case slices.Contains(names[:i], name):
			faults = append(faults, diag.Errorf("extract.repeated-value", "%s names %q twice", role, name))
		default:
			found = append(found, v)
		}
	}
	return found, faults
}

func hint(g *ir.Graph, name string, known []string) string {
	for n := range g.Nodes() {
		if n.Name == name && n.Output(0) != nil {
			return fmt.Sprintf("that is a node, which gives %q", n.Output(0).Name())
		}
	}
	return diag.Suggest(name, known)
}

// declare gives the values at the cut the types that an input or an output must have.
func declare(env transform.Env, m *ir.Model, cut []*ir.Value) (faults diag.List) {
	declared := map[*ir.Value]*ir.Type{}
	for g := range m.Graph.Graphs() {
		for v := range g.Values() {
			declared[v] = v.Type
		}
	}
	types, _ := ops.Infer(m, env.Store) // a node that cannot run may be what is being cut away
	types.Annotate()
	for _, v := range cut {
		if v.Const != nil {
			v.Type = v.Const.Type()
		}
		if v.Type == nil || v.Type.Kind == ir.KindTensor && !v.Type.Ranked() {
			faults = append(faults, diag.Errorf("extract.unknown-type", "the type or rank of %q cannot be inferred", v.Name()).
				WithHint("ONNX needs them for an input or an output; fix the input sizes with the shapes stage, or cut elsewhere"))
		}
		delete(declared, v)
	}
	for v, t := range declared {
		v.Type = t
	}
	return faults
}

// detach takes from the new inputs whatever gave them their values.
func detach(g *ir.Graph, inputs []*ir.Value) {
	for _, v := range inputs {
		if v.Producer() != nil {
			// The node may have other outputs that are still needed.
			transform.SwapOutput(v, g.NewValue(v.Name()+"_unused"))
		}
	}
	g.RemoveInitializers(func(v *ir.Value) bool { return slices.Contains(inputs, v) })
}

func setInputs(env transform.Env, g *ir.Graph, named []*ir.Value) (faults diag.List) {
	inputs := slices.Clone(named)
	for _, v := range g.Inputs() {
		switch {
		case !v.IsUsed() || slices.Contains(named, v):
		case len(named) == 0 || v.IsInitializer():
			inputs = append(inputs, v)
		default:
			faults = append(faults, diag.Errorf("extract.missing-input", "the outputs also depend on the input %q", v.Name()).
				WithHint("add it to inputs, or a value on each path from it"))
		}
	}
	for _, v := range named {
		if !v.IsUsed() {
			env.Log.Warn("no output depends on an input", "name", v.Name())
		}
	}
	g.SetInputs(inputs...)
	return faults
}

// calledFunctions returns the functions that the main graph calls, directly or not.
func calledFunctions(m *ir.Model) []*ir.Function {
	functions, called := calls.NewIndex(m.Functions), map[*ir.Function]bool{}
	for pending := []*ir.Graph{m.Graph}; len(pending) > 0; pending = pending[1:] {
		for g := range pending[0].Graphs() {
			for n := range g.Nodes() {
				if f := functions.Callee(n); f != nil && !called[f] {
					pending, called[f] = append(pending, f.Body), true
				}
			}
		}
	}
	return slices.DeleteFunc(m.Functions, func(f *ir.Function) bool { return !called[f] })
}

// Package float16 owns the conversion of a model's weights and arithmetic from float32 to float16.
//
// It converts every constant, which also measures it (constant.go); judges which values float16
// could not hold (range.go); chooses a precision for each input of each node (plan.go); and then
// retypes values and puts a Cast wherever the two differ (rewrite.go).
package float16

import (
	"maps"
	"slices"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
	"github.com/pipeline/pipeline/sdk/option"
)

// Tolerance is the error, relative to an output's largest magnitude, that the conversion may add.
const Tolerance = 0.05

// firstOpset is the first in which Cast names its type by number.
const firstOpset = 6

// Options are those of the float16 stage.
type Options struct {
	KeepIO bool                `json:"keep_io" default:"true" doc:"Leave the model's inputs and outputs as float32."`
	Keep   option.List[string] `json:"keep" doc:"Operators, or names of nodes, that stay float32."`
}

// Apply converts the model in place.
func Apply(env transform.Env, m *ir.Model, o Options) error {
	if err := blockers(m, o).Err(); err != nil {
		return err
	}
	// One body may serve calls that need different precisions.
	if err := transform.InlineFunctions(m); err != nil {
		return err
	}
	types, faults := ops.Infer(m, env.Store)
	if faults.Fails() {
		return faults
	}
	constants, err := convertConstants(env, m.Graph)
	if err != nil {
		return err
	}
	p := newPlan(m, types, constants, o)
	casts := rewrite(m.Graph, p)
	// A float16 weight that is also an input crashes the optimiser of ONNX Runtime 1.24.
	if inputs := slices.DeleteFunc(slices.Clone(m.Graph.Inputs()), func(v *ir.Value) bool {
		return v.Const != nil && p.half[v]
	}); len(inputs) < len(m.Graph.Inputs()) {
		m.Graph.SetInputs(inputs...)
		transform.AllowInitializers(m)
	}
	if casts > 0 && m.Opsets.Version("") == 0 {
		m.Opsets.Set("", firstOpset+1) // the oldest that runtimes support
	}
	env.Log.Info("converted to float16", "nodes", p.converted, "casts", casts)
	for _, why := range slices.Sorted(maps.Keys(p.kept)) {
		env.Log.Info("left as float32", "nodes", len(p.kept[why]), "reason", string(why), "first", p.kept[why][0].String())
	}
	for _, v := range slices.Concat(m.Graph.Inputs(), m.Graph.Outputs()) {
		if !o.KeepIO && v.Const == nil && isFloat32(v.Type) {
			env.Log.Warn("an input or output stays float32, since float16 may not hold it", "name", v.Name())
		}
	}
	return nil
}

func blockers(m *ir.Model, o Options) (found diag.List) {
	if opset := m.Opsets.Version(""); opset > 0 && opset < firstOpset {
		found = append(found, diag.Errorf("float16.opset", "the model is at opset %d, and float16 needs %d or later", opset, firstOpset))
	}
	if len(m.Training) > 0 {
		found = append(found, diag.Errorf("float16.training", "the model has training graphs, which need its weights as they are").
			WithHint("the extract stage leaves them out"))
	}
	if len(o.Keep) == 0 {
		return found
	}
	var names []string
	for g := range m.Graph.Graphs() {
		for n := range g.Nodes() {
			names = append(names, n.Op, n.Name)
		}
	}
	for _, name := range o.Keep {
		// A standard operator that this model lacks is no mistake: one pipeline serves many models.
		if !slices.Contains(names, name) && ops.Versions("", name) == nil {
			found = append(found, diag.Errorf("float16.keep", "keep names %q, which is neither an operator nor a node", name).
				WithHint(diag.Suggest(name, names)))
		}
	}
	return found
}

func isFloat32(t *ir.Type) bool { return t != nil && t.Kind == ir.KindTensor && t.Elem == ir.Float32 }

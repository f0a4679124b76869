// Package shapes owns giving a model other input dimensions: it sets them, mends the constants
// that froze the old ones, and infers all other shapes again.
package shapes

import (
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
	"github.com/pipeline/pipeline/sdk/option"
)

// Options are the options of the shapes stage.
type Options struct {
	Inputs map[string]option.Shape `json:"inputs" doc:"The new shape of each input: {data: [N, 3, 512, 512]}. A name leaves a dimension free."`
	Batch  *option.Dim             `json:"batch" doc:"The new first dimension of the inputs: a size, or a name that leaves it free."`
}

// Apply sets the dimensions of the model's inputs, or lists every node that the old ones are baked into.
func Apply(env transform.Env, m *ir.Model, o Options) error {
	wanted, err := wantedShapes(m.Graph, o)
	if err != nil {
		return err
	}
	original := mapShapes(wanted, func(in input, axis int) ir.Dim { return in.old[axis] })
	if slices.ContainsFunc(wanted, input.leavesFixedSize) && slices.ContainsFunc(m.Functions, mayFreeze) {
		env.Log.Info("inlining the functions, since their constants may depend on the call", "functions", len(m.Functions))
		if err := transform.InlineFunctions(m); err != nil {
			return err
		}
	}
	// The batch goes first and alone, since a Reshape may move it in ways that it may not move other axes.
	batched := mapShapes(wanted, func(in input, axis int) ir.Dim {
		if axis == 0 {
			return in.shape[0]
		}
		return in.old[axis]
	})
	setShapes(original)
	table, faults := ops.Infer(m, env.Store)
	if faults.Fails() {
		return faults
	}
	mended := map[*ir.Node][]size{}
	for i, step := range [][]input{batched, wanted} {
		if !slices.ContainsFunc(step, input.differs) {
			continue
		}
		mender := newMender(env, m, table, step, i == 0)
		mender.targets = mended
		if mender.graph(m.Graph); mender.blockers != nil {
			return mender.blockers
		}
		table = mender.now
	}
	if err := tryOut(env, m, wanted); err != nil {
		return err
	}
	if len(mended) > 0 {
		transform.RemoveDead(m.Graph)
		transform.AllowInitializers(m)
	}
	table.Annotate()
	for _, v := range m.Graph.Outputs() {
		env.Log.Info("inferred an output", "name", v.Name(), "type", v.Type)
	}
	env.Log.Info("set the shapes", "inputs", len(wanted), "mended", len(mended))
	return nil
}

func mayFreeze(f *ir.Function) bool {
	for g := range f.Body.Graphs() {
		for n := range g.Nodes() {
			if n.Is("Reshape", "Resize", "Slice") {
				return true
			}
		}
	}
	return false
}

// tryOut lists the nodes that fail with the new shapes. A free dimension fits anything, so one that
// was fixed is tried at twice its old size too.
func tryOut(env transform.Env, m *ir.Model, wanted []input) error {
	trial := map[string]ir.Dim{}
	doubled := mapShapes(wanted, func(in input, axis int) ir.Dim {
		d := in.shape[axis]
		if _, tried := trial[d.Name]; !tried && !d.Known() && in.old[axis].Known() {
			trial[d.Name] = ir.Fixed(2 * in.old[axis].Size)
		}
		return d
	})
	doubled = mapShapes(doubled, func(in input, axis int) ir.Dim {
		if size, tried := trial[in.shape[axis].Name]; tried && !in.shape[axis].Known() {
			return size
		}
		return in.shape[axis]
	})
	defer setShapes(wanted)
	for _, attempt := range [][]input{wanted, doubled} {
		setShapes(attempt)
		if _, faults := ops.Infer(m, env.Store); faults != nil {
			for i, d := range faults {
				faults[i] = baked(d.Item, fmt.Sprintf("with %v, %s", attempt, d.Message))
			}
			return faults
		}
	}
	return nil
}

func baked(item, reason string) diag.Diagnostic {
	return diag.Errorf("shapes.baked", "the old size is baked into the model: %s", reason).About(item).
		WithHint("export the model again with the new size")
}

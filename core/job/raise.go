package job

import (
	"slices"

	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/core/transform/simplify"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// raise translates a model in standard operators to the target's dialect.
func (j *Job) raise(m *Model, target *host.Plugin, options Options) (*Model, error) {
	m, err := j.prepareRaise(m)
	if err != nil {
		return nil, err
	}
	return j.translate(call{plugin: target, method: pluginpb.Raise, model: m, options: options})
}

// prepareRaise gives Raise the model in its plainest form: a free batch is 1, all that is constant
// is folded, and each value has its shape. Weights that need no computing stay where they are.
func (j *Job) prepareRaise(m *Model) (*Model, error) {
	graph, err := j.Runnable(m)
	if err != nil {
		return nil, err
	}
	m, _, err = j.apply(graph, func(graph *ir.Model) (Effect, error) {
		j.fixBatch(graph.Graph)
		if err := simplify.ForTranslation(j.Env(), graph); err != nil {
			return Effect{}, err
		}
		table, faults := ops.Infer(graph, j.store)
		table.Annotate()
		return Effect{}, j.Report(faults...)
	})
	return m, err
}

func (j *Job) fixBatch(g *ir.Graph) {
	for _, v := range g.Inputs() {
		if v.Const != nil || !v.Type.Ranked() || len(v.Type.Shape) == 0 || v.Type.Shape[0].Known() {
			continue
		}
		fixed := *v.Type
		fixed.Shape = slices.Concat([]ir.Dim{ir.Fixed(1)}, v.Type.Shape[1:])
		j.Log().Info("a free batch becomes 1", "input", v.Name(), "was", v.Type)
		v.Type = &fixed
	}
}

package job

import (
	"errors"
	"slices"

	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

func (m *Model) isStandard() bool { return m.Dialect() == ir.Standard }

// Standard returns a model in standard ONNX operators, lowering it if need be. A model whose
// dialect has no Lower is returned as it is: its nodes are then ones of a custom domain.
func (j *Job) Standard(m *Model) (*Model, error) {
	if m.lowered != nil {
		m.options.markUsed()
		return m.lowered, nil
	}
	owner, err := j.ownerOf(m)
	if err != nil || owner == nil || m.isStandard() || !owner.Description.Has(pluginpb.Lower) {
		return m, err
	}
	unfit := j.check(m, true)
	if unfit != nil && slices.ContainsFunc(diag.From(unfit, ""), isError) {
		return nil, unfit
	}
	// Lower runs even on a model that is unfit, so that the refusal lists every blocker.
	m.options.markUsed()
	lowered, err := j.translate(call{plugin: owner, method: pluginpb.Lower, model: m, options: m.options.all()})
	if err = errors.Join(unfit, err); err != nil {
		return nil, err
	}
	m.lowered = lowered
	return lowered, nil
}

// Runnable returns the graph of a model in standard operators, once it is known to be fit to run.
// The graph is the caller's to change.
func (j *Job) Runnable(m *Model) (*ir.Model, error) {
	graph, err := j.runnable(m)
	if err != nil {
		return nil, err
	}
	return graph, j.warnIfTidied(m)
}

func (j *Job) runnable(m *Model) (*ir.Model, error) {
	m, err := j.Standard(m)
	if err != nil {
		return nil, err
	}
	if m, err = j.fit(m); err != nil {
		return nil, err
	}
	graph, err := m.Parse()
	if err != nil {
		return nil, err
	}
	if replaced := transform.ReplaceExperimental(graph, j.store); replaced > 0 {
		j.Log().Info("wrote experimental operators with standard ones", "nodes", replaced)
	}
	// With no outputs, every node would be taken for dead.
	if !m.isStandard() && graph.Graph.Len() > 0 && len(graph.Graph.Outputs()) == 0 {
		return nil, diag.Errorf("dialect.untranslatable", "this %s model is %s, so it cannot be run or optimised",
			m.Dialect(), j.nature(m, ir.Standard))
	}
	return graph, nil
}

// Examine is [Job.Runnable] for a stage that only looks. What it lowers reaches no output, so
// Lower's options do not count as used.
func (j *Job) Examine(m *Model) (*ir.Model, error) {
	if l := m.options; l != nil {
		defer func(used bool) { l.used = used }(l.used)
	}
	return j.runnable(m)
}

func (j *Job) translate(c call) (*Model, error) {
	result, err := j.must(c)
	if err != nil {
		return nil, err
	}
	m, err := j.adopt(result.GetModel())
	if err != nil {
		return nil, err
	}
	m.made = true
	return m, nil
}

// writable returns the model in a dialect that the writer takes. The options are the encode stage's.
func (j *Job) writable(m *Model, writer *host.Plugin, options Options) (*Model, error) {
	writes := writer.Description.GetWrites()
	switch {
	case len(writes) == 0 || slices.Contains(writes, sdk.AnyDialect) || slices.Contains(writes, m.Dialect()):
		return m, nil
	case slices.Contains(writes, ir.Standard):
		return j.Standard(m)
	}
	m, err := j.Standard(m)
	if err != nil {
		return nil, err
	}
	for _, dialect := range writes {
		target, err := j.engine.owner(j.ctx, dialect)
		if err != nil {
			return nil, err
		}
		if m.isStandard() && target != nil && target.Description.Has(pluginpb.Raise) {
			return j.raise(m, target, j.routeForEncode(options, target, pluginpb.Raise))
		}
	}
	return nil, j.untranslatable(m, writer)
}

// nature completes "this model is ...", for one that has no translation to a dialect.
func (j *Job) nature(m *Model, wanted string) string {
	if owner, _ := j.ownerOf(m); owner != nil && !m.isStandard() && owner.Description.GetDialect().GetDoc() != "" {
		return owner.Description.GetDialect().GetDoc()
	}
	return "in a dialect that has no translation to " + wanted
}

func (j *Job) untranslatable(m *Model, writer *host.Plugin) error {
	return diag.Errorf("dialect.untranslatable", "this %s model is %s, so it cannot be written as %s",
		m.Dialect(), j.nature(m, writer.Description.GetWrites()[0]), writer.Description.GetName())
}

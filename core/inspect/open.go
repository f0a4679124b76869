package inspect

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Open surveys a job's model. What cannot be lowered gets a warning, and no shapes.
func Open(j *job.Job) (*Survey, error) {
	own, err := j.Model().Parse()
	if err != nil {
		return nil, err
	}
	if j.Model().Dialect() == ir.Standard {
		return newSurvey(own, own, nil), nil
	}
	standard, err := lower(j)
	if err == nil {
		return newSurvey(own, standard, nil), nil
	}
	blockers := slices.DeleteFunc(slices.Clone(diag.From(err, "")), func(d diag.Diagnostic) bool { return !d.Fails() })
	skipped := blocked(own.Graph, blockers)
	if len(skipped) > 0 && len(skipped) < own.Graph.Len() && cut(j, blockers) == nil {
		standard, _ = lower(j) // the first refusal is the one to explain
	}
	if err := context.Cause(j.Context()); err != nil {
		return nil, err
	}
	scope := "shapes and counts stop here"
	if standard == nil {
		scope = "shapes and multiply-adds are not known"
	}
	first, result := blockers[0], j.Result() // validation may have warned of it already
	result.Diagnostics = slices.DeleteFunc(result.Diagnostics, func(d diag.Diagnostic) bool {
		return d.Place == first.Place && d.Code == first.Code
	})
	return newSurvey(own, standard, skipped), j.Report(
		diag.Warningf("inspect.no-shapes", "%s: %s", scope, first.Message).At(first.Place).WithHint(first.Hint))
}

// lower returns the job's model in standard operators, or nil if its dialect has no such form.
func lower(j *job.Job) (*ir.Model, error) {
	lowered, err := j.Standard(j.Model())
	if err != nil || lowered == j.Model() {
		return nil, err
	}
	return lowered.Parse()
}

// blocked returns the nodes that faults are about, and all that depend on them.
func blocked(g *ir.Graph, faults diag.List) map[*ir.Node]bool {
	names := map[string]bool{}
	for _, d := range faults {
		_, quoted, _ := strings.Cut(d.Item, " ") // layer "conv1"
		if name, err := strconv.Unquote(quoted); err == nil {
			names[name] = true
		}
	}
	nodes := map[*ir.Node]bool{}
	for n := range g.Nodes() {
		if names[n.Name] || slices.ContainsFunc(n.Inputs(), func(v *ir.Value) bool { return nodes[v.Producer()] }) {
			nodes[n] = true
		}
	}
	return nodes
}

// cut takes the blocked nodes out of the job's model, so that the rest can be lowered.
func cut(j *job.Job, faults diag.List) error {
	return j.Edit(func(m *ir.Model) (job.Effect, error) {
		for n := range blocked(m.Graph, faults) {
			n.Remove()
		}
		m.Graph.SetOutputs(slices.DeleteFunc(slices.Clone(m.Graph.Outputs()), func(v *ir.Value) bool { return !v.IsDefined() })...)
		m.Graph.RemoveInitializers(func(v *ir.Value) bool { return !v.IsUsed() })
		return job.Effect{}, nil
	})
}

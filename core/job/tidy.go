package job

import (
	"slices"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// fit returns a model that is fit to run. That is m, or a tidied copy if m came as a file whose only
// faults lie in what it declares, and no validate stage asked about it.
func (j *Job) fit(m *Model) (*Model, error) {
	if m.tidied != nil && !m.verdict.demanded {
		return m.tidied, nil
	}
	err := j.check(m, true)
	faults := m.verdict.faults
	if err == nil || !m.verdict.known || m.verdict.demanded || m.made || !m.isStandard() || slices.ContainsFunc(faults, isError) {
		return m, err
	}
	graph, err := m.Parse()
	if err != nil {
		return nil, err
	}
	tidied, _, err := j.apply(graph, func(graph *ir.Model) (Effect, error) {
		transform.Tidy(graph, j.store)
		return Effect{}, nil
	})
	if err != nil {
		return nil, err
	}
	j.undeclared = j.undeclared || slices.ContainsFunc(faults, isUndeclared)
	if err := j.check(tidied, true); err != nil {
		return nil, err
	}
	m.tidied = tidied
	return tidied, nil
}

// warnIfTidied tells the user that what becomes of a model starts from its tidied copy.
func (j *Job) warnIfTidied(m *Model) error {
	if m.tidied == nil {
		return nil
	}
	return j.Report(diag.Warningf("onnx.untidy", "its declarations are incomplete or stale, and were mended where possible: %s",
		m.verdict.faults[0].WithHint("")).WithHint("`pipeline validate` lists every fault"))
}

func isError(d diag.Diagnostic) bool { return d.Severity == diag.Error }

func isUndeclared(d diag.Diagnostic) bool { return d.Code == ops.CodeUndeclared }

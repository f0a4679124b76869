package verify

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// history is the steps from the last one that was meant to change results to the written file.
// Their values all go by the names that they have in the written file.
type history struct {
	env     transform.Env
	steps   []Step
	earlier []Step // before those; only their renamings matter
	outputs []string
	written *version
	opened  map[int]*version
}

func newHistory(env transform.Env, steps []Step) (*history, error) {
	start := 0
	for i, step := range steps {
		if step.Effect.Changed {
			start = i
		}
	}
	h := &history{env: env, steps: steps[start:], earlier: steps[:start], opened: map[int]*version{}}
	var err error
	if h.written, err = h.load(len(h.steps) - 1); err != nil {
		return nil, err
	}
	// The outputs are not the written model's own, since it may have lost one.
	candidates := h.candidates()
	last, err := h.load(candidates[len(candidates)-1])
	if err != nil {
		return nil, err
	}
	for _, output := range last.model.Graph.Outputs() {
		if !slices.Contains(h.outputs, output.Name()) {
			h.outputs = append(h.outputs, output.Name())
		}
	}
	if len(h.outputs) == 0 {
		return nil, diag.Errorf(codeInconclusive, "inconclusive: the model has no outputs to compare")
	}
	for _, m := range []*version{h.written, last} {
		if err := h.prepare(m); err != nil {
			return nil, err
		}
	}
	if lost := h.written.lacks(h.outputs); lost != "" {
		return nil, diag.Errorf(codeMismatch, "the written model has no value %q, which is an output of %v", lost, last)
	}
	return h, h.written.checkRunnable()
}

// candidates returns the steps that may be the baseline, the best first. The first step cannot if
// a later stage set another input size, or cut the model at a value that the first lacks.
func (h *history) candidates() []int {
	candidates := []int{0}
	for i := 1; i < len(h.steps); i++ {
		if h.steps[i].Effect.Interface {
			candidates = append(candidates, i-1, i)
		}
	}
	return slices.Compact(candidates)
}

// open returns a step's model, ready to run on the written model's inputs.
func (h *history) open(step int) (*version, error) {
	if m := h.opened[step]; m != nil {
		return m, nil
	}
	m, err := h.load(step)
	if err != nil {
		return nil, err
	}
	return m, h.prepare(m)
}

func (h *history) prepare(m *version) error {
	if h.recutAfter(m.step) {
		m.cut(h.inputNames())
	}
	if err := m.start(h.outputs); err != nil {
		return err
	}
	h.opened[m.step] = m
	return nil
}

func (h *history) recutAfter(step int) bool {
	return slices.ContainsFunc(h.steps[step+1:], func(s Step) bool { return s.Effect.Interface })
}

func (h *history) inputNames() []string {
	var names []string
	for _, in := range h.written.session.Inputs() {
		names = append(names, in.Name())
	}
	return names
}

// load returns a copy of a step's model, with the names that later stages gave its values.
func (h *history) load(step int) (*version, error) {
	model, err := h.steps[step].Load()
	if err != nil {
		return nil, err
	}
	unzip(model)
	for _, later := range h.steps[step+1:] {
		rename(model.Graph, later.Effect.Renamed)
	}
	m := &version{env: h.env, step: step, model: model, title: fmt.Sprintf("the model after %s", h.steps[step].Stage)}
	switch {
	case step == len(h.steps)-1:
		m.title = "the written model"
	case step == 0 && len(h.earlier) == 0:
		m.title = "the model as first decoded"
	}
	return m, nil
}

// unzip makes each ZipMap give its table of scores as it is, since the interpreter has no maps.
func unzip(m *ir.Model) {
	for n := range m.Graph.Nodes() {
		if n.Domain == ops.MLDomain && n.Op == "ZipMap" {
			n.Domain, n.Op, n.Attributes, n.Output(0).Type = "", "Identity", nil, nil
			m.Opsets.Set("", cmp.Or(m.Opsets.Version(""), ops.Latest("")))
		}
	}
}

// rename gives values new names all at once. A value that held such a name, and that a stage in
// between must have removed, makes way.
func rename(g *ir.Graph, renamed map[string]string) {
	taken := map[string]bool{}
	for _, name := range renamed {
		taken[name] = true
	}
	for v := range g.Values() {
		if name, ok := renamed[v.Name()]; ok {
			v.SetName(name)
		} else if taken[v.Name()] {
			v.SetName(g.NewValue(v.Name()).Name())
		}
	}
}

// finalName returns the name in the written file of a value that the user knows by its first name.
func (h *history) finalName(name string) string {
	return follow(name, slices.Concat(h.earlier, h.steps))
}

// follow returns the name that a value has after some steps.
func follow(name string, steps []Step) string {
	for _, step := range steps {
		if next, ok := step.Effect.Renamed[name]; ok {
			name = next
		}
	}
	return name
}

func (h *history) defaultTolerance() float64 {
	tolerance := baseTolerance
	for _, output := range h.written.model.Graph.Outputs() {
		if output.Type != nil && output.Type.Elem.IsFloat() && output.Type.Elem.Bits() < 32 {
			tolerance = halfTolerance
		}
	}
	var added float64
	for _, step := range h.steps[1:] {
		added += step.Effect.Tolerance
	}
	return max(tolerance, added)
}

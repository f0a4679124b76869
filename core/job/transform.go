package job

import (
	"github.com/pipeline/pipeline/sdk/ir"
)

// Transform replaces the job's model with what edit makes of it in standard operators.
func (j *Job) Transform(edit func(*ir.Model) (Effect, error)) error {
	graph, err := j.Runnable(j.Model())
	if err != nil {
		return err
	}
	m, effect, err := j.apply(graph, edit)
	if err == nil {
		m.made = true
		j.advance(m, effect)
	}
	return err
}

// Edit is [Job.Transform] for an edit that works in any dialect and leaves the nodes alone.
func (j *Job) Edit(edit func(*ir.Model) (Effect, error)) error {
	before := j.Model()
	graph, err := before.Parse()
	if err != nil {
		return err
	}
	m, effect, err := j.apply(graph, edit)
	if err == nil {
		m.text, m.made, m.options = before.text, before.made, before.options
		j.advance(m, effect)
	}
	return err
}

func (j *Job) apply(graph *ir.Model, edit func(*ir.Model) (Effect, error)) (*Model, Effect, error) {
	effect, err := edit(graph)
	if err != nil {
		return nil, effect, err
	}
	if err := j.store.Spill(graph.Tensors()...); err != nil {
		return nil, effect, err
	}
	wire, err := ir.Marshal(graph)
	if err != nil {
		return nil, effect, err
	}
	m, err := j.adopt(wire)
	return m, effect, err
}

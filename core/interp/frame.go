package interp

import (
	"context"
	"errors"
	"fmt"

	"github.com/pipeline/pipeline/core/interp/internal/kernel"
	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// frame holds the live values of one pass through one graph.
type frame struct {
	kernel.Machine
	values  map[*ir.Value]*tensor.Tensor // nil for an input that a function's caller omits
	outer   *frame
	observe Observer
}

func newFrame(ctx context.Context, store *ir.Store) *frame {
	return &frame{Machine: kernel.Machine{Ctx: ctx, Store: store, Pool: &tensor.Pool{}}, values: map[*ir.Value]*tensor.Tensor{}}
}

// run carries out a plan, and returns its results for the caller to hold.
func (f *frame) run(p *plan) ([]*tensor.Tensor, error) {
	for _, s := range p.steps {
		if err := f.step(s); err != nil {
			return nil, err
		}
		for _, v := range s.frees {
			tensor.Release(f.values[v])
			delete(f.values, v)
		}
	}
	results, err := f.fetch(p.results)
	for _, t := range f.values {
		tensor.Release(t)
	}
	return results, err
}

// call runs a subgraph or a function's body.
func (f *frame) call(p *plan, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	formal := p.graph.Inputs()
	if len(inputs) > len(formal) {
		return nil, fmt.Errorf("the graph %q takes %d inputs, not %d", p.graph.Name, len(formal), len(inputs))
	}
	inner := &frame{Machine: f.Machine, values: make(map[*ir.Value]*tensor.Tensor, len(formal)), outer: f}
	for i, v := range formal {
		if i < len(inputs) {
			inner.values[v] = inputs[i].Hold()
		} else if isFed(v) {
			inner.values[v] = nil
		}
	}
	return inner.run(p)
}

// fetch returns the tensors of values, for the caller to hold.
func (f *frame) fetch(values []*ir.Value) ([]*tensor.Tensor, error) {
	tensors := make([]*tensor.Tensor, len(values))
	for i, v := range values {
		var err error
		if tensors[i], err = f.find(v); err != nil {
			return nil, err
		}
	}
	return tensors, nil
}

// find reads a constant anew for each use, so that a weight is in memory only while its node runs.
func (f *frame) find(v *ir.Value) (*tensor.Tensor, error) {
	if v == nil {
		return nil, nil
	}
	for holder := f; holder != nil; holder = holder.outer {
		if t, live := holder.values[v]; live {
			return t.Hold(), nil
		}
	}
	switch {
	case v.Const != nil:
		return f.load(v, v.Const)
	case v.Sparse != nil:
		t, err := f.LoadSparse(v.Sparse)
		return t, f.failure(err, named(v))
	}
	return nil, f.failure(errors.New("nothing gives it a value"), named(v))
}

func (f *frame) load(v *ir.Value, src *ir.Tensor) (*tensor.Tensor, error) {
	t, err := f.Load(src)
	if err != nil {
		return nil, f.failure(err, named(v))
	}
	return t, nil
}

func named(v *ir.Value) string { return fmt.Sprintf("value %q", v.Name()) }

// failure gives an error its place, unless a subgraph has done so or the run was cancelled.
func (f *frame) failure(err error, item string) error {
	if f.Ctx.Err() != nil {
		return context.Cause(f.Ctx)
	}
	if _, placed := errors.AsType[diag.Diagnostic](err); placed || err == nil {
		return err
	}
	return diag.Errorf(CodeFailed, "%v", err).About(item)
}

func (f *frame) step(s *step) error {
	inputs, err := f.fetch(s.node.Inputs())
	if err != nil {
		return err
	}
	outputs, err := f.compute(s, inputs)
	if err != nil || f.Ctx.Err() != nil {
		return f.failure(err, s.node.String())
	}
	tensor.Release(inputs...)
	for i, t := range outputs {
		if v := s.node.Output(i); v != nil {
			f.values[v] = t
		} else {
			tensor.Release(t)
		}
	}
	return f.show(s.node)
}

func (f *frame) compute(s *step, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	if s.body != nil {
		return f.call(s.body, inputs)
	}
	call := &kernel.Call{Machine: f.Machine, Node: s.node, Opsets: s.opsets, Inputs: inputs}
	if s.subgraphs != nil {
		call.Subgraph = func(attribute string, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
			return f.call(s.subgraphs[attribute], inputs)
		}
	}
	return s.operator.Run(call)
}

func (f *frame) show(n *ir.Node) error {
	if f.observe == nil {
		return nil
	}
	for _, v := range n.Outputs() {
		if t := f.values[v]; t != nil && t.Kind == ir.KindTensor {
			if err := f.observe(v, t.Export()); err != nil {
				return err
			}
		}
	}
	return nil
}

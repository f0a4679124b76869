// Package interp runs models made of standard ONNX operators, in pure Go.
//
// It owns the order of work and the life of values: a run computes only what its results need,
// reads each weight when a node asks for it, and reuses a value's memory after its last use. The
// arithmetic is in internal/kernel, and the shapes of results come from sdk/ops.
//
// What it does not implement it refuses. Errors are diagnostics whose codes are the constants here.
package interp

import (
	"context"
	"maps"
	"slices"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// The codes of the interpreter's diagnostics.
const (
	CodeUnsupported = "interp.unsupported" // an operator or a type of value; found before any work
	CodeBadInput    = "interp.bad-input"   // an input is missing, unknown, or of the wrong type or shape
	CodeNoValue     = "interp.no-value"    // a wanted value is not in the model
	CodeFailed      = "interp.failed"      // a node cannot be computed from the values that reach it
)

// Session runs one model, any number of times and from any number of goroutines. The model must
// not change while the session is in use.
type Session struct {
	model  *ir.Model
	store  *ir.Store
	values map[string]*ir.Value // of the main graph
}

// New returns a session that reads the model's weights through store. The model must be in the
// standard dialect.
func New(model *ir.Model, store *ir.Store) (*Session, error) {
	if dialect, _ := model.Opsets.Dialect(); dialect != ir.Standard {
		return nil, diag.Errorf(CodeUnsupported, "a model in the %s dialect must be lowered before it can run", dialect)
	}
	s := &Session{model: model, store: store, values: make(map[string]*ir.Value, model.Graph.Len())}
	for v := range model.Graph.Values() {
		s.values[v.Name()] = v
	}
	return s, nil
}

// Inputs returns the inputs that a run must be fed: those that have no initializer.
func (s *Session) Inputs() []*ir.Value {
	return s.model.Graph.FedInputs()
}

func isFed(v *ir.Value) bool { return v != nil && v.IsInput() && !v.IsInitializer() }

// Check does no work, and returns the refusal that Run would give whatever its inputs: one
// diagnostic for each operator that the wanted values need and the interpreter lacks.
func (s *Session) Check(wanted ...string) error {
	_, err := s.plan(wanted)
	return err
}

// Run computes the wanted values, which may be any in the main graph, or if none is named, the
// model's outputs. Inputs that those do not depend on may be left out. The results are in memory,
// and belong to the caller.
func (s *Session) Run(ctx context.Context, inputs map[string]*ir.Tensor, wanted ...string) (map[string]*ir.Tensor, error) {
	return s.Observe(ctx, inputs, nil, wanted...)
}

// Observer is shown a tensor that a node has just computed. The tensor's memory is reused once the
// observer returns, so it must copy what it keeps. An error ends the run, which returns that error.
type Observer func(v *ir.Value, t *ir.Tensor) error

// Observe is Run with an observer for the main graph's nodes. They run in the graph's order, except
// that one that depends on constants alone waits until its result is needed.
func (s *Session) Observe(
	ctx context.Context, inputs map[string]*ir.Tensor, observe Observer, wanted ...string,
) (map[string]*ir.Tensor, error) {
	p, err := s.plan(wanted)
	if err != nil {
		return nil, err
	}
	if err := s.checkInputs(p, inputs); err != nil {
		return nil, err
	}
	f := newFrame(ctx, s.store)
	f.observe = observe
	for _, v := range s.Inputs() {
		if !p.reads[v] {
			continue
		}
		if f.values[v], err = f.load(v, inputs[v.Name()]); err != nil {
			return nil, err
		}
	}
	results, err := f.run(p)
	if err != nil {
		return nil, err
	}
	outputs := make(map[string]*ir.Tensor, len(results))
	for i, v := range p.results {
		if outputs[v.Name()], err = export(v, results[i]); err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

func (s *Session) plan(wanted []string) (*plan, error) {
	p, results := newPlanner(s.model.Functions), s.model.Graph.Outputs()
	if len(wanted) > 0 {
		results = nil
	}
	for _, name := range wanted {
		if v := s.values[name]; v != nil {
			results = append(results, v)
		} else {
			p.faults = append(p.faults, diag.Errorf(CodeNoValue, "the model has no value %q", name).
				WithHint(diag.Suggest(name, slices.Sorted(maps.Keys(s.values)))))
		}
	}
	main := p.graph(s.model.Graph, results, scope{opsets: s.model.Opsets})
	for _, v := range slices.Concat(s.Inputs(), results) {
		if main.reads[v] && v.Type != nil && v.Type.Kind != ir.KindTensor {
			p.faults = append(p.faults, errNotTensor(v, v.Type))
		}
	}
	return main, p.err()
}

func errNotTensor(v *ir.Value, t *ir.Type) diag.Diagnostic {
	return diag.Errorf(CodeUnsupported, "is a %v, but only tensors can be fed and returned", t).About(named(v))
}

func export(v *ir.Value, t *tensor.Tensor) (*ir.Tensor, error) {
	if t == nil {
		return nil, nil
	}
	if t.Kind != ir.KindTensor {
		return nil, errNotTensor(v, t.Type())
	}
	return t.Export(), nil
}

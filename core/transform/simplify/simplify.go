// Package simplify owns the rewrites that make a graph smaller without changing what it computes.
//
// rewrites.go lists them. A sweep visits each node once, in order: it infers the node's types and
// then tries the rules for its operator, which look only at the nodes nearby. Since a node's inputs
// are already simplified by then, a few sweeps are enough, and time is linear in the graph's size.
package simplify

import (
	"context"
	"hash/maphash"
	"slices"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
	"github.com/pipeline/pipeline/sdk/option"
)

// Options are the options of the simplify stage.
type Options struct {
	Skip option.List[Name] `json:"skip" doc:"Rewrites to turn off."`
}

// maxSweeps keeps time linear on a graph in which each sweep opens the way for just one more rewrite.
const maxSweeps = 8

// Apply simplifies the main graph and the graphs nested in it. Inputs and outputs keep their names,
// except that initializers leave the inputs.
func Apply(env transform.Env, m *ir.Model, o Options) error { return newSimplifier(env, m, o).apply() }

// ForTranslation simplifies a model for a format that cannot compute constants: they are folded
// however they grow, and no layer's weights are read or computed anew.
func ForTranslation(env transform.Env, m *ir.Model) error {
	s := newSimplifier(env, m, Options{Skip: append(WeightFolding(), duplicateWeights)})
	s.allowance, s.dequantizes = translationAllowance, true
	return s.apply()
}

func (s *simplifier) apply() error {
	env, m := s.Env, s.model
	if len(m.Training) > 0 {
		return diag.Errorf("simplify.training", "the model has training graphs, so its initializers are not constants").
			WithHint("export it for inference, or leave out the simplify stage")
	}
	before := transform.CountNodes(m.Graph)
	if err := s.run(); err != nil {
		return err
	}
	fields := []any{"nodes_before", before, "nodes", transform.CountNodes(m.Graph)}
	for _, r := range s.table {
		if times := s.applied[r.name]; times > 0 {
			fields = append(fields, string(r.name), times)
		}
	}
	env.Log.Info("simplified", fields...)
	return nil
}

// simplifier is the state of one run.
type simplifier struct {
	transform.Env
	budget
	model   *ir.Model
	known   *ops.Table
	stale   bool // nodes from here on may have inputs of which more is known than in the last sweep
	opset   int64
	table   []rewrite
	enabled map[Name]bool
	rules   map[string][]namedRule // by operator, filled on demand
	applied map[Name]int
	err     error // the first failure to read or write weights

	dequantizes bool // quantised constants are folded too

	released  []*ir.Value // values that may have lost their last use
	seen      map[uint64]*ir.Node
	shapes    map[string]*ir.Value
	seed      maphash.Seed
	digests   map[*ir.Tensor]digest
	nodeNames map[*ir.Graph]map[string]int
	scratch   []byte
}

type namedRule struct {
	name  Name
	apply rule
}

func newSimplifier(env transform.Env, m *ir.Model, o Options) *simplifier {
	s := &simplifier{
		Env: env, model: m, opset: m.Opsets.Version(""), budget: budgetFor(m), table: rewrites(), known: newTable(m, env.Store),
		enabled: map[Name]bool{}, rules: map[string][]namedRule{}, applied: map[Name]int{},
		seen: make(map[uint64]*ir.Node, m.Graph.Len()), seed: maphash.MakeSeed(),
		shapes: map[string]*ir.Value{}, digests: map[*ir.Tensor]digest{}, nodeNames: map[*ir.Graph]map[string]int{},
	}
	for _, r := range s.table {
		s.enabled[r.name] = !slices.Contains(o.Skip, r.name) && (r.anyOpset || s.opset >= oldestOpset)
	}
	if s.opset > 0 && s.opset < oldestOpset {
		env.Log.Warn("most rewrites need a newer opset", "opset", s.opset, "needed", oldestOpset)
	}
	return s
}

func (s *simplifier) run() error {
	main := s.model.Graph
	main.SetInputs(main.FedInputs()...)
	separateNames(main)
	s.removeDead()
	for sweep := range maxSweeps {
		clear(s.seen)
		clear(s.shapes)
		clear(s.examined)
		s.stale = sweep == 0
		changed := s.sweep(main)
		if changed || sweep == 0 {
			changed = s.tidy() || changed
		}
		if !changed || s.err != nil {
			break
		}
	}
	ownGraphs(main, func(g *ir.Graph) {
		s.correctDeclarations(g)
		if len(g.Initializers()) > 0 {
			transform.AllowInitializers(s.model)
		}
	})
	return s.err
}

// sweep visits every node of g, and reports whether it changed anything.
func (s *simplifier) sweep(g *ir.Graph) (changed bool) {
	for n := range g.Nodes() {
		if s.fail(context.Cause(s.Context)) || s.err != nil {
			break
		}
		if s.stale {
			s.infer(n)
		}
		for n.Graph() == g && s.rewrite(n) {
			changed, s.stale = true, true
		}
		for sub := range n.Subgraphs() {
			if n.Graph() == g && n.IsStandard() && s.sweep(sub) {
				changed = true
				s.infer(n)
			}
		}
	}
	return changed
}

// rewrite applies the first rule that fits a node, if any does.
func (s *simplifier) rewrite(n *ir.Node) bool {
	if !n.IsStandard() || n.Output(0) == nil {
		return false
	}
	s.released = append(s.released[:0], n.Inputs()...)
	for _, r := range s.rulesFor(n.Op) {
		if !r.apply(s, n) {
			continue
		}
		s.applied[r.name]++
		if !slices.ContainsFunc(n.Outputs(), (*ir.Value).IsUsed) {
			s.remove(n)
		}
		s.removeReleased()
		return true
	}
	return false
}

func (s *simplifier) rulesFor(op string) []namedRule {
	found, ok := s.rules[op]
	if ok {
		return found
	}
	for _, r := range s.table {
		for _, key := range []string{op, anyOperator} {
			if apply := r.rules[key]; apply != nil && s.enabled[r.name] {
				found = append(found, namedRule{r.name, apply})
			}
		}
	}
	s.rules[op] = found
	return found
}

// remove takes a node out, and notes what it read.
func (s *simplifier) remove(n *ir.Node) {
	s.released = append(s.released, n.Reads()...)
	n.Remove()
}

// removeReleased removes at once the nodes that a rewrite has left dead, since their uses would
// keep other rules from applying.
func (s *simplifier) removeReleased() {
	for i := 0; i < len(s.released); i++ {
		if n := s.released[i].Producer(); n != nil && !slices.ContainsFunc(n.Outputs(), (*ir.Value).IsUsed) {
			s.remove(n)
		}
	}
}

// tidy applies the rewrites that look at the whole model, and reports whether they changed any node.
// Weights are merged only after a sweep, because shared ones cannot be folded.
func (s *simplifier) tidy() bool {
	merged := 0
	if s.enabled[duplicateWeights] {
		merged = s.mergeDuplicateWeights(s.model.Graph)
		s.applied[duplicateWeights] += merged
	}
	return s.removeDead()+merged > 0
}

// removeDead removes unused initializers in any case, since rewrites leave them behind.
func (s *simplifier) removeDead() (nodes int) {
	if !s.enabled[deadNodes] {
		ownGraphs(s.model.Graph, func(g *ir.Graph) {
			g.RemoveInitializers(func(v *ir.Value) bool { return !v.IsUsed() && !v.IsInput() })
		})
		return 0
	}
	nodes = transform.RemoveDead(s.model.Graph)
	s.applied[deadNodes] += nodes
	return nodes
}

// fail notes an error that ends the run, and reports whether there is one.
func (s *simplifier) fail(err error) bool {
	if s.err == nil {
		s.err = err
	}
	return err != nil
}

// bufferBytes is how much of a weight is in memory at a time. It fits in the processor's cache.
const bufferBytes = 256 << 10

func (s *simplifier) buffer() []byte {
	if s.scratch == nil {
		s.scratch = make([]byte, bufferBytes)
	}
	return s.scratch
}

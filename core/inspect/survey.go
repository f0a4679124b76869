// Package inspect owns what can be told of a model without reading its weights: the shape of each
// value, the parameters and multiply-adds of each node, and the report of them.
//
// Shapes and costs are known only of standard operators. A model in another dialect is lowered,
// and what is found there is carried back to its own nodes.
package inspect

import (
	"cmp"
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// Survey is a model in its own dialect, whose values have all the types that could be worked out.
type Survey struct {
	Model *ir.Model

	standard *ir.Model               // the model itself, its lowering, or nil if it has none
	parts    map[*ir.Node][]*ir.Node // the standard nodes that compute each of the main graph's
	skipped  map[*ir.Node]bool       // the nodes that could not be lowered, and those after them
	absent   map[*ir.Value]bool      // the standard inputs that stand for weights which were not given
}

// newSurvey surveys a model, given its form in standard operators, which may be the same model or nil.
func newSurvey(own, standard *ir.Model, skipped map[*ir.Node]bool) *Survey {
	s := &Survey{Model: own, standard: standard, skipped: skipped, parts: map[*ir.Node][]*ir.Node{}, absent: map[*ir.Value]bool{}}
	for _, v := range own.Graph.Initializers() {
		if v.Const != nil {
			v.Type = v.Const.Type()
		}
	}
	if standard == nil {
		return s
	}
	table, _ := ops.Infer(standard, nil) // faults are for validate to report
	table.Annotate()
	if standard != own {
		s.carryBack()
		return s
	}
	for n := range own.Graph.Nodes() {
		s.parts[n] = []*ir.Node{n}
	}
	return s
}

// carryBack relies on a lowering to keep names: a value's, or else that of the node which gives it.
func (s *Survey) carryBack() {
	values, nodes := map[string]*ir.Value{}, map[string]*ir.Node{}
	for v := range s.standard.Graph.Values() {
		values[v.Name()] = v
	}
	for _, v := range AbsentWeights(s.Model, s.standard) {
		s.absent[v] = true
	}
	for n := range s.standard.Graph.Nodes() {
		nodes[n.Name] = n
	}
	delete(nodes, "")
	for v := range s.Model.Graph.Values() {
		if same := values[v.Name()]; same != nil && v.Const == nil && v.Producer() == nil {
			v.Type = cmp.Or(same.Type, v.Type)
		}
	}
	taken := map[*ir.Node]bool{}
	for n := range s.Model.Graph.Nodes() {
		for i, v := range n.Outputs() {
			same := values[v.Name()]
			if named := nodes[n.Name]; same == nil && named != nil && i == 0 {
				same = named.Output(0)
			}
			switch {
			case v == nil || s.skipped[n]:
			case same != nil:
				v.Type, s.parts[n] = cmp.Or(same.Type, v.Type), appendSources(s.parts[n], same, taken)
			case (n.Op == "Split" || n.Op == "Dropout") && n.Input(0) != nil: // Caffe's, which lower to nothing
				v.Type = n.Input(0).Type
			}
		}
	}
}

// AbsentWeights returns the inputs that lowering has added to a model for weights that were not given.
func AbsentWeights(own, lowered *ir.Model) []*ir.Value {
	named := map[string]bool{}
	for v := range own.Graph.Values() {
		named[v.Name()] = true
	}
	for n := range own.Graph.Nodes() {
		for _, v := range n.Inputs() {
			named[v.Name()] = true // an option may have made an input of what nothing defines
		}
	}
	return slices.DeleteFunc(slices.Clone(lowered.Graph.Inputs()), func(v *ir.Value) bool { return named[v.Name()] || v.Const != nil })
}

// appendSources appends the nodes that lead to a value and are not taken yet, and takes them.
func appendSources(nodes []*ir.Node, v *ir.Value, taken map[*ir.Node]bool) []*ir.Node {
	for pending := []*ir.Value{v}; len(pending) > 0; pending = pending[1:] {
		if n := pending[0].Producer(); n != nil && !taken[n] {
			taken[n], nodes = true, append(nodes, n)
			pending = append(pending, n.Reads()...)
		}
	}
	return nodes
}

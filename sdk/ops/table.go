package ops

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Table is what inference found out about a model's values. Free dimensions that are certain to be
// equal have the same name in it: see [Same]. It is not safe for concurrent use.
type Table struct {
	model  *ir.Model
	walker *walker
}

// Infer works out the types and shapes of a model's values, and the elements of short integer
// vectors, through subgraphs and functions. It changes nothing. The list has the nodes that cannot run.
//
// Exporters leave stale declarations behind, so it believes only those of the model's inputs and of
// values that no rule gives. The store may be nil; constants on disk are then not read.
func Infer(m *ir.Model, store *ir.Store) (*Table, diag.List) {
	w := walkModel(m, store, proving)
	return &Table{m, w}, w.faults
}

// NewTable returns a table that knows only the model's initializers, for a caller that will Set its
// inputs and Update its nodes in order.
func NewTable(m *ir.Model, store *ir.Store) *Table {
	w := walkModel(&ir.Model{Opsets: m.Opsets, Functions: m.Functions}, store, proving)
	w.values = make(map[*ir.Value]Info, m.Graph.Len()+len(m.Graph.Initializers()))
	return &Table{m, w}
}

// Of returns what is known of a value, which may be nil or an initializer that was added since.
func (t *Table) Of(v *ir.Value) Info { return t.walker.of(v) }

// Inputs returns what is known of each of a node's inputs.
func (t *Table) Inputs(n *ir.Node) []Info { return mapped(n.Inputs(), t.Of) }

// Set records what is known of a value.
func (t *Table) Set(v *ir.Value, info Info) { t.walker.values[v] = info }

// Update infers the outputs of a node of the model again, after it was added or its inputs changed.
func (t *Table) Update(n *ir.Node) error {
	w := t.walker
	w.faults, w.opsets = nil, t.model.Opsets
	root := n.Graph()
	for root != nil && root.Parent() != nil {
		root = root.Parent()
	}
	if root != t.model.Graph {
		if i := slices.IndexFunc(t.model.Functions, func(f *ir.Function) bool { return f.Body == root }); i >= 0 {
			w.opsets = t.model.Functions[i].Opsets
		}
	}
	w.node(n, &call{})
	return w.faults.Err()
}

// Annotate writes the types onto the outputs of the nodes of the main graph and its subgraphs.
// What a value declares stands, unless inference contradicts it or knows more.
func (t *Table) Annotate() {
	for g := range t.model.Graph.Graphs() {
		for n := range g.Nodes() {
			for _, v := range n.Outputs() {
				t.Declare(v)
			}
		}
	}
}

// Declare is [Table.Annotate] for one value.
func (t *Table) Declare(v *ir.Value) {
	inferred := public(t.Of(v).Type)
	switch {
	case !complete(inferred):
	case compatible(v.Type, inferred):
		v.Type = merge(v.Type, inferred)
	default:
		v.Type = inferred
	}
}

// Correct replaces a value's declared type, if inference contradicts it.
func (t *Table) Correct(v *ir.Value) {
	if v.Type == nil {
		return
	}
	if inferred := t.Of(v).Type; !compatible(v.Type, inferred) {
		v.Type = public(inferred)
	}
}

// Check reports every node that departs from its operator's signature, whose inputs do not fit
// together, or whose outputs are declared as what they cannot be.
func Check(m *ir.Model, store *ir.Store) diag.List {
	found := walkModel(m, store, checking).faults
	if !slices.ContainsFunc(found, func(d diag.Diagnostic) bool { return d.Code == codeShape || d.Code == CodeDeclaration }) {
		return found
	}
	// Following shape arithmetic shows faults that runtimes never meet, in a stale declaration or a
	// branch that is not taken. So a fault is certain only if it shows without that, or without those.
	type key struct{ item, code string }
	certain := walkModel(m, store, asReference).faults
	seen := map[key]bool{}
	add := func(list diag.List, severity diag.Severity) {
		for _, d := range certain {
			seen[key{d.Item, d.Code}] = true
		}
		for _, d := range list {
			if !seen[key{d.Item, d.Code}] {
				d.Severity = max(d.Severity, severity)
				certain = append(certain, d)
			}
		}
	}
	add(walkModel(m, store, proving).faults, diag.Unrunnable)
	add(slices.DeleteFunc(found, func(d diag.Diagnostic) bool { return d.Code != CodeDeclaration }), diag.Warning)
	return certain
}

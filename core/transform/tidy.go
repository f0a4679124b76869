package transform

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// Tidy puts right what exporters leave out or leave stale, and runtimes overlook. It changes
// nothing that is computed. An output whose rank cannot be inferred stays without a shape.
func Tidy(m *ir.Model, store *ir.Store) {
	dropRepeatedMetadata(m)
	for i := range m.Opsets {
		m.Opsets[i].Domain = ir.CanonicalDomain(m.Opsets[i].Domain)
	}
	table, _ := ops.Infer(m, store) // the outputs of a faulty node are unknown, which contradicts nothing
	for g := range m.Graph.Graphs() {
		if g.Name == "" {
			g.Name = "graph"
		}
		for n := range g.Nodes() {
			n.Domain = ir.CanonicalDomain(n.Domain)
		}
		for v := range g.Values() {
			table.Correct(v)
			if v.Const != nil && !v.IsInput() {
				AllowInitializers(m)
			}
		}
	}
	for _, v := range m.Graph.Outputs() {
		table.Declare(v)
	}
}

// dropRepeatedMetadata keeps the last entry for each key, which is the one that runtimes report.
func dropRepeatedMetadata(m *ir.Model) {
	seen, kept := map[string]bool{}, m.Metadata[:0:0]
	for _, entry := range slices.Backward(m.Metadata) {
		if !seen[entry.GetKey()] {
			seen[entry.GetKey()], kept = true, append(kept, entry)
		}
	}
	slices.Reverse(kept)
	m.Metadata = kept
}

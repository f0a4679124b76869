// Package rename owns the renaming of a model's inputs and outputs.
package rename

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Options are those of the rename stage.
type Options struct {
	Inputs  map[string]string `json:"inputs" doc:"New names for inputs, by their old names."`
	Outputs map[string]string `json:"outputs" doc:"New names for outputs, by their old names."`
}

// Apply renames all at once, so names may be swapped. An inner value that has one of the new names
// gets another. It returns the new names of the main graph's values, by their old ones.
func Apply(env transform.Env, m *ir.Model, o Options) (map[string]string, error) {
	g := m.Graph
	fed := g.FedInputs()
	names := map[*ir.Value]string{}
	faults := append(choose(names, "input", fed, o.Inputs), choose(names, "output", g.Outputs(), o.Outputs)...)
	owners, clashes := ownersOf(slices.Concat(fed, g.Outputs()), names)
	if faults = append(faults, clashes...); faults.Fails() {
		return nil, faults
	}

	renamed := map[string]string{}
	for v, name := range names {
		renamed[v.Name()] = name
	}
	for _, old := range slices.Sorted(maps.Keys(renamed)) {
		env.Log.Info("renamed", "from", old, "to", renamed[old])
		owners[renamed[old]].SetName(renamed[old])
	}
	for inner := range m.Graphs() {
		for v := range inner.Values() {
			old := v.Name()
			if owner := owners[old]; owner == v || names[owner] == "" || !sees(inner, g) {
				continue
			}
			v.SetName(g.NewValue(old).Name())
			if inner == g {
				renamed[old] = v.Name()
			}
		}
	}
	for _, t := range m.Training {
		rebind(t.InitializationBindings, renamed)
		rebind(t.UpdateBindings, renamed)
	}
	return renamed, nil
}

// choose adds to names those that are asked for among a graph's inputs or its outputs.
func choose(names map[*ir.Value]string, role string, values []*ir.Value, asked map[string]string) (faults diag.List) {
	known := make([]string, len(values))
	for i, v := range values {
		known[i] = v.Name()
	}
	for _, old := range slices.Sorted(maps.Keys(asked)) {
		switch i := slices.Index(known, old); {
		case i < 0:
			faults = append(faults, diag.Errorf("rename.unknown-name", "the model has no %s %q", role, old).
				WithHint(cmp.Or(diag.Suggest(old, known), fmt.Sprintf("its %ss are %q", role, known))))
		case asked[old] == "":
			faults = append(faults, diag.Errorf("rename.bad-name", "the new name of %q is empty", old))
		case names[values[i]] != "" && names[values[i]] != asked[old]:
			faults = append(faults, diag.Errorf("rename.bad-name", "%q is both an input and an output, so it can have only one name", old))
		default:
			names[values[i]] = asked[old]
		}
	}
	return faults
}

// ownersOf returns the inputs and outputs by the names that they are to have.
func ownersOf(values []*ir.Value, names map[*ir.Value]string) (owners map[string]*ir.Value, faults diag.List) {
	owners = map[string]*ir.Value{}
	for _, v := range values {
		name := cmp.Or(names[v], v.Name())
		if other := owners[name]; other != nil && other != v {
			faults = append(faults, diag.Errorf("rename.bad-name", "%q and %q would both be named %q", other.Name(), v.Name(), name))
		}
		owners[name] = v
	}
	return owners, faults
}

// sees reports whether a graph shares its names with the main one, as a function's body does not.
func sees(g, main *ir.Graph) bool {
	for g.Parent() != nil {
		g = g.Parent()
	}
	return g == main
}

// rebind follows the initializers that a training graph updates.
func rebind(bindings ir.Metadata, renamed map[string]string) {
	for _, binding := range bindings {
		if name, ok := renamed[binding.GetKey()]; ok {
			binding.Key = &name
		}
	}
}

// Package weights owns the replacing of a model's weights by those of the same names in another.
package weights

import (
	"slices"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// maxSuggestions bounds the names that get a hint, since each is compared with all of the model's.
const maxSuggestions = 20

// Options are those of the weights stage.
type Options struct {
	Path        string `json:"path" format:"path" required:"true" doc:"The file of new weights, in any format that can be decoded."`
	Format      string `json:"format" doc:"The file's format, if its extension and content do not tell it."`
	AllowUnused bool   `json:"allow_unused" doc:"Pass over weights in the file whose names the model does not have."`
}

// Apply gives each of m's weights the values that source has under its name. The others stay. It
// works in any dialect, and copies no large tensor.
func Apply(env transform.Env, m, source *ir.Model, o Options) error {
	old := m.Weights()
	pairs, unused, faults := match(old, source.Weights())
	switch {
	case len(old) == 0:
		faults = append(faults, diag.Errorf("weights.none", "the model has no weights to replace").
			WithHint("decode it with its weights"))
	case len(unused) > 0 && !o.AllowUnused:
		faults = append(faults, refuseUnused(unused, old)...)
	case len(pairs) == 0 && len(faults) == 0:
		faults = append(faults, diag.Errorf("weights.none", "the file has none of the model's names, such as %q", old[0].Name))
	}
	for i := range faults {
		faults[i].File = o.Path
	}
	if faults.Fails() {
		return faults
	}
	for _, p := range pairs {
		t, err := refilled(env.Store, p.old.Tensor, p.fresh)
		if err != nil {
			return err
		}
		p.old.Replace(t)
	}
	env.Log.Info("replaced weights", "replaced", len(pairs), "kept", len(old)-len(pairs), "unused", len(unused))
	return nil
}

type pair struct {
	old   ir.Weight
	fresh *ir.Tensor
}

func match(old, fresh []ir.Weight) (pairs []pair, unused []string, faults diag.List) {
	byName := make(map[string]ir.Weight, len(old))
	for _, w := range old {
		byName[w.Name] = w
	}
	for _, w := range fresh {
		target, known := byName[w.Name]
		switch err := w.Check(); {
		case !known:
			unused = append(unused, w.Name)
		case err != nil:
			faults = append(faults, diag.Errorf("weights.malformed", "%q %v", w.Name, err))
		case w.Elem != target.Elem || !slices.Equal(w.Dims, target.Dims):
			faults = append(faults, misfit(w, target))
		default:
			pairs = append(pairs, pair{target, w.Tensor})
		}
	}
	return pairs, unused, faults
}

func misfit(fresh, old ir.Weight) diag.Diagnostic {
	fault := diag.Errorf("weights.shape", "%q is %v, but the model's is %v", fresh.Name, fresh.Type(), old.Type())
	if slices.Equal(fresh.Dims, old.Dims) {
		fault.Code, fault.Hint = "weights.type", "save it as "+old.Elem.String()
	}
	return fault
}

func refuseUnused(unused []string, old []ir.Weight) (faults diag.List) {
	names := make([]string, len(old))
	for i, w := range old {
		names[i] = w.Name
	}
	for i, name := range unused {
		fault := diag.Errorf("weights.unused", "the model has no weight named %q", name)
		if i < maxSuggestions {
			fault.Hint = diag.Suggest(name, names)
		}
		if i == 0 && fault.Hint == "" {
			fault.Hint = "set allow_unused to pass over such names"
		}
		faults = append(faults, fault)
	}
	return faults
}

// refilled returns old with fresh's elements. It keeps what else old's file said of it.
func refilled(store *ir.Store, old, fresh *ir.Tensor) (_ *ir.Tensor, err error) {
	t := *old
	t.Ref, t.Raw, t.Strings = nil, nil, fresh.Strings
	switch {
	case t.Elem == ir.String:
	case fresh.Ref == nil || t.Size() < ir.RefThreshold: // shapes and axes are only read from memory
		t.Raw, err = store.Bytes(fresh)
	default:
		ref := *fresh.Ref
		if ref.Hint = ""; old.Ref != nil {
			ref.Hint = old.Ref.Hint
		}
		t.Ref = &ref
	}
	return &t, err
}

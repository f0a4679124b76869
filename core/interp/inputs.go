package interp

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// checkInputs reports every way in which the given tensors do not fit the model.
func (s *Session) checkInputs(p *plan, inputs map[string]*ir.Tensor) error {
	var (
		faults diag.List
		names  []string
	)
	fault := func(name, format string, args ...any) diag.Diagnostic {
		return diag.Errorf(CodeBadInput, format, args...).About(fmt.Sprintf("input %q", name))
	}
	for _, v := range s.Inputs() {
		names = append(names, v.Name())
		switch t := inputs[v.Name()]; {
		case t == nil && p.reads[v]:
			faults = append(faults, fault(v.Name(), "is missing; the model takes %v", v.Type))
		case t == nil:
		case t.Check() != nil:
			faults = append(faults, fault(v.Name(), "%v", t.Check()))
		case !fits(t, v.Type):
			faults = append(faults, fault(v.Name(), "is %v, but the model takes %v", t.Type(), v.Type))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		switch v := s.values[name]; {
		case isFed(v):
		case v != nil && v.IsInput():
			faults = append(faults, fault(name, "has an initializer, so it is a constant and cannot be fed"))
		default:
			unknown := fault(name, "is not an input of the model, which takes %q", names)
			faults = append(faults, unknown.WithHint(diag.Suggest(name, names)))
		}
	}
	return faults.Err()
}

// fits does not hold dimensions of one name to one size: exporters reuse names loosely, and runtimes allow it.
func fits(t *ir.Tensor, declared *ir.Type) bool {
	if declared == nil {
		return true
	}
	if declared.Elem != ir.Undefined && declared.Elem != t.Elem {
		return false
	}
	return !declared.Ranked() || slices.EqualFunc(declared.Shape, t.Dims, func(d ir.Dim, size int64) bool {
		return !d.Known() || d.Size == size
	})
}

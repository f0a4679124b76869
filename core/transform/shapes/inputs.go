package shapes

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// input is a fed input with the shape that it had and the one that it is to have, of one rank.
type input struct {
	value      *ir.Value
	old, shape []ir.Dim
}

func (in input) typ() *ir.Type {
	return &ir.Type{Kind: in.value.Type.Kind, Elem: in.value.Type.Elem, Shape: in.shape}
}

func (in input) String() string { return fmt.Sprintf("%s=%v", in.value.Name(), in.typ()) }

// differs reports whether the input has yet to get its shape.
func (in input) differs() bool { return !slices.Equal(in.value.Type.Shape, in.shape) }

func (in input) leavesFixedSize() bool {
	return !slices.EqualFunc(in.old, in.shape, func(old, d ir.Dim) bool { return !old.Known() || old == d })
}

func mapShapes(inputs []input, dim func(in input, axis int) ir.Dim) []input {
	mapped := slices.Clone(inputs)
	for i, in := range inputs {
		mapped[i].shape = make([]ir.Dim, len(in.shape))
		for axis := range in.shape {
			mapped[i].shape[axis] = dim(in, axis)
		}
	}
	return mapped
}

func setShapes(inputs []input) {
	for _, in := range inputs {
		if in.differs() || in.value.Type.Unranked {
			in.value.Type = in.typ()
		}
	}
}

// wantedShapes resolves the options, for each fed input whose rank is known.
func wantedShapes(g *ir.Graph, o Options) ([]input, error) {
	inputs, err := namedShapes(g, o)
	if err != nil {
		return nil, err
	}
	// A named dimension is the same in all inputs.
	renamed := map[string]ir.Dim{}
	for _, in := range inputs {
		for axis, old := range in.old {
			if old.Name != "" && old != in.shape[axis] {
				renamed[old.Name] = in.shape[axis]
			}
		}
	}
	var batch ir.Dim
	if o.Batch != nil {
		first := slices.IndexFunc(inputs, func(in input) bool { return len(in.old) > 0 })
		if first < 0 {
			return nil, diag.Errorf("shapes.input", "no input has a dimension that could be the batch")
		}
		if batch = inputs[first].old[0]; batch.Name != "" && !slices.Contains(inputs[first].old[1:], batch) {
			renamed[batch.Name] = ir.Dim(*o.Batch)
		}
	}
	return mapShapes(inputs, func(in input, axis int) ir.Dim {
		old := in.old[axis]
		switch d, isRenamed := renamed[old.Name]; {
		case o.Batch != nil && axis == 0 && (old == batch || !old.Known() && !batch.Known() && !slices.Contains(in.old, batch)):
			return ir.Dim(*o.Batch)
		case o.Inputs[in.value.Name()] != nil:
			return in.shape[axis]
		case isRenamed:
			return d
		}
		return old
	}), nil
}

// namedShapes applies the option inputs.
func namedShapes(g *ir.Graph, o Options) (inputs []input, err error) {
	var faults diag.List
	var names []string
	for _, v := range g.Inputs() {
		if v.Const != nil || v.Type == nil || v.Type.Kind != ir.KindTensor {
			continue
		}
		names = append(names, v.Name())
		in := input{value: v, old: v.Type.Shape, shape: v.Type.Shape}
		if shape, given := o.Inputs[v.Name()]; given {
			in.shape = shape.Dims()
			if v.Type.Unranked {
				in.old = slices.Repeat([]ir.Dim{ir.Free("")}, len(shape))
			}
		} else if v.Type.Unranked {
			continue
		}
		if len(in.shape) != len(in.old) {
			faults = append(faults, diag.Errorf("shapes.input", "it is %v, so it takes %d dimensions and not %d",
				v.Type, len(in.old), len(in.shape)).About(fmt.Sprintf("input %q", v.Name())))
		}
		inputs = append(inputs, in)
	}
	for _, name := range slices.Sorted(maps.Keys(o.Inputs)) {
		if !slices.Contains(names, name) {
			faults = append(faults, diag.Errorf("shapes.input", "the model has no input %q; its tensor inputs are %q", name, names).
				WithHint(diag.Suggest(name, names)))
		}
	}
	return inputs, faults.Err()
}

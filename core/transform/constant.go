package transform

import (
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// Constant returns what v holds if it is a dense initializer or the output of a Constant node, and
// otherwise nil. An omitted input holds nothing.
func Constant(v *ir.Value) *ir.Tensor {
	switch n := v.Producer(); {
	case v == nil:
		return nil
	case v.Const != nil && v.IsInput() && v.Graph().Parent() != nil:
		return nil // a loop feeds its body's inputs, whatever their defaults
	case !n.Is("Constant") || len(n.Attributes) != 1 || n.Attributes[0].RefName() != "":
		return v.Const
	default:
		return ops.ConstantValue(n.Attributes[0])
	}
}

// maxInts is far more than any shape or list of axes has.
const maxInts = 1 << 16

// Ints returns the elements, which the caller must not change, of a constant of type int64 or
// int32: a shape, axes or indices. It reports false for any other value, and for one that is very
// long or cannot be read.
func (e Env) Ints(v *ir.Value) ([]int64, bool) {
	t := Constant(v)
	if t == nil || t.Count() > maxInts {
		return nil, false
	}
	switch t.Elem {
	case ir.Int64:
		values, err := ir.Read[int64](e.Store, t)
		return values, err == nil
	case ir.Int32:
		narrow, err := ir.Read[int32](e.Store, t)
		values := make([]int64, len(narrow))
		for i, n := range narrow {
			values[i] = int64(n)
		}
		return values, err == nil
	}
	return nil, false
}

package transform

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// Experimental operators were in the standard domain between these opsets, with broadcasting as it is today.
const firstExperimentalOpset, lastExperimentalOpset = 7, 9

// ReplaceExperimental writes ImageScaler, Affine and Crop with standard operators, and returns how
// many nodes it replaced. ONNX withdrew them, but models that came from Core ML still have them.
func ReplaceExperimental(m *ir.Model, store *ir.Store) (replaced int) {
	if opset := m.Opsets.Version(""); opset < firstExperimentalOpset || opset > lastExperimentalOpset {
		return 0
	}
	var types *ops.Table
	for g := range m.Graph.Graphs() {
		for n := range g.Nodes() {
			if !n.Is("ImageScaler", "Affine", "Crop") || len(n.Inputs()) != 1 || n.Input(0) == nil || n.Output(0) == nil {
				continue
			}
			if types == nil {
				types, _ = ops.Infer(m, store) // only element types are wanted
			}
			if n.Is("Crop") && cropToSlice(n) || !n.Is("Crop") && scaleAndShift(n, types.Of(n.Input(0)).Type) {
				replaced++
			}
		}
	}
	return replaced
}

// scaleAndShift makes an ImageScaler or an Affine a Mul and an Add. An input of unknown type is float32,
// the only one for which ONNX Runtime has these operators.
func scaleAndShift(n *ir.Node, input *ir.Type) bool {
	if input != nil && input.Elem != ir.Float32 {
		return false
	}
	factor, shift := n.Float("alpha", 1), ir.Scalar(n.Float("beta", 0))
	if n.Is("ImageScaler") {
		factor = n.Float("scale", 1)
		if bias := n.Attr("bias").Floats(); len(bias) > 0 {
			shift = ir.NewTensor([]int64{int64(len(bias)), 1, 1}, bias)
		}
	}
	name := n.Output(0).Name()
	// Nodes, and not initializers, which IR version 3 would need among the inputs.
	constant := func(role string, t *ir.Tensor) *ir.Value {
		return Insert(n, "Constant", name+role, nil, ir.TensorAttr("value", t))
	}
	scaled := Insert(n, "Mul", name+"_scaled", []*ir.Value{n.Input(0), constant("_scale", ir.Scalar(factor))})
	n.Op, n.Attributes = "Add", nil
	n.SetInputs(scaled, constant("_bias", shift))
	return true
}

func cropToSlice(n *ir.Node) bool {
	border, size := n.Ints("border"), n.Ints("scale")
	if len(border) != 4 || len(size) != 0 && len(size) != 2 || slices.Min(slices.Concat(border, size)) < 0 {
		return false
	}
	left, top, right, bottom := border[0], border[1], border[2], border[3]
	starts, ends := []int64{top, left}, []int64{-bottom, -right}
	for i := range ends {
		if len(size) > 0 {
			ends[i] = starts[i] + size[i]
		} else if ends[i] == 0 {
			ends[i] = math.MaxInt64
		}
	}
	n.Op = "Slice"
	n.Attributes = []*ir.Attribute{ir.IntsAttr("starts", starts...), ir.IntsAttr("ends", ends...), ir.IntsAttr("axes", 2, 3)}
	return true
}

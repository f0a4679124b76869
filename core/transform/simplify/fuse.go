package simplify

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// Conv(Pad(x, p), pads=q) → Conv(x, pads=p+q)
func fusePad(s *simplifier, conv *ir.Node) bool {
	pad := feeder(conv, 0, "Pad")
	if pad == nil || !slices.Contains([]string{"NOTSET", "VALID"}, conv.Text("auto_pad", "NOTSET")) {
		return false
	}
	pads, ok := s.spatialZeroPads(pad)
	own := conv.Ints("pads")
	if !ok || len(own) > 0 && (len(own) != len(pads) || conv.Text("auto_pad", "") == "VALID") {
		return false
	}
	for i, amount := range own {
		pads[i] += amount
	}
	conv.SetInput(0, pad.Input(0))
	conv.DeleteAttr("auto_pad")
	conv.SetAttr(ir.IntsAttr("pads", pads...))
	return true
}

// spatialZeroPads returns a Pad's amounts as Conv lists them, if all that it does is add zeros
// around the spatial axes.
func (s *simplifier) spatialZeroPads(pad *ir.Node) ([]int64, bool) {
	if pad.Text("mode", "constant") != "constant" || pad.Float("value", 0) != 0 || pad.Input(2) != nil && !s.filledWith(pad.Input(2), 0) {
		return nil, false
	}
	pads, ok := s.pads(pad)
	before, after := pads[:len(pads)/2], pads[len(pads)/2:]
	if !ok || len(before) < 3 || slices.Min(pads) < 0 || !allEqual(before[:2], 0) || !allEqual(after[:2], 0) {
		return nil, false
	}
	return slices.Concat(before[2:], after[2:]), true
}

// pads returns what a Pad adds before each axis, and then after each.
func (s *simplifier) pads(n *ir.Node) ([]int64, bool) {
	pads, err := ops.Pads(n, s.model.Opsets, s.known.Inputs(n))
	return pads, err == nil
}

// multipliesMatrices reports whether a Gemm or MatMul can be written as a Gemm that runtimes have.
func (s *simplifier) multipliesMatrices(n *ir.Node) bool {
	return n.Is("Gemm") || s.rank(n.Input(0)) == 2 && s.rank(n.Input(1)) == 2 && isPlainFloat(s.elem(n.Output(0)))
}

// Add(MatMul(a, b), c) → Gemm(a, b, c)
func fuseMatMulAdd(s *simplifier, add *ir.Node) bool {
	for side := range 2 {
		product, addend := soleFeeder(add, side, "MatMul", "Gemm"), add.Input(1-side)
		if product != nil && product.Input(2) == nil && s.multipliesMatrices(product) && s.broadcastsInto(addend, add.Input(side)) {
			become(add, "Gemm", []*ir.Value{product.Input(0), product.Input(1), addend}, product.Attributes...)
			add.DeleteAttr("beta")
			return true
		}
	}
	return false
}

// gemmNeedsBiasUntil is the last opset in which Gemm's third input is required.
const gemmNeedsBiasUntil = 10

// Gemm(a, Transpose(b)) → Gemm(a, b, transB=1)
func fuseTransposedOperand(s *simplifier, n *ir.Node) bool {
	if !s.multipliesMatrices(n) || n.Is("MatMul") && s.opset <= gemmNeedsBiasUntil {
		return false
	}
	for side, flag := range []string{"transA", "transB"} {
		transpose := feeder(n, side, "Transpose")
		if transpose == nil {
			continue
		}
		if perm, _ := s.permutation(transpose); slices.Equal(perm, []int64{1, 0}) {
			flipped := int64(0)
			if n.Int(flag, 0) == 0 {
				flipped = 1
			}
			n.Op = "Gemm"
			n.SetInput(side, transpose.Input(0))
			n.SetAttr(ir.IntAttr(flag, flipped))
			return true
		}
	}
	return false
}

// LSTM(x, w, r, b, lengths, zeros, zeros) → LSTM(x, w, r, b, lengths)
func omitZeroStates(s *simplifier, n *ir.Node) bool {
	const initialH, initialC = 5, 6
	inputs := slices.Clone(n.Inputs())
	for i := initialH; i <= initialC && i < len(inputs); i++ {
		if s.holdsZeros(inputs[i]) {
			inputs[i] = nil
		}
	}
	if slices.Equal(inputs, n.Inputs()) {
		return false
	}
	for len(inputs) > initialH && inputs[len(inputs)-1] == nil {
		inputs = inputs[:len(inputs)-1]
	}
	n.SetInputs(inputs...)
	return true
}

// holdsZeros reports whether v is all zeros, whatever its shape.
func (s *simplifier) holdsZeros(v *ir.Value) bool {
	// Exporters make one block of zeros for all layers, and give each layer a part of it.
	for range 4 {
		if from := v.Producer(); from.Is("Slice", "Split", "Expand", "Unsqueeze", "Reshape") {
			v = from.Input(0)
		}
	}
	if from := v.Producer(); from.Is("ConstantOfShape") {
		return from.Attr("value") == nil || s.tensorFilledWith(from.Attr("value").Tensor(), 0)
	}
	return s.filledWith(v, 0)
}

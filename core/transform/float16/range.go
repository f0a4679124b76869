package float16

import (
	"slices"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

const (
	largestHalf  = 65504
	smallestHalf = 1.0 / (1 << 14) // with all its digits
	// headroom is how much an activation may grow. Nothing says how large one is, so it is taken
	// to be about as large as a pixel, which leaves this factor.
	headroom = 256
)

// reach says whether float16 can hold a value. A node that reads or gives one that may not fit
// stays float32, and so on downstream until something brings the numbers back in range.
type reach uint8

const (
	fits reach = iota
	// doubtful is a value that overflows or vanishes for ordinary inputs in some models, such as a
	// square, a long sum or an epsilon. A layer with weights is trusted to scale it back.
	doubtful
	// beyond is a constant out of range, and what is computed from it.
	beyond
)

func (c *constant) reach() reach {
	switch {
	case c.largest > largestHalf:
		return beyond
	case c.largest > 0 && c.largest < smallestHalf:
		return doubtful
	}
	return fits
}

// A reachRule gives the reach of a node's outputs from the worst of its inputs, which is also the
// answer for an operator with no rule.
type reachRule func(p *plan, n *ir.Node, worst reach) reach

func reachRuleOf(op string) reachRule {
	switch op {
	case "Softmax", "Hardmax", "Sigmoid", "HardSigmoid", "Tanh", "Softsign", "Erf", "Sin", "Cos", "Atan", "Sign", "Log",
		"BatchNormalization", "InstanceNormalization", "LayerNormalization", "GroupNormalization", "RMSNormalization",
		"LpNormalization", "MeanVarianceNormalization", "LSTM", "GRU", "RNN", "Attention":
		return func(*plan, *ir.Node, reach) reach { return fits }
	case "Pow", "Exp", "Sinh", "Cosh", "Reciprocal", "ReduceProd", "ReduceSumSquare", "Det", "Range":
		return func(_ *plan, _ *ir.Node, worst reach) reach { return max(worst, doubtful) }
	case "ReduceSum", "ReduceL1", "CumSum":
		return reachOfSum
	case "Conv", "ConvTranspose", "Gemm", "MatMul", "Einsum":
		return reachOfLayer
	case "Cast", "CastLike":
		return reachOfCast
	case "Mul":
		return reachOfProduct
	case "Div":
		return reachOfQuotient
	case "Clip", "Min":
		return reachOfLimit
	}
	return nil
}

// hasWeights reports whether a node is a layer whose constants are learnt.
func hasWeights(n *ir.Node) bool {
	return n.Is("Conv", "ConvTranspose", "Gemm", "MatMul", "Einsum", "LSTM", "GRU", "RNN")
}

func (p *plan) reachOfOutputs(n *ir.Node, worst reach) reach {
	if slices.ContainsFunc(n.Attributes, outOfRange) && !n.Is("Clip") {
		worst = beyond
	}
	for sub := range n.Subgraphs() {
		worst = max(worst, p.worstOf(sub.Outputs()))
	}
	if rule := reachRuleOf(n.Op); rule != nil && n.IsStandard() {
		return rule(p, n, worst)
	}
	return worst
}

func outOfRange(a *ir.Attribute) bool {
	return transform.IsFinite(a.Float()) && max(a.Float(), -a.Float()) > largestHalf
}

func (p *plan) worstOf(values []*ir.Value) (worst reach) {
	for _, v := range values {
		worst = max(worst, p.reach[v])
	}
	return worst
}

func reachOfLayer(_ *plan, _ *ir.Node, worst reach) reach {
	if worst == beyond {
		return beyond
	}
	return fits
}

func reachOfSum(p *plan, n *ir.Node, worst reach) reach {
	if p.sumsMany(n) {
		return max(worst, doubtful)
	}
	return worst
}

// sumsMany reports whether a reduction may add up more terms than there is headroom for.
func (p *plan) sumsMany(n *ir.Node) bool {
	axes, err := ops.Axes(n, p.opsets, p.types.Inputs(n))
	input := p.types.Of(n.Input(0)).Type
	if n.Is("CumSum") || err != nil || !input.Ranked() {
		return true
	}
	terms := int64(1)
	for _, axis := range axes {
		if terms *= min(input.Shape[axis].Size, headroom); terms < 0 || terms >= headroom {
			return true
		}
	}
	return false
}

// reachOfCast doubts all wide numbers: float16 holds the integers only up to 2048.
func reachOfCast(p *plan, n *ir.Node, worst reach) reach {
	if from := p.types.Of(n.Input(0)).Type; from == nil || from.Elem.Bits() != 8 && from.Elem != ir.Float16 && from.Elem != ir.Float32 {
		return max(worst, doubtful)
	}
	return worst
}

func reachOfProduct(p *plan, n *ir.Node, worst reach) reach {
	for i, factor := range n.Inputs() {
		other, c := n.Input(1-i), p.constants[factor]
		switch {
		case factor == other, c != nil && c.largest > headroom:
			return max(worst, doubtful)
		case p.isReciprocal(factor) && p.reach[factor] != beyond:
			return p.reach[other]
		}
	}
	return worst
}

func (p *plan) isReciprocal(v *ir.Value) bool {
	n := v.Producer()
	return n.Is("Reciprocal") || n.Is("Div") && p.constants[n.Input(0)] != nil && p.constants[n.Input(0)].largest == 1
}

func reachOfQuotient(p *plan, n *ir.Node, worst reach) reach {
	dividend, divisor := n.Input(0), p.constants[n.Input(1)]
	switch {
	case divisor != nil && divisor.reach() == beyond:
		return doubtful
	case divisor != nil && divisor.largest < 1.0/headroom:
		return max(worst, doubtful)
	case divisor != nil || p.constants[dividend] != nil:
		return worst
	}
	return p.reach[dividend] // it is being normalised
}

// reachOfLimit passes over bounds out of range, which exporters write for "no bound".
func reachOfLimit(p *plan, n *ir.Node, _ reach) (worst reach) {
	for _, v := range n.Inputs() {
		if p.constants[v] == nil || p.reach[v] != beyond {
			worst = max(worst, p.reach[v])
		}
	}
	if low := n.Float("min", 0); low > 0 && low < smallestHalf {
		return max(worst, doubtful)
	}
	return worst
}

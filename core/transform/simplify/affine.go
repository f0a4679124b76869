package simplify

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// An affine map gives x*scale + shift, with numbers of its own for each channel.
type affine struct{ scale, shift []float64 }

func identityMap(channels int) affine {
	return affine{slices.Repeat([]float64{1}, channels), make([]float64, channels)}
}

// then makes a the map that applies a and then next.
func (a affine) then(next affine) {
	for c := range a.scale {
		a.scale[c], a.shift[c] = a.scale[c]*next.scale[c], a.shift[c]*next.scale[c]+next.shift[c]
	}
}

func (a affine) finite() bool {
	finite := func(x float64) bool { return math.Abs(x) <= math.MaxFloat32 }
	return all(a.scale, finite) && all(a.shift, finite)
}

// Add(BatchNormalization(Conv(x, w, b)), c) → Conv(x, w', b'), and so on for every run of affine
// maps after a layer. The whole run is taken at once, so that the weights are written once.
func foldIntoLayer(s *simplifier, n *ir.Node) bool {
	for side := range min(len(n.Inputs()), 2) {
		if producer := soleFeeder(n, side, "Conv", "ConvTranspose", "Gemm", "MatMul", "BatchNormalization"); producer != nil {
			l, ok := s.layerOf(producer)
			return ok && s.foldRun(l)
		}
	}
	return false
}

func (s *simplifier) foldRun(l layer) bool {
	var run []*ir.Node
	total, v := identityMap(l.channels), l.Output(0)
	for usedOnce(v) && v.Uses()[0].Node.Graph() == l.Graph() {
		use := v.Uses()[0]
		step, ok := s.affineOf(use, l)
		if !ok || !step.finite() {
			break
		}
		total.then(step)
		run, v = append(run, use.Node), use.Node.Output(0)
	}
	// A bias alone after a MatMul is for matmul-add.
	if len(run) == 0 || !total.finite() || l.Is("MatMul") && allEqual(total.scale, 1) || !s.absorb(l, total, run) {
		return false
	}
	s.known.Set(v, ops.Info{Type: s.typeOf(l.Output(0))})
	l.SetOutputs(v)
	for i, n := range run {
		if i > 0 { // the driver counts the first
			s.applied[affineRewrite(n)]++
		}
		s.remove(n)
	}
	return true
}

// affineRewrite names the rewrite that folds a node, if any does.
func affineRewrite(n *ir.Node) Name {
	switch {
	case n.Is("BatchNormalization"):
		return batchNorm
	case n.Is("Mul", "Div"):
		return scale
	case n.Is("Add", "Sub"):
		return bias
	}
	return ""
}

// affineOf returns what a node does to the channels that come from a layer.
func (s *simplifier) affineOf(use ir.Use, l layer) (affine, bool) {
	n := use.Node
	switch {
	case !s.enabled[affineRewrite(n)] || n.Output(0) == nil:
		return affine{}, false
	case n.Is("BatchNormalization"):
		return s.normalization(n, l.channels)
	}
	operand := transform.Constant(n.Input(1 - min(use.Index, 1)))
	if operand == nil || !l.variesByChannel(operand) {
		return affine{}, false
	}
	numbers, ok := s.perChannel(operand, l.channels)
	a := identityMap(l.channels)
	for c, x := range numbers {
		switch {
		case n.Is("Mul"):
			a.scale[c] = x
		case n.Is("Div"):
			a.scale[c], ok = 1/x, use.Index == 0
		case n.Is("Add"):
			a.shift[c] = x
		case use.Index == 0:
			a.shift[c] = -x
		default:
			a.scale[c], a.shift[c] = -1, x
		}
	}
	return a, ok
}

// usesStoredStatistics is false for a BatchNormalization that trains, or that normalises each position.
func usesStoredStatistics(n *ir.Node) bool {
	return n.Int("training_mode", 0) == 0 && n.Int("spatial", 1) == 1 && len(n.Outputs()) == 1
}

func (s *simplifier) normalization(n *ir.Node, channels int) (affine, bool) {
	var parameters [4][]float64
	for i := range parameters {
		var ok bool
		if parameters[i], ok = s.perChannel(transform.Constant(n.Input(i+1)), channels); !ok {
			return affine{}, false
		}
	}
	gamma, beta, mean, variance := parameters[0], parameters[1], parameters[2], parameters[3]
	a, epsilon := identityMap(channels), float64(n.Float("epsilon", 1e-5))
	for c := range channels {
		a.scale[c] = gamma[c] / math.Sqrt(variance[c]+epsilon)
		a.shift[c] = beta[c] - mean[c]*a.scale[c]
	}
	return a, usesStoredStatistics(n)
}

// perChannel returns a number for each channel, from a tensor that has those or one for all.
func (s *simplifier) perChannel(t *ir.Tensor, channels int) ([]float64, bool) {
	if t == nil || t.Count() != 1 && t.Count() != int64(channels) {
		return nil, false
	}
	numbers, ok := s.numbers(t)
	if ok && len(numbers) == 1 {
		numbers = slices.Repeat(numbers, channels)
	}
	return numbers, ok
}

package simplify

import (
	"errors"
	"io"
	"slices"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/sdk/ir"
)

// A layer is a node whose output, for each channel on axis 1, is linear in its weights and its bias.
type layer struct {
	*ir.Node
	weights        *ir.Tensor
	channels, rank int // of the output; the rank is -1 if unknown
	layout         layout
}

// All layers have their parameters in the same places.
const weightsInput, biasInput = 1, 2

// maxChannels bounds the memory that a layer's numbers take.
const maxChannels = 1 << 20

// A layout says which output channel each weight belongs to. Runs of weights belong to one channel
// after another, round and round within a group, until the next group's weights begin.
type layout struct{ run, groupChannels, groupRuns int64 }

func (s *simplifier) layerOf(n *ir.Node) (layer, bool) {
	w := transform.Constant(n.Input(weightsInput))
	if w == nil || !isPlainFloat(w.Elem) || w.Count() <= 0 || len(w.Dims) == 0 || n.Output(0) == nil {
		return layer{}, false
	}
	l := layer{Node: n, weights: w, rank: len(w.Dims)}
	channels, ok := w.Dims[0], true
	l.layout = layout{w.Count() / channels, channels, channels}
	switch {
	case n.Is("BatchNormalization"):
		l.rank, ok = s.rank(n.Input(0)), usesStoredStatistics(n) && w.Elem == s.elem(n.Input(0))
	case l.rank < 2:
		ok = false
	case n.Is("ConvTranspose"): // inputs, outputs of one group, kernel
		groups := n.Int("group", 1)
		if ok = groups > 0 && w.Dims[0]%groups == 0; ok {
			channels = w.Dims[1] * groups
			l.layout = layout{w.Count() / w.Dims[0] / w.Dims[1], w.Dims[1], w.Dims[0] / groups * w.Dims[1]}
		}
	case n.Is("Gemm", "MatMul") && n.Int("transB", 0) == 0: // inputs, outputs
		channels, ok = w.Dims[1], s.multipliesMatrices(n)
		l.layout = layout{1, channels, w.Count()}
	}
	l.channels = int(channels)
	return l, ok && channels <= maxChannels
}

// variesByChannel reports whether a tensor, broadcast with the layer's output, differs only from
// channel to channel and leaves the output's shape as it is.
func (l layer) variesByChannel(t *ir.Tensor) bool {
	for i, size := range t.Dims {
		if axis := i + l.rank - len(t.Dims); axis < 0 || size != 1 && (axis != 1 || size != int64(l.channels)) {
			return false
		}
	}
	return true
}

// absorb gives the layer the weights and bias with which it also applies the map that some nodes stand for.
func (s *simplifier) absorb(l layer, a affine, replaced []*ir.Node) bool {
	shift, ok := s.biasOf(l)
	if !ok {
		return false
	}
	for c := range shift {
		shift[c] = shift[c]*a.scale[c] + a.shift[c]
	}
	biases, fits := floatVector(l.weights.Elem, shift)
	scales := !allEqual(a.scale, 1)
	if !fits || !s.spend(growthOf(l, scales, biases, replaced)) {
		return false
	}
	if scales {
		weights, err := s.scaledWeights(l, a.scale)
		if errors.Is(err, errOverflow) || s.fail(err) {
			return false
		}
		s.setParameter(l, weightsInput, "weights", weights)
	}
	if l.Is("MatMul") {
		l.Op = "Gemm"
	}
	if l.Input(biasInput) != nil || !allEqual(shift, 0) || l.Is("Gemm") {
		s.setParameter(l, biasInput, "bias", biases)
		l.DeleteAttr("beta")
	}
	return true
}

// growthOf returns the bytes that a fold adds to the file, which it does where parameters are shared.
func growthOf(l layer, scales bool, biases *ir.Tensor, replaced []*ir.Node) int64 {
	growth := biases.Size() - freedBytes(l.Input(biasInput))
	if scales {
		growth += l.weights.Size() - freedBytes(l.Input(weightsInput))
	}
	for _, n := range replaced {
		growth -= nodeBytes + freedBytes(n.Inputs()...)
	}
	return growth
}

// setParameter gives a parameter a new name with its new numbers.
func (s *simplifier) setParameter(l layer, input int, role string, t *ir.Tensor) {
	hint := l.Output(0).Name() + "_" + role
	if old := l.Input(input); old != nil {
		hint = old.Name() + "_folded"
		s.released = append(s.released, old)
	}
	l.SetInput(input, l.Graph().Constant(hint, t))
}

// biasOf returns what the layer adds to each channel.
func (s *simplifier) biasOf(l layer) ([]float64, bool) {
	if l.Input(biasInput) == nil {
		return make([]float64, l.channels), true
	}
	t := transform.Constant(l.Input(biasInput))
	if t == nil || l.Is("Gemm") && !l.variesByChannel(t) {
		return nil, false
	}
	numbers, ok := s.perChannel(t, l.channels)
	for c := range numbers {
		numbers[c] *= float64(l.Float("beta", 1))
	}
	return numbers, ok
}

// scaledWeights streams the layer's weights, each times its channel's factor, to a new tensor.
func (s *simplifier) scaledWeights(l layer, factors []float64) (*ir.Tensor, error) {
	w := l.weights
	if err := w.Check(); err != nil {
		return nil, err
	}
	return s.Store.Write(w.Elem, slices.Clone(w.Dims), func(out io.Writer) error {
		in, at := s.Store.Open(w), cursor{layout: l.layout, factors: factors}
		for left := w.Size(); left > 0; left -= bufferBytes {
			chunk := s.buffer()[:min(left, bufferBytes)]
			if _, err := io.ReadFull(in, chunk); err != nil {
				return err
			}
			if err := at.scale(w.Elem, chunk); err != nil {
				return err
			}
			if _, err := out.Write(chunk); err != nil {
				return err
			}
		}
		return nil
	})
}

// A cursor is a place in a layer's weights.
type cursor struct {
	layout
	factors                  []float64 // from the first channel of the current group on
	inRun, channel, runsDone int64
}

// scale multiplies the next weights by their factors.
func (c *cursor) scale(elem ir.DataType, chunk []byte) error {
	switch elem {
	case ir.Float32:
		scaleRuns(c, rawbytes.As[float32](chunk))
	case ir.Float64:
		scaleRuns(c, rawbytes.As[float64](chunk))
	default:
		halves := rawbytes.As[uint16](chunk)
		wide := fromHalves(halves)
		scaleRuns(c, wide)
		return toHalves(halves, wide)
	}
	return nil
}

func scaleRuns[T float32 | float64](c *cursor, weights []T) {
	for len(weights) > 0 {
		run, factor := weights[:min(int64(len(weights)), c.run-c.inRun)], T(c.factors[c.channel])
		for i := range run {
			run[i] *= factor
		}
		weights = weights[len(run):]
		if c.inRun += int64(len(run)); c.inRun == c.run {
			c.nextRun()
		}
	}
}

func (c *cursor) nextRun() {
	c.inRun, c.channel, c.runsDone = 0, c.channel+1, c.runsDone+1
	if c.channel == c.groupChannels {
		c.channel = 0
	}
	if c.runsDone == c.groupRuns {
		c.runsDone, c.factors = 0, c.factors[c.groupChannels:]
	}
}

package quantize

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

const (
	// Weights use -127 to 127, so that zero is in the middle, as integer kernels require.
	largestWeight = math.MaxInt8
	// largestBias leaves half of an int32 for the sum that the bias is added to.
	largestBias = 1 << 30
	// smallestScale keeps a scale, and its products with others, from vanishing.
	smallestScale = 1e-18
)

// weight is one constant, with the layers that share it.
type weight struct {
	value  *ir.Value
	tensor *ir.Tensor
	axis   int
	layers []*layer

	scales    []float32
	quantized *ir.Tensor
}

// groupWeights gathers layers by their weight, and reads the biases of those whose input is on a grid.
func groupWeights(env transform.Env, layers []*layer, grids map[*ir.Value]grid) (weights []*weight, _ error) {
	byValue := map[*ir.Value]*weight{}
	for _, l := range layers {
		v := l.node.Input(1)
		w := byValue[v]
		if w == nil {
			w = &weight{value: v, tensor: transform.Constant(v), axis: l.axis}
			byValue[v], weights = w, append(weights, w)
		}
		if w.layers = append(w.layers, l); l.axis != w.axis {
			w.axis = wholeTensor
		}
		input, onGrid := grids[l.node.Input(0)]
		bias := transform.Constant(l.node.Input(2))
		if !onGrid || bias == nil || len(bias.Dims) != 1 || l.node.Float("alpha", 1) != 1 || l.node.Float("beta", 1) != 1 ||
			bias.Count() != w.tensor.Dims[l.axis]*groupsSharingScales(l.node) {
			continue
		}
		values, err := ir.Read[float32](env.Store, bias)
		if err != nil {
			return nil, err
		}
		l.bias, l.input = slices.Clone(values), input
	}
	return weights, nil
}

// groupsSharingScales is how many output channels each of a weight's channels serves.
func groupsSharingScales(n *ir.Node) int64 {
	if n.Is("ConvTranspose") {
		return n.Int("group", 1)
	}
	return 1
}

// eachRun streams the weight as runs of elements that belong to one channel.
func (w *weight) eachRun(env transform.Env, visit func(channel int, run []float32), flush func() error) error {
	length := (&ir.Tensor{Dims: w.tensor.Dims[w.axis+1:]}).Count()
	channel, left := 0, length
	return env.Floats(w.tensor, func(_ int64, chunk []float32) error {
		for len(chunk) > 0 {
			n := min(left, int64(len(chunk)))
			visit(channel, chunk[:n])
			if chunk, left = chunk[n:], left-n; left == 0 {
				if channel, left = channel+1, length; channel == len(w.scales) {
					channel = 0
				}
			}
		}
		return flush()
	})
}

func (w *weight) quantize(env transform.Env) (err error) {
	if err := w.chooseScales(env); err != nil {
		return err
	}
	w.quantized, err = env.Store.Write(ir.Int8, w.tensor.Dims, func(out io.Writer) error {
		steps := make([]int8, 0, min(w.tensor.Count(), transform.ChunkLen))
		corrections := w.corrections()
		return w.eachRun(env, func(channel int, run []float32) {
			scale := w.scales[channel]
			for i, x := range run {
				step := float32(math.RoundToEven(float64(x / scale)))
				steps, run[i] = append(steps, int8(step)), x-step*scale
			}
			for _, c := range corrections {
				c.add(run)
			}
		}, func() error {
			_, err := out.Write(rawbytes.Of(steps))
			steps = steps[:0]
			return err
		})
	})
	return err
}

func (w *weight) chooseScales(env transform.Env) error {
	w.scales = make([]float32, 1)
	if w.axis != wholeTensor {
		w.scales = make([]float32, w.tensor.Dims[w.axis])
	}
	// Without their signs, floats are ordered as their bits are, and a NaN comes after infinity.
	largest := make([]uint32, len(w.scales))
	err := w.eachRun(env, func(channel int, run []float32) {
		for _, x := range run {
			largest[channel] = max(largest[channel], math.Float32bits(x)&^(1<<31))
		}
	}, func() error { return nil })
	if err != nil {
		return err
	}
	for i, bits := range largest {
		w.scales[i] = max(math.Float32frombits(bits)/largestWeight, smallestScale)
	}
	// A channel whose weights have all but died still has a bias, counted in the same small steps.
	for _, l := range w.layers {
		for i, b := range l.bias {
			scale := &w.scales[i%len(w.scales)]
			*scale = max(*scale, max(b, -b)/l.input.scale/largestBias)
		}
	}
	for _, scale := range w.scales {
		if !transform.IsFinite(scale) {
			return diag.Errorf("quantize.not-finite", "it, or a bias that goes with it, holds an infinity or a NaN").
				About(fmt.Sprintf("weight %q", w.value.Name()))
		}
	}
	return nil
}

// insert makes all that read the weight, and the layers' biases, read their integer forms.
func (w *weight) insert() {
	w.value.ReplaceUses(dequantized(w.value.Graph(), w.value.Name(), w.quantized, w.scales, w.axis))
	for _, l := range w.layers {
		if l.bias == nil {
			continue
		}
		steps, scales := make([]int32, len(l.bias)), make([]float32, len(l.bias))
		for i, b := range l.bias {
			scales[i] = l.input.scale * w.scales[i%len(w.scales)]
			steps[i] = int32(math.RoundToEven(float64(b) / float64(scales[i])))
		}
		axis := 0
		if w.axis == wholeTensor {
			scales, axis = scales[:1], wholeTensor
		}
		l.node.SetInput(2, dequantized(l.node.Graph(), l.node.Input(2).Name(), ir.Vector(steps...), scales, axis))
	}
}

// dequantized adds a constant of integers, and returns the floats that they stand for.
func dequantized(g *ir.Graph, name string, steps *ir.Tensor, scales []float32, axis int) *ir.Value {
	scale, attributes := ir.Scalar(scales[0]), []*ir.Attribute(nil)
	if axis != wholeTensor {
		scale, attributes = ir.Vector(scales...), []*ir.Attribute{ir.IntAttr("axis", int64(axis))}
	}
	// The zero point is optional, but runtimes fuse a layer only if it is there.
	zero := &ir.Tensor{Elem: steps.Elem, Dims: scale.Dims, Raw: make([]byte, steps.Elem.Bytes(scale.Count()))}
	return transform.Derive("DequantizeLinear", name+"_dequantized", []*ir.Value{
		g.Constant(name+"_quantized", steps), g.Constant(name+"_scale", scale), g.Constant(name+"_zero_point", zero),
	}, attributes...)
}

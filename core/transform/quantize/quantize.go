// Package quantize owns the conversion of a model to int8, in the form of QuantizeLinear and
// DequantizeLinear nodes around operators that stay as they are. Runtimes fuse that form into
// their own integer kernels.
package quantize

import (
	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/core/transform/opset"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/option"
)

// perChannelOpset is the first in which DequantizeLinear has an axis.
const perChannelOpset = 13

// Options are those of the quantize stage.
type Options struct {
	Calibration option.List[string] `json:"calibration" format:"path" doc:".npz files or globs of sample inputs, to quantise activations too."`
}

// Tolerance is the error, relative to an output's largest magnitude, that the stage may add.
func (o Options) Tolerance() float64 {
	if len(o.Calibration) == 0 {
		return 0.2
	}
	return 0.3
}

// Apply quantises the model in place. The calibration files are plain paths by now.
func Apply(env transform.Env, m *ir.Model, o Options) error {
	if len(m.Training) > 0 {
		return diag.Errorf("quantize.training", "the model has training graphs, which need its weights as they are").
			WithHint("the extract stage leaves them out")
	}
	// A function's weights are its caller's, so they show only once it is inlined.
	if err := transform.InlineFunctions(m); err != nil {
		return err
	}
	if len(findLayers(m.Graph)) == 0 {
		env.Log.Warn("nothing to quantise: no Conv, ConvTranspose, Gemm or MatMul has constant float32 weights")
		return nil
	}
	if m.Opsets.Version("") < perChannelOpset {
		if err := opset.Apply(env, m, opset.Options{Version: perChannelOpset}); err != nil {
			return err
		}
	}
	transform.AllowInitializers(m)
	transform.RemoveDead(m.Graph)
	layers := findLayers(m.Graph)
	activations := activationsOf(layers)
	grids, err := calibrate(env, m, activations, o.Calibration)
	if err != nil {
		return err
	}
	weights, err := groupWeights(env, layers, grids)
	if err != nil {
		return err
	}
	if err := transform.Parallel(weights, func(w *weight) error { return w.quantize(env) }); err != nil {
		return err
	}
	for _, w := range weights {
		w.insert()
	}
	for _, v := range activations {
		if grid, ok := grids[v]; ok {
			grid.insert(v)
		}
	}
	transform.RemoveDead(m.Graph)
	env.Log.Info("quantised to int8", "weights", len(weights), "activations", len(grids))
	return nil
}

// layer is a node whose second input is a constant weight.
type layer struct {
	node *ir.Node
	axis int // of the weight, along which the output's channels lie; wholeTensor if there is none

	bias  []float32 // if it can be added as integers
	input grid      // set with bias
}

const wholeTensor = -1

func findLayers(root *ir.Graph) (layers []*layer) {
	for g := range root.Graphs() {
		for n := range g.Nodes() {
			if isLayer(n) {
				layers = append(layers, &layer{node: n, axis: channelAxis(n, len(transform.Constant(n.Input(1)).Dims))})
			}
		}
	}
	return layers
}

func isLayer(n *ir.Node) bool {
	if !n.Is("Conv", "ConvTranspose", "Gemm", "MatMul") {
		return false
	}
	t := transform.Constant(n.Input(1))
	return t != nil && t.Elem == ir.Float32 && len(t.Dims) >= 2 && t.Count() > 0
}

func channelAxis(n *ir.Node, rank int) int {
	switch {
	case n.Is("Conv"), n.Is("Gemm") && n.Int("transB", 0) != 0:
		return 0
	case n.Is("MatMul") && rank > 2:
		return wholeTensor // integer kernels take a list of scales only for a plain matrix
	}
	return 1
}

// activationsOf returns the values to round, each once: what the main graph's layers read, and what
// its convolutions give, since their integer kernels cannot give floats. A model's output gains
// nothing from being rounded.
func activationsOf(layers []*layer) (values []*ir.Value) {
	seen := map[*ir.Value]bool{}
	add := func(v *ir.Value) {
		if !seen[v] && transform.Constant(v) == nil && !v.Producer().Is("DequantizeLinear") {
			seen[v], values = true, append(values, v)
		}
	}
	for _, l := range layers {
		if l.node.Graph().Parent() != nil {
			continue
		}
		add(l.node.Input(0))
		result := l.node.Output(0)
		// What a Relu or a Clip throws away needs no steps of the grid.
		uses := result.Uses()
		if len(uses) == 1 && !result.IsOutput() && uses[0].Node.Is("Relu", "Clip") && uses[0].Node.Graph() == result.Graph() {
			result = uses[0].Node.Output(0)
		}
		if l.node.Is("Conv", "ConvTranspose") && !result.IsOutput() {
			add(result)
		}
	}
	return values
}

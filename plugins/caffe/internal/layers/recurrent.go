package layers

import (
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/ir"
)

// A cell computes one step. It gets the states, hidden one first, what the inputs and that state
// add up to, and cont, which is 0 for the streams that start afresh.
type cell func(b *emit.Builder, states []*ir.Value, sum, cont *ir.Value) []*ir.Value

func lstm(l *layer) { l.recur(2, 4, lstmCell, nil) }

// lstmCell has Caffe's order of gates: input, forget, output, candidate.
func lstmCell(b *emit.Builder, states []*ir.Value, sum, cont *ir.Value) []*ir.Value {
	gates := b.Ops("Split", 4, sum, emit.Axis(-1))
	kept := b.Op("Mul", b.Op("Mul", cont, b.Op("Sigmoid", gates[1])), states[1])
	memory := b.Op("Add", kept, b.Op("Mul", b.Op("Sigmoid", gates[0]), b.Op("Tanh", gates[3])))
	return []*ir.Value{b.Op("Mul", b.Op("Sigmoid", gates[2]), b.Op("Tanh", memory)), memory}
}

func lstmUnit(l *layer) {
	const fault = "the bottoms must be [1, N, H], [1, N, 4H] and [1, N]"
	memory, shape := l.first()
	l.fit(len(shape) == 3 && !shape[0].Differs(emit.Fixed(1)), fault)
	l.same(l.Shape(l.in[1]), emit.With(shape, 2, shape[2].Times(4)), fault)
	l.same(l.Shape(l.in[2]), shape[:2], fault)
	states := lstmCell(l.Builder, []*ir.Value{nil, memory}, l.in[1], l.Unsqueeze(l.in[2], 2))
	l.topLikeBottom(states[1])
	l.topLikeBottom(states[0])
}

// continuationIndicator gives a cont in which every stream starts at the first step.
func continuationIndicator(l *layer) {
	p := l.Block("continuation_indicator_param")
	shape := emit.Sizes(l.positive(p, "time_step"), l.positive(p, "batch_size"))
	l.top(l.Op("Expand", l.Unsqueeze(l.Op("Sign", l.Range(shape[0])), 1), shape), shape...)
}

func rnn(l *layer) {
	step := func(b *emit.Builder, _ []*ir.Value, sum, _ *ir.Value) []*ir.Value {
		return []*ir.Value{b.Op("Tanh", sum)}
	}
	l.recur(1, 1, step, func(hidden *ir.Value, units emit.Size) *ir.Value {
		y := l.dense(l.Op("Flatten", hidden, emit.Axis(2)), l.weight(units, units), l.bias(true, units))
		return l.ReshapeLike(l.Op("Tanh", y), hidden)
	})
}

// recur scans a cell over the first axis. ONNX's own LSTM and RNN cannot restart within a run.
// The bottoms are the sequence, cont, perhaps an input that is the same at each step, and then, if
// they are exposed, the first states.
func (l *layer) recur(stateCount int, gates int64, step cell, output func(*ir.Value, emit.Size) *ir.Value) {
	p := l.Block("recurrent_param")
	exposed := l.exposedStates(p, stateCount)
	x, shape := l.first()
	l.fit(len(shape) > 2, "the first bottom needs axes of steps, streams and features")
	l.same(shape[:2], l.Shape(l.in[1]), "the second bottom must have one value for each step and stream")
	units := emit.Fixed(l.positive(p, "num_output"))
	width, streams := units.Times(gates), shape[1]

	sums := l.dense(l.Op("Flatten", x, emit.Axis(2)), l.weight(width, emit.Product(shape[2:])), l.bias(true, width))
	sums = l.unfold(sums, x, 2, width)
	if len(l.in)-exposed == 3 {
		static := l.Shape(l.in[2])
		l.fit(len(static) > 0 && !static[0].Differs(streams), "the third bottom must have an item for each stream")
		sums = l.Op("Add", sums, l.dense(l.matrix(l.in[2], 1), l.weight(width, emit.Product(static[1:])), nil))
	}
	stateShape := []emit.Size{emit.Fixed(1), streams, units}
	first := repeated(l.Zeros([]emit.Size{l.Measure(x, 1, 2), units}), stateCount)
	for i, state := range l.in[len(l.in)-exposed:] {
		l.same(l.Shape(state), stateShape, "a first state must be [1, streams, num_output]")
		first[i] = l.Op("Squeeze", state, []int64{0})
	}
	body := l.scanBody(stateCount, step, l.weight(width, units))
	results := l.Ops("Scan", stateCount+1, first, sums, l.Unsqueeze(l.in[1], 2), ir.GraphAttr("body", body),
		ir.IntAttr("num_scan_inputs", 2))
	y := results[stateCount]
	if output != nil {
		y = output(y, units)
	}
	l.top(y, shape[0], streams, units)
	for _, state := range results[:exposed] {
		l.top(l.Unsqueeze(state, 0), stateShape...)
	}
}

// exposedStates returns how many of the last bottoms and tops are states.
func (l *layer) exposedStates(p net.Params, stateCount int) int {
	l.refuse(p, "bidirectional", "batch_first", "expose_hidden_input", "expose_hidden_output")
	if p.Text("engine") == "CUDNN" || p.Int("num_layers") > 1 {
		l.abandon("MyCaffe's cuDNN %s lays its weights out in a way that is not known", l.Type)
	}
	if !p.Bool("expose_hidden") {
		stateCount = 0
		l.caveat("expose_hidden: true makes the state an input and an output",
			"its state starts at 0 in each run, whereas Caffe carries it on from the last run where cont starts at 1")
	}
	sound := len(l.Tops) == 1+stateCount && slices.Contains([]int{2, 3}, len(l.in)-stateCount)
	l.need(sound, "this %s takes %d or %d bottoms and %d tops", l.Type, 2+stateCount, 3+stateCount, 1+stateCount)
	return stateCount
}

func (l *layer) scanBody(stateCount int, step cell, recurrence *ir.Value) *ir.Graph {
	b := l.Subgraph("step")
	matrix := emit.FloatType(repeated(emit.Unknown(""), 2))
	inputs := make([]*ir.Value, stateCount+2)
	for i := range inputs {
		inputs[i] = b.NewValue("input")
	}
	states, sum, cont := inputs[:stateCount], inputs[stateCount], inputs[stateCount+1]
	sum = b.Op("Gemm", b.Op("Mul", states[0], cont), recurrence, sum, ir.IntAttr("transB", 1))
	states = step(b, states, sum, cont)
	b.Graph.SetInputs(inputs...)
	b.Graph.SetOutputs(append(states, b.Op("Identity", states[0]))...)
	for _, v := range slices.Concat(inputs, b.Graph.Outputs()) {
		v.Type = matrix
	}
	return b.Graph
}

package kernel

import (
	"math"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/interp/internal/gemm"
	"github.com/pipeline/pipeline/core/interp/internal/tensor"
)

func recurrent[T tensor.Float]() family {
	return family{
		"RNN":  cellKind[T]{1, []string{"Tanh"}, (*cell[T]).simple}.run,
		"GRU":  cellKind[T]{3, []string{"Sigmoid", "Tanh"}, (*cell[T]).gated}.run,
		"LSTM": cellKind[T]{4, []string{"Sigmoid", "Tanh", "Tanh"}, (*cell[T]).longShort}.run,
	}
}

// The inputs that the recurrent operators share. Only LSTM has the last two.
const (
	inputSteps = iota
	inputWeights
	inputRecurrence
	inputBias
	inputLengths
	inputHidden
	inputMemory
	inputPeepholes
)

// cellKind is what sets one recurrent operator apart.
type cellKind[T tensor.Float] struct {
	gates       int
	activations []string // the defaults, for one direction
	// step moves one sequence on. Gates holds the input's share of each gate, and may be overwritten.
	step func(c *cell[T], gates, hidden, memory []T)
}

// cell is one direction of a recurrent node.
type cell[T tensor.Float] struct {
	*Call
	size                        int
	recurrence, bias, peepholes []T
	activations                 []func([]T)
	fed                         []T // the hidden state's share of each gate
	linearBeforeReset, coupled  bool
}

func (kind cellKind[T]) run(c *Call) {
	reversed := choose(c, "direction", "forward",
		map[string][]bool{"forward": {false}, "reverse": {true}, "bidirectional": {false, true}})
	// The work is done with time first.
	relaid := func(t *tensor.Tensor, perm ...int) *tensor.Tensor {
		if c.flag("layout") {
			return c.transposed(t, perm)
		}
		return t
	}
	x, size := relaid(c.in(inputSteps), 1, 0, 2), c.in(inputRecurrence).Shape[2]
	steps, batch := x.Shape[0], x.Shape[1]
	kind.checkShapes(c, len(reversed), size, x.Shape[2])
	state := func(input int) *tensor.Tensor {
		t := c.zeros(x.Elem, len(reversed), batch, size)
		if initial := c.optional(input); initial != nil {
			c.broadcast(t, relaid(initial, 1, 0, 2).Reshaped(t.Shape...))
		}
		return t
	}
	y, hidden, memory := c.zeros(x.Elem, steps, len(reversed), batch, size), state(inputHidden), state(inputMemory)
	lengths, activations := sequenceLengths(c, steps, batch), kind.chosenActivations(c, len(reversed))
	shares := make([]*tensor.Tensor, len(reversed))
	for d := range shares {
		shares[d] = timesTransposed[T](c, c.temp(x.Elem, steps*batch, kind.gates*size), flattened(x, 2),
			slab(c.in(inputWeights), d))
	}
	// Sequences and directions are independent, so each has a core to itself from start to end.
	c.each(len(reversed)*batch, steps*kind.gates*size*size, func(i int) {
		d, sequence := i/batch, i%batch
		unit := kind.newCell(c, d, size, activations[d*len(kind.activations):])
		h, m := tensor.Values[T](hidden)[i*size:][:size], tensor.Values[T](memory)[i*size:][:size]
		for t := range lengths[sequence] {
			if reversed[d] {
				t = lengths[sequence] - 1 - t
			}
			kind.step(unit, tensor.Values[T](slab(shares[d], t*batch+sequence)), h, m)
			copy(tensor.Values[T](y)[(t*len(reversed)*batch+i)*size:], h)
			c.checkpoint()
		}
		if lengths[sequence] == 0 {
			clear(h)
			clear(m)
		}
	})
	copy(c.outputs, []*tensor.Tensor{relaid(y, 2, 0, 1, 3), relaid(hidden, 1, 0, 2), relaid(memory, 1, 0, 2)})
}

func (kind cellKind[T]) checkShapes(c *Call, directions, size, features int) {
	c.require(c.int("hidden_size", size) == size, "hidden_size is %d, but the weights are for %d", c.int("hidden_size", size), size)
	for input, shape := range [][]int{
		inputWeights: {directions, kind.gates * size, features}, inputRecurrence: {directions, kind.gates * size, size},
		inputBias: {directions, 2 * kind.gates * size}, inputPeepholes: {directions, 3 * size},
	} {
		if t := c.optional(input); t != nil && shape != nil {
			c.require(slices.Equal(t.Shape, shape), "input %d has the shape %v, but must have %v", input, t.Shape, shape)
		}
	}
}

func sequenceLengths(c *Call, steps, batch int) []int {
	if c.optional(inputLengths) == nil {
		return slices.Repeat([]int{steps}, batch)
	}
	lengths := tensor.As[int](c.in(inputLengths))
	fit := len(lengths) == batch && !slices.ContainsFunc(lengths, func(n int) bool { return n < 0 || n > steps })
	c.require(fit, "sequence_lens does not suit %d sequences of %d steps", batch, steps)
	return lengths
}

// chosenActivations returns the functions of all directions. Each takes the next of the alphas and
// betas only if it has such a parameter.
func (kind cellKind[T]) chosenActivations(c *Call, directions int) []func([]T) {
	known := map[string]activation{
		"relu":       plain(func(x float64) float64 { return max(x, 0) }),
		"affine":     {func(x, a, b float64) float64 { return a*x + b }, []parameter{{absent: 1}, {}}},
		"scaledtanh": {func(x, a, b float64) float64 { return a * math.Tanh(b*x) }, []parameter{{absent: 1}, {absent: 1}}},
	}
	for name, act := range activations() {
		known[strings.ToLower(name)] = act
	}
	names := c.Node.Attr("activations").Texts()
	if len(names) == 0 {
		names = slices.Repeat(kind.activations, directions)
	}
	c.require(len(names) >= directions*len(kind.activations), "there are too few activations")
	given := [2][]float32{c.Node.Attr("activation_alpha").Floats(), c.Node.Attr("activation_beta").Floats()}
	functions := make([]func([]T), len(names))
	for i, name := range names {
		act, values, limit := pick("an activation", strings.ToLower(name), known), [2]float64{}, c.float("clip", math.MaxFloat32)
		for j, p := range act.parameters {
			values[j], given[j] = float64(at(given[j], 0, p.absent)), given[j][min(1, len(given[j])):]
		}
		if i%len(kind.activations) == 2 {
			limit = math.Inf(1) // an LSTM's memory is not a gate, and is not clipped
		}
		functions[i] = func(gate []T) {
			for j, x := range gate {
				gate[j] = T(act.f(min(max(float64(x), -limit), limit), values[0], values[1]))
			}
		}
	}
	return functions
}

func (kind cellKind[T]) newCell(c *Call, direction, size int, activations []func([]T)) *cell[T] {
	own := func(input, length int) []T {
		if t := c.optional(input); t != nil {
			return tensor.Values[T](slab(t, direction))
		}
		return make([]T, length)
	}
	return &cell[T]{
		Call: c, size: size, activations: activations, fed: make([]T, kind.gates*size),
		recurrence: own(inputRecurrence, 0), bias: own(inputBias, 2*kind.gates*size), peepholes: own(inputPeepholes, 3*size),
		linearBeforeReset: c.flag("linear_before_reset"), coupled: c.flag("input_forget"),
	}
}

// feed returns a state's share of some gates, with its bias, and adds the input's bias to those gates.
func (c *cell[T]) feed(gates, state []T, first, count int) []T {
	lo, hi := first*c.size, (first+count)*c.size
	gemm.ByTransposed(c.Ctx, gemm.Size{M: 1, N: hi - lo, K: c.size}, state, c.recurrence[lo*c.size:], c.fed[lo:hi])
	gemm.AddScaled(c.fed[lo:hi], 1, c.bias[len(gates):][lo:hi])
	gemm.AddScaled(gates[lo:hi], 1, c.bias[lo:hi])
	return c.fed[lo:hi]
}

func (c *cell[T]) gate(gates []T, i int) []T { return gates[i*c.size:][:c.size] }

func addProduct[T tensor.Float](dst, a, b []T) {
	for i := range dst {
		dst[i] += a[i] * b[i]
	}
}

func (c *cell[T]) simple(gates, hidden, _ []T) {
	gemm.AddScaled(gates, 1, c.feed(gates, hidden, 0, 1))
	c.activations[0](gates)
	copy(hidden, gates)
}

// gated has no memory of its own, and uses that space for the reset state.
func (c *cell[T]) gated(gates, hidden, spare []T) {
	update, reset, candidate := c.gate(gates, 0), c.gate(gates, 1), c.gate(gates, 2)
	gemm.AddScaled(gates[:2*c.size], 1, c.feed(gates, hidden, 0, 2))
	c.activations[0](gates[:2*c.size])
	if c.linearBeforeReset {
		addProduct(candidate, reset, c.feed(gates, hidden, 2, 1))
	} else {
		clear(spare)
		addProduct(spare, reset, hidden)
		gemm.AddScaled(candidate, 1, c.feed(gates, spare, 2, 1))
	}
	c.activations[1](candidate)
	for i, z := range update {
		hidden[i] = (1-z)*candidate[i] + z*hidden[i]
	}
}

func (c *cell[T]) longShort(gates, hidden, memory []T) {
	input, output, forget, candidate := c.gate(gates, 0), c.gate(gates, 1), c.gate(gates, 2), c.gate(gates, 3)
	gemm.AddScaled(gates, 1, c.feed(gates, hidden, 0, 4))
	addProduct(input, c.gate(c.peepholes, 0), memory)
	addProduct(forget, c.gate(c.peepholes, 2), memory)
	c.activations[0](input)
	c.activations[0](forget)
	c.activations[1](candidate)
	for i := range memory {
		if c.coupled {
			forget[i] = 1 - input[i]
		}
		memory[i] = forget[i]*memory[i] + input[i]*candidate[i]
	}
	addProduct(output, c.gate(c.peepholes, 1), memory)
	c.activations[0](output)
	copy(hidden, memory)
	c.activations[2](hidden)
	for i, o := range output {
		hidden[i] *= o
	}
}

package simplify

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// A grower adds random steps to a graph.
type grower struct {
	builder
	t     *rapid.T
	depth int // of nested graphs
}

// A step builds on a float32 value with the given dimensions. It returns nil if it does not suit them.
type step func(g grower, x *ir.Value, dims []int64) *ir.Value

func (g grower) number(low, high int64) int64 { return rapid.Int64Range(low, high).Draw(g.t, "number") }

func (g grower) coin() bool { return rapid.Bool().Draw(g.t, "coin") }

// pick draws one of the choices. Rapid favours small numbers, so the draw is scrambled.
func pick[T any](g grower, choices ...T) T {
	return choices[rapid.Uint32().Draw(g.t, "choice")*2654435761>>8%uint32(len(choices))]
}

// axis draws an axis of a tensor, and counts it from either end.
func (g grower) axis(rank int) int64 { return g.number(int64(-rank), int64(rank-1)) }

// operand draws a constant that broadcasts with the dimensions, or that adds one to them.
func (g grower) operand(dims []int64) *ir.Tensor {
	own := slices.Clone(append(ints{1}, dims...))[g.number(0, int64(len(dims))+1):]
	varying := g.number(0, int64(len(own)))
	for i := range own {
		if int64(i) != varying {
			own[i] = 1
		}
	}
	if t := noise(g.random, own); g.coin() {
		return t
	}
	return ir.NewTensor(own, slices.Repeat([]float32{pick[float32](g, 1, 2)}, int(ir.Count(own))))
}

func (g grower) arithmetic(x *ir.Value, dims []int64) *ir.Value {
	var operand any = g.operand(dims)
	switch g.number(0, 5) {
	case 0:
		operand = g.op("Constant", ir.TensorAttr("value", g.operand(dims)))
	case 1:
		operand = g.op("Expand", g.op("Sqrt", operand), g.op("Shape", x))
	case 2:
		return g.op(pick(g, "Add", "Sub", "Mul"), pick(g, operand, 0.0), x)
	}
	return g.op(pick(g, "Add", "Sub", "Mul", "Div"), x, operand)
}

func (g grower) elementwise(x *ir.Value, _ []int64) *ir.Value {
	if g.coin() {
		return g.cast(g.cast(x, pick(g, ir.Float32, ir.Float64)), ir.Float32)
	}
	op := pick(g, "Identity", "Dropout", "Relu", "Tanh")
	return pick(g, g.op(op, x), g.op("Add", g.op(op, x), g.op(op, x)))
}

func (g grower) permute(x *ir.Value, dims []int64) *ir.Value {
	perm := rapid.Permutation(count(len(dims))).Draw(g.t, "perm")
	if x = g.transpose(x, perm...); g.coin() {
		return x
	}
	return g.transpose(g.op("Mul", g.op("Tanh", x), 2.0), perm...) // many permutations are their own inverse
}

func (g grower) reshape(x *ir.Value, dims []int64) *ir.Value {
	if axis := slices.Index(dims, 1); axis >= 0 && len(dims) > 1 && g.coin() {
		return g.op("Squeeze", x, ints{int64(axis)})
	}
	switch g.number(0, 3) {
	case 0:
		return g.op("Unsqueeze", x, ints{g.axis(len(dims) + 1)})
	case 1:
		return g.op("Flatten", x, ir.IntAttr("axis", g.axis(len(dims))))
	case 2:
		return g.op("Reshape", x, pick(g, ints{-1}, ints{0, -1}, ints{1, -1, 1}, ints{-1, dims[len(dims)-1]}))
	}
	var target []any
	for _, axis := range rapid.Permutation(count(len(dims))).Draw(g.t, "order") {
		target = append(target, g.size(x, int(axis)))
	}
	if g.coin() {
		target[g.number(0, int64(len(target)-1))] = ints{-1}
	}
	return g.op("Reshape", x, g.concat(0, target...))
}

func (g grower) slice(x *ir.Value, dims []int64) *ir.Value {
	for range g.number(1, 3) {
		start, end := pick[int64](g, 0, 0, 1, -2, -9), pick[int64](g, 2, 3, -1, math.MaxInt64)
		x = g.op("Slice", x, ints{start}, ints{end}, ints{g.axis(len(dims))}, ints{pick[int64](g, 1, 1, 1, 2, -1)})
	}
	return x
}

func (g grower) join(x *ir.Value, dims []int64) *ir.Value {
	axis, other := g.axis(len(dims)), g.op("Neg", x)
	return g.concat(axis, x, pick(g, other, g.concat(axis, other, x)))
}

func (g grower) reduce(x *ir.Value, dims []int64) *ir.Value {
	axis := g.axis(len(dims))
	reduced := pick(g, g.op("Gather", x, -1, ir.IntAttr("axis", axis)), g.op("ReduceSum", x, ints{axis}, ir.IntAttr("keepdims", 0)))
	return g.op("Unsqueeze", reduced, ints{pick(g, axis, g.axis(len(dims)))})
}

func (g grower) convolve(x *ir.Value, dims []int64) *ir.Value {
	if len(dims) != 3 && len(dims) != 4 {
		return nil
	}
	if pads := make(ints, 2*len(dims)); g.coin() {
		pads[pick(g, 0, 2, len(dims)-1)], pads[len(pads)-1] = g.number(0, 2), g.number(0, 2)
		x = g.op("Pad", x, pads, pick(g, 0.0, 0.0, 1.0))
	}
	groups, perGroup := pick(g, 1, dims[1]), g.number(1, 3)
	kernel := slices.Repeat(ints{g.number(1, min(2, slices.Min(dims[2:])))}, len(dims)-2)
	op, weights := "Conv", ints{groups * perGroup, dims[1] / groups}
	if g.coin() {
		op, weights = "ConvTranspose", ints{dims[1], perGroup}
	}
	bias := pick(g, nil, g.weights(groups*perGroup))
	return g.op(op, x, g.weights(append(weights, kernel...)...), bias, ir.IntAttr("group", groups))
}

func (g grower) multiply(x *ir.Value, dims []int64) *ir.Value {
	inner, columns := dims[len(dims)-1], g.number(1, 4)
	if len(dims) != 2 || g.coin() {
		y := g.op("MatMul", x, pick(g, g.weights(inner, columns), g.op("Transpose", g.weights(columns, inner))))
		if g.coin() {
			return g.op("Add", y, g.operand(append(slices.Clone(dims[:len(dims)-1]), columns)))
		}
		return y
	}
	addend := pick(g, nil, g.weights(columns), g.weights(), g.weights(dims[0], 1))
	return g.op("Gemm", x, g.weights(columns, inner), addend, ir.IntAttr("transB", 1), ir.FloatAttr("alpha", 2), ir.FloatAttr("beta", 3))
}

func (g grower) normalize(x *ir.Value, dims []int64) *ir.Value {
	if len(dims) < 2 {
		return nil
	}
	return g.batchNorm(x, dims[1])
}

func (g grower) recur(x *ir.Value, dims []int64) *ir.Value {
	if len(dims) != 3 {
		return nil
	}
	state := g.op("Expand", pick(g, 0.0, 1.0), g.concat(0, ints{1}, g.size(x, 1), ints{2}))
	return g.op("GRU", g.op("Tanh", x), g.weights(1, 6, dims[2]), g.weights(1, 6, 2), nil, nil, state, ir.IntAttr("hidden_size", 2))
}

func (g grower) choose(x *ir.Value, dims []int64) *ir.Value {
	if g.depth == 2 {
		return nil
	}
	condition := pick[any](g, true, false, g.positive(x), g.op("Not", g.positive(x)), g.op("Equal", g.size(x, 0), ints{dims[0]}))
	branch := func(b builder) *ir.Value {
		inner := grower{b, g.t, g.depth + 1}
		return inner.op("Reshape", pick(g, inner.elementwise, inner.permute, inner.chooseOrKeep)(x, dims), inner.op("Shape", x))
	}
	return g.branch(condition, branch, branch)
}

func (g grower) chooseOrKeep(x *ir.Value, dims []int64) *ir.Value {
	if y := g.choose(x, dims); y != nil {
		return y
	}
	return x
}

// randomModel draws a model, and the dimensions of an input that it accepts.
func randomModel(t *rapid.T) (*ir.Model, []int64) {
	g := grower{builder: newBuilder(17), t: t}
	fed := rapid.SliceOfN(rapid.Int64Range(1, 4), 2, 4).Draw(t, "dims")
	x, dims := g.input(fed...), fed
	steps := []step{
		grower.arithmetic, grower.elementwise, grower.permute, grower.reshape, grower.slice, grower.join,
		grower.reduce, grower.convolve, grower.multiply, grower.normalize, grower.recur, grower.choose,
	}
	next := pick(g, steps...)
	for range g.number(2, 10) {
		if y := next(g, x, dims); y != nil {
			table, _ := ops.Infer(g.model, nil)
			if got, ok := table.Of(y).Type.Dims(); ok && len(got) > 0 && len(got) <= 5 && !slices.Contains(got, 0) {
				if x, dims = y, got; g.number(0, 7) == 7 {
					g.AddOutput(g.op("Identity", x))
				}
			}
		}
		// Most rewrites need a step to repeat, or an affine map to follow it.
		next = pick(g, next, grower.arithmetic, grower.normalize, pick(g, steps...), pick(g, steps...), pick(g, steps...))
	}
	g.AddOutput(g.op("Identity", x))
	for axis := range fed {
		if g.coin() {
			g.Inputs()[0].Type.Shape[axis] = ir.Free("")
		}
	}
	return g.model, fed
}

// Each graph is simplified in full, and then by each of the rewrites that it needed, alone.
func TestRewritesKeepResultsOnRandomGraphs(t *testing.T) {
	env, tried := newEnv(t), map[Name]bool{}
	rapid.Check(t, func(t *rapid.T) {
		m, fed := randomModel(t)
		simplified, applied := simplifyCopy(t, env, m)
		compare(t, env, m, simplified, [][]int64{fed})
		for _, r := range rewrites() {
			if applied[r.name] == 0 {
				continue
			}
			tried[r.name] = true
			alone, _ := simplifyCopy(t, env, m, allBut(r.name)...)
			compare(t, env, m, alone, [][]int64{fed})
		}
	})
	for _, r := range rewrites() {
		if !tried[r.name] {
			t.Errorf("no random graph needed %s", r.name)
		}
	}
}

func allBut(kept Name) (names []Name) {
	for _, r := range rewrites() {
		if r.name != kept {
			names = append(names, r.name)
		}
	}
	return names
}

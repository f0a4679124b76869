package kernel

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/ir"
)

func transformer[T tensor.Float]() family {
	return family{"Attention": attention[T], "RotaryEmbedding": rotaryEmbedding[T]}
}

// swapHeads is the permutation between [batch, sequence, head, size] and [batch, head, sequence, size].
func swapHeads() []int { return []int{0, 2, 1, 3} }

// byHeads returns an input as [batch, head, sequence, size]. One of rank 3 has its heads side by side.
func byHeads(c *Call, input int, attribute string) *tensor.Tensor {
	x, heads := c.in(input), c.int(attribute, 0)
	if x.Rank() == 4 {
		return x
	}
	return c.transposed(x.Reshaped(x.Shape[0], x.Shape[1], heads, x.Shape[2]/heads), swapHeads())
}

// setFromHeads undoes byHeads for the first output.
func setFromHeads(c *Call, y *tensor.Tensor) {
	if c.in(0).Rank() == 3 {
		y = c.transposed(y, swapHeads())
	}
	c.set(0, y.Reshaped(c.shape(0)...))
}

func attention[T tensor.Float](c *Call) {
	q, k, v, past := byHeads(c, 0, "q_num_heads"), byHeads(c, 1, "kv_num_heads"), byHeads(c, 2, "kv_num_heads"), 0
	if c.optional(4) != nil {
		k, v, past = c.joined([]*tensor.Tensor{c.in(4), k}, 2), c.joined([]*tensor.Tensor{c.in(5), v}, 2), c.in(4).Shape[2]
	}
	c.set(1, k)
	c.set(2, v)
	batch, heads, length, groups := q.Shape[0], q.Shape[1], q.Shape[2], k.Shape[1]
	c.require(groups > 0 && heads%groups == 0, "%d heads of queries do not share %d of keys", heads, groups)
	// The heads that share keys and values are multiplied as one taller matrix.
	grouped := func(t *tensor.Tensor) *tensor.Tensor {
		return t.Reshaped(batch, groups, heads/groups*length, t.Shape[3])
	}
	scores := c.temp(q.Elem, batch, heads, length, k.Shape[2])
	values, limit := tensor.Values[T](scores), c.float("softcap", 0)
	for stage, work := range []func(){
		func() {
			matMul[T](c, grouped(scores), grouped(q), c.transposed(k, []int{0, 1, 3, 2}))
			affine(values, values, T(c.float("scale", float32(1/math.Sqrt(float64(q.Shape[3]))))), 0)
		},
		func() { maskScores[T](c, scores, past) },
		func() {
			if limit > 0 {
				apply(c, scores, scores, func(x T) T { return T(limit * math.Tanh(float64(x)/limit)) })
			}
		},
		func() { alongAxis(c, scores, scores, 3, softmax[T]) },
	} {
		work()
		if c.wants(3) && stage == c.int("qk_matmul_output_mode", 0) {
			c.broadcast(c.rawResult(3), scores)
		}
	}
	y := c.temp(q.Elem, batch, heads, length, v.Shape[3])
	matMul[T](c, grouped(y), grouped(scores), c.converted(v, q.Elem))
	setFromHeads(c, y)
}

// maskScores adds the node's mask, and hides the keys that lie past the mask's end, past a batch's
// length or, if the node is causal, in the future.
func maskScores[T tensor.Float](c *Call, scores *tensor.Tensor, past int) {
	hidden, length, keys := T(math.Inf(-1)), scores.Shape[2], scores.Shape[3]
	if mask := c.optional(3); mask != nil {
		if mask.Elem == ir.Bool {
			mask = apply(c, c.temp(scores.Elem, mask.Shape...), mask, func(shown int32) T { return [2]T{hidden, 0}[shown] })
		}
		padded := c.temp(scores.Elem, resized(mask.Shape, mask.Rank()-1, keys)...)
		tensor.Fill(tensor.Values[T](padded), hidden)
		zip(c, scores, scores, c.place(padded, c.converted(mask, scores.Elem), make([]int, mask.Rank())), add[T]())
	}
	values, causal, filled := tensor.Values[T](scores), c.flag("is_causal"), tensor.As[int](c.optional(6))
	c.each(len(values)/max(keys, 1), keys, func(row int) {
		shown := min(max(at(filled, row/length/scores.Shape[1], keys), 0), keys)
		if causal {
			shown = min(shown, past+row%length+1)
		}
		tensor.Fill(values[row*keys:][shown:keys], hidden)
	})
}

func rotaryEmbedding[T tensor.Float](c *Call) {
	x := byHeads(c, 0, "num_heads")
	batch, heads, length, size := x.Shape[0], x.Shape[1], x.Shape[2], x.Shape[3]
	half := size / 2
	if rotated := c.int("rotary_embedding_dim", 0); rotated != 0 {
		half = rotated / 2
	}
	table := func(input int) []T {
		t := c.in(input)
		if ids := c.optional(3); ids != nil {
			t = c.selected(t, 0, positions(ids, t.Shape[0])).Reshaped(slices.Concat(ids.Shape, t.Shape[1:])...)
		}
		c.require(half <= size/2 && t.Shape[t.Rank()-1] == half, "input %d does not have %d angles for each position", input, half)
		return tensor.Values[T](c.broadcast(c.temp(x.Elem, batch, length, half), t))
	}
	step, partner := 1, half
	if c.flag("interleaved") {
		step, partner = 2, 1
	}
	y, cosines, sines := c.broadcast(c.temp(x.Elem, x.Shape...), x), table(1), table(2)
	c.each(batch*heads*length, size, func(row int) {
		v, angles := tensor.Values[T](y)[row*size:], (row/length/heads*length+row%length)*half
		for i := range half {
			a, b, cos, sin := v[i*step], v[i*step+partner], cosines[angles+i], sines[angles+i]
			v[i*step], v[i*step+partner] = cos*a-sin*b, sin*a+cos*b
		}
	})
	setFromHeads(c, y)
}

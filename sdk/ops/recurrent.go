package ops

import "github.com/pipeline/pipeline/sdk/ir"

func recurrentRules() rules {
	return rules{
		"RNN": recurrent(1), "GRU": recurrent(3), "LSTM": recurrent(4), "Attention": attention, "RotaryEmbedding": rotaryEmbedding,
	}
}

// recurrent makes the rule of a cell with so many gates.
func recurrent(gates int64) rule {
	return func(c *call) {
		directions, hidden := one, c.shapeOfRank(2, 3)[2]
		if c.choice("direction", "forward", "reverse", "bidirectional", "foward") == "bidirectional" { //nolint:misspell // GRU-1's default
			directions = ir.Fixed(2)
		}
		if c.given("hidden_size") != nil {
			hidden = ir.Fixed(c.positive("hidden_size"))
		}
		x := c.shapeOfRank(0, 3)
		steps, batch := x[0], x[1]
		all, state := []ir.Dim{steps, directions, batch, hidden}, []ir.Dim{directions, batch, hidden}
		if c.flag("layout") {
			batch, steps = steps, batch
			all, state = []ir.Dim{batch, steps, directions, hidden}, []ir.Dim{batch, directions, hidden}
		}
		rows := product(hidden, ir.Fixed(gates))
		c.expect(1, directions, rows, x[2])
		c.expect(2, directions, rows, hidden)
		c.expect(3, directions, product(rows, ir.Fixed(2)))
		c.expect(4, batch)
		c.expect(5, state...)
		c.expect(6, state...)
		c.setShape(0, all...)
		c.setShape(1, state...)
		c.setShape(2, state...)
	}
}

// heads returns an input of Attention as batch, heads, length and the size of a head.
func (c *call) heads(i int, count string) []ir.Dim {
	if len(c.shape(0)) != 3 {
		return c.shapeOfRank(i, 4)
	}
	x, heads := c.shapeOfRank(i, 3), ir.Fixed(c.positive(count))
	return []ir.Dim{x[0], heads, x[1], c.divided(x[2], heads)}
}

func attention(c *call) {
	q, k, v := c.heads(0, "q_num_heads"), c.heads(1, "kv_num_heads"), c.heads(2, "kv_num_heads")
	if len(c.shape(0)) == 3 {
		c.setShape(0, q[0], q[2], product(q[1], v[3]))
	} else {
		c.setShape(0, with(q, 3, v[3])...)
	}
	if c.has(4) != c.has(5) {
		c.failf("it needs both past_key and past_value, or neither")
	}
	length := c.unify("the lengths of the keys and the values", k[2], v[2])
	if c.has(4) {
		past := c.shapeOfRank(4, 4)[2]
		c.expect(4, with(k, 2, past)...)
		c.expect(5, with(v, 2, past)...)
		length = sum(past, length)
	}
	c.setShape(1, with(k, 2, length)...)
	c.setShape(2, with(v, 2, length)...)
	c.setShape(3, with(q, 3, length)...)
}

func rotaryEmbedding(c *call) {
	if len(c.shape(0)) == 3 {
		c.positive("num_heads")
	} else {
		c.shapeOfRank(0, 4)
	}
	sameShape(c)
}

package ops

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

func controlRules() rules {
	return rules{"If": ifElse, "Loop": loop, "Scan": scan, "SequenceMap": sequenceMap}
}

// subgraph infers a graph attribute that must give so many outputs.
func (c *call) subgraph(name string, inputs []Info, outputs int) []Info {
	g := c.given(name).Graph()
	c.need(c.walk != nil && g != nil)
	results := c.walk.graph(g, inputs)
	// Before IR version 4, initializers follow the real inputs.
	all, needsFeeding := g.Inputs(), func(v *ir.Value) bool { return v.Const == nil }
	if len(all) < len(inputs) || slices.ContainsFunc(all[len(inputs):], needsFeeding) {
		c.failTypef("%s has %s, but is given %d", name, counted(len(all), "input"), len(inputs))
	}
	if len(results) != outputs {
		c.failTypef("%s has %s, but must have %d", name, counted(len(results), "output"), outputs)
	}
	return results
}

// either describes an output that comes from one of two places.
func (c *call) either(i int, a, b *ir.Type) *ir.Type {
	if !sameType(a, b) {
		c.failTypef("output %d may be %s or %s, but must have one type", i, typeName(a), typeName(b))
	}
	return union(a, b)
}

func ifElse(c *call) {
	c.need(c.walk != nil)
	var condition Term
	if terms, _ := c.input(0).Elements(); len(terms) == 1 && !c.asReference() {
		condition = terms[0]
	}
	branch := func(name string, certain bool) []Info {
		if !certain {
			c.walk.doubt++
			defer func() { c.walk.doubt-- }()
		}
		return c.subgraph(name, nil, len(c.out))
	}
	isTrue, isFalse := negated(condition) == truth(false), negated(condition) == truth(true)
	then, otherwise := branch("then_branch", isTrue), branch("else_branch", isFalse)
	for i := range c.out {
		switch t := c.either(i, then[i].Type, otherwise[i].Type); {
		case isTrue:
			c.out[i] = then[i]
		case isFalse:
			c.out[i] = otherwise[i]
		default:
			c.setType(i, t)
		}
	}
	c.expectSingle(0)
}

// stacked sets an output to the results of all iterations, along a new axis.
func (c *call) stacked(i int, each *ir.Type, axis int64, count ir.Dim) {
	switch {
	case each == nil:
	case each.Kind != ir.KindTensor:
		c.failTypef("scan output %d is %s, but must be a tensor", i, typeName(each))
	case each.Ranked():
		c.setElem(i, each.Elem)
		c.setShape(i, inserted(each.Shape, c.axis(axis, len(each.Shape)+1), count)...)
	default:
		c.setType(i, each)
	}
}

func loop(c *call) {
	carried := c.in[2:]
	inputs := []Info{{Type: unranked(ir.Int64)}, {Type: unranked(ir.Bool)}}
	if c.has(1) && c.walk != nil && c.walk.mode != proving {
		inputs[1].Type = c.in[1].Type // the checker holds the body to the first condition's shape
	}
	for _, in := range carried {
		inputs = append(inputs, Info{Type: shapeless(in.Type)}) // a shape may change with each iteration
	}
	for i, result := range c.subgraph("body", inputs, 1+len(c.out))[1:] {
		switch {
		case i >= len(carried):
			c.stacked(i, result.Type, 0, unknown)
		case carried[i].Type != nil && carried[i].Type.Kind == ir.KindOptional:
			c.setType(i, shapeless(result.Type)) // the body may unwrap it
		default:
			c.setType(i, c.either(i, carried[i].Type, result.Type))
		}
	}
}

func scan(c *call) {
	// The first version has an input of sequence lengths, and a batch axis on everything.
	first, batched := 0, c.sig.Since == 8
	if batched {
		first = 1
	}
	scanned := c.positive("num_scan_inputs")
	if scanned > int64(len(c.in)-first) {
		c.failAttrf("num_scan_inputs is %d, but it has %s", scanned, counted(len(c.in)-first, "input"))
	}
	states := len(c.in) - first - int(scanned)
	inputAxes, batch, length := c.extents("scan_input_axes", int(scanned), -maxRank), unknown, unknown
	inputs := make([]Info, len(c.in)-first)
	for i := range inputs {
		t := c.in[first+i].Type
		if batched {
			t = c.unstacked(t, 0, &batch)
		}
		if i >= states {
			t = c.unstacked(t, valueOr(inputAxes, i-states, 0), &length)
		}
		inputs[i].Type = t
	}
	outputAxes := c.extents("scan_output_axes", len(c.out)-states, -maxRank)
	for i, result := range c.subgraph("body", inputs, len(c.out)) {
		if i < states {
			c.setType(i, c.either(i, inputs[i].Type, result.Type))
		} else {
			c.stacked(i, result.Type, valueOr(outputAxes, i-states, 0), length)
		}
		if batched {
			c.stacked(i, c.out[i].Type, 0, batch)
		}
	}
}

// unstacked takes from a tensor type the axis that is iterated over, whose size all inputs share.
func (c *call) unstacked(t *ir.Type, axis int64, size *ir.Dim) *ir.Type {
	if !t.Ranked() {
		return t
	}
	at := c.axis(axis, len(t.Shape))
	*size = c.unify("the sizes of the scanned axes", *size, t.Shape[at])
	return &ir.Type{Elem: t.Elem, Shape: without(t.Shape, at)}
}

func sequenceMap(c *call) {
	inputs := mapped(c.in, func(in Info) Info {
		if in.Type != nil && in.Type.Kind == ir.KindSequence {
			return Info{Type: in.Type.Inner}
		}
		return in
	})
	for i, result := range c.subgraph("body", inputs, len(c.out)) {
		c.setSequence(i, result.Type)
	}
}

package ops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/sdk/ir"
)

func elementwiseRules() rules {
	table := rules{
		"Add": arithmetic(addTerms), "Sub": arithmetic(subTerms), "Mul": arithmetic(mulTerms), "Div": arithmetic(divTerms),
		"Equal": arithmetic(equalTerms), "Where": where, "Not": not,
		"Identity": identity, "Cast": cast, "CastLike": castLike, "BitCast": bitCast,
		"Clip": clip, "PRelu": prelu, "Dropout": dropout, "Gelu": gelu, "BitShift": bitShift,
		"QuantizeLinear": quantize, "DequantizeLinear": dequantize, "DynamicQuantizeLinear": dynamicQuantize,
	}
	table.all(sameShape, `Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Cos Cosh Elu Erf Exp Floor HardSigmoid
		HardSwish IsInf IsNaN LeakyRelu Log Mish Neg Reciprocal RegexFullMatch Relu Round Selu Shrink Sigmoid Sign Sin Sinh
		Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu`)
	table.all(broadcastAll, `And BitwiseAnd BitwiseOr BitwiseXor Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mod Or
		Pow StringConcat Sum Xor`)
	return table
}

// all gives one rule to each of a list of operators.
func (r rules) all(shared rule, operators string) {
	for op := range strings.FieldsSeq(operators) {
		r[op] = shared
	}
}

func sameShape(c *call) {
	if c.ranked(0) {
		c.setShape(0, c.shape(0)...)
	}
}

// Broadcast returns the shape that two shapes give under numpy's rules. It may be one of them.
func Broadcast(a, b []ir.Dim) ([]ir.Dim, error) {
	long, short := a, b
	if len(a) < len(b) {
		long, short = b, a
	}
	out, offset := long, len(long)-len(short)
	for i, y := range short {
		x := long[offset+i]
		switch {
		case y.Size == 1 || Same(x, y) || x.Known() && x.Size != 1 && !y.Known():
			continue
		case x.Size != 1 && x.Known():
			return nil, fmt.Errorf("the shapes %s and %s do not broadcast", shown(a), shown(b))
		case x.Size != 1 && !y.Known():
			y = commutative("broadcast", x, y)
		}
		if &out[0] == &long[0] {
			out = slices.Clone(long)
		}
		out[offset+i] = y
	}
	return slices.Clip(out), nil
}

func (c *call) broadcast(a, b []ir.Dim) []ir.Dim {
	shape, err := Broadcast(a, b)
	if err != nil {
		c.failf("%v", err)
	}
	return shape
}

// expectBroadcastTo holds an input, if it is given, to stretch to a shape without changing it.
func (c *call) expectBroadcastTo(i int, shape []ir.Dim) {
	if !c.ranked(i) {
		return
	}
	from := c.shape(i)
	offset := len(shape) - len(from)
	for j, d := range from {
		if offset < 0 || d.Size != 1 && differ(d, shape[offset+j]) {
			c.failf("%s has the shape %s, which does not broadcast to %s", c.label(i), shown(from), shown(shape))
		}
	}
}

func broadcastAll(c *call) {
	shape := c.shape(0)
	// Before opset 7 the second input was stretched to the first, from an axis of the node's choice.
	if c.sig.Attribute("broadcast") == nil {
		for i := 1; i < len(c.in); i++ {
			shape = c.broadcast(shape, c.shape(i))
		}
	}
	c.setShape(0, shape...)
}

func identity(c *call) {
	c.out[0] = c.input(0)
	if c.asReference() {
		c.out[0].Const = nil
	}
}

func cast(c *call) {
	c.need(c.sig.Since > 1) // the first version names the type by a string
	c.setElem(0, c.elemAttr("to", ir.Undefined))
	sameShape(c)
	if !c.follows() {
		return
	}
	terms, ok := c.input(0).Elements()
	c.need(ok)
	if c.elems[0] == ir.Bool {
		terms = mapped(terms, func(t Term) Term { return negated(equalTerms(t, number(0))) })
	}
	c.setElements(terms)
}

func castLike(c *call) {
	c.setElem(0, c.elem(1))
	sameShape(c)
}

func bitCast(c *call) {
	from, to := c.elem(0), c.elemAttr("to", ir.Undefined)
	if from != ir.Undefined && from.Bits() != to.Bits() {
		c.failTypef("%v and %v differ in size", from, to)
	}
	c.setElem(0, to)
	sameShape(c)
}

func clip(c *call) {
	c.expectSingle(1, 2)
	sameShape(c)
}

func prelu(c *call) {
	if c.sig.Since >= 7 {
		c.broadcast(c.shape(0), c.shapeOr(1, nil))
	}
	sameShape(c)
}

// shapeOr returns an input's shape, or the fallback if it is unknown.
func (c *call) shapeOr(i int, fallback []ir.Dim) []ir.Dim {
	if c.ranked(i) {
		return c.shape(i)
	}
	return fallback
}

func dropout(c *call) {
	c.expect(1)
	c.expect(2)
	sameShape(c)
	c.setShape(1, c.shape(0)...)
}

func gelu(c *call) {
	c.choice("approximate", "none", "tanh")
	sameShape(c)
}

func bitShift(c *call) {
	c.choice("direction", "LEFT", "RIGHT")
	broadcastAll(c)
}

func quantize(c *call) {
	elem := ir.Uint8
	if c.has(2) {
		elem = c.elem(2)
	}
	if c.flag("output_dtype") {
		asked := c.elemAttr("output_dtype", elem)
		if c.has(2) && elem != ir.Undefined && elem != asked {
			c.failTypef("output_dtype is %v, but the zero point is %v", asked, elem)
		}
		elem = asked
	}
	c.setElem(0, elem)
	sameShape(c)
}

func dequantize(c *call) {
	c.setElem(0, c.elem(1))
	if c.sig.Since < 19 {
		c.setElem(0, ir.Float32)
	}
	if c.flag("output_dtype") {
		c.setElem(0, c.elemAttr("output_dtype", ir.Undefined))
	}
	sameShape(c)
}

func dynamicQuantize(c *call) {
	c.setShape(1)
	c.setShape(2)
	sameShape(c)
}

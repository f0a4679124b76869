package ops

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

func generatorRules() rules {
	return rules{
		"Constant": constant, "ConstantOfShape": constantOfShape, "Range": rangeOf, "EyeLike": eyeLike,
		"RandomNormal": random, "RandomUniform": random, "RandomNormalLike": randomLike, "RandomUniformLike": randomLike,
		"Bernoulli": randomLike, "Multinomial": multinomial,
	}
}

// ConstantValue returns the tensor that one of a Constant node's attributes stands for, or nil if
// the attribute is sparse or is not a value.
func ConstantValue(a *ir.Attribute) *ir.Tensor {
	switch a.Type() {
	case ir.AttrInt:
		return ir.Scalar(a.Int())
	case ir.AttrInts:
		return ir.Vector(a.Ints()...)
	case ir.AttrFloat:
		return ir.Scalar(a.Float())
	case ir.AttrFloats:
		return ir.Vector(a.Floats()...)
	case ir.AttrString:
		return &ir.Tensor{Elem: ir.String, Strings: [][]byte{a.Source().GetS()}}
	case ir.AttrStrings:
		texts := a.Source().GetStrings()
		return &ir.Tensor{Elem: ir.String, Dims: []int64{int64(len(texts))}, Strings: texts}
	}
	return a.Tensor()
}

func constant(c *call) {
	var value *ir.Attribute
	for _, held := range c.node.Attributes {
		if a := c.given(held.Name()); a != nil && c.sig.Attribute(held.Name()) != nil {
			if value != nil {
				c.failAttrf("it has more than one value")
			}
			value = a
		}
	}
	switch t, sparse := ConstantValue(value), value.Sparse(); {
	case sparse != nil && sparse.Values != nil:
		c.setType(0, ir.TensorType(sparse.Values.Elem, sparse.Dims...))
	case t == nil:
		c.failAttrf("it has no value")
	case c.walk != nil:
		c.out[0] = c.walk.constant(t)
	default:
		c.out[0] = Constant(t)
	}
}

func constantOfShape(c *call) {
	value := c.given("value").Tensor()
	if value == nil {
		value = ir.Vector[float32](0)
	}
	if value.Count() != 1 {
		c.failAttrf("value has the shape %v, but must be a single value", value.Dims)
	}
	c.setElem(0, value.Elem)
	c.shapeOfRank(0, 1)
	shape := c.sizes(0)
	c.setShape(0, shape...)
	if ints, ok := (Info{Const: value}).Ints(); ok && c.follows() {
		c.setElements(slices.Repeat([]Term{number(ints[0])}, int(product(shape...).Size)))
	}
}

func rangeOf(c *call) {
	c.expectSingle(0, 1, 2)
	c.setShape(0, unknown)
	if c.elem(0).IsInteger() {
		c.setShape(0, c.integerSteps(c.single(0), c.single(1), c.single(2)))
		return
	}
	bounds := mapped(c.in, func(in Info) float64 {
		values, _ := in.Floats()
		c.need(len(values) == 1)
		return values[0]
	})
	count := math.Ceil((bounds[1] - bounds[0]) / bounds[2])
	c.need(count < 1<<53)
	c.setShape(0, ir.Fixed(int64(max(count, 0))))
}

func (c *call) integerSteps(start, limit, delta Term) ir.Dim {
	span := subTerms(limit, start)
	switch {
	case delta == number(0):
		c.failf("delta is 0")
	case delta == number(1) && !span.Known:
		return span.Dim()
	case !span.Known || !delta.Known:
		return unknown
	case span.Value == 0 || span.Value < 0 != (delta.Value < 0):
		return ir.Fixed(0)
	}
	count := span.Value / delta.Value
	if span.Value%delta.Value != 0 {
		count++
	}
	return number(count).Dim()
}

func eyeLike(c *call) {
	c.setElem(0, c.elemAttr("dtype", c.elem(0)))
	c.setShape(0, c.shapeOfRank(0, 2)...)
}

func random(c *call) {
	c.setElem(0, c.elemAttr("dtype", ir.Float32))
	c.setShape(0, mapped(c.attr("shape").Ints(), func(n int64) ir.Dim { return c.size("a size in shape", number(n)) })...)
}

func randomLike(c *call) {
	c.setElem(0, c.elemAttr("dtype", c.elem(0)))
	sameShape(c)
}

func multinomial(c *call) {
	c.setElem(0, c.elemAttr("dtype", ir.Int32))
	c.setShape(0, c.shapeOfRank(0, 2)[0], c.size("sample_size", number(c.int("sample_size"))))
}

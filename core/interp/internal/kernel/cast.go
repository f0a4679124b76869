package kernel

import (
	"math"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/ir"
)

func casts() family {
	return family{"Cast": cast, "CastLike": cast, "BitCast": bitCast}
}

func cast(c *Call) {
	x, to := c.in(0), c.elem(0)
	c.require(x.Elem == to || x.Elem != ir.String && to != ir.String, "casting from or to strings is not implemented")
	switch saturate := c.int("saturate", 1) != 0; {
	case x.Elem == to:
		c.set(0, x)
	case to == ir.Bool:
		apply(c, c.rawResult(0), c.converted(x, ir.Float64), func(v float64) int32 { return truth(v != 0) })
	case to == ir.Float8E8M0:
		castToPowers(c, saturate)
	case to.IsFloat() && to.Bits() <= 8:
		c.convert(c.rawResult(0), x).NarrowMinifloat(saturate)
	case to.Bits() < 8 && x.Elem.IsFloat(): // the only integers that a cast rounds to
		apply(c, c.rawResult(0), c.converted(x, ir.Float64), func(v float64) int32 { return int32(math.RoundToEven(v)) }).Narrow()
	default:
		c.convert(c.rawResult(0), x).Narrow()
	}
}

// castToPowers rounds to a power of two, which is all that float8e8m0 holds.
func castToPowers(c *Call, saturate bool) {
	const least, greatest = 0x1p-127, 0x1p127
	roundsUp := choose(c, "round_mode", "up", map[string]func(fraction float64) bool{
		"up":      func(fraction float64) bool { return fraction > 0.5 },
		"nearest": func(fraction float64) bool { return fraction >= 0.75 },
		"down":    func(float64) bool { return false },
	})
	apply(c, c.rawResult(0), c.converted(c.in(0), ir.Float64), func(v float64) float32 {
		if v = math.Abs(v); v > 0 && !math.IsInf(v, 0) {
			fraction, exponent := math.Frexp(v)
			v = math.Ldexp(1, exponent-1+int(truth(roundsUp(fraction))))
		}
		if !saturate && (v < least || v > greatest) {
			v = math.NaN()
		}
		return float32(min(max(v, least), greatest))
	})
}

func bitCast(c *Call) {
	x := c.in(0)
	c.require(x.Elem.Bits() == c.elem(0).Bits() && x.Elem != ir.String, "%v and %v differ in size", x.Elem, c.elem(0))
	c.rawResult(0).Unpack(x.Pack())
}

// converted returns x in the class of another type, and with that type, but not narrowed to it.
func (c *Call) converted(x *tensor.Tensor, elem ir.DataType) *tensor.Tensor {
	if tensor.ClassOf(x.Elem) != tensor.ClassOf(elem) {
		return c.convert(c.temp(elem, x.Shape...), x)
	}
	same := x.Reshaped(x.Shape...)
	same.Elem = elem
	return same
}

// convert fills dst with the numbers in src.
func (c *Call) convert(dst, src *tensor.Tensor) *tensor.Tensor {
	c.parallel(dst.Len(), 1, func(lo, hi int) { dst.Part(lo, hi-lo).Assign(src.Part(lo, hi-lo)) })
	return dst
}

package kernel

import (
	"math"

	"github.com/tphakala/simd/f32"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
	"github.com/pipeline/pipeline/sdk/ir"
)

func arithmetic[T tensor.Number]() family {
	return family{
		"Add":  folding(add[T]()),
		"Sum":  folding(add[T]()),
		"Sub":  folding(sub[T]()),
		"Mul":  folding(mul[T]()),
		"Div":  folding(div[T]()),
		"Max":  folding(greater[T]()),
		"Min":  folding(lesser[T]()),
		"Mean": mean[T],
		"Pow":  pow[T],
		"Neg":  mapping(func(x T) T { return -x }),
		"Abs":  mapping(abs[T]),
		"Sign": mapping(sign[T]),
		"Clip": clip[T],

		"Less":           comparing(func(a, b T) bool { return a < b }),
		"LessOrEqual":    comparing(func(a, b T) bool { return a <= b }),
		"Greater":        comparing(func(a, b T) bool { return a > b }),
		"GreaterOrEqual": comparing(func(a, b T) bool { return a >= b }),
	}
}

func equality[T tensor.Element]() family {
	return family{"Equal": comparing(func(a, b T) bool { return a == b })}
}

func integerArithmetic[T tensor.Integer]() family {
	and := folding(pairwise(func(a, b T) T { return a & b }))
	or := folding(pairwise(func(a, b T) T { return a | b }))
	xor := folding(pairwise(func(a, b T) T { return a ^ b }))
	return family{
		"And": and, "BitwiseAnd": and,
		"Or": or, "BitwiseOr": or,
		"Xor": xor, "BitwiseXor": xor,
		"Not":        mapping(func(x T) T { return 1 - x }),
		"BitwiseNot": mapping(func(x T) T { return ^x }),
		"BitShift":   bitShift[T],
		"Mod":        func(c *Call) { modulo(c, func(a, b T) T { return a % b }) },
	}
}

func floatArithmetic[T tensor.Float]() family {
	return family{
		"Acos":       inFloat64[T](math.Acos),
		"Acosh":      inFloat64[T](math.Acosh),
		"Asin":       inFloat64[T](math.Asin),
		"Asinh":      inFloat64[T](math.Asinh),
		"Atan":       inFloat64[T](math.Atan),
		"Atanh":      inFloat64[T](math.Atanh),
		"Ceil":       inFloat64[T](math.Ceil),
		"Cos":        inFloat64[T](math.Cos),
		"Cosh":       inFloat64[T](math.Cosh),
		"Erf":        inFloat64[T](math.Erf),
		"Exp":        inFloat64[T](math.Exp),
		"Floor":      inFloat64[T](math.Floor),
		"Log":        inFloat64[T](math.Log),
		"Reciprocal": mapping(func(x T) T { return 1 / x }),
		"Round":      inFloat64[T](math.RoundToEven),
		"Sin":        inFloat64[T](math.Sin),
		"Sinh":       inFloat64[T](math.Sinh),
		"Sqrt":       inFloat64[T](math.Sqrt),
		"Tan":        inFloat64[T](math.Tan),
		"IsNaN":      mapping(func(x T) int32 { return truth(isNaN(x)) }),
		"IsInf":      isInf[T],
		"Mod":        func(c *Call) { modulo(c, func(a, b T) T { return T(math.Mod(float64(a), float64(b))) }) },
	}
}

func add[T tensor.Number]() zipper[T, T, T] {
	return vectorised(f32.Add, func(a, b T) T { return a + b })
}
func sub[T tensor.Number]() zipper[T, T, T] {
	return vectorised(f32.Sub, func(a, b T) T { return a - b })
}
func mul[T tensor.Number]() zipper[T, T, T] {
	return vectorised(f32.Mul, func(a, b T) T { return a * b })
}
func div[T tensor.Number]() zipper[T, T, T] {
	return vectorised(f32.Div, func(a, b T) T { return a / b })
}

func greater[T tensor.Number]() zipper[T, T, T] { return pairwise(func(a, b T) T { return max(a, b) }) }
func lesser[T tensor.Number]() zipper[T, T, T]  { return pairwise(func(a, b T) T { return min(a, b) }) }

func isNaN[T tensor.Number](x T) bool { return math.IsNaN(float64(x)) }

func abs[T tensor.Number](x T) T {
	if x <= 0 {
		return 0 - x // and not -x, which would make -0 of 0
	}
	return x
}

func sign[T tensor.Number](x T) T {
	if x > 0 || x < 0 {
		return T(truth(x > 0) - truth(x < 0))
	}
	return x
}

func mean[T tensor.Number](c *Call) {
	folding(add[T]())(c)
	apply(c, c.outputs[0], c.outputs[0], func(x T) T { return x / T(len(c.Inputs)) })
}

func pow[T tensor.Number](c *Call) {
	x, exponent := c.in(0), c.in(1)
	if x.Elem.IsInteger() && exponent.Elem.IsInteger() {
		zip(c, c.rawResult(0), x, c.converted(exponent, ir.Int64), pairwise(integerPower[T]))
		return
	}
	zip(c, c.rawResult(0), x, c.converted(exponent, ir.Float64), pairwise(func(a T, b float64) T {
		switch b { // the powers in normalizations and in GELU, many times faster so
		case 2:
			return a * a
		case 3:
			return a * a * a
		}
		return T(math.Pow(float64(a), b))
	}))
}

// integerPower is exact where float64 would round.
func integerPower[T tensor.Number](base T, exponent int64) T {
	if exponent < 0 {
		return T(math.Pow(float64(base), float64(exponent)))
	}
	result := T(1)
	for ; exponent > 0; exponent, base = exponent/2, base*base {
		if exponent%2 == 1 {
			result *= base
		}
	}
	return result
}

// modulo gives the remainder the dividend's sign if fmod is set, and otherwise the divisor's.
func modulo[T tensor.Number](c *Call, remainder func(a, b T) T) {
	truncates := c.flag("fmod")
	c.require(truncates || c.in(0).Elem.IsInteger(), "fmod must be 1 for %v", c.in(0).Elem)
	folding(pairwise(func(a, b T) T {
		r := remainder(a, b)
		if !truncates && r != 0 && (r < 0) != (b < 0) {
			return r + b
		}
		return r
	}))(c)
}

func bitShift[T tensor.Integer](c *Call) {
	folding(pairwise(choose(c, "direction", "", map[string]func(a, b T) T{
		"LEFT":  func(a, b T) T { return a << b },
		"RIGHT": func(a, b T) T { return a >> b },
	})))(c)
}

func isInf[T tensor.Float](c *Call) {
	positive, negative := c.int("detect_positive", 1) != 0, c.int("detect_negative", 1) != 0
	mapping(func(x T) int32 {
		return truth(positive && math.IsInf(float64(x), 1) || negative && math.IsInf(float64(x), -1))
	})(c)
}

func clip[T tensor.Number](c *Call) {
	low, high := extremes[T](c.in(0).Elem)
	if c.opset < 11 {
		low, high = T(c.float("min", -math.MaxFloat32)), T(c.float("max", math.MaxFloat32))
	}
	clamp(c, scalarOr(c, 1, low), scalarOr(c, 2, high))
}

// clamp keeps NaN, and gives high where the bounds cross.
func clamp[T tensor.Number](c *Call, low, high T) {
	src, dst := tensor.Values[T](c.in(0)), tensor.Values[T](c.rawResult(0))
	c.parallel(len(dst), 1, func(lo, hi int) {
		for i, x := range src[lo:hi] {
			dst[lo+i] = min(max(x, low), high)
		}
	})
}

// extremes returns the least and the greatest value of a type.
func extremes[T tensor.Number](elem ir.DataType) (low, high T) {
	switch bits := elem.Bits(); {
	case elem.IsFloat():
		return T(math.Inf(-1)), T(math.Inf(1))
	case elem == ir.Bool:
		return 0, 1
	case tensor.Signed(elem):
		return T(int64(-1) << (bits - 1)), T(int64(1)<<(bits-1) - 1)
	default:
		return 0, T(uint64(1)<<bits - 1)
	}
}

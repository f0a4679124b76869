package kernel

import (
	"math"

	"github.com/pipeline/pipeline/core/interp/internal/tensor"
)

// activation is a function of one number and up to two parameters. Recurrent operators use the same ones.
type activation struct {
	f          func(x, a, b float64) float64
	parameters []parameter
}

type parameter struct {
	name   string
	absent float32
}

func plain(f func(float64) float64) activation {
	return activation{f: func(x, _, _ float64) float64 { return f(x) }}
}

func activations() map[string]activation {
	alpha := func(absent float32) []parameter { return []parameter{{"alpha", absent}} }
	return map[string]activation{
		"Sigmoid":   plain(sigmoid),
		"Tanh":      plain(math.Tanh),
		"Softplus":  plain(softplus),
		"Softsign":  plain(func(x float64) float64 { return x / (1 + math.Abs(x)) }),
		"Mish":      plain(func(x float64) float64 { return x * math.Tanh(softplus(x)) }),
		"HardSwish": plain(func(x float64) float64 { return x * hardSigmoid(x, 1.0/6, 0.5) }),

		"Swish":           {func(x, a, _ float64) float64 { return x * sigmoid(a*x) }, alpha(1)},
		"Elu":             {func(x, a, _ float64) float64 { return elu(x, a, 1) }, alpha(1)},
		"Celu":            {func(x, a, _ float64) float64 { return max(x, 0) + min(a*math.Expm1(x/a), 0) }, alpha(1)},
		"LeakyRelu":       {func(x, a, _ float64) float64 { return leaky(x, a) }, alpha(0.01)},
		"ThresholdedRelu": {thresholded, alpha(1)},
		"HardSigmoid":     {hardSigmoid, []parameter{{"alpha", 0.2}, {"beta", 0.5}}},
		"Selu":            {elu, []parameter{{"alpha", 1.67326319217681884765625}, {"gamma", 1.05070102214813232421875}}},
	}
}

func floatActivations[T tensor.Float]() family {
	kernels := family{"Gelu": gelu[T]}
	for name, act := range activations() {
		kernels[name] = func(c *Call) {
			var values [2]float64
			for i, p := range act.parameters {
				values[i] = c.float(p.name, p.absent)
			}
			mapping(func(x T) T { return T(act.f(float64(x), values[0], values[1])) })(c)
		}
	}
	return kernels
}

func rectifiers[T tensor.Number]() family {
	return family{
		"Relu":   relu[T],
		"PRelu":  folding(pairwise(leaky[T])),
		"Shrink": shrink[T],
	}
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }

func hardSigmoid(x, alpha, beta float64) float64 { return min(max(alpha*x+beta, 0), 1) }

func elu(x, alpha, gamma float64) float64 {
	if x > 0 {
		return gamma * x
	}
	return gamma * alpha * math.Expm1(x)
}

func thresholded(x, alpha, _ float64) float64 {
	if x > alpha {
		return x
	}
	return 0
}

func leaky[T tensor.Number](x, slope T) T {
	// Indexing has no branch to mispredict.
	return x * [2]T{1, slope}[truth(x < 0)]
}

func relu[T tensor.Number](c *Call) {
	_, high := extremes[T](c.in(0).Elem)
	clamp(c, 0, high)
}

func shrink[T tensor.Number](c *Call) {
	bias, threshold := c.float("bias", 0), c.float("lambd", 0.5)
	mapping(func(x T) T {
		if v := float64(x); math.Abs(v) > threshold {
			return T(v - sign(v)*bias)
		}
		return 0
	})(c)
}

func gelu[T tensor.Float](c *Call) {
	inFloat64[T](choose(c, "approximate", "none", map[string]func(float64) float64{
		"none": func(x float64) float64 { return x / 2 * (1 + math.Erf(x/math.Sqrt2)) },
		"tanh": func(x float64) float64 { return x / 2 * (1 + math.Tanh(math.Sqrt2/math.SqrtPi*(x+0.044715*x*x*x))) },
	}))(c)
}

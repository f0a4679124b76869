package opset

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

// decompositions holds the operators that can be written with older ones.
func decompositions() changes {
	return changes{
		{"ThresholdedRelu", 10}:    {down: thresholdedRelu},
		{"Celu", 12}:               {down: celu},
		{"GreaterOrEqual", 12}:     {down: orEqual("Greater")},
		{"LessOrEqual", 12}:        {down: orEqual("Less")},
		{"HardSwish", 14}:          {down: hardSwish},
		{"Trilu", 14}:              {down: trilu},
		{"CastLike", 15}:           {down: castLike},
		{"LayerNormalization", 17}: {down: layerNorm},
		{"Mish", 18}:               {down: mish},
		{"Gelu", 20}:               {down: gelu},
		{"RMSNormalization", 23}:   {down: rmsNorm},
		{"Swish", 24}:              {down: swish},
	}
}

// number returns a float attribute, or its default, as a constant of an element type.
func (e *edit) number(name string, elem ir.DataType) *ir.Value {
	return e.scalarOf(elem, float64(e.node.Float(name, e.signature().Attribute(name).Default.Float())))
}

func thresholdedRelu(e *edit) {
	x := e.node.Input(0)
	e.replace(e.add("Where", e.add("Greater", x, e.number("alpha", e.knownElem(0))), x, e.scalar(0)))
}

func celu(e *edit) {
	x, alpha := e.node.Input(0), e.number("alpha", e.knownElem(0))
	below := e.add("Mul", alpha, e.add("Sub", e.add("Exp", e.add("Div", x, alpha)), e.scalar(1)))
	e.replace(e.add("Add", e.add("Relu", x), e.add("Min", below, e.scalar(0))))
}

// orEqual does not negate the opposite comparison, which would be wrong for NaN.
func orEqual(strict string) func(*edit) {
	return func(e *edit) {
		e.replace(e.add("Or", e.add(strict, e.node.Inputs()...), e.add("Equal", e.node.Inputs()...)))
	}
}

func hardSwish(e *edit) {
	x := e.node.Input(0)
	e.replace(e.add("Mul", x, e.with(ir.FloatAttr("alpha", 1.0/6), ir.FloatAttr("beta", 0.5)).add("HardSigmoid", x)))
}

// trilu clears the elements that lie on the wrong side of the kth diagonal.
func trilu(e *edit) {
	x, k := e.node.Input(0), e.node.Input(1)
	number := func(n int64) *ir.Value { return e.constant(ir.Scalar(n)) }
	if k == nil {
		k = number(0)
	}
	shape := e.add("Shape", x)
	places := func(axis int64) *ir.Value {
		return e.add("Range", number(0), e.add("Gather", shape, number(axis)), number(1))
	}
	diagonals, outside := e.add("Sub", places(-1), e.add("Unsqueeze", places(-2), e.vector(1))), "Less"
	if e.node.Int("upper", 1) == 0 {
		outside = "Greater"
	}
	cleared := e.add(outside, diagonals, k)
	if e.elem(x) == ir.Bool { // for which ONNX Runtime has no Where
		e.replace(e.add("And", x, e.add("Not", cleared)))
		return
	}
	e.replace(e.add("Where", cleared, e.scalar(0), x))
}

func castLike(e *edit) {
	e.node.SetAttr(ir.IntAttr("to", int64(e.knownElem(1))))
	e.node.Op = "Cast"
	e.keepInputs(1)
}

func mish(e *edit) {
	x := e.node.Input(0)
	e.replace(e.add("Mul", x, e.add("Tanh", e.add("Softplus", x))))
}

func swish(e *edit) {
	x := e.node.Input(0)
	e.replace(e.add("Mul", x, e.add("Sigmoid", e.add("Mul", x, e.number("alpha", e.knownElem(0))))))
}

func gelu(e *edit) {
	x := e.node.Input(0)
	var curve *ir.Value
	if e.node.Text("approximate", "none") == "tanh" {
		cubic := e.add("Add", x, e.add("Mul", e.add("Pow", x, e.scalar(3)), e.scalar(0.044715)))
		curve = e.add("Tanh", e.add("Mul", cubic, e.scalar(math.Sqrt(2/math.Pi))))
	} else {
		curve = e.add("Erf", e.add("Div", x, e.scalar(math.Sqrt2)))
	}
	e.replace(e.add("Mul", e.add("Mul", x, e.add("Add", curve, e.scalar(1))), e.scalar(0.5)))
}

// stashed returns the first input in the type that a normalization computes in.
func (e *edit) stashed() *ir.Value {
	stash := ir.DataType(e.node.Int("stash_type", int64(ir.Float32)))
	if elem := e.knownElem(0); elem == ir.Float64 && len(e.node.Outputs()) == 1 {
		stash = elem // runtimes do not narrow it
	}
	return e.cast(e.node.Input(0), stash)
}

// mean averages over the axes from the node's own to the last.
func (e *edit) mean(v *ir.Value) *ir.Value {
	axis, end := e.node.Int("axis", -1), int64(0)
	if axis >= 0 {
		end = int64(len(e.shape(0)))
	} else if axis < -maxRank {
		e.blockf("its axis is out of range")
	}
	return e.add("ReduceMean", v, e.vector(count(axis, end)...))
}

const maxRank = 64

// rescale divides by the root mean square and applies the scale. It returns the divisor too.
func (e *edit) rescale(x *ir.Value) (y, root *ir.Value) {
	root = e.add("Sqrt", e.add("Add", e.mean(e.add("Mul", x, x)), e.number("epsilon", e.elem(x))))
	return e.add("Mul", e.cast(e.add("Div", x, root), e.knownElem(0)), e.node.Input(1)), root
}

func rmsNorm(e *edit) {
	y, _ := e.rescale(e.stashed())
	e.replace(y)
}

func layerNorm(e *edit) {
	x := e.stashed()
	mean := e.mean(x)
	y, root := e.rescale(e.add("Sub", x, mean))
	if bias := e.node.Input(2); bias != nil {
		y = e.add("Add", y, bias)
	}
	e.replace(y, mean, e.add("Reciprocal", root))
}

func groupNorm(e *edit) {
	x, groups := e.stashed(), e.node.Int("num_groups", 1)
	grouped := e.add("Reshape", x, e.vector(0, groups, -1))
	filled := func(value float64) *ir.Value { return e.add("Expand", e.scalarOf(e.elem(x), value), e.vector(groups)) }
	epsilon := ir.FloatAttr("epsilon", e.node.Float("epsilon", 1e-5))
	y := e.with(epsilon).add("InstanceNormalization", grouped, filled(1), filled(0))
	y = e.cast(e.add("Reshape", y, e.add("Shape", x)), e.knownElem(0))
	column := e.vector(append([]int64{-1}, slices.Repeat([]int64{1}, max(len(e.shape(0))-2, 0))...)...)
	e.replace(e.add("Add", e.add("Mul", y, e.add("Reshape", e.node.Input(1), column)), e.add("Reshape", e.node.Input(2), column)))
}

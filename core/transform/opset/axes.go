package opset

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

const laterReductions = "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare"

// axisChanges holds the versions that let axes be negative, or moved them to an input.
func axisChanges() changes {
	table := changes{
		{"Unsqueeze", 11}: {down: unsqueezeFromFront},
		{"OneHot", 11}:    {down: oneHotFromFront},
		{"TopK", 11}:      {down: topKDown},
		{"Gather", 11}:    {down: gatherFromFront},
		{"Scan", 11}:      {down: scanFromFront},
	}
	table.all("ArgMax ArgMin Compress Concat Flatten Hardmax LogSoftmax Softmax Split", 11, change{down: axisFromFront})
	table.all(laterReductions+" ReduceSum Squeeze", 11, change{down: axesFromFront})
	table.all("Squeeze Unsqueeze", 13, change{toInput("axes", 1), toAttribute("axes", 1)})
	table.all("ReduceSum", 13, change{toInput("axes", 1), reduceDown})
	table.all(laterReductions, 18, change{toInput("axes", 1), reduceDown})
	table.all("Hardmax LogSoftmax Softmax", 13, change{softmaxUp, softmaxDown})
	return table
}

// toInput turns a list attribute, if the node has it, into input i.
func toInput(name string, i int) func(*edit) {
	return func(e *edit) {
		if a := e.take(name); a != nil {
			e.setInput(i, e.vector(a.Ints()...))
		}
	}
}

// toAttribute turns the last input, if the node has it, into a list attribute.
func toAttribute(name string, i int) func(*edit) {
	return func(e *edit) {
		if e.node.Input(i) != nil && (len(e.ints(i)) > 0 || !e.signature().Input(i).Optional) {
			e.node.SetAttr(ir.IntsAttr(name, e.ints(i)...))
		}
		e.keepInputs(i)
	}
}

func isNegative(n int64) bool { return n < 0 }

// fromFront counts axes from the front of the first input, with some more axes added to it.
func (e *edit) fromFront(axes []int64, added int) []int64 {
	axes = slices.Clone(axes)
	for i, axis := range axes {
		if axis < 0 {
			axes[i] += int64(len(e.shape(0)) + added)
		}
	}
	return axes
}

func (e *edit) axisFromFront(added int) {
	if axis := e.node.Int("axis", 0); axis < 0 {
		e.node.SetAttr(ir.IntAttr("axis", e.fromFront([]int64{axis}, added)[0]))
	}
}

func (e *edit) axesFromFront(added int) {
	if axes := e.node.Ints("axes"); slices.ContainsFunc(axes, isNegative) {
		e.node.SetAttr(ir.IntsAttr("axes", e.fromFront(axes, added)...))
	}
}

func axisFromFront(e *edit) { e.axisFromFront(0) }

func axesFromFront(e *edit) { e.axesFromFront(0) }

func unsqueezeFromFront(e *edit) {
	e.axesFromFront(len(e.node.Ints("axes")))
	if axes := e.node.Ints("axes"); !slices.IsSorted(axes) {
		e.node.SetAttr(ir.IntsAttr("axes", slices.Sorted(slices.Values(axes))...))
	}
}

func oneHotFromFront(e *edit) {
	if e.node.Int("axis", -1) != -1 {
		e.axisFromFront(1)
	}
}

func topKDown(e *edit) {
	e.take("sorted") // the older version always sorts, which the newer allows
	if e.node.Int("axis", -1) != -1 {
		e.axisFromFront(0)
	}
}

// gatherFromFront mends the negative indices that it can see. Runtimes take them in every version.
func gatherFromFront(e *edit) {
	terms, _ := e.info(1).Elements()
	indices, constant := []int64(nil), false
	if len(terms) > 0 {
		indices, constant = e.info(1).Ints()
	}
	if !constant || !slices.ContainsFunc(indices, isNegative) || !e.info(0).Type.Ranked() {
		return
	}
	e.axisFromFront(0)
	shape, axis := e.shape(0), int(e.node.Int("axis", 0))
	if axis < 0 || axis >= len(shape) || !shape[axis].Known() {
		return
	}
	indices = slices.Clone(indices)
	for i, index := range indices {
		if index < 0 {
			indices[i] += shape[axis].Size
		}
	}
	e.setInput(1, e.constant(ir.NewTensor(e.info(1).Const.Dims, indices)))
}

func scanFromFront(e *edit) {
	if slices.ContainsFunc(slices.Concat(e.node.Ints("scan_input_axes"), e.node.Ints("scan_output_axes")), isNegative) {
		e.blockf("it scans an axis that is counted from the end")
	}
}

func reduceDown(e *edit) {
	if dims, known := e.info(1).Type.Dims(); known && slices.Contains(dims, 0) {
		e.keepInputs(1)
	}
	toAttribute("axes", 1)(e)
	if e.take("noop_with_empty_axes").Int() == 0 || e.node.Attr("axes") != nil {
		return
	}
	// Reducing no axes still applies the operator's function to each element.
	switch x := e.node.Input(0); e.node.Op {
	case "ReduceL1", "ReduceL2":
		e.replace(e.add("Abs", x))
	case "ReduceSumSquare":
		e.replace(e.add("Mul", x, x))
	case "ReduceLogSum":
		e.replace(e.add("Log", x))
	default:
		e.replace(x)
	}
}

// isLast reports whether only axes of size 1 follow an axis of the first input.
func (e *edit) isLast(axis int64) bool {
	if axis == -1 || !e.info(0).Type.Ranked() {
		return axis == -1
	}
	shape := e.shape(0)
	axis = e.fromFront([]int64{axis}, 0)[0]
	return axis >= 0 && axis < int64(len(shape)) && !slices.ContainsFunc(shape[axis+1:], func(d ir.Dim) bool { return d.Size != 1 })
}

// softmaxUp keeps the older meaning, in which all axes from the given one on count as one.
func softmaxUp(e *edit) {
	x, axis := e.node.Input(0), ir.IntAttr("axis", e.node.Int("axis", 1))
	if e.isLast(axis.Int()) {
		e.node.SetAttr(axis)
		return
	}
	e.replace(e.add("Reshape", e.add(e.node.Op, e.with(axis).add("Flatten", x)), e.add("Shape", x)))
}

func softmaxDown(e *edit) {
	axis := e.node.Int("axis", -1)
	if e.isLast(axis) {
		e.node.SetAttr(ir.IntAttr("axis", axis))
		return
	}
	order := count(0, int64(len(e.shape(0))))
	axis = e.fromFront([]int64{axis}, 0)[0]
	if !slices.Contains(order, axis) {
		return // it never runs
	}
	order[axis], order[len(order)-1] = order[len(order)-1], order[axis]
	swap := func(v *ir.Value) *ir.Value { return e.with(ir.IntsAttr("perm", order...)).add("Transpose", v) }
	e.replace(swap(e.add(e.node.Op, swap(e.node.Input(0)))))
}

// count returns the numbers from first up to end, which is left out.
func count(first, end int64) (numbers []int64) {
	for n := first; n < end; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

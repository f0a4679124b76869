package opset

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

func tensorChanges() changes {
	table := changes{
		{"Slice", 10}:           {sliceUp, sliceDown},
		{"Slice", 11}:           {down: sliceFromFront},
		{"TopK", 10}:            {topKToInput, topKToAttribute},
		{"Pad", 11}:             {padUp, padDown},
		{"Pad", 18}:             {down: padAllAxes},
		{"Pad", 19}:             {down: without("mode", "wrap")},
		{"Split", 13}:           {toInput("split", 1), toAttribute("split", 1)},
		{"Split", 18}:           {splitUp, splitDown},
		{"Reshape", 14}:         {down: reshapeDown},
		{"Shape", 15}:           {down: shapeDown},
		{"Constant", 12}:        {down: constantDown},
		{"DepthToSpace", 11}:    {down: depthToSpaceDown},
		{"Scatter", 11}:         {up: rename("ScatterElements")},
		{"ScatterElements", 11}: {down: scatterDown},
		{"GatherND", 12}:        {down: gatherNDDown},
		{"DFT", 20}:             {dftUp, dftDown},
		{"Scan", 9}:             {up: refuse("the first version of Scan has a batch axis, which later ones lack")},
		{"If", 11}:              {down: ifDown},
	}
	table.all("ScatterElements ScatterND", 18, change{down: without("reduction", "max", "min")})
	// These attributes concern only element types that came with them.
	table.all("Cast CastLike QuantizeLinear", 19, change{down: drop("saturate")})
	table.all("Cast CastLike", 24, change{down: drop("round_mode")})
	return table
}

func rename(op string) func(*edit) { return func(e *edit) { e.node.Op = op } }

func drop(name string) func(*edit) { return func(e *edit) { e.take(name) } }

// without blocks a node whose attribute has one of some values.
func without(name string, values ...string) func(*edit) {
	return func(e *edit) {
		if value := e.node.Text(name, ""); slices.Contains(values, value) {
			e.blockf("that has no %s %q", name, value)
		}
	}
}

func sliceUp(e *edit) {
	toInput("starts", 1)(e)
	toInput("ends", 2)(e)
	toInput("axes", 3)(e)
}

func sliceDown(e *edit) {
	if e.node.Input(4) != nil && slices.ContainsFunc(e.ints(4), func(step int64) bool { return step != 1 }) {
		e.blockf("steps came in opset 10")
	}
	toAttribute("axes", 3)(e)
	toAttribute("ends", 2)(e)
	toAttribute("starts", 1)(e)
}

func sliceFromFront(e *edit) {
	if axes, _ := e.info(3).Ints(); slices.ContainsFunc(axes, isNegative) {
		e.setInput(3, e.cast(e.vector(e.fromFront(axes, 0)...), e.knownElem(3)))
	}
}

func topKToInput(e *edit) { e.setInput(1, e.vector(e.take("k").Int())) }

func topKToAttribute(e *edit) {
	for _, k := range e.ints(1) {
		e.node.SetAttr(ir.IntAttr("k", k))
	}
	e.keepInputs(1)
}

func padUp(e *edit) {
	toInput("pads", 1)(e)
	if value := e.take("value").Float(); value != 0 {
		e.setInput(2, e.scalar(float64(value)))
	}
}

func padDown(e *edit) {
	if e.node.Input(2) != nil {
		value, ok := e.float(2)
		if !ok {
			e.blockVariable(2)
		}
		e.node.SetAttr(ir.FloatAttr("value", value))
	}
	toAttribute("pads", 1)(e)
}

func padAllAxes(e *edit) {
	if e.node.Input(3) == nil {
		return
	}
	axes, rank := e.fromFront(e.ints(3), 0), len(e.shape(0))
	if pads, ok := resolved(e, ops.Pads); ok {
		e.setInput(1, e.vector(pads...))
	} else {
		// Each place takes its pad from the given ones, or a zero that follows them.
		from := slices.Repeat([]int64{int64(2 * len(axes))}, 2*rank)
		for i := range rank {
			if at := slices.Index(axes, int64(i)); at >= 0 {
				from[i], from[rank+i] = int64(at), int64(len(axes)+at)
			}
		}
		e.setInput(1, e.add("Gather", e.concat(e.node.Input(1), e.vector(0)), e.vector(from...)))
	}
	e.keepInputs(3)
}

func (e *edit) concat(vectors ...*ir.Value) *ir.Value {
	return e.with(ir.IntAttr("axis", 0)).add("Concat", vectors...)
}

func splitUp(e *edit) {
	if e.node.Input(1) == nil {
		e.node.SetAttr(ir.IntAttr("num_outputs", int64(len(e.node.Outputs()))))
	}
}

// splitDown spells out the sizes if the last part may be short, which older versions do not allow.
func splitDown(e *edit) {
	outputs, runs := resolved(e, ops.InferNode)
	parts := e.take("num_outputs").Int()
	if parts > 1 && !runs {
		e.blockf("its input does not split into %d parts", len(e.node.Outputs()))
	}
	if parts <= 1 || ops.SameShape(outputs[0].Type, outputs[len(outputs)-1].Type) {
		return
	}
	axis := e.node.Int("axis", 0)
	if first := outputs[0].Type; first.Ranked() {
		axis = e.fromFront([]int64{axis}, 0)[0]
		if size := first.Shape[axis]; size.Known() {
			last := outputs[len(outputs)-1].Type.Shape[axis].Size
			e.setInput(1, e.vector(append(slices.Repeat([]int64{size.Size}, int(parts-1)), last)...))
			return
		}
	}
	whole := e.add("Gather", e.add("Shape", e.node.Input(0)), e.vector(axis))
	size := e.add("Div", e.add("Add", whole, e.vector(parts-1)), e.vector(parts))
	last := e.add("Sub", whole, e.add("Mul", size, e.vector(parts-1)))
	e.setInput(1, e.concat(append(slices.Repeat([]*ir.Value{size}, int(parts-1)), last)...))
}

func reshapeDown(e *edit) {
	if e.take("allowzero").Int() == 0 {
		return
	}
	input := e.info(0).Type
	target, _ := e.info(1).Elements()
	if slices.Contains(target, ops.Term{Known: true}) || input.Ranked() && slices.Contains(input.Shape, ir.Fixed(0)) {
		e.blockf("it reshapes an empty tensor, which needs allowzero")
	}
	if _, fixed := input.Dims(); !fixed && e.info(1).Const == nil {
		e.assumedFilled++
	}
}

func shapeDown(e *edit) {
	start, end := e.node.Int("start", 0), e.node.Int("end", math.MaxInt64)
	if start != 0 || e.node.Attr("end") != nil {
		e.replace(e.add("Slice", e.add("Shape", e.node.Input(0)), e.vector(start), e.vector(end)))
	}
}

func constantDown(e *edit) {
	if len(e.node.Attributes) == 1 && e.node.Attr("value") == nil && e.node.Attr("sparse_value") == nil {
		e.node.Attributes = []*ir.Attribute{ir.TensorAttr("value", ops.ConstantValue(e.node.Attributes[0]))}
	}
}

// depthToSpaceDown puts the channels in the only order that the older version has.
func depthToSpaceDown(e *edit) {
	shape := e.info(0).Type
	if e.node.Text("mode", "DCR") == "DCR" || !shape.Ranked() || len(shape.Shape) != 4 || !shape.Shape[1].Known() {
		return
	}
	block, channels := e.node.Int("blocksize", 1), shape.Shape[1].Size
	if block < 1 || channels/block < block || channels > maxChannels {
		return
	}
	order, area := count(0, channels), block*block
	for i := range order {
		order[i] = order[i]%(channels/area)*area + order[i]/(channels/area)
	}
	e.take("mode")
	e.setInput(0, e.with(ir.IntAttr("axis", 1)).add("Gather", e.node.Input(0), e.vector(order...)))
}

// maxChannels bounds a list with an entry for each channel, whose number a file merely declares.
const maxChannels = 1 << 20

func scatterDown(e *edit) {
	e.axisFromFront(0)
	e.node.Op = "Scatter"
}

// gatherNDDown puts each index's own place in the batch before it.
func gatherNDDown(e *edit) {
	batch, indices := e.take("batch_dims").Int(), e.node.Input(1)
	if batch == 0 {
		return
	}
	rank, shape := int64(len(e.shape(1))), e.add("Shape", indices)
	column := e.concat(e.add("Slice", shape, e.vector(0), e.vector(rank-1)), e.vector(1))
	number := func(n int64) *ir.Value { return e.constant(ir.Scalar(n)) }
	var parts []*ir.Value
	for axis := range min(batch, rank-1) {
		places := e.add("Range", number(0), e.add("Gather", shape, number(axis)), number(1))
		parts = append(parts, e.add("Expand", e.add("Unsqueeze", places, e.vector(count(1, rank-axis)...)), column))
	}
	e.setInput(1, e.with(ir.IntAttr("axis", rank-1)).add("Concat", append(parts, indices)...))
}

func dftUp(e *edit) {
	e.setInput(2, e.constant(ir.Scalar(e.node.Int("axis", 1))))
	e.take("axis")
}

func dftDown(e *edit) {
	axes := []int64{-2}
	if e.node.Input(2) != nil {
		axes = e.ints(2)
	}
	for _, axis := range axes {
		e.node.SetAttr(ir.IntAttr("axis", axis))
	}
	e.keepInputs(2)
}

func ifDown(e *edit) {
	then, otherwise := e.node.Attr("then_branch").Graph(), e.node.Attr("else_branch").Graph()
	if then == nil || otherwise == nil || len(then.Outputs()) != len(otherwise.Outputs()) {
		return
	}
	mayEqual := func(a, b ir.Dim) bool { return !a.Known() || !b.Known() || a == b }
	for i, v := range then.Outputs() {
		a, b := e.table.Of(v).Type, e.table.Of(otherwise.Outputs()[i]).Type
		if a.Ranked() && b.Ranked() && !slices.EqualFunc(a.Shape, b.Shape, mayEqual) {
			e.blockf("its branches give different shapes, which they may only from opset 11")
		}
	}
}

package opset

import (
	"math"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// The inputs of Resize from opset 11 on.
const (
	resizeROI = 1 + iota
	resizeScales
	resizeSizes
)

func resizeChanges() changes {
	return changes{
		{"Upsample", 9}:    {up: upsampleToInput},
		{"Upsample", 10}:   {up: upsampleToResize},
		{"Resize", 10}:     {down: resizeToUpsample},
		{"Resize", 11}:     {resizeUp, resizeDown},
		{"Resize", 13}:     {omitEmptyInputs, fillOmittedInputs},
		{"Resize", 18}:     {down: resizeAllAxes},
		{"Resize", 19}:     {down: without(transformation, "half_pixel_symmetric")},
		{"GridSample", 20}: {gridSampleUp, gridSampleDown},
	}
}

func upsampleToInput(e *edit) { e.setInput(1, e.constant(ir.Vector(e.take("scales").Floats()...))) }

func upsampleToResize(e *edit) {
	e.node.Op, e.onlyEnlarges = "Resize", true
	if e.node.Text("mode", "") == "bilinear" {
		e.node.SetAttr(ir.StringAttr("mode", "linear"))
	}
}

// direction reports what is certain of the scales at input i.
func (e *edit) direction(i int) (enlarges, shrinks bool) {
	scales, ok := e.info(i).Floats()
	ok = ok && len(scales) > 0
	return e.onlyEnlarges || ok && slices.Min(scales) >= 1, ok && slices.Max(scales) <= 1
}

func resizeToUpsample(e *edit) {
	if e.info(1).Const == nil {
		e.blockVariable(1)
	}
	if enlarges, _ := e.direction(1); !enlarges {
		e.blockf("it shrinks its input, which Upsample cannot")
	}
	e.node.Op = "Upsample"
}

func (e *edit) isNearest() bool { return e.node.Text("mode", "nearest") == "nearest" }

// resizeUp spells out the first version's meaning: its nearest neighbour rounds down on an axis
// that it enlarges, and up on one that it shrinks.
func resizeUp(e *edit) {
	x, scales := e.node.Input(0), e.node.Input(1)
	asymmetric := ir.StringAttr(transformation, "asymmetric")
	switch enlarges, shrinks := e.direction(1); {
	case !e.isNearest():
	case enlarges:
		e.node.SetAttr(ir.StringAttr("nearest_mode", "floor"))
	case shrinks:
		e.node.SetAttr(ir.StringAttr("nearest_mode", "ceil"))
	default:
		one := e.scalarOf(ir.Float32, 1)
		x = e.with(asymmetric, ir.StringAttr("nearest_mode", "ceil")).add("Resize", x, nil, e.add("Min", scales, one))
		scales = e.add("Max", scales, one)
		e.node.SetAttr(ir.StringAttr("nearest_mode", "floor"))
	}
	e.node.SetAttr(asymmetric)
	e.node.SetInputs(x, nil, scales)
	if e.target < 13 {
		fillOmittedInputs(e)
	}
}

func (e *edit) isEmpty(i int) bool {
	dims, _ := e.info(i).Type.Dims()
	return e.node.Input(i) == nil || slices.Contains(dims, 0)
}

func resizeDown(e *edit) {
	scales := resizeScales
	if !e.isEmpty(resizeSizes) && (e.isNearest() || e.node.Text(transformation, "") == "asymmetric") {
		e.setInput(scales, e.scalesForSizes())
	}
	enlarges, shrinks := e.direction(scales)
	factors, whole := e.info(scales).Floats()
	whole = whole && !slices.ContainsFunc(factors, func(f float64) bool { return f != math.Trunc(f) })
	coordinates, rounding := e.node.Text(transformation, "half_pixel"), e.node.Text("nearest_mode", "round_prefer_floor")
	switch asymmetric := coordinates == "asymmetric"; {
	case e.node.Text("mode", "") == "linear" && asymmetric:
	case e.isNearest() && asymmetric && (enlarges && rounding == "floor" || shrinks && rounding == "ceil"):
	// With whole scales, these only repeat each element.
	case e.isNearest() && whole && coordinates == "tf_half_pixel_for_nn" && rounding == "floor":
	case e.isNearest() && whole && strings.HasSuffix(coordinates, "half_pixel") && strings.HasPrefix(rounding, "round"):
	default:
		e.blockf("%s resizing with %s coordinates needs opset 11", e.node.Text("mode", "nearest"), coordinates)
	}
	for _, name := range []string{transformation, "nearest_mode", "cubic_coeff_a", "exclude_outside", "extrapolation_value"} {
		e.take(name)
	}
	e.node.SetInputs(e.node.Input(0), e.node.Input(scales))
	e.dropped = true
}

func (e *edit) scalings() []ops.Scaling {
	scalings, ok := resolved(e, ops.Scalings)
	if !ok || slices.ContainsFunc(scalings, func(s ops.Scaling) bool { return s.Scale == 0 }) {
		panic(&blocker{reason: "its scales are known only when it runs", hint: "fix the sizes with the shapes stage, and simplify"})
	}
	return scalings
}

// scalesForSizes returns the scales that give the node's output, with the same coordinates.
func (e *edit) scalesForSizes() *ir.Value {
	var scales []float32
	for i, s := range e.scalings() {
		scales = append(scales, float32(s.Scale))
		if in := e.shape(0)[i]; in.Known() && int64(float32(in.Size)*scales[i]) != s.Output.Size {
			e.blockf("no scale takes a size of %d to %d", in.Size, s.Output.Size)
		}
	}
	return e.constant(ir.Vector(scales...))
}

func omitEmptyInputs(e *edit) {
	if e.isNearest() && e.node.Text(transformation, "") == "tf_half_pixel_for_nn" && e.node.Text("nearest_mode", "") == "floor" {
		// These coordinates are half_pixel's plus a half, so to round them down is to round those.
		e.node.SetAttr(ir.StringAttr(transformation, "half_pixel"))
		e.node.SetAttr(ir.StringAttr("nearest_mode", "round_prefer_ceil"))
	}
	without(transformation, "tf_half_pixel_for_nn")(e)
	for _, i := range []int{resizeROI, resizeScales} {
		if e.isEmpty(i) {
			e.setInput(i, nil)
		}
	}
}

func fillOmittedInputs(e *edit) {
	for _, i := range []int{resizeROI, resizeScales} {
		if e.node.Input(i) == nil {
			e.setInput(i, e.constant(ir.Vector[float32]()))
		}
	}
}

func resizeAllAxes(e *edit) {
	if e.isNearest() {
		e.take("antialias")
	}
	if e.node.Attr("axes") == nil || e.node.Text(transformation, "") == "tf_crop_and_resize" {
		return
	}
	// Each axis takes its value from the given ones, which follow those that leave it as it is.
	rank := int64(len(e.shape(0)))
	from := count(0, rank)
	for i, axis := range e.fromFront(e.take("axes").Ints(), 0) {
		if axis >= 0 && axis < rank {
			from[axis] = rank + int64(i)
		}
	}
	if !e.isEmpty(resizeSizes) {
		if e.node.Text("keep_aspect_ratio_policy", "stretch") == "stretch" {
			e.setInput(resizeSizes, e.add("Gather", e.concat(e.add("Shape", e.node.Input(0)), e.node.Input(resizeSizes)), e.vector(from...)))
		}
		return
	}
	ones := slices.Repeat([]float32{1}, int(rank))
	given, ok := e.info(resizeScales).Floats()
	if !ok {
		e.setInput(resizeScales, e.add("Gather", e.concat(e.constant(ir.Vector(ones...)), e.node.Input(resizeScales)), e.vector(from...)))
		return
	}
	for axis, i := range from {
		if i >= rank && i-rank < int64(len(given)) {
			ones[axis] = float32(given[i-rank])
		}
	}
	e.setInput(resizeScales, e.constant(ir.Vector(ones...)))
}

func gridSampleUp(e *edit) {
	if mode := e.node.Attr("mode"); mode != nil {
		e.node.SetAttr(ir.StringAttr("mode", strings.TrimPrefix(mode.Text(), "bi")))
	}
}

func gridSampleDown(e *edit) {
	if len(e.shape(0)) != 4 {
		e.blockf("older versions sample only images")
	}
	if mode := e.node.Text("mode", ""); mode == "linear" || mode == "cubic" {
		e.node.SetAttr(ir.StringAttr("mode", "bi"+mode))
	}
}

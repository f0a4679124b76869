package opset

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// networkChanges holds arithmetic, pooling, normalization and quantization.
func networkChanges() changes {
	table := changes{
		{"Clip", 11}:               {clipUp, clipDown},
		{"Clip", 12}:               {down: clipIntegers},
		{"Max", 12}:                {down: chooseIntegers("Greater")},
		{"Min", 12}:                {down: chooseIntegers("Less")},
		{"Gemm", 11}:               {down: gemmDown},
		{"Pow", 12}:                {down: powDown},
		{"Dropout", 10}:            {dropMask, dropMask},
		{"Dropout", 12}:            {dropoutUp, dropoutDown},
		{"BatchNormalization", 9}:  {up: batchNormSpatial},
		{"BatchNormalization", 14}: {up: batchNormInference},
		{"GroupNormalization", 21}: {refuse("its scale and bias are per group, and not per channel"), groupNorm},
		{"MaxPool", 10}:            {down: poolDown},
		{"AveragePool", 10}:        {down: poolDown},
		{"AveragePool", 19}:        {averageUp, dropUnitDilations},
		{"LpPool", 18}:             {down: poolDown},
		{"RoiAlign", 16}:           {roiAlignUp, roiAlignDown},
		{"QuantizeLinear", 21}:     {down: drop("output_dtype")}, // the final check sees if the type changes
		{"DequantizeLinear", 23}:   {down: drop("output_dtype")},
	}
	table.all("AveragePool LpPool MaxPool", 22, change{down: lastWindowDown})
	table.all("QuantizeLinear DequantizeLinear", 13, change{down: perTensor})
	return table
}

func clipUp(e *edit) {
	for i, name := range []string{"min", "max"} {
		if a := e.take(name); a != nil {
			e.setInput(1+i, e.scalar(float64(a.Float())))
		}
	}
}

func clipDown(e *edit) {
	x, low, high := e.node.Input(0), e.node.Input(1), e.node.Input(2)
	lowest, lowFits := e.float(1)
	highest, highFits := e.float(2)
	// An absent attribute means the limit of float32, which would clip a float64.
	open := e.elem(x) != ir.Float64
	if (lowFits || low == nil && open) && (highFits || high == nil && open) && (low == nil || high == nil || lowest <= highest) {
		if low != nil {
			e.node.SetAttr(ir.FloatAttr("min", lowest))
		}
		if high != nil {
			e.node.SetAttr(ir.FloatAttr("max", highest))
		}
		e.keepInputs(1)
		return
	}
	clipByExtremes(e)
}

func clipByExtremes(e *edit) {
	x := e.node.Input(0)
	for i, op := range []string{"Max", "Min"} {
		if bound := e.node.Input(1 + i); bound != nil {
			x = e.add(op, x, bound)
		}
	}
	e.replace(x)
}

func clipIntegers(e *edit) {
	if e.elem(e.node.Input(0)).IsInteger() {
		clipByExtremes(e)
	}
}

// chooseIntegers writes Max or Min of integers with the comparison that picks the winner.
func chooseIntegers(wins string) func(*edit) {
	return func(e *edit) {
		best := e.node.Input(0)
		if !e.elem(best).IsInteger() {
			return
		}
		for _, other := range e.node.Inputs()[1:] {
			best = e.add("Where", e.add(wins, best, other), best, other)
		}
		e.replace(best)
	}
}

func gemmDown(e *edit) {
	if e.node.Input(2) == nil {
		e.setInput(2, e.scalar(0))
	}
}

// powDown casts a whole or narrower exponent to the type of the base.
func powDown(e *edit) {
	base, exponent := e.elem(e.node.Input(0)), e.elem(e.node.Input(1))
	if base.IsFloat() && (exponent.IsInteger() || exponent.IsFloat() && exponent.Bits() < base.Bits()) {
		e.setInput(1, e.cast(e.node.Input(1), base))
	}
}

// dropMask is for the versions at which the mask changed, in its type and then in its value outside training.
func dropMask(e *edit) {
	if e.node.Output(1).IsUsed() {
		e.blockf("its mask is used, and means something else there")
	}
	e.node.SetOutputs(e.node.Output(0))
}

func dropoutUp(e *edit) {
	dropMask(e)
	if a := e.take("ratio"); a != nil {
		e.setInput(1, e.scalarOf(ir.Float32, float64(a.Float())))
	}
}

func dropoutDown(e *edit) {
	if e.node.Input(2) != nil && !slices.Equal(e.ints(2), []int64{0}) {
		e.blockf("it is in training mode")
	}
	dropMask(e)
	if ratio, ok := e.float(1); ok {
		e.node.SetAttr(ir.FloatAttr("ratio", ratio))
	}
	e.take("seed")
	e.keepInputs(1)
}

func batchNormSpatial(e *edit) {
	// Some exporters say "not spatial" of statistics that are per channel all the same.
	if a := e.take("spatial"); a != nil && a.Int() == 0 && len(e.shape(1)) != 1 {
		e.blockf("it has statistics for each position, which later versions lack")
	}
}

func batchNormInference(e *edit) {
	if slices.ContainsFunc(e.node.Outputs()[1:], func(v *ir.Value) bool { return v != nil }) {
		e.blockf("it is in training mode, whose outputs changed in opset 14")
	}
	e.node.SetOutputs(e.node.Output(0))
}

func dropUnitDilations(e *edit) {
	if !slices.ContainsFunc(e.node.Ints("dilations"), func(d int64) bool { return d != 1 }) {
		e.take("dilations")
	}
}

// averageUp moves uneven pads that count into a Pad. From opset 19 on, ONNX Runtime (1.24) limits the
// divisor by the pad of the wrong axis. Naming the axes keeps it from fusing the Pad back in.
func averageUp(e *edit) {
	windows, _ := resolved(e, ops.Windows)
	pads := make([]int64, 2*len(windows))
	for i, w := range windows {
		pads[i], pads[len(windows)+i] = w.PadBegin, w.PadEnd
	}
	varies := slices.ContainsFunc(windows, func(w ops.Window) bool { return w.PadsVary })
	if e.node.Int("count_include_pad", 0) == 0 || len(windows) < 2 || varies || slices.Min(pads) == slices.Max(pads) {
		return
	}
	poolDown(e)
	if e.node.Attr("count_include_pad") == nil || e.node.Int("ceil_mode", 0) != 0 {
		return
	}
	if given := e.take("pads"); given != nil && e.node.Text("auto_pad", "NOTSET") == "NOTSET" {
		pads = given.Ints()
	}
	e.take("auto_pad")
	e.setInput(0, e.add("Pad", e.node.Input(0), e.vector(pads...), nil, e.vector(count(2, int64(2+len(windows)))...)))
}

// lastWindowDown avoids ceil_mode if it drops a window in the padding, which older versions count.
func lastWindowDown(e *edit) {
	windows, _ := resolved(e, ops.Windows)
	if slices.ContainsFunc(windows, func(w ops.Window) bool { return w.Input.Known() && overhang(w) < 0 }) {
		poolDown(e)
	}
}

// overhang is how far the last window reaches past the padded input.
func overhang(w ops.Window) int64 {
	return (w.Output.Size-1)*w.Stride + w.Span() - (w.PadBegin + w.Input.Size + w.PadEnd)
}

// poolDown writes the overhang that ceil_mode adds as pads at the end.
func poolDown(e *edit) {
	dropUnitDilations(e)
	windows, ok := resolved(e, ops.Windows)
	if e.node.Int("ceil_mode", 0) == 0 || !ok || e.node.Text("auto_pad", "NOTSET") != "NOTSET" {
		return
	}
	pads, padded, overhangs := make([]int64, 2*len(windows)), false, false
	for i, w := range windows {
		extra := w.Stride - 1 // rounds up whatever the size
		switch {
		case !w.Input.Known() && w.PadEnd+extra >= w.Span():
			return // whether the last window counts depends on the size
		case w.Input.Known() && overhang(w) <= -w.Stride:
			extra += overhang(w) // a whole window lies in the padding, and is dropped
		case w.Input.Known():
			extra = max(overhang(w), 0)
		}
		pads[i], pads[len(windows)+i] = w.PadBegin, w.PadEnd+extra
		padded, overhangs = padded || w.PadBegin+w.PadEnd > 0, overhangs || extra > 0
	}
	// An average never counts the overhang, so pads that it does count become part of its input.
	if overhangs && e.take("count_include_pad").Int() != 0 && padded {
		explicit := make([]int64, 2*len(windows)+4)
		for i, w := range windows {
			explicit[2+i], explicit[len(windows)+4+i] = w.PadBegin, w.PadEnd
			pads[i], pads[len(windows)+i] = 0, pads[len(windows)+i]-w.PadEnd
		}
		e.setInput(0, e.add("Pad", e.node.Input(0), e.vector(explicit...)))
	}
	e.take("ceil_mode")
	e.node.SetAttr(ir.IntsAttr("pads", pads...))
}

const transformation = "coordinate_transformation_mode"

func roiAlignUp(e *edit) { e.node.SetAttr(ir.StringAttr(transformation, "output_half_pixel")) }

func roiAlignDown(e *edit) {
	if e.take(transformation).Text() != "output_half_pixel" {
		e.blockf("half_pixel coordinates came in opset 16")
	}
}

func perTensor(e *edit) {
	if slices.ContainsFunc(e.shape(1), func(d ir.Dim) bool { return d.Size != 1 }) {
		e.blockf("a scale for each channel came in opset 13")
	}
	e.take("axis")
}

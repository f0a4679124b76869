package raise

import (
	"math"
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// run is how a pooling moves along one axis. Places count from the first element of the input.
type run struct {
	kernel, stride, dilation int64
	first, count             int64 // where the first window starts, and how many there are
	// An average divides by the number of a window's places from low up to high. If they are equal it is a sum.
	low, high int64
}

// still is the run that leaves an axis as it is.
func still(size int64) run { return run{kernel: 1, stride: 1, dilation: 1, count: size, high: size} }

// end is the place after the last window.
func (r run) end() int64 { return r.first + (r.count-1)*r.stride + (r.kernel-1)*r.dilation + 1 }

func (r run) divisor(window int64) float32 {
	if r.low == r.high {
		return 1
	}
	start := r.first + window*r.stride
	placesBefore := func(limit int64) int64 { return min(max(limit-start+r.dilation-1, 0)/r.dilation, r.kernel) }
	return float32(placesBefore(r.high) - placesBefore(r.low))
}

// shifted returns the run for an input that has more elements at its start.
func (r run) shifted(by int64) run {
	r.first, r.low, r.high = r.first+by, r.low+by, r.high+by
	return r
}

func (n *node) runs() []run {
	var runs []run
	for _, w := range n.windows() {
		r := run{kernel: w.Kernel, stride: w.Stride, dilation: w.Dilation, first: -w.PadBegin, count: w.Output.Size, high: w.Input.Size}
		if n.Int("count_include_pad", 0) != 0 {
			r.low, r.high = -w.PadBegin, w.Input.Size+w.PadEnd
		}
		runs = append(runs, r)
	}
	return runs
}

func maxPool(n *node) { n.give(n.pool("MAX", n.in(0), n.runs())) }

// averagePool takes in a Pad with zeros before it, which is how older exporters count the padding.
func averagePool(n *node) {
	x, runs := n.in(0), n.runs()
	if source := sole(n.Input(0), "Pad"); source != nil && n.blobs[source.Input(0)] != nil {
		pads, err := ops.Pads(source, n.model.Opsets, n.known.Inputs(source))
		if rank := len(x.dims); err == nil && n.padsWithZeros(source) && slices.Min(pads) >= 0 && pads[0]+pads[1]+pads[rank]+pads[rank+1] == 0 {
			x = n.blobs[source.Input(0)]
			for i := range runs {
				runs[i] = runs[i].shifted(-pads[2+i])
			}
		}
	}
	n.give(n.pool("AVE", x, runs))
}

func lpPool(n *node) {
	p, runs := float32(n.Int("p", 2)), n.runs()
	for i := range runs {
		runs[i].low, runs[i].high = 0, 0
	}
	n.give(n.power(n.pool("AVE", n.magnitude(n.in(0), p), runs), 1/p, 1, 0))
}

// magnitude returns |x| ^ p.
func (n *node) magnitude(x *blob, p float32) *blob {
	if p != 2 {
		x = n.elementwise("AbsVal", nil, x)
	}
	return n.power(x, p, 1, 0)
}

// pool pools the axes after the second. Caffe pools only planes, so others are taken one at a time.
func (n *node) pool(method string, x *blob, runs []run) *blob {
	if len(runs) == 2 && runs[0].dilation == 1 && runs[1].dilation == 1 {
		return n.poolPlane(method, x, [2]run(runs))
	}
	for i, r := range runs {
		x = n.poolAxis(method, x, 2+i, r)
	}
	return x
}

func (n *node) poolAxis(method string, x *blob, axis int, r run) *blob {
	if r.dilation > 1 && r.kernel > 1 {
		return n.poolTaps(method, x, axis, r)
	}
	r.dilation = 1
	lead, rest := x.dims[:min(axis, 1)], product(x.dims[axis+1:])
	planes := n.reshape(x, product(lead), product(x.dims[len(lead):axis]), x.dims[axis], rest)
	return n.reshape(n.poolPlane(method, planes, [2]run{r, still(rest)}), with(x.dims, axis, r.count)...)
}

var neutral = map[string]float32{"MAX": -math.MaxFloat32, "AVE": 0}

// poolTaps pools with a dilation, by combining one strided slice for each place in the window.
func (n *node) poolTaps(method string, x *blob, axis int, r run) *blob {
	n.need(r.kernel <= maxPieces, "its dilated kernel is over %d wide", maxPieces)
	none := make([]int64, len(x.dims))
	x = n.padded(x, with(none, axis, -r.first), with(none, axis, r.end()-x.dims[axis]), neutral[method])
	var taps []*blob
	for i := range r.kernel {
		taps = append(taps, n.strided(x, axis, i*r.dilation, r.stride, r.count))
	}
	if method == "MAX" {
		return n.eltwise("MAX", nil, taps...)
	}
	shares := make([]float32, r.count)
	for i := range shares {
		shares[i] = 1 / r.divisor(int64(i))
	}
	return n.timesConstant(n.eltwise("SUM", nil, taps...), ir.NewTensor(with(repeated[int64](1, len(x.dims)), axis, r.count), shares))
}

// caffeRun returns the windows that a Pooling layer has along an axis, if they include those wanted
// and none is empty. Caffe pads both ends alike, rounds up, and counts padding but not the overhang.
func caffeRun(wanted run, size int64, anyPad, roundDown bool) (_ run, ok bool) {
	for pad := -wanted.first; pad >= 0 && pad < wanted.kernel; pad += wanted.stride {
		r := run{kernel: wanted.kernel, stride: wanted.stride, dilation: 1, first: -pad, low: -pad, high: size + pad}
		room := size + 2*pad - r.kernel
		if !roundDown {
			room += r.stride - 1
		}
		if r.count = room/r.stride + 1; (anyPad || pad > 0) && (r.count-1)*r.stride >= size+pad {
			r.count--
		}
		if room >= 0 && r.end() >= wanted.end() {
			return r, r.end()-r.kernel < size
		}
	}
	return run{}, false
}

// planPlane returns the layer's runs for both axes.
func planPlane(wanted [2]run, dims []int64, roundDown bool) (runs [2]run, ok bool) {
	for range 2 { // a pad along one axis changes the count along the other
		anyPad := runs[0].first < 0 || runs[1].first < 0 || wanted[0].first < 0 || wanted[1].first < 0
		rows, rowsOK := caffeRun(wanted[0], dims[2], anyPad, roundDown)
		columns, columnsOK := caffeRun(wanted[1], dims[3], anyPad, roundDown)
		runs, ok = [2]run{rows, columns}, rowsOK && columnsOK
	}
	return runs, ok
}

// poolPlane pools more windows than are wanted, if it must, then crops and puts the divisors right.
func (n *node) poolPlane(method string, x *blob, wanted [2]run) *blob {
	dims := []int64{x.dims[0], x.dims[1], wanted[0].count, wanted[1].count}
	runs, ok := planPlane(wanted, x.dims, false)
	var rounding *prototxt.Field
	if down, fits := planPlane(wanted, x.dims, true); fits && n.roundDown() != nil && (!ok || down != runs) &&
		down[0].count == dims[2] && down[1].count == dims[3] {
		runs, ok, rounding = down, true, n.roundDown()
	}
	if !ok { // make the input just what the windows cover
		before := []int64{0, 0, -wanted[0].first, -wanted[1].first}
		after := []int64{0, 0, wanted[0].end() - x.dims[2], wanted[1].end() - x.dims[3]}
		x, wanted = n.padded(x, before, after, neutral[method]), [2]run{wanted[0].shifted(before[2]), wanted[1].shifted(before[3])}
		runs, _ = planPlane(wanted, x.dims, false)
	}
	starts := []int64{0, 0, (wanted[0].first - runs[0].first) / runs[0].stride, (wanted[1].first - runs[1].first) / runs[1].stride}
	y := n.crop(n.lead(n.pooling(method, x, runs, rounding)), starts, dims)
	if method == "MAX" {
		return y
	}
	return n.timesConstant(y, corrections(runs, wanted, starts[2:]))
}

func (n *node) roundDown() *prototxt.Field {
	if n.can("round_mode") {
		return prototxt.NewWord("round_mode", "FLOOR")
	}
	return unless(!n.can("ceil_mode"), prototxt.NewBool("ceil_mode", false))
}

func (n *node) pooling(method string, x *blob, runs [2]run, rounding *prototxt.Field) *blob {
	rows, columns := runs[0], runs[1]
	fields := slices.Concat(
		[]*prototxt.Field{prototxt.NewWord("pool", method)}, perAxis("kernel_size", "kernel", []int64{rows.kernel, columns.kernel}, 0),
		perAxis("stride", "stride", []int64{rows.stride, columns.stride}, 1), perAxis("pad", "pad", []int64{-rows.first, -columns.first}, 0),
	)
	return n.add("Pooling", []int64{x.dims[0], x.dims[1], rows.count, columns.count}, param("pooling", append(fields, rounding)...), x)
}

// corrections returns the factors that turn Caffe's averages into the wanted ones, with only the
// axes along which they vary.
func corrections(runs, wanted [2]run, starts []int64) *ir.Tensor {
	var ratios [2][]float32
	for axis := range ratios {
		for i := range wanted[axis].count {
			ratios[axis] = append(ratios[axis], runs[axis].divisor(starts[axis]+i)/wanted[axis].divisor(i))
		}
		if all(ratios[axis], ratios[axis][0]) {
			ratios[axis] = ratios[axis][:1]
		}
	}
	var factors []float32
	for _, row := range ratios[0] {
		for _, column := range ratios[1] {
			factors = append(factors, row*column)
		}
	}
	return ir.NewTensor([]int64{int64(len(ratios[0])), int64(len(ratios[1]))}, factors)
}

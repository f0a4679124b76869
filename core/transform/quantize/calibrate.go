package quantize

import (
	"math"
	"slices"

	"github.com/tphakala/simd/f32"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/core/npz"
	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// extent is what a value has held in the samples.
type extent struct {
	low, high float32   // the least and the greatest number, or zero if that is further out
	sums      []float64 // of each channel, which is a place along axis 1
	count     float64   // of the numbers in each sum
}

func (e *extent) add(dims []int64, values []float32) {
	e.low, e.high = min(e.low, f32.Min(values)), max(e.high, f32.Max(values))
	if sum := f32.Sum(values); !transform.IsFinite(sum) {
		e.high = sum // Min and Max may pass over a NaN
	}
	if len(dims) < 2 {
		return
	}
	if len(e.sums) != int(dims[1]) {
		e.sums, e.count = make([]float64, dims[1]), 0
	}
	length := len(values) / int(dims[0]*dims[1])
	for i := range len(values) / length {
		e.sums[i%len(e.sums)] += float64(f32.Sum(values[i*length : (i+1)*length]))
	}
	e.count += float64(len(values) / len(e.sums))
}

// grid is the 256 numbers that an activation is rounded to: scale times the distance from zero.
type grid struct {
	scale float32
	zero  int8
	means []float32 // of each channel
}

func (e *extent) grid() grid {
	scale := max(e.high/math.MaxUint8-e.low/math.MaxUint8, smallestScale)
	means := make([]float32, len(e.sums))
	for i, sum := range e.sums {
		means[i] = float32(sum / e.count)
	}
	return grid{scale, int8(math.RoundToEven(math.MinInt8 - float64(e.low/scale))), means}
}

// insert makes all that read v read it rounded to the grid.
func (r grid) insert(v *ir.Value) {
	g, uses := v.Graph(), slices.Clone(v.Uses())
	scale, zero := g.Constant(v.Name()+"_scale", ir.Scalar(r.scale)), g.Constant(v.Name()+"_zero_point", ir.Scalar(r.zero))
	steps := transform.Derive("QuantizeLinear", v.Name()+"_quantized", []*ir.Value{v, scale, zero})
	rounded := transform.Derive("DequantizeLinear", v.Name()+"_dequantized", []*ir.Value{steps, scale, zero})
	for _, use := range uses {
		use.Node.SetInput(use.Index, rounded)
	}
}

type calibrator struct {
	env     transform.Env
	session *interp.Session
	wanted  []string
	extents map[*ir.Value]*extent
}

// calibrate runs the model on each file in turn, and returns grids that span what the values held.
// A value that was always zero, or ever not finite, gets none.
func calibrate(env transform.Env, m *ir.Model, values []*ir.Value, files []string) (map[*ir.Value]grid, error) {
	grids := map[*ir.Value]grid{}
	if len(files) > 0 && len(values) == 0 {
		env.Log.Warn("the samples are not used: no layer of the main graph has an activation to quantise")
	}
	if len(files) == 0 || len(values) == 0 {
		return grids, nil
	}
	c, err := newCalibrator(env, m, values)
	if err != nil {
		return nil, err
	}
	for _, path := range files {
		if faults := diag.From(c.runFile(path), "quantize.calibration"); faults != nil {
			for i := range faults {
				faults[i].File = path
			}
			return nil, faults
		}
	}
	for _, v := range values {
		if e := c.extents[v]; transform.IsFinite(e.low) && transform.IsFinite(e.high) && e.low < e.high {
			grids[v] = e.grid()
		} else {
			env.Log.Warn("an activation stays float32, since the samples give it no range", "name", v.Name())
		}
	}
	return grids, nil
}

func newCalibrator(env transform.Env, m *ir.Model, values []*ir.Value) (*calibrator, error) {
	session, err := interp.New(m, env.Store)
	if err != nil {
		return nil, err
	}
	c := &calibrator{env: env, session: session, extents: map[*ir.Value]*extent{}}
	for _, v := range values {
		c.extents[v] = &extent{}
	}
	// A run holds all that is wanted in memory, and skips the rest. So want only the results of the
	// last nodes that give or read a value, which also spares it any unknown operators after them.
	needed := map[*ir.Value]bool{}
	for n := range m.Graph.Backward() {
		if !slices.ContainsFunc(n.Outputs(), func(v *ir.Value) bool { return needed[v] }) {
			last := slices.IndexFunc(n.Outputs(), func(v *ir.Value) bool { return c.extents[v] != nil })
			if last < 0 && (!isLayer(n) || c.extents[n.Input(0)] == nil) {
				continue
			}
			c.wanted = append(c.wanted, n.Output(max(last, 0)).Name())
		}
		for _, v := range n.Reads() {
			needed[v] = v != nil
		}
	}
	return c, session.Check(c.wanted...)
}

func (c *calibrator) runFile(path string) error {
	arrays, err := npz.ReadFile(path)
	if err != nil {
		return err
	}
	for _, inputs := range batches(c.session.Inputs(), arrays) {
		if _, err := c.session.Observe(c.env.Context, inputs, c.observe, c.wanted...); err != nil {
			return err
		}
		for _, v := range c.session.Inputs() {
			if err := c.observe(v, inputs[v.Name()]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *calibrator) observe(v *ir.Value, t *ir.Tensor) error {
	e := c.extents[v]
	if e == nil || t.Count() == 0 {
		return nil
	}
	values, err := ir.Read[float32](c.env.Store, t)
	if err == nil {
		e.add(t.Dims, values)
	}
	return err
}

// batches splits arrays that stack several samples for a model whose batch size is fixed.
// It returns any others whole, for the interpreter to judge.
func batches(inputs []*ir.Value, arrays map[string]*ir.Tensor) []map[string]*ir.Tensor {
	whole, count := []map[string]*ir.Tensor{arrays}, int64(0)
	for _, v := range inputs {
		t := arrays[v.Name()]
		if t == nil || t.Size() == 0 || len(t.Dims) == 0 || !v.Type.Ranked() || len(v.Type.Shape) != len(t.Dims) {
			return whole
		}
		size := v.Type.Shape[0].Size
		if size <= 0 || t.Dims[0]%size != 0 || count != 0 && t.Dims[0]/size != count {
			return whole
		}
		count = t.Dims[0] / size
	}
	if count <= 1 {
		return whole
	}
	split := make([]map[string]*ir.Tensor, count)
	for i := range count {
		split[i] = map[string]*ir.Tensor{}
		for _, v := range inputs {
			t := arrays[v.Name()]
			size, dims := t.Size()/count, append([]int64{t.Dims[0] / count}, t.Dims[1:]...)
			split[i][v.Name()] = &ir.Tensor{Elem: t.Elem, Dims: dims, Raw: t.Raw[i*size : (i+1)*size]}
		}
	}
	return split
}

// Sample returns a function that reads the first batch of calibration inputs for m, or nil if there
// are none. A calibrated model clips whatever is unlike those.
func (o Options) Sample(m *ir.Model) func() (map[string]*ir.Tensor, error) {
	if len(o.Calibration) == 0 {
		return nil
	}
	// Copies, so that the function does not keep the whole graph in memory.
	var inputs []*ir.Value
	for _, v := range m.Graph.Inputs() {
		if v.Const == nil {
			input := ir.NewGraph("").NewValue(v.Name())
			input.Type, inputs = v.Type, append(inputs, input)
		}
	}
	return func() (map[string]*ir.Tensor, error) {
		arrays, err := npz.ReadFile(o.Calibration[0])
		if all := batches(inputs, arrays); err == nil && len(all) > 0 {
			return all[0], nil
		}
		return nil, err
	}
}

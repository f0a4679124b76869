package float16

import (
	"io"
	"sync"

	"github.com/tphakala/simd/f16"
	"github.com/tphakala/simd/f32"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/sdk/ir"
)

// constant is a float32 tensor that gives a value its elements. Converting it whether or not that
// proves useful lets one pass over the weights do, where measuring first would take two.
type constant struct {
	single, half *ir.Tensor
	largest      float32 // of the finite elements, in magnitude
}

// convertConstants converts the float32 constants of a graph and its subgraphs, on all cores.
func convertConstants(env transform.Env, root *ir.Graph) (map[*ir.Value]*constant, error) {
	byValue := map[*ir.Value]*constant{}
	var all []*constant
	for g := range root.Graphs() {
		for v := range g.Values() {
			if t := elementsOf(v); t != nil && t.Elem == ir.Float32 {
				byValue[v] = &constant{single: t}
				all = append(all, byValue[v])
			}
		}
	}
	return byValue, transform.Parallel(all, func(c *constant) error { return c.convert(env) })
}

// elementsOf returns a constant's tensor, or the one element that a ConstantOfShape repeats.
func elementsOf(v *ir.Value) *ir.Tensor {
	switch n := v.Producer(); {
	case !n.Is("ConstantOfShape"):
		return transform.Constant(v)
	case n.Attr("value") == nil:
		return ir.Vector[float32](0)
	default:
		return n.Attr("value").Tensor()
	}
}

var halves = sync.Pool{New: func() any { return new([transform.ChunkLen]f16.Float16) }}

func (c *constant) convert(env transform.Env) (err error) {
	buffer := halves.Get().(*[transform.ChunkLen]f16.Float16)
	defer halves.Put(buffer)
	c.half, err = env.Store.Write(ir.Float16, c.single.Dims, func(w io.Writer) error {
		return env.Floats(c.single, func(_ int64, chunk []float32) error {
			c.largest = max(c.largest, largestFinite(chunk))
			f16.FromFloat32Slice(buffer[:len(chunk)], chunk)
			_, err := w.Write(rawbytes.Of(buffer[:len(chunk)]))
			return err
		})
	})
	return err
}

// largestFinite passes over infinities and NaNs, which float16 has too.
func largestFinite(values []float32) (largest float32) {
	if transform.IsFinite(f32.Sum(values)) {
		return f32.MaxAbs(values)
	}
	for _, x := range values {
		if transform.IsFinite(x) {
			largest = max(largest, x, -x)
		}
	}
	return largest
}

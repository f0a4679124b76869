package verify

import (
	"bytes"
	"hash/fnv"
	"math"
	"math/rand/v2"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// maxSeeded bounds the elements of one seeded input, whose shape a file merely declares.
const maxSeeded = 1 << 28

// recipe says how to seed one input.
type recipe struct {
	elem   ir.DataType
	dims   []int64
	bounds [2]float64 // both included
}

// draw returns uniform values that are the same on every run. If it is given earlier values, it
// returns others wherever the bounds allow.
func draw(env transform.Env, recipes map[string]recipe, unlike arrays) (arrays, error) {
	const redraws = 16 // a single boolean comes out the same every other time
	drawn := arrays{}
	for _, name := range sortedKeys(recipes) {
		r := recipes[name]
		if count := ir.Count(r.dims); count < 0 || count > maxSeeded {
			return nil, diag.Errorf(codeOption, "the input %q would have the shape %v, and at most %d elements are seeded",
				name, r.dims, maxSeeded).
				WithHint("give a smaller shape with the verify option `shapes`")
		}
		seed := fnv.New64a()
		_, _ = seed.Write([]byte(name)) // never fails
		random := rand.New(rand.NewPCG(seed.Sum64(), uint64(len(unlike))))
		for range redraws {
			var err error
			if drawn[name], err = cast(env, r.numbers(random), r.elem); err != nil {
				return nil, err
			}
			if unlike == nil || r.bounds[0] == r.bounds[1] || r.elem == ir.String || !bytes.Equal(drawn[name].Raw, unlike[name].Raw) {
				break
			}
		}
	}
	return drawn, nil
}

func (r recipe) numbers(random *rand.Rand) *ir.Tensor {
	numbers := make([]float64, ir.Count(r.dims))
	least, span := r.bounds[0], r.bounds[1]-r.bounds[0]
	whole := !r.elem.IsFloat()
	for i := range numbers {
		if whole {
			numbers[i] = math.Floor(least + random.Float64()*(span+1))
		} else {
			numbers[i] = least + random.Float64()*span
		}
	}
	return ir.NewTensor(r.dims, numbers)
}

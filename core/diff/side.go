package diff

import (
	"github.com/pipeline/pipeline/core/inspect"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Side is one of the two models.
type Side struct {
	Model      *ir.Model
	weightless bool // it has only the types of its weights
}

// SideOf returns a job's model, in standard operators if the other job's has another dialect.
func SideOf(j, other *job.Job) (Side, error) {
	own, err := j.Model().Parse()
	if dialect := j.Model().Dialect(); err != nil || dialect == other.Model().Dialect() || dialect == ir.Standard {
		return Side{Model: own}, err
	}
	lowered, err := j.Standard(j.Model())
	if err != nil {
		return Side{}, err
	}
	m, err := lowered.Parse()
	if err != nil {
		return Side{}, err
	}
	absent := inspect.AbsentWeights(own, m)
	for _, v := range absent {
		t := &ir.Tensor{}
		if dims, known := v.Type.Dims(); known {
			t.Elem, t.Dims = v.Type.Elem, dims
		}
		m.Graph.AddInitializer(v, t)
	}
	return Side{Model: m, weightless: len(absent) > 0}, nil
}

func (s Side) weights() string {
	if s.weightless {
		return ""
	}
	return present
}

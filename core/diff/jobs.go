package diff

import (
	"cmp"

	"github.com/pipeline/pipeline/core/inspect"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Jobs lists the differences between the models of two jobs. If their dialects differ, both are
// compared in standard operators.
func Jobs(a, b *job.Job) ([]Difference, error) {
	c := &comparison{store: b.Store()}
	var models [2]*ir.Model
	weights := [2]string{present, present}
	for i, j := range []*job.Job{a, b} {
		own, err := j.Model().Parse()
		if err != nil {
			return nil, err
		}
		if models[i] = own; a.Model().Dialect() == b.Model().Dialect() || j.Model().Dialect() == ir.Standard {
			continue
		}
		if models[i], err = lowered(j); err != nil {
			return nil, err
		}
		if absent := inspect.AbsentWeights(own, models[i]); len(absent) > 0 {
			declareWeights(models[i].Graph, absent)
			c.weightless, weights[i] = true, ""
		}
	}
	c.text("model", "weights", weights[0], weights[1])
	return c.models(models[0], models[1])
}

// lowered returns a job's model in standard operators. Each fault names its file, as there are two.
func lowered(j *job.Job) (*ir.Model, error) {
	m, err := j.Standard(j.Model())
	if err == nil {
		return m.Parse()
	}
	faults := diag.From(err, "diff.lower")
	for i := range faults {
		faults[i].File = cmp.Or(faults[i].File, j.Result().Input)
	}
	return nil, faults
}

// declareWeights turns inputs into weights that have a type and no values.
func declareWeights(g *ir.Graph, inputs []*ir.Value) {
	for _, v := range inputs {
		t := &ir.Tensor{}
		if dims, known := v.Type.Dims(); known {
			t.Elem, t.Dims = v.Type.Elem, dims
		}
		g.AddInitializer(v, t)
	}
}

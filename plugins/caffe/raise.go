package caffe

import (
	"github.com/pipeline/pipeline/plugins/caffe/internal/raise"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/ir"
)

func raiseModel(c *sdk.Call, m *ir.Model, options raise.Options) (*ir.Model, error) {
	n, remarks := raise.Net(m, c.Store(), options)
	if remarks.Fails() {
		return nil, remarks
	}
	c.Report(remarks...)
	return n.Model(), nil
}

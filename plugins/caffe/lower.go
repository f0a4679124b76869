package caffe

import (
	"github.com/pipeline/pipeline/plugins/caffe/internal/lower"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/ir"
)

func lowerNet(c *sdk.Call, m *ir.Model, options lower.Options) (*ir.Model, error) {
	n, err := net.FromModel(m)
	if err != nil {
		return nil, err
	}
	return lower.Lower(c, n, options), nil
}

package caffe

import (
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/ir"
)

func validate(c *sdk.Call, m *ir.Model) error {
	n, err := net.FromModel(m)
	if err != nil {
		return err
	}
	// Params.Check of the net covers its own fields. A layer's faults should stop Lower only if the
	// layer is lowered, so the layer table calls Layer.Check itself.
	c.Report(n.Check()...)
	for _, l := range n.Layers {
		c.Report(l.Check()...)
	}
	return nil
}

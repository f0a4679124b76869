package caffe

import (
	"github.com/pipeline/pipeline/plugins/caffe/internal/lower"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/option"
)

func validate(c *sdk.Call, m *ir.Model) error {
	n, err := net.FromModel(m)
	if err != nil {
		return err
	}
	options, err := option.Decode[lower.Options](nil)
	if c.Path() == "" { // otherwise the call's options are Encode's
		options, err = sdk.OptionsOf[lower.Options](c)
	}
	if err != nil {
		return err
	}
	c.Report(lower.Check(c, n, options)...)
	return nil
}

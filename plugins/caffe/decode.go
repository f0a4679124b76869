package caffe

import (
	"io"

	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/ir"
)

type decodeOptions struct {
	Weights string `json:"weights" format:"companion" keywords:"none" doc:"The caffemodel, or none."`
}

func decode(c *sdk.Call, path string, _ decodeOptions) (*ir.Model, error) {
	in, err := c.Open(path)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(in)
	if err != nil {
		return nil, err
	}
	tree, err := prototxt.Parse(string(text), prototxt.Protobuf)
	if err != nil {
		return nil, err
	}
	return net.New(tree, net.BVLC).Model(), nil
}

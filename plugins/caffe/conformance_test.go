package caffe

import (
	"testing"

	"github.com/pipeline/pipeline/sdk/formattest"
)

func TestConformance(t *testing.T) {
	formattest.Run(t, Format, "../../examples/models/tinynet.prototxt", "../../examples/models/tinynet.caffemodel")
}

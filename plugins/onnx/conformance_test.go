package onnx_test

import (
	"path/filepath"
	"testing"

	"github.com/pipeline/pipeline/internal/modeltext"
	"github.com/pipeline/pipeline/plugins/onnx"
	"github.com/pipeline/pipeline/sdk/formattest"
)

func TestConformance(t *testing.T) {
	m := modeltext.Parse(17, `input x float32[1,8,8,8] y = Conv(x, float32[8,8,3,3], float32[8]) output y float32[1,8,6,6]`)
	h, folder := formattest.New(t, onnx.Format), t.TempDir()
	inside, outside := filepath.Join(folder, "inside.onnx"), filepath.Join(folder, "outside.onnx")
	noError(t, h.Encode(m, inside, nil).Err())
	noError(t, h.Encode(m, outside, formattest.Options{"external_data": true}).Err())
	readFile(t, outside+".data")
	formattest.Run(t, onnx.Format, inside, outside)
}

package main

import (
	"slices"
	"testing"

	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
)

const sample = "testdata/sample.newformat"

func TestConformance(t *testing.T) { formattest.Run(t, format, sample) }

func TestDecodeFindsTheValues(t *testing.T) {
	h := formattest.New(t, format)
	bias := h.Must(h.Decode(sample, nil)).Weights()[1]
	values, err := ir.Read[float32](h.Store, bias.Tensor)
	if err != nil || bias.Name != "bias" || !slices.Equal(values, []float32{0.5, -0.5}) {
		t.Errorf("got %s = %v, %v", bias.Name, values, err)
	}
}

package conformance

import (
	"slices"
	"testing"
)

// Every other verdict rests on the judge telling a model from a near relative.
func TestJudgeTellsModelsApart(t *testing.T) {
	cases := corpusCases(t, "onnx")
	find := func(id string) corpusCase {
		return cases[slices.IndexFunc(cases, func(c corpusCase) bool { return c.ID == id })]
	}
	model, relative := find("ultraface_rfb320"), find("ultraface_slim320_raw")
	if err := judge(t, model.Path, model.reference(t), defaultTolerance); err != nil {
		t.Errorf("a model differs from its own reference: %v", err)
	}
	if judge(t, relative.Path, model.reference(t), defaultTolerance) == nil {
		t.Error("another model passes for the reference")
	}
}

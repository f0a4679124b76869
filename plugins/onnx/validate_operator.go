package onnx

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// operators adds what [ops.Check] found to the faults of structure.
func (c *checker) operators(opsets ir.Opsets, faults diag.List) {
	for _, opset := range opsets {
		if latest := ops.Latest(opset.Domain); latest > 0 && opset.Version > latest {
			c.report(diag.Warningf("onnx.newer-opset", "opset %d is newer than %d, the newest that is known here, "+
				"so its operators were not checked", opset.Version, latest))
		}
	}
	// A node that is already in the report would only add the consequences of that fault.
	broken := map[string]bool{}
	for _, d := range c.faults {
		broken[d.Item] = broken[d.Item] || d.Severity == diag.Error
	}
	for _, d := range slices.DeleteFunc(faults, func(d diag.Diagnostic) bool { return broken[d.Item] }) {
		c.report(d)
	}
}

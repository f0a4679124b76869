package opset

import (
	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// The IR versions that brought parts of the format.
const (
	irFirst            = 3
	irSparse           = 6
	irTraining         = 7
	irFunctions        = 8 // and optional types
	irFunctionDefaults = 9
	irOverloads        = 10
)

// firstOpsets gives, for each IR version after the first, the first opset that needs it.
var firstOpsets = map[string][]int64{
	//           4  5   6   7   8   9   10  11  12  13
	"":           {9, 10, 11, 12, 15, 19, 21, 23, 24, 25},
	ops.MLDomain: {2, 2, 2, 3, 3, 4, 5},
}

// firstElems is firstOpsets for element types.
var firstElems = []ir.DataType{
	ir.BFloat16, ir.Float8E4M3FN, ir.Float8E4M3FN, ir.Float8E4M3FN, ir.Float8E4M3FN, ir.Float8E4M3FN,
	ir.Uint4, ir.Float4E2M1, ir.Float8E8M0, ir.Uint2,
}

func neededFor[T int64 | ir.DataType](firsts []T, used T) int64 {
	version := int64(irFirst)
	for _, first := range firsts {
		if used >= first {
			version++
		}
	}
	return version
}

// fitIRVersion raises the IR version to what the model needs. Going down it lowers it too, since
// the runtimes that need an old opset refuse a new IR version.
func fitIRVersion(m *ir.Model, down, rewritten bool) {
	before := m.IRVersion
	if down {
		m.IRVersion = irFirst
	}
	m.IRVersion = max(m.IRVersion, neededIRVersion(m))
	if rewritten {
		transform.AllowInitializers(m)
	}
	if before > irFirst || m.IRVersion == irFirst {
		return
	}
	// Initializers had to be inputs. Now that would let callers override them.
	for g := range m.Graph.Graphs() {
		g.SetInputs(g.FedInputs()...)
	}
}

func neededIRVersion(m *ir.Model) int64 {
	version := int64(irFirst)
	need := func(used bool, since int64) {
		if used {
			version = max(version, since)
		}
	}
	for domain, firsts := range firstOpsets {
		need(true, neededFor(firsts, m.Opsets.Version(domain)))
	}
	need(len(m.Training) > 0, irTraining)
	for _, f := range m.Functions {
		need(true, irFunctions)
		need(len(f.Defaults) > 0, irFunctionDefaults)
		need(f.Overload != "", irOverloads)
	}
	for _, t := range m.Tensors() {
		need(true, neededFor(firstElems, t.Elem))
	}
	for g := range m.Graphs() {
		for v := range g.Values() {
			need(v.Sparse != nil, irSparse)
			for t := v.Type; t != nil; t = t.Inner {
				need(true, neededFor(firstElems, t.Elem))
				need(t.Kind == ir.KindOptional || t.Kind == ir.KindSparse, irFunctions)
			}
		}
	}
	return version
}

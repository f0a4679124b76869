package ops

import (
	"errors"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// A rule works out a node's outputs from its inputs and attributes.
type rule func(*call)

// rules is keyed by operator. ONNX's domains have no name in common.
type rules map[string]rule

func families() []rules {
	return []rules{
		elementwiseRules(), convolutionRules(), matrixRules(), layoutRules(), indexingRules(), reductionRules(), resizeRules(),
		generatorRules(), normalizationRules(), recurrentRules(), controlRules(), sequenceRules(), signalRules(), textRules(),
		mlRules(), trainingRules(),
	}
}

// errUnknown is the error of a function that needs a shape or a constant that its inputs lack.
var errUnknown = errors.New("it depends on a value that is known only when the model runs")

// InferNode returns what follows about a node's outputs from what is known of its inputs, of which
// there is one for each of the node's. An operator with no rule, or with subgraphs, gives unknown
// shapes. The error is a [diag.List] that says how the node is malformed, without naming it.
func InferNode(n *ir.Node, opsets ir.Opsets, inputs []Info) ([]Info, error) {
	c := &call{node: n, sig: Lookup(n.Domain, n.Op, opsets.Version(n.Domain)), in: inputs}
	c.reset()
	if c.sig == nil {
		return c.out, nil
	}
	return c.out, diag.List(mapped(c.infer(), fault.diagnostic)).Err()
}

// IsShapeFault reports whether a diagnostic from this package depends on shapes, and not just on the node and its types.
func IsShapeFault(d diag.Diagnostic) bool { return d.Code == codeShape }

// infer checks the node against its signature and applies its rule.
func (c *call) infer() []fault {
	if faults := c.checkSignature(); faults != nil {
		return faults
	}
	c.bindElems()
	var err error
	if c.sig.rule != nil {
		err = c.attempt(c.sig.rule)
	}
	f, failed := err.(fault) //nolint:errorlint // attempt wraps nothing, and this runs for every node
	for i, elem := range c.elems {
		if failed {
			c.out[i] = Info{}
		}
		if c.out[i].Type == nil && elem != ir.Undefined {
			c.out[i].Type = unranked(elem)
		}
	}
	if failed {
		return []fault{f}
	}
	return c.checkOutputTypes()
}

// resolve applies one step of a rule to a node on its own.
func resolve[T any](n *ir.Node, opsets ir.Opsets, inputs []Info, step func(*call) T) (result T, err error) {
	c := &call{node: n, sig: Lookup(n.Domain, n.Op, opsets.Version(n.Domain)), in: inputs}
	if c.sig == nil {
		return result, faultf(codeOperator, "opset %d has no operator %s", opsets.Version(n.Domain), n.Op)
	}
	err = c.attempt(func(c *call) { result = step(c) })
	return result, err
}

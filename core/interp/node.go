package interp

import (
	"context"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Supports reports whether the interpreter has the node's operator, and all in its subgraphs. Those
// that it has are deterministic. It may still refuse the node for an attribute, a type or a size.
func Supports(n *ir.Node, opsets ir.Opsets) bool {
	_, err := planNode(n, opsets)
	return err == nil
}

// EvalNode computes one node, for constant folding. Inputs and results are in the node's order, with
// nil for those that it omits. Whatever else its subgraphs read must be an initializer. The results
// are in memory, and may share it with each other.
func EvalNode(ctx context.Context, store *ir.Store, n *ir.Node, opsets ir.Opsets, inputs []*ir.Tensor) ([]*ir.Tensor, error) {
	s, err := planNode(n, opsets)
	if err != nil {
		return nil, err
	}
	f := newFrame(ctx, store)
	for i, v := range n.Inputs() {
		if v == nil || f.values[v] != nil {
			continue
		}
		if i >= len(inputs) || inputs[i] == nil {
			return nil, diag.Errorf(CodeBadInput, "input %d has no value", i).About(n.String())
		}
		if f.values[v], err = f.load(v, inputs[i]); err != nil {
			return nil, err
		}
	}
	if err := f.step(s); err != nil {
		return nil, err
	}
	outputs := make([]*ir.Tensor, len(n.Outputs()))
	for i, v := range n.Outputs() {
		if outputs[i], err = export(v, f.values[v]); err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

func planNode(n *ir.Node, opsets ir.Opsets) (*step, error) {
	p := newPlanner(nil)
	s := p.step(n, scope{opsets: opsets})
	return s, p.err()
}

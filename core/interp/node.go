package interp

import (
	"context"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// EvalNode computes one node, for constant folding. Inputs and results are in the node's order, with
// nil for those that it omits. Whatever else its subgraphs read must be an initializer. The results
// are in memory, and may share it with each other.
func EvalNode(ctx context.Context, store *ir.Store, n *ir.Node, opsets ir.Opsets, inputs []*ir.Tensor) ([]*ir.Tensor, error) {
	p := newPlanner(nil)
	s := p.step(n, scope{opsets: opsets})
	err := p.err()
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

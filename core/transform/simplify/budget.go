package simplify

import (
	"github.com/pipeline/pipeline/sdk/ir"
)

// A budget keeps rewrites from making a file more than slightly larger.
type budget struct {
	allowance int64              // bytes that rewrites may still add
	paid      map[*ir.Node]bool  // nodes whose results a shared constant makes room for
	examined  map[*ir.Value]bool // shared constants that this sweep has looked at
}

const (
	// nodeBytes is about what a node takes in a file. A rewrite that removes one may always add as much.
	nodeBytes = 64
	// All other rewrites together may add baseAllowance, and one part in allowanceShare of the weights.
	baseAllowance, allowanceShare = 1 << 10, 50
	// translationAllowance is the most that a protobuf file holds.
	translationAllowance = 2 << 30
)

func budgetFor(m *ir.Model) budget {
	var weights int64
	for _, t := range m.Tensors() {
		weights += t.Size()
	}
	return budget{baseAllowance + weights/allowanceShare, map[*ir.Node]bool{}, map[*ir.Value]bool{}}
}

// spend reports whether the file may grow by some bytes, and if so takes them from the allowance.
func (b *budget) spend(growth int64) bool {
	if growth > b.allowance {
		return false
	}
	b.allowance -= max(growth, 0)
	return true
}

// freedBytes returns the size of the initializers that go when one use of each does.
func freedBytes(values ...*ir.Value) (freed int64) {
	for _, v := range values {
		if usedOnce(v) && v.Const != nil {
			freed += v.Const.Size()
		}
	}
	return freed
}

// affordsFolding reports whether results of some size may take the place of a node with constant inputs.
func (s *simplifier) affordsFolding(n *ir.Node, size int64) bool {
	growth := size - nodeBytes - freedBytes(n.Inputs()...)
	if growth <= 0 {
		return true
	}
	for _, v := range n.Inputs() {
		if v != nil && v.Const != nil && v.Const.Size() >= size && !s.examined[v] {
			s.examined[v] = true
			s.shareOut(v)
		}
	}
	return s.paid[n] || s.spend(growth)
}

// shareOut pays for folding all nodes that read a constant, if their results together are no larger
// than it is. Exporters cut an LSTM's weights into gates in this way.
func (s *simplifier) shareOut(v *ir.Value) {
	left := v.Const.Size()
	for _, use := range v.Uses() {
		if !s.isFoldable(use.Node) {
			return
		}
		s.infer(use.Node)
		size, ok := s.resultBytes(use.Node)
		if left -= size; !ok || left < 0 || v.IsOutput() {
			return
		}
	}
	for _, use := range v.Uses() {
		s.paid[use.Node] = true
	}
}

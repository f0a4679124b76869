package simplify

import (
	"fmt"
	"hash/maphash"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// a = f(x), b = f(x) → a = f(x), with a in place of b
func reuseEqualNode(s *simplifier, n *ir.Node) bool {
	if !isDeterministic(n) {
		return false
	}
	key := s.hashNode(n)
	earlier := s.seen[key]
	if earlier == nil || earlier == n || !encloses(earlier.Graph(), n.Graph()) || !s.sameNode(earlier, n) {
		s.seen[key] = n
		return false
	}
	for i, v := range n.Outputs() {
		if v.IsUsed() && (earlier.Output(i) == nil || transform.NeedsIdentity(v, earlier.Output(i))) {
			return false
		}
	}
	for i, v := range slices.Clone(n.Outputs()) {
		if v.IsUsed() {
			s.replace(v, earlier.Output(i))
		}
	}
	return true
}

// a = Shape(x), b = Shape(Relu(x)) → a = Shape(x), with a in place of b
func reuseEqualShape(s *simplifier, n *ir.Node) bool {
	v := n.Output(0)
	info := s.known.Of(v)
	if info.Terms == nil || len(n.Outputs()) > 1 || !all(info.Terms, func(t ops.Term) bool { return t.Known || t.Name != "" }) {
		return false
	}
	key := fmt.Sprintf("%v %#v", info.Type, info.Terms)
	earlier := s.shapes[key]
	if earlier == v || earlier.Producer() == nil || !encloses(earlier.Graph(), n.Graph()) || transform.NeedsIdentity(v, earlier) {
		s.shapes[key] = v
		return false
	}
	s.replace(v, earlier)
	return true
}

// isDeterministic reports whether a standard node's outputs follow from its inputs and attributes.
// A subgraph may hide anything.
func isDeterministic(n *ir.Node) bool {
	for range n.Subgraphs() {
		return false
	}
	return !n.Is("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Multinomial", "Bernoulli", "Dropout")
}

// encloses reports whether inner is outer, or is nested in it.
func encloses(outer, inner *ir.Graph) bool {
	for inner != nil && inner != outer {
		inner = inner.Parent()
	}
	return inner != nil
}

// hashNode gives equal nodes the same hash, whatever the order of their attributes.
func (s *simplifier) hashNode(n *ir.Node) uint64 {
	const odd = 0x9e3779b97f4a7c15
	sum := maphash.String(s.seed, n.Op)
	for _, v := range operands(n) {
		sum = sum*odd + maphash.Comparable(s.seed, v)
	}
	for _, a := range n.Attributes {
		number := uint64(a.Int()) + uint64(math.Float32bits(a.Float())) + maphash.Bytes(s.seed, rawbytes.Of(a.Ints()))
		sum += (maphash.String(s.seed, a.Name()) | 1) * (number + maphash.Bytes(s.seed, a.Source().GetS()))
	}
	return sum
}

// operands returns n's inputs, with the two of a commutative operator in a fixed order.
func operands(n *ir.Node) []*ir.Value {
	if inputs := n.Inputs(); len(inputs) == 2 && inputs[0].Name() > inputs[1].Name() && n.Is("Add", "Mul", "And", "Or", "Equal") {
		return []*ir.Value{inputs[1], inputs[0]}
	}
	return n.Inputs()
}

func (s *simplifier) sameNode(a, b *ir.Node) bool {
	return a.Op == b.Op && slices.Equal(operands(a), operands(b)) && len(a.Outputs()) == len(b.Outputs()) &&
		len(a.Attributes) == len(b.Attributes) &&
		all(a.Attributes, func(attribute *ir.Attribute) bool { return s.sameAttribute(attribute, b.Attr(attribute.Name())) })
}

func (s *simplifier) sameAttribute(a, b *ir.Attribute) bool {
	switch a.Type() {
	case ir.AttrTensor:
		return a.Tensor() != nil && b.Tensor() != nil && s.digest(a.Tensor()) == s.digest(b.Tensor())
	case ir.AttrTensors, ir.AttrSparse:
		return false
	}
	return b != nil && proto.Equal(a.Source(), b.Source())
}

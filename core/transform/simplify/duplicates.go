package simplify

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"io"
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
		return a.Tensor() != nil && b.Tensor() != nil && s.digest(a.Tensor(), wholeTensor) == s.digest(b.Tensor(), wholeTensor)
	case ir.AttrTensors, ir.AttrSparse:
		return false
	}
	return b != nil && proto.Equal(a.Source(), b.Source())
}

// Weights that differ nearly always do so within their first bytes, so only those that agree there
// are read in full.
const (
	firstBytes  = 256
	wholeTensor = math.MaxInt64
)

// A digest stands for a tensor's type and some of its bytes.
type digest [sha256.Size]byte

type digestKey struct {
	tensor *ir.Tensor
	length int64
}

func (s *simplifier) digest(t *ir.Tensor, length int64) digest {
	key := digestKey{t, min(length, t.Size())}
	if sum, ok := s.digests[key]; ok {
		return sum
	}
	hash := sha256.New()
	hash.Write(rawbytes.Of(append([]int64{int64(t.Elem), int64(len(t.Dims))}, t.Dims...)))
	for _, text := range t.Strings {
		hash.Write(append(binary.AppendUvarint(nil, uint64(len(text))), text...))
	}
	_, err := io.CopyBuffer(hash, io.LimitReader(s.Store.Open(t), key.length), s.buffer())
	s.fail(err)
	s.digests[key] = digest(hash.Sum(nil))
	return s.digests[key]
}

// mergeDuplicateWeights leaves unused all but one of the initializers that hold the same thing.
func (s *simplifier) mergeDuplicateWeights(main *ir.Graph) (merged int) {
	var weights []*ir.Value
	ownGraphs(main, func(g *ir.Graph) {
		for _, v := range g.Initializers() {
			if transform.Constant(v) != nil && len(v.Uses()) > 0 && !v.IsOutput() {
				weights = append(weights, v)
			}
		}
	})
	for _, alike := range s.groups(weights, firstBytes) {
		for _, equal := range s.groups(alike, wholeTensor) {
			merged += mergeEqual(main, equal)
		}
	}
	return merged
}

// groups returns the sets of two or more initializers whose digests agree.
func (s *simplifier) groups(weights []*ir.Value, length int64) [][]*ir.Value {
	var groups [][]*ir.Value
	index := make(map[digest]int, len(weights))
	for _, v := range weights {
		sum := s.digest(v.Const, length)
		if i, ok := index[sum]; ok {
			groups[i] = append(groups[i], v)
		} else {
			index[sum], groups = len(groups), append(groups, []*ir.Value{v})
		}
	}
	return slices.DeleteFunc(groups, func(group []*ir.Value) bool { return len(group) < 2 })
}

// mergeEqual keeps the first of some equal initializers. If not all can see that one, a copy in the
// main graph stands for them.
func mergeEqual(main *ir.Graph, equal []*ir.Value) (merged int) {
	kept := equal[0]
	if !all(equal, func(v *ir.Value) bool { return encloses(kept.Graph(), v.Graph()) }) {
		kept = main.Constant(kept.Name(), kept.Const)
	}
	for _, v := range equal {
		v.ReplaceUses(kept)
	}
	return len(equal) - 1
}

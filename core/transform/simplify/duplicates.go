package simplify

import (
	"crypto/sha256"
	"encoding/binary"
	"io"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/sdk/ir"
)

// mergeDuplicateWeights leaves unused all but one of the initializers that hold the same thing.
// Weights that differ nearly always do so at the start, so only those that agree there are read in full.
func (s *simplifier) mergeDuplicateWeights(main *ir.Graph) (merged int) {
	var weights []*ir.Value
	ownGraphs(main, func(g *ir.Graph) {
		for _, v := range g.Initializers() {
			if transform.Constant(v) != nil && len(v.Uses()) > 0 && !v.IsOutput() {
				weights = append(weights, v)
			}
		}
	})
	for _, alike := range groups(weights, s.hashStart) {
		for _, equal := range groups(alike, s.digest) {
			merged += mergeEqual(main, equal)
		}
	}
	return merged
}

// groups returns the sets of two or more initializers that have the same key.
func groups[Key comparable](weights []*ir.Value, keyOf func(*ir.Tensor) Key) [][]*ir.Value {
	first, byFirst := make(map[Key]int, len(weights)), make([][]*ir.Value, len(weights))
	for i, v := range weights {
		key := keyOf(v.Const)
		if j, seen := first[key]; seen {
			byFirst[j] = append(byFirst[j], v)
		} else {
			first[key], byFirst[i] = i, weights[i:i+1:i+1]
		}
	}
	return slices.DeleteFunc(byFirst, func(group []*ir.Value) bool { return len(group) < 2 })
}

// hashStart hashes a tensor's dimensions and first bytes.
func (s *simplifier) hashStart(t *ir.Tensor) uint64 {
	const length = 256
	start := t.Raw[:min(len(t.Raw), length)]
	if t.Raw == nil {
		start = s.buffer()[:min(t.Size(), length)]
		_, err := io.ReadFull(s.Store.Open(t), start)
		s.fail(err)
	}
	return xxh3.HashSeed(start, xxh3.Hash(rawbytes.Of(t.Dims)))
}

// A digest stands for all of a tensor. No file can be made in which two that differ have the same one.
type digest [sha256.Size]byte

func (s *simplifier) digest(t *ir.Tensor) digest {
	if sum, ok := s.digests[t]; ok {
		return sum
	}
	hash := sha256.New()
	hash.Write(rawbytes.Of(append([]int64{int64(t.Elem), int64(len(t.Dims))}, t.Dims...)))
	for _, text := range t.Strings {
		hash.Write(append(binary.AppendUvarint(nil, uint64(len(text))), text...))
	}
	_, err := io.CopyBuffer(hash, s.Store.Open(t), s.buffer())
	s.fail(err)
	s.digests[t] = digest(hash.Sum(nil))
	return s.digests[t]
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

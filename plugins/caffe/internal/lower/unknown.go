package lower

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/pipeline/pipeline/plugins/caffe/internal/layers"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// refuse faults a layer of a type that is not known, and names the ways out.
func (w *walk) refuse(s *step, _ []*ir.Value) []*ir.Value {
	l := s.layer
	fault, key := diag.Unrunnablef(CodeUnknownLayer, "the layer type %q is not known", l.Type), l.Type
	if class := pythonClass(l); class != "" {
		fault.Message, key = fmt.Sprintf("the Python layer %s is code that the net does not hold", class), class
	}
	fault.Hint = fmt.Sprintf("map %s with the option custom_layers", key)
	if key == "ProposalLayer" {
		fault.Hint = "if it runs with Faster R-CNN's usual settings, set the option custom_layers: {ProposalLayer: Proposal}"
	}
	if len(l.Bottoms) > 0 {
		fault.Hint += fmt.Sprintf(", or cut the net before it with outputs: [%s]", list(w.computed(l.Bottoms)))
	}
	if meant := misspelt(l.Type); meant != "" {
		fault.Code, fault.Hint = codeMisspelt, fmt.Sprintf("did you mean %q? If not, %s", meant, fault.Hint)
	}
	s.faults, s.broken = append(s.faults, fault.At(l.FieldPlace("type"))), true
	return nil
}

// computed leaves out the blobs that are inputs, unless all are.
func (w *walk) computed(blobs []string) []string {
	if some := slices.DeleteFunc(slices.Clone(blobs), func(name string) bool { return w.blobs[name].input != nil }); len(some) > 0 {
		return some
	}
	return blobs
}

// misspelt returns the known type that a word is a slip of the hand away from, or "". It is stricter
// than diag.Suggest, because forks name their own layers after known ones: CReLU, Convolution3D.
func misspelt(word string) string {
	const shortest = 6 // among shorter names, one letter makes another layer
	word = strings.ToLower(strings.ReplaceAll(word, "_", ""))
	letters := func(s string) []byte { return slices.Sorted(slices.Values([]byte(s))) }
	for _, known := range append(layers.Types(), "Input", "Silence") {
		name := strings.ToLower(known)
		near := len(name) >= shortest && len(word) <= len(name)+1 && !strings.Contains(word, name) &&
			(levenshtein.ComputeDistance(word, name) == 1 || slices.Equal(letters(word), letters(name)))
		if word == name || near {
			return known
		}
	}
	return ""
}

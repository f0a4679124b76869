package lower

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/layers"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// maxSuggestions bounds the searches for near names, each of which reads every name.
const maxSuggestions = 100

// blob is one write of a Caffe blob.
type blob struct {
	name  string
	value *ir.Value // nil if the step is broken
	step  *step
	// Blobs that view the same memory see each other's writes in place.
	memory *memory
	seen   *blob // the last such write that value reflects

	input     *ir.Value // what the user feeds, if the blob is an input
	loss      bool      // it holds a loss or an accuracy in Caffe, so what reads it is dropped
	predicted bool      // its value is the probabilities that the loss is reckoned from
	read      bool      // by a layer that stays
	silenced  bool
	scored    int // the lowest place, from 1, that it has among the bottoms of a dropped layer
}

// memory is the storage that Caffe gives a blob.
type memory struct {
	last *blob // the last write in place
}

// views reports whether, in Caffe, a top shares its bottom's memory.
func views(l *net.Layer, bottoms []*ir.Value, top *ir.Value) bool {
	kind := layers.Find(l.Type)
	return kind != nil && kind.Trait == layers.Viewing && len(bottoms) == 1 &&
		(top == bottoms[0] || top.Producer().Is("Reshape", "Flatten"))
}

// refresh lets a blob see what was written in place to its memory under another name.
func (w *walk) refresh(b *blob) {
	if last := b.memory.last; last != b.seen {
		stale := b.value
		b.value, b.step, b.seen = w.ReshapeLike(last.value, stale), last.step, last
		b.value.Type = stale.Type
	}
}

func (w *walk) write(s *step, name string, value *ir.Value, inPlace bool) *blob {
	if w.blobs[name] != nil && !inPlace && s.layer != nil {
		s.faults = append(s.faults, diag.Warningf(codeRewritten,
			"%q was written before, which BVLC Caffe refuses; later layers read this one", name).
			At(s.layer.FieldPlace("top")))
	}
	b := &blob{name: name, value: value, step: s, memory: &memory{}}
	w.blobs[name], w.written = b, append(w.written, b)
	return b
}

// bottoms finds a step's blobs. One that is missing is reported once, and is broken.
func (w *walk) bottoms(s *step, names []string) []*blob {
	bottoms := make([]*blob, len(names))
	for i, name := range names {
		if w.blobs[name] == nil {
			w.supply(s.layer, i, name)
		}
		bottoms[i] = w.blobs[name]
	}
	return bottoms
}

// supply writes a blob that a layer reads and none has written: as an input if it can be one.
func (w *walk) supply(reader *net.Layer, index int, name string) {
	place := reader.PlaceOf(slices.Collect(reader.Tree.All("bottom"))[index])
	fault := diag.Unrunnablef(CodeMissingBottom, "no earlier layer gives the bottom %q", name).At(place)
	switch other := w.elsewhere[name]; {
	case other != nil && roleOf(other) == feeds: // a net that is only for training still has inputs
		w.feed(other)
		return
	case other != nil && roleOf(other) == declares:
		w.declare(other.Inputs(), other)
		return
	case w.options.InputShapes[name] != nil:
		w.declare([]net.Input{{Name: name, Place: place}}, nil)
		return
	case other != nil:
		fault.Code, fault.Hint = codeOtherState, fmt.Sprintf("%v does, but has %s; set the option phase, stage or level", other,
			rules(other))
	default:
		fault.Hint = cmp.Or(w.suggestBlob(name), "if it is an input, give its shape with the option input_shapes")
	}
	w.write(w.newStep(nil, diag.List{fault}), name, nil, false).step.broken = true
	w.blobs[name].read = true
}

func (w *walk) suggestBlob(name string) string {
	if w.suggestions++; w.suggestions > maxSuggestions {
		return ""
	}
	return diag.Suggest(name, names(w.written))
}

func names(blobs []*blob) []string {
	names := make([]string, len(blobs))
	for i, b := range blobs {
		names[i] = b.name
	}
	return names
}

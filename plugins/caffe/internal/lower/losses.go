package lower

import (
	"cmp"
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/layers"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// drop leaves out a loss or an accuracy. What it scored may become an output.
func (w *walk) drop(l *net.Layer) {
	s := w.newStep(l, bystanderFaults(l))
	w.score(s, l.Bottoms, 0)
	s.broken = true
	for _, name := range l.Tops {
		w.write(s, name, nil, true).loss = true
	}
}

// score marks the bottoms of a loss, from one of them on.
func (w *walk) score(s *step, bottoms []string, from int) {
	for i, b := range w.bottoms(s, bottoms) {
		if i >= from && (b.scored == 0 || i+1 < b.scored) {
			b.scored = i + 1
		}
	}
}

// predict turns a SoftmaxWithLoss into a Softmax of its first bottom. A second top is those
// probabilities in Caffe too; otherwise they take the name of the loss.
func (w *walk) predict(l *net.Layer) {
	if len(l.Bottoms) == 0 {
		w.drop(l)
		return
	}
	softmax := *l
	softmax.Type, softmax.Bottoms, softmax.Blobs = "Softmax", l.Bottoms[:1], nil
	softmax.Tops = []string{cmp.Or(l.Name, "prob")}
	if len(l.Tops) > 0 {
		softmax.Tops = l.Tops[len(l.Tops)-1:]
	}
	w.score(&step{layer: l}, l.Bottoms, 1)
	var kept bool
	w.compute(&softmax, func(s *step, bottoms []*ir.Value) (tops []*ir.Value) {
		var faults diag.List
		if kept = true; !s.broken {
			tops, faults = layers.Find("Softmax").Lower(w.net, &softmax, bottoms)
		}
		s.faults = slices.Concat(s.faults, bystanderFaults(l), faults,
			diag.List{diag.Infof(codeOutput, "it becomes a Softmax, so %q holds probabilities", softmax.Tops[0]).At(l.Place())})
		return tops
	})
	switch len(l.Tops) {
	case 0:
	case 1:
		w.blobs[l.Tops[0]].loss, w.blobs[l.Tops[0]].predicted = true, kept
	default:
		w.write(&step{broken: true}, l.Tops[0], nil, true).loss = true
	}
}

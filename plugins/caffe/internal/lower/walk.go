package lower

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/plugins/caffe/internal/layers"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// maxSuggestions bounds the searches for near names, each of which reads every name.
const maxSuggestions = 100

// walk goes through a net's layers in order.
type walk struct {
	*emit.Builder
	call    *sdk.Call
	net     *layers.Net
	options Options
	model   *ir.Model
	domains ir.Opsets // of inlined models

	included, excluded []*net.Layer
	elsewhere          map[string]*net.Layer // for each blob, a layer of another phase that writes it
	convolved          map[string]bool       // the blobs that a two-dimensional convolution reads
	realInputs         bool                  // the net has an input that is not DummyData's
	steps              []*step
	written            []*blob          // in order
	blobs              map[string]*blob // as last written
	inputs             []*blob
	shaped             map[string]bool // the keys of input_shapes that were used
	suggestions        int
	image              *ir.Type  // of the first input that was preprocessed
	faults, notes      diag.List // of no single step
}

// step is a layer, or one input.
type step struct {
	layer  *net.Layer // nil for an input
	needs  []*step
	faults diag.List

	// These hold for a step if they hold for any that it needs.
	learned bool // it has weights
	fed     bool // it comes from a data layer
	broken  bool // it has no values

	needed bool // by an output
}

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

type memory struct{ last *blob }

func newWalk(c *sdk.Call, n *net.Net, options Options, store *ir.Store) *walk {
	m := &ir.Model{IRVersion: emit.IRVersion, Producer: "pipeline", Graph: ir.NewGraph(cmp.Or(n.Text("name"), "net"))}
	m.Opsets.Set("", emit.Opset)
	w := &walk{Builder: emit.New(m.Graph), call: c, options: options, model: m}
	w.net = &layers.Net{Net: n, Builder: w.Builder, Store: store, TruncatePriors: options.TruncatePriors}
	w.blobs, w.elsewhere, w.shaped = map[string]*blob{}, map[string]*net.Layer{}, map[string]bool{}
	w.included, w.excluded = pick(n, options)
	shareWeights(w.included)
	w.surveyInputs()
	for _, l := range slices.Backward(w.excluded) {
		for _, top := range l.Tops {
			w.elsewhere[top] = l
		}
	}
	return w
}

// run translates all that it can, and returns the outputs.
func (w *walk) run() []*blob {
	w.reserveNames()
	w.declare(w.net.Inputs(), nil)
	for _, l := range w.included {
		w.Scope = cmp.Or(l.Name, l.Type)
		w.visit(l)
	}
	for _, name := range slices.Sorted(maps.Keys(w.options.InputShapes)) {
		if !w.shaped[name] {
			w.faults = append(w.faults, diag.Unrunnablef(codeOption, "input_shapes names %q, which is not an input", name).
				WithHint("the inputs are "+list(names(w.inputs))))
		}
	}
	w.checkPreprocess()
	outputs := w.outputs()
	for _, b := range outputs {
		w.refresh(b)
		b.step.needed = true
	}
	for _, s := range slices.Backward(w.steps) {
		for _, earlier := range s.needs {
			earlier.needed = earlier.needed || s.needed
		}
	}
	return outputs
}

func (w *walk) visit(l *net.Layer) {
	if target, ok := w.customFor(l); ok {
		w.compute(l, func(s *step, bottoms []*ir.Value) []*ir.Value { return w.custom(s, target, bottoms) })
		return
	}
	if kind := layers.Find(l.Type); kind != nil {
		w.compute(l, func(s *step, bottoms []*ir.Value) []*ir.Value { return w.known(s, kind, l, bottoms) })
		return
	}
	switch roleOf(l) {
	case declares:
		w.declare(l.Inputs(), l)
	case feeds:
		w.feed(l)
	case scores:
		w.drop(l)
	case predicts:
		w.predict(l)
	case silences:
		for _, b := range w.bottoms(w.newStep(l, bystanderFaults(l)), l.Bottoms) {
			b.silenced = true
		}
	case unknown:
		w.compute(l, w.refuse)
	}
}

func (w *walk) newStep(l *net.Layer, faults diag.List) *step {
	s := &step{layer: l, faults: faults}
	w.steps = append(w.steps, s)
	return s
}

func (s *step) need(earlier *step) {
	s.needs = append(s.needs, earlier)
	s.learned, s.fed, s.broken = s.learned || earlier.learned, s.fed || earlier.fed, s.broken || earlier.broken
}

// compute makes the step of a layer that stays. Translate gets no bottoms if any is broken.
func (w *walk) compute(l *net.Layer, translate func(s *step, bottoms []*ir.Value) []*ir.Value) {
	if slices.ContainsFunc(l.Bottoms, func(name string) bool { return w.blobs[name] != nil && w.blobs[name].loss }) {
		w.drop(l)
		return
	}
	s := &step{layer: l}
	bottoms := w.bottoms(s, l.Bottoms)
	values := make([]*ir.Value, len(bottoms))
	for i, b := range bottoms {
		w.refresh(b)
		s.need(b.step)
		values[i] = b.value
	}
	w.steps = append(w.steps, s)
	tops := translate(s, values)
	if s.broken = len(tops) != len(l.Tops) || s.broken; s.broken {
		tops = make([]*ir.Value, len(l.Tops))
	}
	s.needed = len(l.Tops) == 0 && len(w.options.Outputs) == 0 // nothing says that it may be left out
	for i, name := range l.Tops {
		inPlace := i < len(bottoms) && bottoms[i].name == name
		top := w.write(s, name, tops[i], inPlace)
		switch {
		case s.broken:
		case views(l, values, tops[i]):
			top.memory, top.seen = bottoms[0].memory, bottoms[0].seen
		case inPlace && !bottoms[i].read: // Caffe gives a blob with several readers a copy for each
			top.memory, top.seen = bottoms[i].memory, bottoms[i].seen
			if top.value != values[i] {
				top.memory.last, top.seen = top, top
			}
		}
	}
	for _, b := range bottoms {
		b.read = true
	}
}

// views reports whether, in Caffe, a top shares its bottom's memory.
func views(l *net.Layer, bottoms []*ir.Value, top *ir.Value) bool {
	kind := layers.Find(l.Type)
	return kind != nil && kind.Trait == layers.Viewing && len(bottoms) == 1 && (top == bottoms[0] || top.Producer().Is("Reshape", "Flatten"))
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
		s.faults = append(s.faults, diag.Warningf(codeRewritten, "%q was written before, which BVLC Caffe refuses; later layers read this one", name).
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
		fault.Code, fault.Hint = codeOtherState, fmt.Sprintf("%v does, but has %s; set the option phase, stage or level", other, rules(other))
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

// known translates a layer of the table.
func (w *walk) known(s *step, kind *layers.Kind, l *net.Layer, bottoms []*ir.Value) []*ir.Value {
	fields := l.Check()
	s.faults, s.learned = append(s.faults, fields...), s.learned || kind.Trait == layers.Weighted || len(l.Blobs) > 0
	// Past an unknown field the shapes may still be right, and are worth checking.
	malformed := slices.ContainsFunc(fields, func(d diag.Diagnostic) bool {
		return d.Fails() && d.Code != net.CodeDoubt && (d.Code != net.CodeUnknownField || d.Hint != "")
	})
	if s.broken && !malformed {
		s.faults = append(s.faults, kind.Probe(w.net, l)...)
	}
	if s.broken || malformed {
		if kind.Trait == layers.Weighted && len(l.Blobs) == 0 {
			s.faults = append(s.faults, w.net.MissingWeights(l))
		}
		return nil
	}
	tops, faults := kind.Lower(w.net, l, bottoms)
	s.faults = append(s.faults, faults...)
	return tops
}

// drop leaves out a loss or an accuracy. What it scored may become an output.
func (w *walk) drop(l *net.Layer) {
	s := w.newStep(l, bystanderFaults(l))
	w.score(s, l.Bottoms, 0)
	s.broken = true
	for _, name := range l.Tops {
		w.write(s, name, nil, true).loss = true
	}
}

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

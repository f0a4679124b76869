package lower

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/plugins/caffe/internal/layers"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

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

func newWalk(c *sdk.Call, n *net.Net, options Options, store *ir.Store) *walk {
	m := &ir.Model{IRVersion: emit.IRVersion, Producer: "pipeline", Graph: ir.NewGraph(cmp.Or(n.Text("name"), "net"))}
	m.Opsets.Set("", emit.Opset)
	w := &walk{Builder: emit.New(m.Graph), call: c, options: options, model: m}
	w.net = &layers.Net{Net: n, Builder: w.Builder, Store: store, TruncatePriors: options.TruncatePriors}
	w.net.ForOpenCV = slices.ContainsFunc(n.Layers, layers.OnlyOpenCVRuns)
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

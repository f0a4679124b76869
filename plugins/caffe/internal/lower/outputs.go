package lower

import (
	"cmp"
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// outputs returns the blobs that the options name, or else the first of these that there are: what
// the net computes and does not read, what Silence consumed, and what it makes of its labels.
func (w *walk) outputs() []*blob {
	if len(w.options.Outputs) > 0 {
		return w.namedOutputs()
	}
	var results, silenced, others []*blob
	given := map[*ir.Value]bool{}
	labelled := slices.ContainsFunc(w.net.Layers, func(l *net.Layer) bool { return roleOf(l) == scores || roleOf(l) == predicts })
	for _, b := range w.written {
		ofLabels := labelled && b.step.fed && !b.step.learned && !b.step.broken
		switch {
		case w.blobs[b.name] != b || b.read || b.loss && !b.predicted: // it is not an end of the net
		case b.input != nil && (b.step.fed || b.silenced || b.scored > 0): // a label
		case b.loss:
			results = append(results, b)
		case b.silenced:
			silenced = append(silenced, b)
		case b.scored > 0 && b.value != nil && (b.value.IsUsed() || given[b.value]): // a copy that Split made for the loss
		case b.scored > 1 && (b.step.broken || !b.step.learned): // the target, not the prediction
		case ofLabels:
			others = append(others, b)
		default:
			results, given[b.value] = append(results, b), true
		}
	}
	computed := func(b *blob) bool { return b.input == nil } // to Caffe, an input that nothing reads is an output too
	for _, fallback := range [][]*blob{silenced, others} {
		if !slices.ContainsFunc(results, computed) {
			results = append(results, fallback...)
		}
	}
	if len(results) > 0 {
		return results
	}
	if !slices.ContainsFunc(w.steps, func(s *step) bool { return s.needed }) {
		w.faults = append(w.faults, diag.Unrunnablef(codeOutput, "the net computes nothing in the phase %s", w.options.Phase).
			WithHint("set the option phase, stage or level, or name blobs with outputs"))
	}
	return nil
}

func (w *walk) namedOutputs() (outputs []*blob) {
	for _, name := range w.options.Outputs {
		switch b := w.blobs[name]; {
		case b == nil:
			w.faults = append(w.faults, diag.Unrunnablef(codeOption, "outputs names %q, which is not a blob of the net", name).
				WithHint(w.suggestBlob(name)))
		case b.loss && !b.predicted:
			w.faults = append(w.faults, diag.Unrunnablef(codeOption, "outputs names %q, which is a loss or an accuracy", name))
		case !slices.Contains(outputs, b):
			outputs = append(outputs, b)
		}
	}
	return outputs
}

// reserveNames keeps the blobs' names from the values that are made on the way.
func (w *walk) reserveNames() {
	names := w.net.Texts("input")
	for _, l := range w.net.Layers {
		names = append(append(append(names, l.Name), l.Bottoms...), l.Tops...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		w.Graph.NewValue(name)
	}
}

// name gives each blob's name to one value: an input's before an output's, and else the last that
// was written. It sets the graph's outputs.
func (w *walk) name(outputs []*blob) {
	owners, named := map[string]*ir.Value{"": {}}, map[*ir.Value]bool{}
	claim := func(v *ir.Value, name string) {
		if owners[name] == nil && !named[v] {
			v.SetName(name)
			owners[name], named[v] = v, true
		}
	}
	for _, b := range slices.Backward(w.inputs) {
		claim(b.input, b.name)
	}
	for _, b := range outputs {
		v := b.value
		if owners[b.name] != v && (named[v] || v.Producer() == nil || v.IsOutput()) {
			w.Scope = b.name
			v = w.Op("Identity", v)
			v.Type = b.value.Type
		}
		if claim(v, b.name); v.Name() != b.name {
			v.SetName(w.Graph.NewValue(cmp.Or(b.name, "net") + "_out").Name())
			named[v] = true
			w.notes = append(w.notes, diag.Warningf(codeOutput,
				"the output %q is named %q, as ONNX cannot give it that name too", b.name, v.Name()))
		}
		w.Graph.AddOutput(v)
	}
	nodeNames := map[string]bool{}
	for _, b := range w.written {
		if n := b.value.Producer(); n != nil && b.step.layer != nil && n.Name == "" && !nodeNames[b.step.layer.Name] {
			n.Name, nodeNames[b.step.layer.Name] = b.step.layer.Name, true
		}
		if w.blobs[b.name] == b && b.value.Producer() != nil && b.seen == b.memory.last {
			claim(b.value, b.name)
		}
	}
}

// Package lower owns a Caffe net as a whole: which layers count, how blobs join them, what the
// inputs and outputs are, and the options that steer all that.
//
// [Lower] and [Check] make the same walk over the layers. It goes on past every fault, so that all
// are found at once; which of them matter is decided at the end, when the outputs are known.
package lower

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/phrase"
	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/plugins/caffe/internal/layers"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// The codes of faults and remarks.
const (
	CodeUnknownLayer  = "caffe.unknown-layer"
	CodeMissingBottom = "caffe.missing-bottom"
	codeMisspelt      = "caffe.misspelt-layer"
	codeOtherState    = "caffe.other-phase"
	codeRewritten     = "caffe.rewritten-blob"
	codeInput         = "caffe.input"
	codeOutput        = "caffe.output"
	codeOption        = "caffe.option"
	codeCustom        = "caffe.custom-layer"
	codePreprocess    = "caffe.preprocess"
	codeSpare         = "caffe.spare-weights"
	codeDropped       = "caffe.dropped-layers"
	codeSolver        = "caffe.solver"
)

// Lower translates a net to standard operators, or reports every blocker and returns nil.
func Lower(c *sdk.Call, n *net.Net, options Options) *ir.Model {
	if n.Solver {
		c.Report(diag.Errorf(codeSolver, "this is a solver, which says how to train a net and has no graph").
			WithHint("convert the net's own prototxt"))
		return nil
	}
	w := newWalk(c, n, options, c.Store())
	outputs := w.run()
	faults := append(n.Check(), w.faults...)
	var weightless []string
	for _, s := range w.steps {
		for _, fault := range s.faults {
			switch {
			case !s.needed:
			case fault.Code == layers.CodeNoWeights && !n.HasWeights:
				weightless = append(weightless, s.layer.Name)
			default:
				faults = append(faults, fault)
			}
		}
	}
	// A caller that only asks whether the net would convert gets the weights as inputs.
	if len(weightless) > 0 && !c.WeightsOptional() {
		faults = append(faults, diag.Unrunnablef(layers.CodeNoWeights, "the net has no weights, and these layers need them: %s",
			list(weightless)).
			WithHint("name the caffemodel with --weights"))
	}
	if c.Report(faults...); faults.Fails() {
		return nil
	}
	m := w.finish(outputs)
	c.Report(w.remarks()...)
	return m
}

// Check returns what would abort Caffe. What only stops a translation is a warning.
func Check(c *sdk.Call, n *net.Net, options Options) diag.List {
	faults := n.Check()
	if n.Solver {
		return faults
	}
	options.Preprocess = Preprocess{}
	w := newWalk(c, n, options, nil)
	w.run()
	faults = append(faults, slices.DeleteFunc(w.faults, func(d diag.Diagnostic) bool { return d.Code != codeOption })...)
	weightless := false
	for _, s := range w.steps {
		if !s.needed && len(options.Outputs) > 0 {
			continue
		}
		for _, fault := range s.faults {
			switch fault.Code {
			case layers.CodeNoWeights:
				if !n.HasWeights {
					weightless = true
					continue
				}
			case layers.CodeCaveat, codeCustom, codeInput, codeOutput:
				continue // they are about the translation
			case CodeUnknownLayer, codeOtherState, layers.CodeUnsupported, layers.CodeFreeSize:
				fault.Severity = diag.Warning
			}
			faults = append(faults, fault)
		}
	}
	if weightless && c.WeightsOptional() {
		faults = append(faults, diag.Warningf("caffe.weights-unchecked", "the net has no weights, so they were not checked").
			WithHint("name the caffemodel with --weights"))
	}
	for _, l := range w.excluded {
		faults = append(faults, bystanderFaults(l)...)
	}
	return faults
}

// bystanderFaults checks the fields of a layer that is not translated. Forks add freely to data and
// loss layers, so an unknown field there is a fault only if it looks misspelt.
func bystanderFaults(l *net.Layer) diag.List {
	faults := l.Params.Check()
	for i, fault := range faults {
		if fault.Code == net.CodeUnknownField && !strings.HasPrefix(fault.Hint, "did you mean") {
			faults[i].Severity = diag.Warning
		}
	}
	return faults
}

// finish makes the model of a walk that found no blocker.
func (w *walk) finish(outputs []*blob) *ir.Model {
	g := w.Graph
	w.name(outputs)
	emit.Sweep(g)
	needed := map[*ir.Value]bool{} // a declared one stays even if only its shape is needed
	for _, b := range w.inputs {
		needed[b.input] = b.step.needed && !b.step.fed
	}
	g.SetInputs(slices.DeleteFunc(slices.Clone(g.Inputs()), func(v *ir.Value) bool { return !v.IsUsed() && !needed[v] })...)
	for n := range g.Nodes() {
		if !n.IsStandard() {
			w.model.Opsets.Set(n.Domain, cmp.Or(w.domains.Version(n.Domain), 1))
		}
	}
	return w.model
}

// remarks says what was left out.
func (w *walk) remarks() diag.List {
	remarks := w.notes
	var spare, dropped []string
	for _, l := range w.net.Spare {
		spare = append(spare, l.Name)
	}
	if len(spare) > 0 {
		remarks = append(remarks, diag.Warningf(codeSpare, "the weights of layers that the net lacks are left out: %s",
			list(spare)))
	}
	for _, s := range w.steps {
		if !s.needed && s.layer != nil {
			dropped = append(dropped, s.layer.Name)
		}
	}
	if len(dropped) > 0 {
		remarks = append(remarks, diag.Infof(codeDropped, "left out, as the outputs do not need them: %s", list(dropped)))
	}
	return remarks
}

// list quotes names for a message.
func list(names []string) string {
	const most = 12
	quoted := make([]string, len(names))
	for i := range quoted {
		quoted[i] = fmt.Sprintf("%q", names[i])
	}
	return phrase.List(quoted, most)
}

// Package raise owns the translation of standard ONNX operators to Caffe layers.
//
// table.go has one entry for each operator. Its function is given a [node] and adds layers through
// it, or refuses. Layers are only a plan until finish.go drops those that no output needs, names the
// rest and puts activations in place. So a function may reach past the layers of earlier nodes,
// and a refused node matters only if its result is still needed then.
package raise

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

const (
	codeOperator = "caffe.inexpressible"
	codeInput    = "caffe.input"

	// oldestOpset is the first in which operators broadcast as they do today.
	oldestOpset = 7
	// maxCount is Caffe's limit on the values of a blob.
	maxCount = math.MaxInt32
)

// raiser is the state of one translation.
type raiser struct {
	palette
	model  *ir.Model
	store  *ir.Store
	known  *ops.Table
	blobs  map[*ir.Value]*blob
	layers []*layer
}

// Net translates a model whose constants are folded. The net is nil if the list fails.
func Net(m *ir.Model, store *ir.Store, options Options) (*net.Net, diag.List) {
	allowed, faults := options.palette()
	if opset := m.Opsets.Version(""); opset > 0 && opset < oldestOpset {
		faults = append(faults, diag.Errorf(codeOperator, "the model has opset %d, and Caffe is written from opset %d on", opset, oldestOpset).
			WithHint("add --stage 'opset: {version: 13}'"))
	}
	if faults != nil {
		return nil, faults
	}
	r := &raiser{palette: allowed, model: m, store: store, blobs: map[*ir.Value]*blob{}}
	r.known, faults = ops.Infer(m, store)
	faults = append(faults, r.addInputs()...)
	for n := range m.Graph.Nodes() {
		r.translate(n)
	}
	outputs := r.addOutputs()
	r.dropDead(outputs)
	r.separate(outputs)
	for _, l := range r.layers {
		if l.fault != nil {
			faults = append(faults, *l.fault)
		}
	}
	if faults.Fails() {
		return nil, faults
	}
	n := r.finish()
	return n, append(faults, diag.Infof("caffe.layers", "layer types: %s", census(n)))
}

// addInputs adds an Input layer for each input, and faults those that Caffe cannot take.
func (r *raiser) addInputs() (faults diag.List) {
	for _, v := range r.model.Graph.Inputs() {
		if v.Const != nil {
			continue
		}
		dims, fixed := v.Type.Dims()
		b := &blob{dims: dims, name: v.Name(), pinned: true, unfit: !fixed}
		b.layer = &layer{name: v.Name(), kind: "Input", tops: []*blob{b}, fields: param("input", shape(dims...))}
		r.layers, r.blobs[v] = append(r.layers, b.layer), b
		if fault, ok := inputFault(v); !ok {
			faults, b.unfit = append(faults, fault.About(fmt.Sprintf("input %q", v.Name()))), true
		}
	}
	return faults
}

func inputFault(v *ir.Value) (_ diag.Diagnostic, ok bool) {
	dims, fixed := v.Type.Dims()
	switch {
	case v.Type == nil || v.Type.Kind != ir.KindTensor || v.Type.Elem != ir.Float32:
		return diag.Errorf(codeInput, "it is %v, and Caffe takes only float32", v.Type).
			WithHint("export the model in float32, or start it after its Cast with the extract stage"), false
	case !fixed:
		return diag.Errorf(codeInput, "it is %v, and Caffe needs every size", v.Type).WithHint(fixingHint(v)), false
	case !fitsBlob(dims):
		return diag.Errorf(codeInput, "it is %v, and "+blobLimits, v.Type, net.MaxAxes, maxCount), false
	}
	return diag.Diagnostic{}, true
}

// blobLimits is the format that says what fitsBlob asks.
const blobLimits = "a Caffe blob has at most %d axes and from 1 to %d values"

func fitsBlob(dims []int64) bool {
	count := ir.Count(dims)
	return len(dims) <= net.MaxAxes && count > 0 && count <= maxCount
}

// fixingHint spells out the stage that would fix an input's free dimensions, by their names.
func fixingHint(v *ir.Value) string {
	dims := []string{"..."}
	if v.Type.Ranked() {
		dims = nil
	}
	for _, d := range v.Type.Shape {
		if dims = append(dims, d.String()); !d.Known() {
			dims[len(dims)-1] = "<" + cmp.Or(d.Name, "size") + ">"
		}
	}
	return fmt.Sprintf("give the numbers with --stage 'shapes: {inputs: {%q: [%s]}}'", v.Name(), strings.Join(dims, ", "))
}

// translate adds a node's layers, or else a placeholder that holds the reason.
func (r *raiser) translate(source *ir.Node) {
	n := &node{Node: source, raiser: r, item: source.String(), label: cmp.Or(source.Name, source.Output(0).Name(), source.Op)}
	first := len(r.layers)
	fault := n.attempt(func() {
		rule := operators[n.Op]
		n.need(n.IsStandard(), "Caffe has no layer for this operator of the domain %q", n.Domain)
		n.need(rule != nil, "Caffe has no layer for this operator")
		n.checkShapes()
		rule(n)
		for _, v := range n.Outputs() {
			n.need(!v.IsUsed() || r.blobs[v] != nil || v.Const != nil, "Caffe cannot give its output %q", v.Name())
		}
	})
	if fault == nil {
		n.nameLayers(r.layers[first:])
		return
	}
	placeholder := &layer{}
	if fault.Message != "" {
		placeholder.fault = fault
	}
	for _, v := range n.Reads() {
		if b := r.blobs[v]; b != nil {
			placeholder.bottoms = append(placeholder.bottoms, b)
		}
	}
	for _, v := range n.Outputs() {
		if v != nil {
			t := r.known.Of(v).Type
			dims, fixed := t.Dims()
			r.blobs[v] = &blob{dims: dims, layer: placeholder, unfit: !fixed || !fitsBlob(dims) || t.Elem != ir.Float32}
		}
	}
	r.layers = append(r.layers[:first], placeholder)
}

// census counts the layers of each type.
func census(n *net.Net) string {
	counts := map[string]int{}
	for _, l := range n.Layers {
		counts[l.Type]++
	}
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s %d", kind, counts[kind]))
	}
	return strings.Join(parts, ", ")
}

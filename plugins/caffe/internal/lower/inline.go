package lower

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/internal/graphcopy"
	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// inline moves the nodes of a model, which it takes apart, into the graph, and returns their outputs.
func (w *walk) inline(body *ir.Model, inputs []*ir.Value, tops int) ([]*ir.Value, error) {
	g := body.Graph
	parameters := g.FedInputs()
	if len(parameters) != len(inputs) || len(g.Outputs()) != tops {
		return nil, fmt.Errorf("it has %d inputs and %d outputs, but the layer has %d bottoms and blobs, and %d tops",
			len(parameters), len(g.Outputs()), len(inputs), tops)
	}
	if err := w.adoptOpsets(body); err != nil {
		return nil, err
	}
	types, err := w.resultTypes(body, parameters, inputs)
	if err != nil {
		return nil, err
	}
	c := graphcopy.Copier{Values: map[*ir.Value]*ir.Value{}, Prefix: w.Scope + "/"}
	for i, parameter := range parameters {
		c.Values[parameter] = inputs[i]
	}
	for _, v := range g.Initializers() {
		c.Values[v] = w.Constant(c.Prefix+v.Name(), v.Const)
	}
	for n := range g.Nodes() {
		w.Graph.Append(c.Node(n, w.Graph))
	}
	results := c.List(g.Outputs(), w.Graph)
	for i, result := range results {
		if result.Producer() == nil || result.Type != nil { // it is also something else
			results[i] = w.Op("Identity", result)
		}
		results[i].Type = types[i]
	}
	return results, nil
}

// adoptOpsets checks that a model's operators mean the same in the net's opset.
func (w *walk) adoptOpsets(body *ir.Model) error {
	dialect, version := body.Opsets.Dialect()
	if dialect != ir.Standard || len(body.Functions) > 0 {
		return errors.New("it must be made of ONNX operators, with no functions")
	}
	for g := range body.Graphs() {
		if slices.ContainsFunc(g.Initializers(), func(v *ir.Value) bool { return v.Sparse != nil }) {
			return errors.New("it must have no sparse initializers")
		}
		for n := range g.Nodes() {
			if !n.IsStandard() {
				w.domains.Set(n.Domain, body.Opsets.Version(n.Domain))
			} else if !sameMeaning(n, version) {
				return fmt.Errorf("its %s differs between opsets %d and %d; convert the file with the stage opset: {version: %[3]d}",
					n.Op, version, emit.Opset)
			}
		}
	}
	return nil
}

// redefined are the operators that took on another meaning, at some version, under the same signature.
var redefined = []string{"Softmax", "LogSoftmax", "Hardmax", "Resize", "RoiAlign", "GridSample", "DFT", "Scan", "Dropout"}

// sameMeaning reports whether a node of some opset can stand unchanged in the net's.
func sameMeaning(n *ir.Node, opset int64) bool {
	const firstWithBroadcasting = 7
	own, target := ops.Lookup("", n.Op, opset), ops.Lookup("", n.Op, emit.Opset)
	if own == nil || target == nil || own == target {
		return own == target
	}
	foreign := func(a *ir.Attribute) bool { return target.Attribute(a.Name()) == nil }
	return opset >= firstWithBroadcasting && !target.Deprecated && !n.Is(redefined...) &&
		!slices.ContainsFunc(n.Attributes, foreign) &&
		len(n.Inputs()) >= target.MinInputs && len(n.Inputs()) <= target.MaxInputs
}

// resultTypes infers the types of a model's outputs from what it will be fed.
func (w *walk) resultTypes(body *ir.Model, parameters, inputs []*ir.Value) ([]*ir.Type, error) {
	for v := range body.Graph.Values() {
		if i := slices.Index(parameters, v); i < 0 {
			v.Type = nil // it may have been declared for other sizes
		} else if v.Type = inputs[i].Type; inputs[i].Const != nil {
			v.Type = inputs[i].Const.Type()
		}
	}
	table, faults := ops.Infer(body, w.net.Store)
	if err := faults.Err(); err != nil {
		return nil, err
	}
	var types []*ir.Type
	for _, v := range body.Graph.Outputs() {
		t := table.Of(v).Type
		if t != nil && (t.Kind != ir.KindTensor || t.Elem != ir.Float32 && t.Elem != ir.Undefined) {
			return nil, fmt.Errorf("its output %q is %v, and a blob is float32", v.Name(), t)
		}
		types = append(types, t)
	}
	return types, nil
}

// Package upgrade owns the rewriting of V0 and V1 nets and old solvers to the current generation.
// It gives what Caffe's upgrade tools give, but keeps comments, positions and the fields of forks.
package upgrade

import (
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/plugins/caffe/internal/schema"
	"github.com/pipeline/pipeline/sdk/diag"
)

const codeUpgrade = "caffe.upgrade"

// Net upgrades a net in place, if it is old. Each layer that remains is the same *Field as before.
func Net(tree *prototxt.Field) diag.List {
	old := slices.Collect(tree.All("layers"))
	if len(old) == 0 {
		return nil
	}
	if current := tree.Get("layer"); current != nil {
		return diag.List{diag.Errorf(codeUpgrade, "the net has both layer and the older layers, which Caffe refuses").
			At(placeOf(old[0], old[0])).WithHint("use one of the two throughout")}
	}
	generation := "V1"
	faults := foldPadding(tree)
	for layer := range tree.All("layers") {
		if v0 := layer.Get("layer"); v0 != nil && v0.Kind == prototxt.Block {
			generation = "V0"
			faults = append(faults, fromV0(layer, v0)...)
		} else {
			faults = append(faults, nameV1Type(layer)...)
		}
		layer.Name = "layer"
		gatherParams(layer)
		gatherTransform(layer)
	}
	makeInputLayer(tree)
	return append(faults, diag.Infof(codeUpgrade, "upgraded the net from %s", generation))
}

func placeOf(f, layer *prototxt.Field) diag.Place {
	name := layer.Value("name") + layer.Get("layer").Value("name")
	return diag.Place{Line: f.Pos.Line, Column: f.Pos.Column, Item: fmt.Sprintf("layer %q", name)}
}

// makeInputLayer turns the fields input, input_shape and input_dim into a layer, if they agree.
func makeInputLayer(tree *prototxt.Field) {
	count := func(name string) int { return len(slices.Collect(tree.All(name))) }
	inputs, shapes, dims := count("input"), count("input_shape"), count("input_dim")
	if inputs == 0 || (shapes != inputs || dims != 0) && (dims != 4*inputs || shapes != 0) {
		return
	}
	tops, param := renamed("top", tree.Take("input")), prototxt.NewBlock("input_param", renamed("shape", tree.Take("input_shape"))...)
	for shape := range slices.Chunk(renamed("dim", tree.Take("input_dim")), 4) {
		param.Add(prototxt.NewBlock("shape", shape...))
	}
	layer := prototxt.NewBlock("layer", prototxt.NewString("name", "input"), prototxt.NewString("type", "Input")).Add(tops...).Add(param)
	layer.Pos, layer.Before, tops[0].Before = tops[0].Pos, tops[0].Before, nil
	tree.Fields = slices.Insert(tree.Fields, max(0, slices.Index(tree.Fields, tree.Get("layer"))), layer)
}

func renamed(name string, fields []*prototxt.Field) []*prototxt.Field {
	for _, f := range fields {
		f.Name = name
	}
	return fields
}

var solverTypes = map[string]string{
	"SGD": "SGD", "NESTEROV": "Nesterov", "ADAGRAD": "AdaGrad", "RMSPROP": "RMSProp", "ADADELTA": "AdaDelta", "ADAM": "Adam",
}

// Solver turns the enum solver_type into the string type.
func Solver(tree *prototxt.Field) diag.List {
	old := tree.Get("solver_type")
	if old == nil {
		return nil
	}
	if tree.Get("type") != nil {
		return diag.List{diag.Errorf(codeUpgrade, "the solver has both type and the older solver_type, which Caffe refuses").
			At(diag.Place{Line: old.Pos.Line, Column: old.Pos.Column}).WithHint("remove solver_type")}
	}
	if value := schema.Of("SolverParameter.SolverType").Value(old.Text); value != nil && old.Kind == prototxt.Word {
		old.Name, old.Kind, old.Text = "type", prototxt.String, solverTypes[value.Name]
	}
	return nil
}

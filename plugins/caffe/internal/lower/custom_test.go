package lower_test

import (
	"testing"

	"github.com/pipeline/pipeline/plugins/caffe"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
)

func mapping(from, to string) options { return options{"custom_layers": options{from: to}} }

func TestCustomLayerAsAKnownOne(t *testing.T) {
	for key, text := range map[string]string{
		"MyReLU":  layer("MyReLU", "x -> y", "relu_param { negative_slope: 0.5 }"),
		"Leaky":   layer("Leaky", "x -> y", "leaky_param { negative_slope: 0.5 }"),
		"Bending": layer("Python", "x -> y", `python_param { module: "m" layer: "Bending" param_str: "{'negative_slope': 0.5}" }`),
	} {
		source{text: input("x", 1, 2) + text}.lower(t, mapping(key, "ReLU")).gives(values{"x": {3, -4}}, values{"y": {3, -2}})
	}
}

// formula returns a model of one node with inputs a and b, and then a Mul by a constant 2.
func formula(opset int64, op string) *ir.Model {
	m := &ir.Model{IRVersion: 7, Graph: ir.NewGraph("formula")}
	m.Opsets.Set("", opset)
	g := m.Graph
	for _, name := range []string{"a", "b"} {
		g.AddInput(g.NewValue(name))
	}
	inputs := g.Inputs()
	if op == "Softmax" {
		inputs = inputs[:1]
	}
	g.AddOutput(g.Add("Mul", "y", []*ir.Value{g.Add(op, "x", inputs), g.Constant("two", ir.Scalar[float32](2))}))
	return m
}

func TestCustomLayerInlined(t *testing.T) {
	h := formattest.New(t, caffe.Format)
	h.Auxiliary = map[string]*ir.Model{"/formula.onnx": formula(13, "Sub")}
	// Its weights follow its bottoms, and the file serves several layers.
	s := source{text: input("x", 1, 2) + layer("Mine", "x -> a") + layer("Mine", "a x -> y"), weights: weights{"a": {vector(1, 2)}}}
	m := s.lowerWith(h, t, mapping("Mine", "/formula.onnx"))
	m.hasSignature("x[1 2] -> y[1 2]")
	m.gives(values{"x": {5, 3}}, values{"a": {8, 2}, "y": {6, -2}})
}

func TestCustomLayerKept(t *testing.T) {
	s := source{
		text:    input("x", 1, 2, 3) + layer("Mine", "x -> a", "mine_param { n: 4 }") + layer("Scale", "a -> y"),
		weights: weights{"a": {vector(1)}, "y": {vector(1, 2, 3, 4)}},
	}
	m := s.lower(t, mapping("Mine", "keep"))
	m.hasSignature("x[1 2 3] -> y[? ? ?]")
	says(t, m.remarks, "2 warning custom-layer taken to have 3 axes")
	node := m.Graph.Outputs()[0].Producer().Input(0).Producer()
	if node.Op != "Mine" || m.Opsets.Version(node.Domain) != 1 || node.Text("mine_param", "") != "{ n: 4 }" ||
		node.Input(1).Const == nil {
		t.Errorf("the node is %v in %q, with %v", node, node.Domain, node.Attributes)
	}
	shaped := options{"custom_layers": options{"Mine": "keep"}, "input_shapes": options{"a": []int{1, 4}}}
	s.lower(t, shaped).hasSignature("x[1 2 3] -> y[1 4]")
}

func TestCustomLayerFaults(t *testing.T) {
	h := formattest.New(t, caffe.Format)
	h.Auxiliary = map[string]*ir.Model{"/old.onnx": formula(11, "Softmax"), "/product.onnx": formula(17, "MatMul")}
	s := source{text: input("x", 1, 2) + layer("Two", "x x -> y") + layer("One", "x -> z", "one_param { gain: 2 }")}
	for _, c := range []struct{ two, one, want string }{
		{"Eltwize", "keep", `2 error custom-layer did you mean "Eltwise"?`},
		{"/old.onnx", "keep", "2 error custom-layer opset: {version: 17}"},
		{"/product.onnx", "keep", "2 error custom-layer MatMul"},
		{"Eltwise", "/product.onnx", "3 error custom-layer it has 2 inputs"},
		{"Eltwise", "ReLU", "3 error unknown-field gain"},
	} {
		o := options{"custom_layers": options{"Two": c.two, "One": c.one}, "input_shapes": options{"z": []int{1}}}
		if c.one == "ReLU" {
			delete(o, "input_shapes")
		}
		_, faults := h.Lower(s.model(t), o)
		says(t, faults, c.want)
	}
}

package ir

import "strconv"

// Weight is a constant of a model, under the name that files of weights give it.
type Weight struct {
	Name string
	*Tensor

	value *Value
}

// Weights returns the dense initializers and the tensors of Constant nodes, in the main graph and
// then in each graph nested in it. Graphs side by side may use the same name: the second gets
// "#2" added, the third "#3".
func (m *Model) Weights() []Weight {
	var weights []Weight
	uses := map[string]int{}
	add := func(v *Value, t *Tensor) {
		if v == nil || t == nil {
			return
		}
		name := v.Name()
		for uses[name]++; uses[name] > 1; uses[name]++ {
			name += "#" + strconv.Itoa(uses[name])
		}
		weights = append(weights, Weight{name, t, v})
	}
	for g := range m.Graph.Graphs() {
		for _, v := range g.initializers {
			add(v, v.Const)
		}
		for n := range g.Nodes() {
			if n.Is("Constant") {
				add(n.Output(0), n.Attr("value").Tensor())
			}
		}
	}
	return weights
}

// Replace puts another tensor in the weight's place in its model.
func (w Weight) Replace(t *Tensor) {
	if w.value.Const != nil {
		w.value.Const = t
	} else {
		w.value.Producer().SetAttr(TensorAttr("value", t))
	}
}

// NewWeights returns a model for a file that holds weights and no network. Add each to it with
// [Model.AddWeight].
func NewWeights() *Model {
	const irVersion, opset = 10, 21 // of ONNX 1.16
	m := &Model{IRVersion: irVersion, Graph: NewGraph("weights")}
	m.Opsets.Set("", opset)
	return m
}

// AddWeight adds an initializer that is also an output. It is false if the name is empty or taken.
func (m *Model) AddWeight(name string, t *Tensor) bool {
	v := m.Graph.NewValue(name)
	if name == "" || v.Name() != name {
		return false
	}
	m.Graph.AddInitializer(v, t)
	m.Graph.AddOutput(v)
	return true
}

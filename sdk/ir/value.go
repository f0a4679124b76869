package ir

// Value is what flows along a graph's edges: an input, an initializer or a node's output.
type Value struct {
	Type   *Type         // as declared or inferred; nil if unknown
	Const  *Tensor       // set for an initializer, even one that is also an input
	Sparse *SparseTensor // set for a sparse initializer

	name     string
	graph    *Graph
	producer *Node
	uses     []Use
	outputs  int32 // how often it stands among a graph's outputs
	input    bool
}

// Use is one input of one node.
type Use struct {
	Node  *Node
	Index int
}

// Name returns the value's name. A nil value, which is an omitted input or output, has none.
func (v *Value) Name() string {
	if v == nil {
		return ""
	}
	return v.name
}

// SetName renames the value. The caller sees to it that no other value in scope has the name.
func (v *Value) SetName(name string) {
	v.name = name
	v.graph.names.reserve(name)
}

// Graph returns the graph that defines the value.
func (v *Value) Graph() *Graph { return v.graph }

// Producer returns the node that computes the value, or nil.
func (v *Value) Producer() *Node {
	if v == nil {
		return nil
	}
	return v.producer
}

// Uses returns the inputs that read the value, those in subgraphs too. The slice is valid until
// the next edit.
func (v *Value) Uses() []Use { return v.uses }

// IsInput reports whether the value is among its graph's inputs.
func (v *Value) IsInput() bool { return v.input }

// IsInitializer reports whether the value is a dense or a sparse initializer. A nil value is not.
func (v *Value) IsInitializer() bool { return v != nil && (v.Const != nil || v.Sparse != nil) }

// IsOutput reports whether the value is among a graph's outputs.
func (v *Value) IsOutput() bool { return v.outputs > 0 }

// IsUsed reports whether a node reads the value or a graph returns it.
func (v *Value) IsUsed() bool { return v != nil && (len(v.uses) > 0 || v.outputs > 0) }

// IsDefined is false for a name that a file uses but nothing gives a value to.
func (v *Value) IsDefined() bool {
	return v.producer != nil || v.input || v.IsInitializer()
}

// ReplaceUses makes every node that reads v read another value. Graph outputs stay as they are.
func (v *Value) ReplaceUses(with *Value) {
	for v != with && len(v.uses) > 0 {
		use := v.uses[len(v.uses)-1]
		use.Node.SetInput(use.Index, with)
	}
}

// addUse records a use, and returns its slot for removeUse.
func (v *Value) addUse(use Use) int32 {
	v.uses = append(v.uses, use)
	return int32(len(v.uses) - 1)
}

func (v *Value) removeUse(slot int32) {
	last := v.uses[len(v.uses)-1]
	v.uses[slot] = last
	last.Node.slots[last.Index] = slot
	v.uses = v.uses[:len(v.uses)-1]
}

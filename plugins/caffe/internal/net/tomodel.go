package net

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Model returns the net in the caffe dialect.
func (n *Net) Model() *ir.Model {
	m := &ir.Model{IRVersion: irVersion, Graph: ir.NewGraph(n.Tree.Value("name"))}
	m.Opsets.Set(ir.DialectDomain(Dialect), Version)
	apart, kind := isLayer, kindNet
	if n.Solver {
		apart, kind = never, kindSolver
	}
	m.Metadata.Set(keyKind, kind)
	m.Metadata.Set(keyFlavour, string(n.flavour))
	m.Metadata.Set(keyWeights, strconv.FormatBool(n.HasWeights))
	m.Metadata.Set(keyFields, prototxt.NewBlock("", slices.DeleteFunc(slices.Clone(n.Tree.Fields), apart)...).Inline())
	m.Graph.Metadata.Set(keyLayout, layoutOf(n.Tree, apart))
	if n.Binary {
		m.Metadata.Set(keyBinary, "true")
	}
	if n.Trailer {
		m.Metadata.Set(keyTrailer, "true")
	}

	w := newWiring(m.Graph, n)
	w.addInputs(n.Inputs())
	for _, l := range n.Layers {
		w.addLayer(l)
	}
	for _, l := range n.Spare {
		w.addLayer(l).SetAttr(ir.IntAttr(attrSpare, 1))
	}
	for node := range m.Graph.Nodes() {
		for _, v := range node.Outputs() {
			if !v.IsUsed() {
				m.Graph.AddOutput(v)
			}
		}
	}
	return m
}

func isLayer(f *prototxt.Field) bool { return f.Name == "layer" && f.Kind == prototxt.Block }

func never(*prototxt.Field) bool { return false }

// wiring turns blobs, which may be written many times, into values.
type wiring struct {
	graph   *ir.Graph
	plain   map[string]*ir.Value // the value that has the blob's own name
	writes  map[string]int       // that are still to come
	current map[string]*ir.Value
	weights map[*ir.Tensor]*ir.Value
}

func newWiring(g *ir.Graph, n *Net) *wiring {
	w := &wiring{
		graph: g, plain: map[string]*ir.Value{}, writes: map[string]int{}, current: map[string]*ir.Value{},
		weights: map[*ir.Tensor]*ir.Value{},
	}
	names := n.Texts("input")
	for _, l := range n.Layers {
		names = append(names, l.Tops...)
	}
	for _, name := range names {
		if w.writes[name]++; w.writes[name] == 1 {
			w.plain[name] = g.NewValue(name)
		}
	}
	return w
}

// write returns the next value of a blob. An input keeps the blob's name, or else the last value.
func (w *wiring) write(blob string, input bool) *ir.Value {
	v := w.plain[blob]
	if w.writes[blob]--; v != nil && (input || w.writes[blob] == 0) {
		delete(w.plain, blob)
	} else {
		v = w.graph.NewValue(blob)
	}
	w.current[blob] = v
	return v
}

func (w *wiring) addInputs(inputs []Input) {
	for _, input := range inputs {
		v := w.write(input.Name, true)
		v.Type = ir.TensorType(ir.Float32, input.Dims...)
		v.Type.Unranked = !input.Declared
		w.graph.AddInput(v)
	}
}

func (w *wiring) addLayer(l *Layer) *ir.Node {
	var bottoms, tops []*ir.Value
	for _, blob := range l.Bottoms {
		if w.current[blob] == nil {
			w.current[blob] = w.graph.NewValue(blob) // nothing defines it
		}
		bottoms = append(bottoms, w.current[blob])
	}
	if inputs := l.Inputs(); inputs != nil {
		w.addInputs(inputs)
	} else {
		for _, blob := range l.Tops {
			tops = append(tops, w.write(blob, false))
		}
	}
	node := ir.NewNode(l.Tree.Value("type"), append(bottoms, w.weightsOf(l)...))
	node.Name, node.Domain = l.Name, ir.DialectDomain(Dialect)
	node.SetOutputs(tops...)
	node.Attributes = append(fieldAttributes(l.Tree, impliedBy(node)), blobAttributes(l.Blobs)...)
	if l.Doubt != "" {
		node.SetAttr(ir.StringAttr(attrDoubt, l.Doubt))
	}
	node.Metadata.Set(keyLayout, layoutOf(l.Tree, never))
	w.graph.Append(node)
	return node
}

func (w *wiring) weightsOf(l *Layer) []*ir.Value {
	values := make([]*ir.Value, len(l.Blobs))
	for i, blob := range l.Blobs {
		if w.weights[blob.Tensor] == nil {
			w.weights[blob.Tensor] = w.graph.Constant(l.Name+"/"+strconv.Itoa(i), blob.Tensor)
		}
		values[i] = w.weights[blob.Tensor]
	}
	return values
}

// impliedBy returns the fields that a node's name, operator and wiring stand for.
func impliedBy(node *ir.Node) *prototxt.Field {
	implied := prototxt.NewBlock("")
	add := func(field, text string) {
		if text != "" {
			implied.Add(prototxt.NewString(field, text))
		}
	}
	add("name", node.Name)
	add("type", node.Op)
	for _, v := range node.Inputs() {
		if v != nil && v.Const == nil {
			add("bottom", v.Name())
		}
	}
	for _, v := range node.Outputs() {
		add("top", v.Name())
	}
	return implied
}

func fieldAttributes(layer, implied *prototxt.Field) []*ir.Attribute {
	same := func(a, b *prototxt.Field) bool { return a.Kind == b.Kind && a.Text == b.Text }
	var attributes []*ir.Attribute
	groups := byName(layer.Fields)
	for _, f := range layer.Fields {
		switch group := groups[f.Name]; {
		case group[0] != f, slices.EqualFunc(slices.Collect(implied.All(f.Name)), group, same):
		case len(group) == 1:
			attributes = append(attributes, ir.StringAttr(f.Name, f.Inline()))
		default:
			values := make([]string, len(group))
			for i, item := range group {
				values[i] = item.Inline()
			}
			attributes = append(attributes, ir.StringsAttr(f.Name, values...))
		}
	}
	return attributes
}

// byName groups fields. Those that stand together, as nearly all do, are not copied.
func byName(fields []*prototxt.Field) map[string][]*prototxt.Field {
	groups := make(map[string][]*prototxt.Field, 8)
	for len(fields) > 0 {
		name, count := fields[0].Name, 1
		for count < len(fields) && fields[count].Name == name {
			count++
		}
		if groups[name] == nil {
			groups[name] = fields[:count:count]
		} else {
			groups[name] = append(groups[name], fields[:count]...)
		}
		fields = fields[count:]
	}
	return groups
}

func blobAttributes(blobs []Blob) []*ir.Attribute {
	var attributes []*ir.Attribute
	var legacy, packed []int64
	for i, blob := range blobs {
		if blob.Legacy {
			legacy = append(legacy, int64(i))
		}
		if blob.Packed {
			packed = append(packed, int64(i))
		}
		if blob.Diff != nil {
			attributes = append(attributes, ir.TensorAttr(fmt.Sprintf(attrDiff, i), blob.Diff))
		}
		if len(blob.Unknown) > 0 {
			attributes = append(attributes, ir.StringAttr(fmt.Sprintf(attrUnknown, i), string(blob.Unknown)))
		}
	}
	if legacy != nil {
		attributes = append(attributes, ir.IntsAttr(attrLegacy, legacy...))
	}
	if packed != nil {
		attributes = append(attributes, ir.IntsAttr(attrPacked, packed...))
	}
	return attributes
}

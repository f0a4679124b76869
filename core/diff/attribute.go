package diff

import (
	"fmt"

	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

func attributesByName(attributes []*ir.Attribute) map[string]*ir.Attribute {
	table := make(map[string]*ir.Attribute, len(attributes))
	for _, a := range attributes {
		table[a.Name()] = a
	}
	return table
}

// withDefaults returns a node's attributes, and the defaults of those that it leaves out.
func withDefaults(n *ir.Node, opsets ir.Opsets) map[string]*ir.Attribute {
	table := attributesByName(n.Attributes)
	if n.Domain == ir.DialectDomain("caffe") { // these only give names to inner values
		delete(table, "bottom")
		delete(table, "top")
	}
	if signature := ops.Lookup(n.Domain, n.Op, opsets.Version(n.Domain)); signature != nil {
		for _, declared := range signature.Attributes {
			if table[declared.Name] == nil && declared.Default != nil {
				table[declared.Name] = declared.Default
			}
		}
	}
	return table
}

func (c *comparison) attributes(item string, inA, inB map[string]*ir.Attribute) {
	for _, name := range keysOf(inA, inB) {
		a, b, aspect := inA[name], inB[name], "attribute "+name
		textA, textB := attributeText(a), attributeText(b)
		if c.text(item, aspect, textA, textB); textA != textB {
			continue
		}
		c.tensors(item, aspect+", ", a.Tensor(), b.Tensor())
		c.sparseTensors(item, aspect+", ", a.Sparse(), b.Sparse())
		for i := range min(len(a.Tensors()), len(b.Tensors())) {
			c.tensors(item, fmt.Sprintf("%s[%d], ", aspect, i), a.Tensors()[i], b.Tensors()[i])
		}
		c.subgraphs(item+" > "+name, a.Graph(), b.Graph())
		for i := range min(len(a.Graphs()), len(b.Graphs())) {
			c.subgraphs(fmt.Sprintf("%s > %s[%d]", item, name, i), a.Graphs()[i], b.Graphs()[i])
		}
	}
}

// attributeText gives an attribute's value, except for what its tensors and graphs hold.
func attributeText(a *ir.Attribute) string {
	switch {
	case a == nil:
		return ""
	case a.RefName() != "":
		return "@" + a.RefName()
	}
	switch a.Type() {
	case ir.AttrInt:
		return fmt.Sprint(a.Int())
	case ir.AttrFloat:
		return fmt.Sprint(a.Float())
	case ir.AttrString:
		return fmt.Sprintf("%#q", a.Text())
	case ir.AttrInts:
		return fmt.Sprint(a.Ints())
	case ir.AttrFloats:
		return fmt.Sprint(a.Floats())
	case ir.AttrStrings:
		return fmt.Sprintf("%#q", a.Texts())
	case ir.AttrTypeProto:
		return a.ValueType().String()
	case ir.AttrTensor, ir.AttrSparse, ir.AttrGraph:
		return a.Type().String()
	case ir.AttrTensors, ir.AttrGraphs:
		return fmt.Sprint(len(a.Tensors())+len(a.Graphs()), " ", a.Type())
	}
	return a.Source().String() // no operator takes the other types
}

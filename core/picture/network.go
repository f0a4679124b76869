package picture

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/sdk/ir"
)

// addNetwork draws a graph whose values are its wires. A constant is a line in the box that reads it.
func (p *Picture) addNetwork(g *ir.Graph) {
	var values []*ir.Value // in the order of their sources
	wires := map[*ir.Value]*wire{}
	source := func(v *ir.Value, box int) {
		if v != nil && wires[v] == nil {
			values, wires[v] = append(values, v), &wire{from: box, label: shorten(shape(v.Type))}
		}
	}
	for _, v := range g.Inputs() {
		if !isConstant(v) {
			source(v, p.addBox(endColour, v.Name(), "input"))
		}
	}
	type reader struct {
		box   int
		reads []*ir.Value
	}
	var readers []reader
	for n := range g.Nodes() {
		if isHidden(n) {
			continue
		}
		box := p.addBox(colourOf(n.Op), n.Op, details(n)...)
		for _, v := range n.Outputs() {
			source(v, box)
		}
		readers = append(readers, reader{box, n.Reads()})
	}
	for _, v := range g.Outputs() {
		readers = append(readers, reader{p.addBox(endColour, v.Name(), "output"), []*ir.Value{v}})
	}
	for _, r := range readers {
		for _, v := range r.reads {
			if w := wires[v]; w != nil && w.from != r.box && (len(w.to) == 0 || w.to[len(w.to)-1] != r.box) {
				w.to = append(w.to, r.box)
			}
		}
	}
	for _, v := range values {
		if len(wires[v].to) > 0 {
			p.wires = append(p.wires, *wires[v])
		}
	}
}

// isHidden is true of a Constant that only feeds other nodes, and of a node that only declares inputs.
func isHidden(n *ir.Node) bool {
	if n.Is("Constant") {
		return n.Output(0) != nil && !n.Output(0).IsOutput()
	}
	return n.Op == "Input" && len(n.Outputs()) == 0
}

func isConstant(v *ir.Value) bool {
	return v.IsInitializer() || v.Producer().Is("Constant")
}

func details(n *ir.Node) []string {
	var constants []string
	for _, v := range n.Inputs() {
		if isConstant(v) && v.Type.Ranked() {
			constants = append(constants, shape(v.Type))
		}
	}
	lines := []string{n.Name, strings.Join(constants, ", ")}
	for _, a := range n.Attributes {
		if a.Graph() != nil {
			lines = append(lines, fmt.Sprintf("%s: %d nodes", a.Name(), a.Graph().Len()))
		}
	}
	return lines
}

// shape gives a type briefly: 1×3×224×224, with the element type unless that is float32.
func shape(t *ir.Type) string {
	switch {
	case t == nil || t.Kind == ir.KindTensor && t.Unranked:
		return ""
	case !t.Ranked():
		return t.String()
	}
	dims := make([]string, len(t.Shape))
	for i, d := range t.Shape {
		dims[i] = d.String()
	}
	text := strings.Join(dims, "×")
	if text == "" || !slices.Contains([]ir.DataType{ir.Float32, ir.Undefined}, t.Elem) {
		return strings.TrimSpace(t.Elem.String() + " " + text)
	}
	return text
}

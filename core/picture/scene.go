package picture

import (
	"fmt"
	"strings"

	"github.com/pipeline/pipeline/sdk/ir"
)

// sceneDialect is that of BEES, whose connections are attributes: to.PORT names a parameter's node,
// or an operator's node and one of its inputs. docs/scenes.md has the rest.
const sceneDialect = "bees"

// addScene draws the operators, the parameters that they drive, and the patch's connections.
func (p *Picture) addScene(g *ir.Graph) {
	boxes, parameters := map[string]int{}, map[string]*ir.Node{}
	var operators []*ir.Node
	for n := range g.Nodes() {
		switch n.Op {
		case "Scene", "Preset":
		case "Parameter":
			parameters[n.Name] = n
		default:
			operators = append(operators, n)
			boxes[n.Name] = p.addBox(colourOf(n.Op), n.Op, append([]string{n.Name}, selfConnections(n)...)...)
		}
	}
	for _, n := range operators {
		for _, c := range connections(n) {
			owner, input, _ := strings.Cut(c.target, ".")
			label := c.output + " → " + input
			if parameter := parameters[c.target]; parameter != nil {
				owner, label = c.target, c.output
				if _, drawn := boxes[owner]; !drawn {
					boxes[owner] = p.addBox(endColour, input, fmt.Sprintf("parameter = %d", parameter.Int("value", 0)))
				}
			}
			if to, exists := boxes[owner]; exists && owner != n.Name {
				p.wires = append(p.wires, wire{from: boxes[n.Name], to: []int{to}, label: shorten(label)})
			}
		}
	}
}

type connection struct{ output, target string }

func connections(n *ir.Node) (all []connection) {
	for _, a := range n.Attributes {
		if output, ok := strings.CutPrefix(a.Name(), "to."); ok {
			all = append(all, connection{output, a.Text()})
		}
	}
	return all
}

// selfConnections describes the links from an operator to itself, which BEES stores and ignores.
func selfConnections(n *ir.Node) (lines []string) {
	for _, c := range connections(n) {
		if input, ok := strings.CutPrefix(c.target, n.Name+"."); ok {
			lines = append(lines, c.output+" → own "+input)
		}
	}
	return lines
}

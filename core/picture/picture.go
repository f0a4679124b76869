// Package picture owns the drawing of a model: which boxes and wires show it, and their SVG and
// Graphviz forms. Names come from files, so both forms escape all text.
package picture

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Picture is a model's main graph as boxes and wires.
type Picture struct {
	title string
	boxes []box
	wires []wire
}

type box struct {
	heading string
	lines   []string
	colour  colour
}

// wire leads from one box to others, by their indices.
type wire struct {
	from  int
	to    []int
	label string
}

// Of draws a model. Wires are labelled with the types that its values have.
func Of(m *ir.Model) *Picture {
	p := &Picture{title: console.Printable(m.Graph.Name)}
	if dialect, _ := m.Opsets.Dialect(); dialect == sceneDialect {
		p.addScene(m.Graph)
	} else {
		p.addNetwork(m.Graph)
	}
	return p
}

// WriterFor returns the method that writes the form which a path's extension names.
func WriterFor(path string) (func(*Picture, io.Writer) error, error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".svg":
		return (*Picture).WriteSVG, nil
	case ".dot", ".gv":
		return (*Picture).WriteDOT, nil
	}
	return nil, fmt.Errorf("a picture is an .svg or a .dot file, and %q is neither", filepath.Base(path))
}

// addBox returns the index of a new box. Empty lines are left out.
func (p *Picture) addBox(c colour, heading string, lines ...string) int {
	const mostLines = 8
	b := box{heading: shorten(heading), colour: c}
	for _, line := range lines {
		if line != "" {
			b.lines = append(b.lines, shorten(line))
		}
	}
	if len(b.lines) > mostLines {
		b.lines = append(b.lines[:mostLines-1], fmt.Sprintf("and %d more", len(b.lines)-mostLines+1))
	}
	p.boxes = append(p.boxes, b)
	return len(p.boxes) - 1
}

// shorten makes text printable, and cuts the middle out of a long one: names differ at their ends.
func shorten(text string) string {
	const most = 40
	runes := []rune(console.Printable(text))
	if len(runes) <= most {
		return string(runes)
	}
	return string(runes[:most/3]) + "…" + string(runes[len(runes)-(most-most/3-1):])
}

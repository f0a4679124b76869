package picture

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// WriteDOT writes the picture in Graphviz's language.
func (p *Picture) WriteDOT(to io.Writer) error {
	// Graphviz reads entities and backslash codes inside a quoted label.
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`).Replace
	w := bufio.NewWriter(to)
	fmt.Fprintf(w, "digraph \"%s\" {\n", escape(p.title))
	fmt.Fprintln(w, `  node [shape=box, style="rounded,filled", fontname="monospace", fontsize=10];`)
	fmt.Fprintln(w, `  edge [fontname="monospace", fontsize=9];`)
	for i, b := range p.boxes {
		label := strings.Join(append([]string{b.heading}, b.lines...), "\n")
		fmt.Fprintf(w, "  n%d [label=\"%s\", fillcolor=%q, color=%q];\n", i, escape(label), b.colour.fill, b.colour.border)
	}
	for _, wire := range p.wires {
		for _, target := range wire.to {
			fmt.Fprintf(w, "  n%d -> n%d [label=\"%s\"];\n", wire.from, target, escape(wire.label))
		}
	}
	fmt.Fprintln(w, "}")
	return w.Flush()
}

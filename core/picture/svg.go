package picture

import (
	"bufio"
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/pipeline/pipeline/core/picture/internal/layout"
	"github.com/pipeline/pipeline/sdk/diag"
)

// MaxBoxes is the most that an SVG has. Viewers give up not far beyond it.
const MaxBoxes = 10_000

const (
	headingSize = 12.0
	lineSize    = 10.0
	lineHeight  = 13.0
	padding     = 7.0
	wireColour  = "#6b7280"
)

// WriteSVG lays the picture out and writes it.
func (p *Picture) WriteSVG(to io.Writer) error {
	tooLarge := func(why any) error {
		return diag.Errorf("graph.too-large", "the model is too large to draw: %v", why).
			WithHint("write a .dot file, which has no limit, or cut out a part with the extract stage")
	}
	if len(p.boxes) > MaxBoxes {
		return tooLarge(fmt.Sprintf("it has %d boxes, and the limit is %d", len(p.boxes), MaxBoxes))
	}
	boxes, wires := p.measure()
	width, height, err := layout.Arrange(boxes, wires)
	if err != nil {
		return tooLarge(err)
	}

	w := bufio.NewWriter(to)
	fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="0 0 %.0[1]f %.0[2]f"`, width, height)
	fmt.Fprintf(w, ` font-family="DejaVu Sans Mono, Menlo, monospace" font-size="%g" text-anchor="middle">`+"\n", lineSize)
	fmt.Fprintf(w, "<title>%s</title>\n", escapeXML(p.title))
	fmt.Fprintf(w, `<marker id="arrow" viewBox="0 0 6 6" refX="6" refY="3" markerWidth="6" markerHeight="6" orient="auto">`+
		`<path d="M0 0L6 3L0 6z" fill="%s"/></marker>`+"\n", wireColour)
	fmt.Fprintf(w, `<rect width="100%%" height="100%%" fill="white"/>`+"\n")
	fmt.Fprintf(w, `<g fill="none" stroke="%s" marker-end="url(#arrow)">`+"\n", wireColour)
	for _, wire := range wires {
		for _, path := range wire.Paths {
			writePath(w, path)
		}
	}
	fmt.Fprintln(w, "</g>")
	for i, wire := range p.wires {
		if at := wires[i].Label; wire.label != "" {
			writeRect(w, at, `fill="white"`)
			writeText(w, at.X, at.Y, `fill="#4b5563"`, wire.label)
		}
	}
	for i, b := range p.boxes {
		b.writeSVG(w, boxes[i])
	}
	fmt.Fprintln(w, "</svg>")
	return w.Flush()
}

func (p *Picture) measure() ([]layout.Rect, []layout.Wire) {
	boxes, wires := make([]layout.Rect, len(p.boxes)), make([]layout.Wire, len(p.wires))
	for i, b := range p.boxes {
		width := textWidth(b.heading, headingSize)
		for _, line := range b.lines {
			width = max(width, textWidth(line, lineSize))
		}
		boxes[i] = layout.Rect{Width: width + 2*padding, Height: lineHeight*float64(1+len(b.lines)) + padding}
	}
	for i, w := range p.wires {
		wires[i] = layout.Wire{From: w.from, To: w.to}
		if w.label != "" {
			wires[i].Label = layout.Rect{Width: textWidth(w.label, lineSize), Height: lineHeight}
		}
	}
	return boxes, wires
}

// textWidth estimates for a monospaced font, in which East Asian characters take two cells.
func textWidth(text string, size float64) (width float64) {
	const cell, firstWide = 0.61, 0x2e80
	for _, r := range text {
		if width += cell * size; r >= firstWide {
			width += cell * size
		}
	}
	return width
}

func (b box) writeSVG(w io.Writer, at layout.Rect) {
	writeRect(w, at, fmt.Sprintf(`rx="5" fill="%s" stroke="%s"`, b.colour.fill, b.colour.border))
	y := at.Y - lineHeight*float64(len(b.lines))/2
	writeText(w, at.X, y, fmt.Sprintf(`font-size="%g" font-weight="bold" fill="#111827"`, headingSize), b.heading)
	for i, line := range b.lines {
		writeText(w, at.X, y+lineHeight*float64(i+1), `fill="#374151"`, line)
	}
}

func writeRect(w io.Writer, r layout.Rect, style string) {
	fmt.Fprintf(w, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" %s/>`+"\n", r.X-r.Width/2, r.Y-r.Height/2, r.Width, r.Height, style)
}

// writeText centres a line on a point.
func writeText(w io.Writer, x, y float64, style, text string) {
	const baseline = 3.5
	fmt.Fprintf(w, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y+baseline, style, escapeXML(text))
}

// writePath joins points with curves that are vertical at each of them.
func writePath(w io.Writer, path []layout.Point) {
	fmt.Fprintf(w, `<path d="M%.1f %.1f`, path[0].X, path[0].Y)
	for i, to := range path[1:] {
		if from := path[i]; from.X == to.X {
			fmt.Fprintf(w, "V%.1f", to.Y)
		} else {
			fmt.Fprintf(w, "C%.1f %.1f %.1f %.1[2]f %.1[3]f %.1[4]f", from.X, (from.Y+to.Y)/2, to.X, to.Y)
		}
	}
	fmt.Fprintln(w, `"/>`)
}

func escapeXML(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // a Builder never fails
	return escaped.String()
}

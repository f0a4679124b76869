package console

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pipeline/pipeline/sdk/diag"
)

const (
	// maxExcerpts bounds how many diagnostics of one list show their source line.
	maxExcerpts = 100
	// excerptWidth is how much of a long line is shown.
	excerptWidth = 120
)

// Diagnostics shows a job's diagnostics on the console. The input is named for those with no file.
func (c *Console) Diagnostics(input string, diagnostics diag.List) {
	if !c.json {
		var shown diag.List
		for _, d := range diagnostics {
			if d.Fails() || c.Log.IsWarn() {
				shown = append(shown, d)
			}
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.bar != nil && len(shown) > 0 {
			_ = c.bar.Clear()
		}
		WriteDiagnostics(c.out, input, shown)
		return
	}
	for _, d := range diagnostics {
		level := hclog.Warn
		if d.Fails() {
			level = hclog.Error
		}
		c.Log.Log(level, d.Message, "code", d.Code, "input", input,
			"file", d.File, "line", d.Line, "column", d.Column, "item", d.Item, "hint", d.Hint)
	}
}

// WriteDiagnostics writes diagnostics as text, each with its source line and a caret.
func WriteDiagnostics(w io.Writer, input string, diagnostics diag.List) {
	paint := func(_, text string) string { return text }
	if isTerminal(w) && os.Getenv("NO_COLOR") == "" {
		paint = func(colour, text string) string { return "\x1b[" + colour + "m" + text + "\x1b[0m" }
	}
	var b strings.Builder
	for i, d := range diagnostics {
		where := diag.Place{File: d.File, Line: d.Line, Column: d.Column}
		if where.File == "" {
			where = diag.Place{File: input}
		}
		if where.File != "" {
			where.File = Path(where.File)
			b.WriteString(paint("1", where.String()+":") + " ")
		}
		colour := "1;33"
		if d.Fails() {
			colour = "1;31"
		}
		b.WriteString(paint(colour, d.Severity.String()+":") + " ")
		if d.Item != "" {
			b.WriteString(Printable(d.Item) + ": ")
		}
		fmt.Fprintf(&b, "%s %s\n", Message(d.Message), paint("2", "["+Printable(d.Code)+"]"))
		if i < maxExcerpts {
			b.WriteString(excerpt(d.Place))
		}
		if d.Hint != "" {
			fmt.Fprintf(&b, "  %s %s\n", paint("1;36", "hint:"), printableLines(d.Hint))
		}
	}
	_, _ = io.WriteString(w, b.String()) // there is nowhere to report a failure to report
}

// excerpt returns the line at a place with a caret under its column, or "".
func excerpt(place diag.Place) string {
	line := []rune(Printable(strings.ReplaceAll(sourceLine(place), "\t", " ")))
	if len(line) == 0 {
		return ""
	}
	column := min(max(place.Column-1, 0), len(line))
	start := max(0, min(column-excerptWidth/2, len(line)-excerptWidth))
	text := fmt.Sprintf("%5d | %s\n", place.Line, string(line[start:min(len(line), start+excerptWidth)]))
	if place.Column > 0 {
		text += "      | " + strings.Repeat(" ", column-start) + "^\n"
	}
	return text
}

func sourceLine(place diag.Place) string {
	if info, err := os.Stat(place.File); place.Line == 0 || err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(place.File)
	if err != nil {
		return ""
	}
	defer f.Close()
	lines := bufio.NewScanner(transform.NewReader(f, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, 16<<20)
	for number := 1; lines.Scan(); number++ {
		if number == place.Line {
			return lines.Text()
		}
	}
	return ""
}

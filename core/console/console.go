// Package console owns what people see in a terminal: diagnostics with their source lines, the
// log, and a batch's progress.
package console

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"unicode"

	"github.com/hashicorp/go-hclog"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/pipeline/pipeline/core/storage"
)

// Console is standard error, shared by the log, diagnostics and a progress bar.
type Console struct {
	Log hclog.Logger

	mu   sync.Mutex
	out  io.Writer
	json bool
	bar  *progressbar.ProgressBar
}

// New returns a console that logs from a level on, as "text" or "json".
func New(out io.Writer, level, format string) *Console {
	c := &Console{out: out, json: format == "json"}
	c.Log = hclog.New(&hclog.LoggerOptions{
		Output: c, Level: hclog.LevelFromString(level), JSONFormat: c.json, DisableTime: !c.json && isTerminal(out),
	})
	return c
}

// Write writes whole lines, above the progress bar if there is one.
func (c *Console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar != nil {
		_ = c.bar.Clear() // its next update draws it again
	}
	if !c.json {
		_, err := io.WriteString(c.out, printableLines(string(p)))
		return len(p), err
	}
	return c.out.Write(p)
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

// Printable replaces the characters that a terminal would act on. Names come from files.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' || unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return strings.Join(lines, "\n")
}

var workingFolder = sync.OnceValues(os.Getwd)

// Path shows a path relative to the current folder, if it is in there.
func Path(path string) string {
	folder, _ := workingFolder() // without one, Rel fails
	if relative, err := filepath.Rel(folder, path); err == nil && filepath.IsLocal(relative) {
		path = relative
	}
	return Printable(storage.URL(path))
}

// Message shows a message's lines, with each path in it as [Path] shows one.
func Message(text string) string {
	if folder, err := workingFolder(); err == nil {
		text = strings.ReplaceAll(" "+text, " "+folder+string(filepath.Separator), " ")[1:]
	}
	return printableLines(text)
}

package host

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"unicode"

	"github.com/hashicorp/go-hclog"
)

const (
	keptBytes  = 64 << 10
	shownLines = 20
	shownWidth = 300
)

// lastWords takes a plugin's standard error. It logs it, and keeps the end for when the plugin dies.
type lastWords struct {
	log    hclog.Logger
	plugin fmt.Stringer

	mu   sync.Mutex
	tail []byte
}

func (w *lastWords) Write(p []byte) (int, error) {
	if w.log.IsDebug() {
		for line := range bytes.Lines(p) {
			w.log.Debug(fmt.Sprintf("%v: %s", w.plugin, printable(string(line))))
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tail = append(w.tail, p...)
	w.tail = w.tail[max(0, len(w.tail)-keptBytes):]
	return len(p), nil
}

// String returns the last lines, indented. A dying Go program gives the cause first and then pages
// of stacks, so for one of those it returns the lines from the cause on.
func (w *lastWords) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var lines []string
	cause := -1
	for line := range strings.Lines(string(w.tail)) {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			cause = len(lines)
		}
		if line = printable(line); line != "" {
			lines = append(lines, "  "+line)
		}
	}
	from := max(0, len(lines)-shownLines)
	if cause >= 0 {
		from = min(from, cause)
	}
	return strings.Join(lines[from:min(len(lines), from+shownLines)], "\n")
}

// printable cuts a line short and drops what a terminal would obey.
func printable(line string) string {
	line = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return -1
		}
		return r
	}, line)
	return fmt.Sprintf("%.*s", shownWidth, line)
}

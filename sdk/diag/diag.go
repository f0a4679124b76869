// Package diag owns diagnostics: faults and remarks as data, with a place and a way out.
package diag

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Severity says what a diagnostic means for the job.
type Severity int32

// The severities, worst first.
const (
	Error Severity = iota
	// Unrunnable stops a model from running. It is an error, except that it is a warning when the
	// model is only rewritten in its own dialect.
	Unrunnable
	Warning
	Info
)

func (s Severity) String() string {
	switch s {
	case Warning:
		return "warning"
	case Info:
		return "info"
	default:
		return "error"
	}
}

// MarshalText gives the severity's name.
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a severity's name.
func (s *Severity) UnmarshalText(text []byte) error {
	for _, *s = range []Severity{Error, Warning, Info} {
		if s.String() == string(text) {
			return nil
		}
	}
	return fmt.Errorf("unknown severity %q", text)
}

// Place says where a fault is. Any part may be absent.
type Place struct {
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`   // from 1
	Column int    `json:"column,omitempty"` // from 1, in characters
	Item   string `json:"item,omitempty"`   // such as: layer "conv1"
}

func (p Place) String() string {
	at := p.File
	for _, n := range []int{p.Line, p.Column} {
		if n > 0 && at != "" {
			at += ":" + strconv.Itoa(n)
		}
	}
	return joinPresent(": ", at, p.Item)
}

// Diagnostic is one fault or remark. It can be returned as an error.
type Diagnostic struct {
	Severity Severity `json:"severity"`
	Code     string   `json:"code"` // stable, for scripts: "caffe.unknown-layer"
	Place
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"` // the way out
}

// Errorf returns an error.
func Errorf(code, format string, args ...any) Diagnostic {
	return Diagnostic{Severity: Error, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Unrunnablef returns a fault that stops a model from running but not from being rewritten.
func Unrunnablef(code, format string, args ...any) Diagnostic {
	return Diagnostic{Severity: Unrunnable, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Warningf returns a warning.
func Warningf(code, format string, args ...any) Diagnostic {
	return Diagnostic{Severity: Warning, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Infof returns a remark for the log.
func Infof(code, format string, args ...any) Diagnostic {
	return Diagnostic{Severity: Info, Code: code, Message: fmt.Sprintf(format, args...)}
}

// At returns the diagnostic with a place.
func (d Diagnostic) At(place Place) Diagnostic {
	d.Place = place
	return d
}

// About returns the diagnostic with the layer, node or tensor that it concerns.
func (d Diagnostic) About(item string) Diagnostic {
	d.Item = item
	return d
}

// WithHint returns the diagnostic with a way out.
func (d Diagnostic) WithHint(hint string) Diagnostic {
	d.Hint = hint
	return d
}

// Fails reports whether the diagnostic is worse than a warning.
func (d Diagnostic) Fails() bool { return d.Severity != Warning && d.Severity != Info }

func (d Diagnostic) Error() string {
	return joinPresent("; ", joinPresent(": ", d.Place.String(), d.Message), d.Hint)
}

// String is Error. Without it, a diagnostic would print as its Place.
func (d Diagnostic) String() string { return d.Error() }

func joinPresent(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), separator)
}

// List is several diagnostics. It can be returned as an error, to give every blocker at once.
type List []Diagnostic

// Fails reports whether any diagnostic is worse than a warning.
func (l List) Fails() bool { return slices.ContainsFunc(l, Diagnostic.Fails) }

// Err returns the list as an error if it fails, or else nil.
func (l List) Err() error {
	if l.Fails() {
		return l
	}
	return nil
}

func (l List) Error() string {
	lines := make([]string, len(l))
	for i, d := range l {
		lines[i] = d.Error()
	}
	return strings.Join(lines, "\n")
}

// From returns the diagnostics in an error, which may be joined or wrapped. Any other error
// becomes one diagnostic with the given code.
func From(err error, code string) List {
	if err == nil {
		return nil
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok && err.Error() == errors.Join(joined.Unwrap()...).Error() {
		var all List
		for _, part := range joined.Unwrap() {
			all = append(all, From(part, code)...)
		}
		return all
	}
	if list, ok := errors.AsType[List](err); ok {
		return list
	}
	if d, ok := errors.AsType[Diagnostic](err); ok {
		return List{d}
	}
	return List{Errorf(code, "%v", err)}
}

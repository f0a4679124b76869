package prototxt

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Print writes a block's fields and comments as a file, one field to a line, in the layout of
// protobuf's own printer or of MyCaffe's. MyCaffe has no escapes, so its strings must need none.
func Print(root *Field, syntax Syntax) []byte {
	p := printer{syntax: syntax}
	p.body(root, "")
	return p.out
}

type printer struct {
	out    []byte
	syntax Syntax
}

func (p *printer) write(parts ...string) {
	for _, part := range parts {
		p.out = append(p.out, part...)
	}
}

func (p *printer) body(block *Field, indent string) {
	for _, f := range block.Fields {
		p.comments(f.Before, indent)
		p.write(indent, f.Name)
		if f.Kind != Block {
			p.write(": ")
			p.scalar(f)
			p.endLine(f.Beside)
			continue
		}
		if p.syntax == MyCaffe {
			p.write(" \n", indent, "{")
			p.endLine(f.Beside)
			p.body(f, indent+"   ")
		} else {
			p.write(" {")
			p.endLine(f.Beside)
			p.body(f, indent+"  ")
		}
		p.write(indent, "}")
		p.endLine(f.After)
	}
	p.comments(block.Last, indent)
}

func (p *printer) comments(comments []string, indent string) {
	for _, comment := range comments {
		if comment != "" {
			p.write(indent, comment)
		}
		p.write("\n")
	}
}

func (p *printer) endLine(comment string) {
	if comment != "" {
		p.write("  ", comment)
	}
	p.write("\n")
}

func (p *printer) scalar(f *Field) {
	switch {
	case f.Kind == Word:
		p.write(f.Text)
	case p.syntax == MyCaffe:
		p.write(`"`, f.Text, `"`)
	default:
		p.quote(f.Text)
	}
}

// quote leaves UTF-8 as it is, and escapes all that could end the string or the line.
func (p *printer) quote(text string) {
	p.write(`"`)
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		p.write(text, `"`)
		return
	}
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '"' || r == '\\':
			p.write(`\`, text[:1])
		case r == '\n':
			p.write(`\n`)
		case r < ' ' || r == 0x7f || r == utf8.RuneError && size == 1:
			p.out = fmt.Appendf(p.out, `\%03o`, text[0])
		default:
			p.write(text[:size])
		}
		text = text[size:]
	}
	p.write(`"`)
}

// Inline returns the field's value on one line, without comments: 3, "conv1" or { dim: 1 dim: 3 }.
func (f *Field) Inline() string {
	p := printer{out: make([]byte, 0, len(f.Text)+2+24*len(f.Fields))}
	p.inline(f)
	return string(p.out)
}

func (p *printer) inline(f *Field) {
	if f.Kind != Block {
		p.scalar(f)
		return
	}
	p.write("{ ")
	for _, field := range f.Fields {
		if p.write(field.Name); field.Kind != Block {
			p.write(":")
		}
		p.write(" ")
		p.inline(field)
		p.write(" ")
	}
	p.write("}")
}

// ParseInline reads what [Field.Inline] gives, as a field with no position.
func ParseInline(name, value string) (*Field, error) {
	p := parser{scanner: scanner{text: value}}
	f := &Field{Name: name}
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf || !inName(byte(r)) }) {
		return nil, fmt.Errorf("%q is not the name of a field", name)
	}
	if err := p.value(f, true); err != nil {
		return nil, err
	}
	if p.skip(); !p.atEnd() {
		return nil, p.unexpected("the end of the value of " + name)
	}
	for field := range f.Walk() {
		field.Pos, field.ValuePos = Pos{}, Pos{}
	}
	return f, nil
}

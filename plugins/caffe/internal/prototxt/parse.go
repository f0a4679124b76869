package prototxt

import (
	"strings"
)

// MaxDepth bounds the nesting of blocks, as protobuf's own parser does.
const MaxDepth = 100

// Syntax is a variant of the text.
type Syntax uint8

// The variants. Both read strings without quotes, since only a schema tells them from enums.
const (
	Protobuf Syntax = iota
	MyCaffe         // a backslash in a string is only a backslash
)

// Parse reads a whole text as a block. Its error is a diag.Diagnostic with a line and a column.
func Parse(text string, syntax Syntax) (*Field, error) {
	if !strings.Contains(strings.TrimRight(text, "\n"), "\n") {
		text = strings.ReplaceAll(text, "\r", "\n") // lines as old Macs end them
	}
	p := parser{scanner: scanner{text: text, syntax: syntax, pos: Pos{1, 1}}}
	root := NewBlock("")
	return root, p.body(root, 0)
}

type parser struct {
	scanner
	depth int
}

// body reads a block's fields and the character that closes it, which is 0 for the whole text.
func (p *parser) body(block *Field, closer byte) error {
	for {
		switch p.skip(); {
		case p.atEnd() && closer != 0:
			return errorAt(block.Pos, "the block %s is never closed", block.Name).WithHint("add the missing " + string(closer))
		case p.atEnd() || closer != 0 && p.accept(closer):
			block.Last, p.beside = p.takeComments(), &block.After
			return nil
		}
		if err := p.field(block); err != nil {
			return err
		}
		_ = p.accept(';') || p.accept(',')
	}
}

func (p *parser) field(parent *Field) error {
	f := &Field{Pos: p.here(), Before: p.takeComments()}
	if f.Name = p.run(inName); f.Name == "" {
		return p.noName()
	}
	p.beside = nil
	colon := p.accept(':')
	if p.accept('[') {
		return p.list(parent, f, colon)
	}
	parent.Fields = append(parent.Fields, f)
	if err := p.value(f, colon); err != nil {
		return err
	}
	if rest := p.text[p.offset:]; f.Kind == Word && len(rest) > 1 && rest[0] == ',' && isDigit(rest[1]) {
		return errorAt(f.ValuePos, "the value of %s has a comma before a digit", f.Name).
			WithHint("write a decimal point (MyCaffe writes the decimal comma of the system's language), or put a list in [ ]")
	}
	return nil
}

func (p *parser) noName() error {
	fault := p.unexpected("a field's name")
	switch rest := p.text[p.offset:]; {
	case strings.HasPrefix(rest, "//"), strings.HasPrefix(rest, "/*"):
		return fault.WithHint("a comment starts with #")
	case p.depth == 0 && rest[0] == '}':
		return fault.WithHint("it closes no block")
	}
	return fault
}

// list reads the items after a "[" as fields like first.
func (p *parser) list(parent, first *Field, colon bool) error {
	p.comments = append(first.Before, p.comments...)
	if p.accept(']') {
		return nil
	}
	for {
		p.skip()
		f := &Field{Name: first.Name, Pos: first.Pos, Before: p.takeComments()}
		parent.Fields = append(parent.Fields, f)
		if err := p.value(f, colon); err != nil {
			return err
		}
		if p.accept(']') {
			return nil
		}
		if !p.accept(',') {
			return p.unexpected("a comma or ] in the list")
		}
	}
}

func (p *parser) value(f *Field, colon bool) error {
	p.skip()
	f.ValuePos, p.beside = p.here(), &f.Beside
	switch c := p.peek(); {
	case c == '{':
		return p.block(f, '}')
	case c == '<':
		return p.block(f, '>')
	case !colon:
		return errorAt(f.Pos, "expected : or { after %s", f.Name)
	case isQuote(c):
		return p.strings(f)
	case c >= 0x80 || c == ':' || !inWord(c):
		return p.unexpected("a value for " + f.Name)
	}
	if f.Text = p.run(inWord); f.Text == "-" {
		p.skip()
		f.Text += p.run(inWord)
	}
	if f.Text == "-" || strings.HasSuffix(f.Text, ":") {
		return errorAt(f.Pos, "%s has no value", f.Name)
	}
	return nil
}

func (p *parser) block(f *Field, closer byte) error {
	if p.depth == MaxDepth {
		return errorAt(f.Pos, "blocks are nested more than %d deep", MaxDepth)
	}
	f.Kind = Block
	p.offset++
	p.depth++
	defer func() { p.depth-- }()
	return p.body(f, closer)
}

// strings reads strings that follow each other as one.
func (p *parser) strings(f *Field) error {
	parts := make([]string, 0, 1)
	for ; isQuote(p.peek()); p.skip() {
		part, err := p.quoted()
		if err != nil {
			return err
		}
		parts = append(parts, part)
	}
	f.Kind, f.Text = String, strings.Join(parts, "")
	return nil
}

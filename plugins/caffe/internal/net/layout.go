package net

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
)

// A layout is all of a block that has no bearing on its meaning: the order of its fields, their
// positions and the comments. It has one line for the block and then one for each field at any
// depth, in the order of the text:
//
//	NAME LINE COLUMN VALUE-LINE VALUE-COLUMN
//
// A field's comments follow its line, each a mark and a string in Go's quotes. A net's layout has
// only the first line of each layer, without comments. Whatever does not fit the block is ignored.
const (
	markBefore = '^'
	markBeside = '>'
	markLast   = '_'
	markAfter  = '}'
)

// layoutOf returns a block's layout. It does not enter the fields for which apart is true.
func layoutOf(block *prototxt.Field, apart func(*prototxt.Field) bool) string {
	out := appendEntry(make([]byte, 0, 512), block)
	for _, outer := range block.Fields {
		if apart(outer) {
			out = appendEntry(out, &prototxt.Field{Name: outer.Name})
			continue
		}
		for f := range outer.Walk() {
			out = appendEntry(out, f)
		}
	}
	return string(out)
}

func appendEntry(out []byte, f *prototxt.Field) []byte {
	out = append(out, f.Name...)
	for _, n := range [...]int{f.Pos.Line, f.Pos.Column, f.ValuePos.Line, f.ValuePos.Column} {
		out = strconv.AppendInt(append(out, ' '), int64(n), 10)
	}
	out = append(out, '\n')
	add := func(mark byte, comments ...string) {
		for _, comment := range comments {
			if comment != "" || mark == markBefore || mark == markLast {
				out = append(strconv.AppendQuote(append(out, mark), comment), '\n')
			}
		}
	}
	add(markBefore, f.Before...)
	add(markBeside, f.Beside)
	add(markLast, f.Last...)
	add(markAfter, f.After)
	return out
}

// layout is the part of a layout that is still to be read.
type layout string

// arrange puts a block's fields in the layout's order, and gives them their positions and comments.
func (l layout) arrange(block *prototxt.Field, apart func(*prototxt.Field) bool) {
	l.read(block)
	waiting := byName(block.Fields)
	ordered := make([]*prototxt.Field, 0, len(block.Fields))
	for name := l.nextName(); len(waiting[name]) > 0; name = l.nextName() {
		outer := waiting[name][0]
		ordered, waiting[name] = append(ordered, outer), waiting[name][1:]
		if apart(outer) {
			l.read(&prototxt.Field{Name: name})
			continue
		}
		for f := range outer.Walk() {
			l.read(f)
		}
	}
	for _, f := range block.Fields {
		ordered = append(ordered, waiting[f.Name]...)
		delete(waiting, f.Name)
	}
	block.Fields = slices.Clip(ordered)
}

func (l *layout) nextName() string {
	name, _, _ := strings.Cut(string(*l), " ")
	return name
}

func (l *layout) line() string {
	line, rest, _ := strings.Cut(string(*l), "\n")
	*l = layout(rest)
	return line
}

// read gives a field its entry, if that is next.
func (l *layout) read(f *prototxt.Field) {
	if l.nextName() != f.Name {
		return
	}
	_, numbers, _ := strings.Cut(l.line(), " ")
	for _, n := range [...]*int{&f.Pos.Line, &f.Pos.Column, &f.ValuePos.Line, &f.ValuePos.Column} {
		var number string
		number, numbers, _ = strings.Cut(numbers, " ")
		*n, _ = strconv.Atoi(number)
	}
	for len(*l) > 1 && (*l)[1] == '"' {
		line := l.line()
		comment, err := strconv.Unquote(line[min(len(line), 1):])
		if err != nil || strings.Contains(comment, "\n") || comment != "" && comment[0] != '#' {
			continue // it would not stay a comment
		}
		switch line[0] {
		case markBefore:
			f.Before = append(f.Before, comment)
		case markBeside:
			f.Beside = comment
		case markLast:
			f.Last = append(f.Last, comment)
		case markAfter:
			f.After = comment
		}
	}
}

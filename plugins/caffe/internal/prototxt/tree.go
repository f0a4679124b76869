// Package prototxt owns protobuf's text syntax as Caffe and MyCaffe use it: a tree of fields that
// needs no schema and keeps comments and positions, its parser and printer, and the scalar forms.
package prototxt

import (
	"iter"
	"slices"
	"strconv"
)

// Kind says how a field's value is written.
type Kind uint8

// The kinds of value.
const (
	Word   Kind = iota // without quotes: a number, a boolean, an enum, or one of MyCaffe's bare strings
	String             // in quotes
	Block              // a message
)

// Pos is a place in the text, from 1 and in characters. It is zero for a field that was never text.
type Pos struct{ Line, Column int }

// Field is one value with its name. A list is read as one field for each item, and a whole file as
// a Block with no name. The methods that only read take a nil *Field for an empty block.
type Field struct {
	Name   string
	Kind   Kind
	Text   string   // a Word as written, or what a String means
	Fields []*Field // of a Block

	Pos, ValuePos Pos
	// Comments keep their "#". An empty one is a blank line.
	Before []string // on the lines above the field
	Beside string   // after the value, or after a block's opening brace
	Last   []string // above a block's closing brace
	After  string   // after a block's closing brace
}

// NewWord returns a field whose value has no quotes.
func NewWord(name, word string) *Field { return &Field{Name: name, Kind: Word, Text: word} }

// NewString returns a field that holds a string.
func NewString(name, text string) *Field { return &Field{Name: name, Kind: String, Text: text} }

// NewInt returns a field that holds an integer.
func NewInt(name string, v int64) *Field { return NewWord(name, strconv.FormatInt(v, 10)) }

// NewFloat returns a field that holds a float, in the fewest digits that read back as it.
func NewFloat(name string, v float32) *Field { return NewWord(name, FormatFloat(float64(v), 32)) }

// NewBool returns a field that holds a boolean.
func NewBool(name string, v bool) *Field { return NewWord(name, strconv.FormatBool(v)) }

// NewBlock returns a message of the given fields, less those that are nil.
func NewBlock(name string, fields ...*Field) *Field {
	return (&Field{Name: name, Kind: Block}).Add(fields...)
}

// Add appends the fields that are not nil to a block, and returns the block.
func (f *Field) Add(fields ...*Field) *Field {
	for _, field := range fields {
		if field != nil {
			f.Fields = append(f.Fields, field)
		}
	}
	return f
}

// All yields a block's fields of one name.
func (f *Field) All(name string) iter.Seq[*Field] {
	return func(yield func(*Field) bool) {
		if f == nil {
			return
		}
		for _, field := range f.Fields {
			if field.Name == name && !yield(field) {
				return
			}
		}
	}
}

// Get returns a block's first field of that name, or nil.
func (f *Field) Get(name string) *Field {
	for field := range f.All(name) {
		return field
	}
	return nil
}

// Value returns the text of a block's first field of that name, or "".
func (f *Field) Value(name string) string {
	if field := f.Get(name); field != nil {
		return field.Text
	}
	return ""
}

// Ensure returns a block's first field of that name, adding an empty block if it has none.
func (f *Field) Ensure(name string) *Field {
	if field := f.Get(name); field != nil {
		return field
	}
	field := NewBlock(name)
	f.Add(field)
	return field
}

// Set gives a block's first field of the same name a scalar's value, or adds the scalar.
func (f *Field) Set(scalar *Field) {
	if field := f.Get(scalar.Name); field != nil {
		field.Kind, field.Text, field.Fields = scalar.Kind, scalar.Text, nil
		return
	}
	f.Add(scalar)
}

// Take removes a block's fields of one name and returns them, with their comments.
func (f *Field) Take(name string) []*Field {
	taken := slices.Collect(f.All(name))
	if len(taken) > 0 {
		f.Fields = slices.DeleteFunc(f.Fields, func(field *Field) bool { return field.Name == name })
	}
	return taken
}

// Delete removes a block's fields of one name. Their comments stay in the block.
func (f *Field) Delete(name string) {
	if f.Get(name) != nil {
		f.DeleteFunc(func(field *Field) bool { return field.Name == name })
	}
}

// DeleteFunc removes the fields of a block for which drop is true. Their comments stay in place.
func (f *Field) DeleteFunc(drop func(*Field) bool) {
	var comments []string
	f.Fields = slices.DeleteFunc(f.Fields, func(field *Field) bool {
		if drop(field) {
			comments = append(comments, field.Comments()...)
			return true
		}
		field.Before, comments = append(comments, field.Before...), nil
		return false
	})
	f.Last = append(comments, f.Last...)
}

// Walk yields the field and all that it holds, in the order of the text.
func (f *Field) Walk() iter.Seq[*Field] {
	return func(yield func(*Field) bool) { f.walk(yield) }
}

func (f *Field) walk(yield func(*Field) bool) bool {
	if !yield(f) {
		return false
	}
	for _, field := range f.Fields {
		if !field.walk(yield) {
			return false
		}
	}
	return true
}

// Comments returns every comment in and around the field, without blank lines.
func (f *Field) Comments() []string {
	comments := append(slices.Clone(f.Before), f.Beside)
	for _, field := range f.Fields {
		comments = append(comments, field.Comments()...)
	}
	comments = append(append(comments, f.Last...), f.After)
	return slices.DeleteFunc(comments, func(comment string) bool { return comment == "" })
}

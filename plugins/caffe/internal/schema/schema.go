// Package schema owns the fields that Caffe and its forks know: their numbers, types and defaults.
//
// The tables are the .txt files. Under "message NAME" each line is a field: its name, its number
// or "-", its type, and perhaps its default. "[]" before a type means repeated and "!" required.
// The type "any" takes any values, unchecked. Under "enum NAME" each line is a name and a number.
// A later file adds to the messages and enums of an earlier one.
package schema

import (
	"embed"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
)

//go:embed *.txt
var tables embed.FS

// Origin is a set of the lines of Caffe that know a field.
type Origin uint8

// The origins. What BVLC knows, all know.
const (
	BVLC Origin = 1 << iota
	Forks
	NVCaffe
	MyCaffe
)

// Kind is the sort of value that a field takes.
type Kind uint8

// The kinds.
const (
	Any Kind = iota
	Bool
	Int32
	Uint32
	Int64
	Float
	Double
	String
	Enum
	Message
)

var scalarKinds = map[string]Kind{
	"any": Any, "bool": Bool, "int32": Int32, "uint32": Uint32, "int64": Int64, "float": Float, "double": Double, "string": String,
}

// Type is a message or an enum. The methods of a nil *Type find nothing.
type Type struct {
	Name   string
	Fields []*Field // of a message, or the values of an enum

	kind   Kind
	byName map[string]*Field
}

// Field is a field of a message, or a value of an enum.
type Field struct {
	Name               string
	Number             int32 // or NoNumber
	Kind               Kind
	Type               *Type // of an Enum or a Message
	Repeated, Required bool
	Default            string // as text; empty for zero
	MyCaffeDefault     string
	Origin             Origin
	LayerType          string // if set, Number holds only in layers of this type

	typeName string
}

// NoNumber is the number of a field that can be written only as text.
const NoNumber = -1

// Of returns the message or enum of that name, such as "LayerParameter", or nil.
func Of(name string) *Type { return types()[name] }

// Field returns the field of that name, or nil.
func (t *Type) Field(name string) *Field {
	if t == nil {
		return nil
	}
	return t.byName[name]
}

// Value returns the value of an enum that a word names or numbers, or nil.
func (t *Type) Value(word string) *Field {
	if n, ok := prototxt.ParseInt(word); ok && n == int64(int32(n)) {
		return t.Numbered(int32(n), "")
	}
	return t.Field(word)
}

// Numbered returns the field that has a number in a layer of the given type, or nil.
func (t *Type) Numbered(number int32, layerType string) *Field {
	if t == nil || number == NoNumber {
		return nil
	}
	for _, f := range t.Fields {
		if f.Number == number && (f.LayerType == "" || f.LayerType == layerType) {
			return f
		}
	}
	return nil
}

// Names returns the names of the fields that any of the given origins know.
func (t *Type) Names(origins Origin) []string {
	var names []string
	for _, f := range t.Fields {
		if f.Origin&origins != 0 {
			names = append(names, f.Name)
		}
	}
	return names
}

var types = sync.OnceValue(func() map[string]*Type {
	all := map[string]*Type{}
	for i, file := range []string{"bvlc.txt", "forks.txt", "nvcaffe.txt", "mycaffe.txt"} {
		table, _ := tables.ReadFile(file) // embedded
		readTable(all, string(table), BVLC<<i)
	}
	for _, t := range all {
		for _, f := range t.Fields {
			f.resolve(all)
		}
	}
	return all
})

func readTable(all map[string]*Type, table string, origin Origin) {
	var current *Type
	for line := range strings.Lines(table) {
		switch words := strings.Fields(line); {
		case len(words) == 0 || line[0] == '#':
		case line[0] == '\t':
			current.add(newField(words, origin))
		default:
			if all[words[1]] == nil {
				all[words[1]] = &Type{Name: words[1], kind: Message, byName: map[string]*Field{}}
			}
			if current = all[words[1]]; words[0] == "enum" {
				current.kind = Enum
			}
		}
	}
}

func newField(words []string, origin Origin) *Field {
	f := &Field{Name: words[0], Number: NoNumber, Origin: origin, typeName: "any"}
	if number, err := strconv.ParseInt(words[1], 10, 32); err == nil {
		f.Number = int32(number)
	}
	if len(words) > 2 {
		f.typeName, f.Repeated = strings.CutPrefix(words[2], "[]")
		f.typeName, f.Required = strings.CutPrefix(f.typeName, "!")
	}
	if slices.Index(words, "in") == 3 {
		f.LayerType = words[4]
	} else if len(words) > 3 {
		f.Default, f.MyCaffeDefault = words[3], words[3]
	}
	return f
}

func (t *Type) add(f *Field) {
	earlier := t.byName[f.Name]
	if earlier == nil {
		t.Fields, t.byName[f.Name] = append(t.Fields, f), f
		return
	}
	if earlier.Origin |= f.Origin; f.Origin == MyCaffe {
		earlier.MyCaffeDefault = f.Default
	}
}

func (f *Field) resolve(all map[string]*Type) {
	var scalar bool
	if f.Kind, scalar = scalarKinds[f.typeName]; scalar {
		f.Repeated = f.Repeated || f.Kind == Any
		return
	}
	if f.Type = all[f.typeName]; f.Type == nil {
		panic("schema: field " + f.Name + " has the undeclared type " + f.typeName)
	}
	f.Kind = f.Type.kind
}

package net

import (
	"iter"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/plugins/caffe/internal/schema"
	"github.com/pipeline/pipeline/sdk/diag"
)

// Params reads one message, such as a layer or its pooling_param. An absent field reads as its
// default in the net's flavour, and an absent block as an empty one. A malformed value reads as
// zero, so look at [Params.Check] first.
type Params struct {
	Tree   *prototxt.Field // nil if the block is absent
	Schema *schema.Type    // nil if the block is unknown

	flavour Flavour
	around  diag.Place // of the nearest block that is present
}

// Flavour returns the line of Caffe that the message is read for.
func (p Params) Flavour() Flavour { return p.flavour }

// Place returns where the block is, with the layer that holds it.
func (p Params) Place() diag.Place { return p.PlaceOf(p.Tree) }

// FieldPlace returns where a field is first written, or else where its block is.
func (p Params) FieldPlace(name string) diag.Place { return p.PlaceOf(p.Tree.Get(name)) }

// PlaceOf returns where one of the block's fields is.
func (p Params) PlaceOf(f *prototxt.Field) diag.Place {
	if f == nil {
		return p.around
	}
	return p.placeAt(f.Pos)
}

func (p Params) placeAt(pos prototxt.Pos) diag.Place {
	if pos.Line == 0 {
		return p.around
	}
	return diag.Place{Line: pos.Line, Column: pos.Column, Item: p.around.Item}
}

// Has reports whether the field is written.
func (p Params) Has(name string) bool { return p.Tree.Get(name) != nil }

// Block returns a message inside this one.
func (p Params) Block(name string) Params { return p.inner(name, p.Tree.Get(name)) }

// Blocks returns the messages of a repeated field.
func (p Params) Blocks(name string) []Params {
	var blocks []Params
	for f := range p.Tree.All(name) {
		blocks = append(blocks, p.inner(name, f))
	}
	return blocks
}

// Inner returns the message that one of the block's fields holds.
func (p Params) Inner(f *prototxt.Field) Params { return p.inner(f.Name, f) }

func (p Params) inner(name string, f *prototxt.Field) Params {
	inner := Params{Tree: f, flavour: p.flavour, around: p.PlaceOf(f)}
	if declared := p.Schema.Field(name); declared != nil && declared.Kind == schema.Message {
		inner.Schema = declared.Type
	}
	return inner
}

// Int returns an integer field.
func (p Params) Int(name string) int64 { return one(p, name, p.flavour.parseInt) }

// Ints returns a repeated integer field.
func (p Params) Ints(name string) []int64 { return each(p, name, p.flavour.parseInt) }

// Float returns a float field.
func (p Params) Float(name string) float32 { return one(p, name, parseFloat32) }

// Floats returns a repeated float field.
func (p Params) Floats(name string) []float32 { return each(p, name, parseFloat32) }

// Bool returns a boolean field.
func (p Params) Bool(name string) bool { return one(p, name, p.flavour.parseBool) }

// Text returns a string field, or the name of an enum's value even if it is written as a number.
func (p Params) Text(name string) string { return one(p, name, p.textParser(name)) }

// Texts returns a repeated string or enum field.
func (p Params) Texts(name string) []string { return each(p, name, p.textParser(name)) }

func one[T any](p Params, name string, parse func(string) (T, bool)) T {
	var text string
	if f := p.Tree.Get(name); f != nil {
		text = f.Text
	} else if declared := p.Schema.Field(name); declared != nil {
		text = p.flavour.defaultOf(declared)
	}
	v, _ := parse(text)
	return v
}

func each[T any](p Params, name string, parse func(string) (T, bool)) []T {
	var values []T
	for f := range p.Tree.All(name) {
		v, _ := parse(f.Text)
		values = append(values, v)
	}
	return values
}

func (p Params) textParser(name string) func(string) (string, bool) {
	return func(text string) (string, bool) {
		if declared := p.Schema.Field(name); declared != nil && declared.Kind == schema.Enum {
			if value := declared.Type.Value(text); value != nil {
				return value.Name, true
			}
		}
		return text, true
	}
}

// Canonical returns the value of one of the block's fields in the spelling that every Caffe reads.
// It is not ok if the field is unknown or its value is malformed.
func (p Params) Canonical(f *prototxt.Field) (text string, ok bool) {
	declared := p.Schema.Field(f.Name)
	if declared == nil || declared.Origin&p.flavour.Knows() == 0 || p.flavour.misfit(f, declared) != "" {
		return "", false
	}
	switch declared.Kind {
	case schema.Bool:
		v, _ := p.flavour.parseBool(f.Text)
		return strconv.FormatBool(v), true
	case schema.Int32, schema.Uint32, schema.Int64:
		v, _ := p.flavour.parseInt(f.Text)
		return strconv.FormatInt(v, 10), true
	case schema.Float, schema.Double:
		v, _ := prototxt.ParseFloat(f.Text)
		return prototxt.FormatFloat(v, 64), true
	case schema.Enum:
		return declared.Type.Value(f.Text).Name, true
	default:
		return f.Text, true
	}
}

// Walk yields the block and every block of a known type inside it.
func (p Params) Walk() iter.Seq[Params] {
	return func(yield func(Params) bool) { p.walk(yield) }
}

func (p Params) walk(yield func(Params) bool) bool {
	if p.Schema == nil || p.Tree == nil {
		return true
	}
	if !yield(p) {
		return false
	}
	for _, f := range p.Tree.Fields {
		if f.Kind == prototxt.Block && !p.Inner(f).walk(yield) {
			return false
		}
	}
	return true
}

func parseFloat32(word string) (float32, bool) {
	v, ok := prototxt.ParseFloat(word)
	return float32(v), ok
}

func (f Flavour) defaultOf(field *schema.Field) string {
	if f == MyCaffe {
		return field.MyCaffeDefault
	}
	return field.Default
}

// parseInt reads 010 as 8, but as 10 for MyCaffe.
func (f Flavour) parseInt(word string) (int64, bool) {
	if v, err := strconv.ParseInt(word, 10, 64); f == MyCaffe && err == nil {
		return v, true
	}
	return prototxt.ParseInt(word)
}

func (f Flavour) parseBool(word string) (value, ok bool) {
	if f == MyCaffe {
		word = strings.ToLower(word)
	}
	return prototxt.ParseBool(word)
}

// RoundsDown reads a pooling_param as BVLC and its forks do, each of which has its own word for it.
func RoundsDown(pooling Params) bool {
	return pooling.Text("round_mode") == "FLOOR" || !pooling.Bool("ceil_mode") || pooling.Bool("torch_pooling")
}

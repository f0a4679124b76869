package option

import (
	"bytes"
	"encoding/json"

	"github.com/pipeline/pipeline/sdk/ir"
)

// None is the options of a call that has none.
type None struct{}

// List is an option that takes one item or a list of them.
type List[T any] []T

// Schema implements [Declarer].
func (List[T]) Schema() *Schema { return &Schema{AnyOf: []*Schema{Of[T](), Of[[]T]()}} }

// UnmarshalJSON reads one item or a list.
func (l *List[T]) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, (*[]T)(l))
	}
	*l = make(List[T], 1)
	return json.Unmarshal(data, &(*l)[0])
}

// Dim is a dimension, written as a size or as a name that leaves it free.
type Dim ir.Dim

// Schema implements [Declarer].
func (Dim) Schema() *Schema {
	return &Schema{AnyOf: []*Schema{{Type: "integer", Minimum: new(1.0)}, {Type: "string"}}}
}

// UnmarshalJSON reads a size or a name.
func (d *Dim) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		d.Size = -1
		return json.Unmarshal(data, &d.Name)
	}
	return json.Unmarshal(data, &d.Size)
}

// MarshalJSON writes the size, or the name if there is none.
func (d Dim) MarshalJSON() ([]byte, error) {
	if ir.Dim(d).Known() {
		return json.Marshal(d.Size)
	}
	return json.Marshal(d.Name)
}

// Shape is a list of dimensions: [N, 3, 224, 224].
type Shape []Dim

// Dims returns the shape as a type holds it.
func (s Shape) Dims() []ir.Dim {
	dims := make([]ir.Dim, len(s))
	for i, d := range s {
		dims[i] = ir.Dim(d)
	}
	return dims
}

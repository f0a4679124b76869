package raise

import (
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
)

// param returns a layer's parameter block, or nil if every field is left out.
func param(name string, fields ...*prototxt.Field) *prototxt.Field {
	if block := prototxt.NewBlock(name+"_param", fields...); len(block.Fields) > 0 {
		return block
	}
	return nil
}

func unless(isDefault bool, f *prototxt.Field) *prototxt.Field {
	if isDefault {
		return nil
	}
	return f
}

// whole returns an integer field, or nil if it has its default.
func whole[T int | int64](name string, value, byDefault T) *prototxt.Field {
	return unless(value == byDefault, prototxt.NewInt(name, int64(value)))
}

// number returns a float field, or nil if it has its default.
func number(name string, value, byDefault float32) *prototxt.Field {
	return unless(value == byDefault, prototxt.NewFloat(name, value))
}

// flag returns a boolean field, or nil if it has its default.
func flag(name string, value, byDefault bool) *prototxt.Field {
	return unless(value == byDefault, prototxt.NewBool(name, value))
}

// choice returns an enum field, or nil if it has its default.
func choice(name, value, byDefault string) *prototxt.Field {
	return unless(value == byDefault, prototxt.NewWord(name, value))
}

func list(name string, values ...int64) []*prototxt.Field {
	fields := make([]*prototxt.Field, len(values))
	for i, v := range values {
		fields[i] = prototxt.NewInt(name, v)
	}
	return fields
}

func shape(dims ...int64) *prototxt.Field { return prototxt.NewBlock("shape", list("dim", dims...)...) }

// perAxis returns a window's setting as one field if all axes agree. Otherwise it is two fields that
// start with prefix, for a plane, or a field for each axis.
func perAxis(name, prefix string, values []int64, byDefault int64) []*prototxt.Field {
	switch {
	case all(values, byDefault):
		return nil
	case all(values, values[0]):
		return list(name, values[0])
	case len(values) == 2 && prefix != "":
		return slices.Concat(list(prefix+"_h", values[0]), list(prefix+"_w", values[1]))
	}
	return list(name, values...)
}

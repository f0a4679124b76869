package lower

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/plugins/caffe/internal/layers"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// declare adds the inputs of the net's own fields, or of an Input layer.
func (w *walk) declare(inputs []net.Input, l *net.Layer) {
	var faults diag.List
	if l != nil {
		faults = l.Check()
	}
	for _, input := range inputs {
		var shape []ir.Dim
		if input.Declared {
			shape = placeholdersFreed(input.Name, input.Dims)
		}
		b := w.addInput(input.Name, shape, l, input.Place)
		b.step.faults, faults = append(b.step.faults, faults...), nil
	}
}

// placeholdersFreed reads a size of 0 or less as one that the file leaves open.
func placeholdersFreed(name string, dims []int64) []ir.Dim {
	shape := make([]ir.Dim, len(dims))
	for i, size := range dims {
		if shape[i] = ir.Fixed(size); size <= 0 {
			shape[i] = ir.Free(fmt.Sprintf("%s_%d", name, i))
		}
	}
	return shape
}

// addInput adds an input. The shape is the file's, or nil if it gives none.
func (w *walk) addInput(name string, shape []ir.Dim, source *net.Layer, place diag.Place) *blob {
	s := w.newStep(nil, nil)
	if given, ok := w.options.InputShapes[name]; ok {
		shape, w.shaped[name] = given.Dims(), true
	}
	if w.options.Batch != nil && len(shape) > 0 {
		shape[0] = ir.Dim(*w.options.Batch)
	}
	b := w.write(s, name, nil, false)
	w.inputs = append(w.inputs, b)
	w.Scope = name
	b.input = w.NewValue("input")
	b.input.Type = &ir.Type{Elem: ir.Float32, Shape: shape}
	switch {
	case shape == nil:
		s.faults = append(s.faults, diag.Unrunnablef(codeInput, "the net does not give the shape of its input %q", name).At(place).
			WithHint(fmt.Sprintf("give it with the option input_shapes: {%q: [SIZE, ...]}", name)))
	case !layers.Possible(shape):
		s.faults = append(s.faults, diag.Unrunnablef(layers.CodeShape, "the input %q is too large, %v", name, shape).At(place).
			WithHint(layers.Limits()))
	default:
		w.Graph.AddInput(b.input)
		b.value = w.preprocessed(b, source)
	}
	s.broken = b.value == nil
	return b
}

// feed adds the tops of a data layer as inputs.
func (w *walk) feed(l *net.Layer) {
	faults := bystanderFaults(l)
	for i, name := range l.Tops {
		if w.blobs[name] != nil && w.elsewhere[name] == l {
			continue
		}
		var b *blob
		if value, constant := w.dummyValue(l, i); constant {
			b = w.write(w.newStep(nil, nil), name, value, false)
		} else {
			b = w.addInput(name, w.fedShape(l, i), l, l.Place())
			b.step.fed = true
			w.noteFeeding(b, l)
		}
		b.step.faults, faults = append(b.step.faults, faults...), nil
	}
}

func (w *walk) noteFeeding(b *blob, l *net.Layer) {
	if b.value == nil || len(b.input.Type.Shape) != 4 {
		return
	}
	if _, given := w.options.InputShapes[b.name]; !given && !b.input.Type.Shape[2].Known() {
		b.step.faults = append(b.step.faults, diag.Warningf(codeInput,
			"the net does not give the height and width of %q, so they are free", b.name).
			At(l.Place()).WithHint("feed the size that it was trained with, or fix it with the option input_shapes"))
	}
	if t := transformOf(l); t.changesValues() && !w.treats(b) {
		b.step.faults = append(b.step.faults, diag.Warningf(codeInput,
			"the mean and scale that it applies to %q are not in the graph", b.name).
			At(l.Place()).WithHint("apply them yourself, or set the option preprocess to true"))
	}
}

// fedShape returns what a data layer says of one of its tops, or nil. How many items it reads
// from files at a time is a choice of training, so that is left free.
func (w *walk) fedShape(l *net.Layer, top int) []ir.Dim {
	batch := ir.Free("N")
	switch p := l.Block("memory_data_param"); {
	case l.Type == "DummyData":
		return dummyShape(l, top)
	case l.Type == "MemoryData":
		dims := []int64{p.Int("batch_size"), p.Int("channels"), p.Int("height"), p.Int("width")}
		if top > 0 { // the labels
			dims = dims[:1]
		}
		return placeholdersFreed(l.Tops[top], dims)
	case top == 1 && slices.Contains([]string{"Data", "ImageData", "WindowData"}, l.Type):
		return []ir.Dim{batch}
	case top == 0 && (l.Type == "Data" || l.Type == "WindowData" || l.Type == "AnnotatedData" ||
		strings.HasPrefix(l.Type, "Image")):
		return append([]ir.Dim{batch}, imageDims(l)...)
	case w.convolved[l.Tops[top]]:
		return []ir.Dim{batch, ir.Free(""), ir.Free(l.Tops[top] + "_height"), ir.Free(l.Tops[top] + "_width")}
	}
	return nil
}

// keepRank are the types that often stand between data and the first convolution.
var keepRank = []string{"Split", "Slice", "Concat", "BatchNorm", "Scale", "Bias", "Power", "MVN", "LRN"}

// surveyInputs notes what the net as a whole says about its data layers.
func (w *walk) surveyInputs() {
	w.convolved, w.realInputs = map[string]bool{}, w.net.Has("input")
	for _, l := range slices.Backward(w.included) {
		planar := l.Type == "Convolution" && len(l.Block("convolution_param").Ints("kernel_size")) <= 2
		passesOn := slices.Contains(keepRank, l.Type) && slices.ContainsFunc(l.Tops,
			func(top string) bool { return w.convolved[top] })
		if len(l.Bottoms) > 0 && (planar || passesOn) {
			w.convolved[l.Bottoms[0]] = true
		}
		w.realInputs = w.realInputs || l.Type == "Input" || l.Type != "DummyData" && roleOf(l) == feeds
	}
}

// imageDims returns the channels, height and width that a data layer's fields settle.
func imageDims(l *net.Layer) []ir.Dim {
	t, list := transformOf(l), l.Block("image_data_param")
	resize := t.Block("resize_param")
	var channels int64
	switch {
	case l.Type == "ImageData" && !list.Bool("is_color"), t.Bool("force_gray"):
		channels = 1
	case list.Has("is_color"), t.Bool("force_color"):
		channels = 3
	case len(t.Floats("mean_value")) > 1:
		channels = int64(len(t.Floats("mean_value")))
	}
	first := func(name string, sizes ...int64) ir.Dim {
		if i := slices.IndexFunc(sizes, func(n int64) bool { return n > 0 }); i >= 0 {
			return ir.Fixed(sizes[i])
		}
		return ir.Free(name)
	}
	return []ir.Dim{
		first("", channels),
		first(l.Tops[0]+"_height", t.Int("crop_size"), t.Int("crop_h"), resize.Int("height"), list.Int("new_height")),
		first(l.Tops[0]+"_width", t.Int("crop_size"), t.Int("crop_w"), resize.Int("width"), list.Int("new_width")),
	}
}

// nth returns the item for a top, of a list that has one for each or one for all.
func nth[T any](items []T, top int) (item T, ok bool) {
	if len(items) == 1 {
		top = 0
	}
	if top >= len(items) {
		return item, false
	}
	return items[top], true
}

func dummyShape(l *net.Layer, top int) []ir.Dim {
	p := l.Block("dummy_data_param")
	if shape, ok := nth(p.Blocks("shape"), top); ok {
		return placeholdersFreed(l.Tops[top], shape.Ints("dim"))
	}
	var dims []int64
	for _, field := range []string{"num", "channels", "height", "width"} {
		size, ok := nth(p.Ints(field), top)
		if !ok {
			return nil
		}
		dims = append(dims, size)
	}
	return placeholdersFreed(l.Tops[top], dims)
}

// dummyValue returns the constant that a DummyData top holds beside the net's real inputs. In a net
// with no others, such a top stands in for an input.
func (w *walk) dummyValue(l *net.Layer, top int) (*ir.Value, bool) {
	if l.Type != "DummyData" || w.options.InputShapes[l.Tops[top]] != nil || !w.realInputs {
		return nil, false
	}
	t := &ir.Type{Elem: ir.Float32, Shape: dummyShape(l, top)}
	dims, fixed := t.Dims()
	filler, given := nth(l.Block("dummy_data_param").Blocks("data_filler"), top)
	if t.Shape == nil || !fixed || !layers.Possible(t.Shape) || given && filler.Text("type") != "constant" {
		return nil, false
	}
	value := w.Op("ConstantOfShape", emit.Sizes(dims...), ir.TensorAttr("value", ir.Vector(filler.Float("value"))))
	value.Type = t
	return value, true
}

package lower

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/plugins/caffe/internal/caffemodel"
	"github.com/pipeline/pipeline/plugins/caffe/internal/floats"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// transform is a transform_param.
type transform struct{ net.Params }

func transformOf(l *net.Layer) transform {
	if l == nil {
		return transform{}
	}
	return transform{l.Block("transform_param")}
}

func (t transform) changesValues() bool {
	return t.Has("mean_value") || t.Has("mean_file") || t.Has("scale") && t.Float("scale") != 1 || t.storedMean()
}

// storedMean is true where MyCaffe takes the mean from its own database.
func (t transform) storedMean() bool {
	return strings.EqualFold(t.Text("use_imagedb_mean"), "true") || strings.EqualFold(t.Text("use_image_mean"), "true")
}

// preprocessed returns what the net's layers read of an input.
func (w *walk) preprocessed(b *blob, source *net.Layer) *ir.Value {
	x := b.input
	if !w.treats(b) {
		return x
	}
	w.image = cmp.Or(w.image, x.Type)
	y, steps, err := w.preprocess(x, transformOf(source))
	if err != nil {
		w.faults = append(w.faults, diag.Errorf(codePreprocess, "preprocess, for the input %q: %v", b.name, err))
		return x
	}
	w.notes = append(w.notes, diag.Infof(codePreprocess, "the input %q now takes raw values, and the graph %s", b.name,
		strings.Join(steps, ", then ")))
	y.Type = x.Type
	return y
}

func (w *walk) treats(b *blob) bool {
	switch p, shape := w.options.Preprocess, b.input.Type.Shape; {
	case !p.on:
		return false
	case len(p.Inputs) > 0:
		return slices.Contains(p.Inputs, b.name)
	case w.image != nil:
		return slices.Equal(shape, w.image.Shape)
	default:
		return len(shape) >= 4
	}
}

// checkPreprocess faults an option that found no input to treat.
func (w *walk) checkPreprocess() {
	p := w.options.Preprocess
	for _, name := range p.Inputs {
		if !slices.Contains(names(w.inputs), name) {
			w.faults = append(w.faults, diag.Unrunnablef(codeOption, "preprocess names %q, which is not an input", name).
				WithHint("the inputs are "+list(names(w.inputs))))
		}
	}
	if p.on && len(p.Inputs) == 0 && w.image == nil {
		w.faults = append(w.faults, diag.Errorf(codePreprocess, "preprocess finds no input that is an image").
			WithHint("name one in its inputs"))
	}
}

// preprocess returns (x - mean) * scale, and its steps in words.
func (w *walk) preprocess(x *ir.Value, t transform) (y *ir.Value, steps []string, err error) {
	p, shape := w.options.Preprocess, x.Type.Shape
	if len(shape) < 2 {
		return nil, nil, errors.New("it has no axis of channels")
	}
	if len(p.Scale) == 0 || p.Mean.file == "" && len(p.Mean.values) == 0 {
		if t.Check().Fails() || t.Has("scale_operator") {
			return nil, nil, errors.New("the net's transform_param has fields that are not understood; give both mean and scale")
		}
	}
	if y = x; p.SwapRB {
		if shape[1].Known() && shape[1].Size != 3 {
			return nil, nil, fmt.Errorf("swap_rb needs 3 channels, not %v", shape[1])
		}
		y, steps = w.Op("Gather", y, []int64{2, 1, 0}, ir.IntAttr("axis", 1)), append(steps, "swaps red and blue")
	}
	mean, described, err := w.mean(shape, t)
	if err != nil {
		return nil, nil, err
	} else if mean != nil {
		y, steps = w.Op("Sub", y, w.Constant(w.Scope+"/mean", mean)), append(steps, "subtracts "+described)
	}
	if len(p.Scale) == 0 && t.Has("scale") {
		p.Scale = []float32{t.Float("scale")}
	}
	if len(p.Scale) > 0 {
		scale, err := perChannel("scale", p.Scale, shape)
		if err != nil {
			return nil, nil, err
		}
		y, steps = w.Op("Mul", y, w.Constant(w.Scope+"/scale", scale)), append(steps, fmt.Sprint("multiplies by ", p.Scale))
	}
	if len(steps) == 0 {
		return nil, nil, errors.New("the net has no mean or scale for it in a transform_param; give mean, scale or swap_rb")
	}
	return y, steps, nil
}

func perChannel(what string, values []float32, shape []ir.Dim) (*ir.Tensor, error) {
	if count := int64(len(values)); count != 1 && shape[1].Known() && count != shape[1].Size {
		return nil, fmt.Errorf("%s has %d values for %v channels", what, count, shape[1])
	}
	return ir.NewTensor(append([]int64{int64(len(values))}, slices.Repeat([]int64{1}, len(shape)-2)...), values), nil
}

// mean returns the option's mean, or else the net's, or else nil.
func (w *walk) mean(shape []ir.Dim, t transform) (mean *ir.Tensor, described string, err error) {
	m := w.options.Preprocess.Mean
	if m.file == "" && len(m.values) == 0 {
		if t.storedMean() {
			return nil, "", errors.New("the net's mean is in MyCaffe's database; give mean")
		}
		// The net's path is from wherever Caffe was started. Only its last part is used, so that a
		// net cannot draw a file from elsewhere into the output.
		if m.values = t.Floats("mean_value"); t.Has("mean_file") {
			m.file = path.Base(strings.ReplaceAll(t.Text("mean_file"), `\`, "/"))
		}
	}
	switch {
	case m.file != "":
		mean, err = w.meanImage(m.file, shape)
		return mean, "the image in " + filepath.Base(m.file), err
	case len(m.values) > 0:
		mean, err = perChannel("mean", m.values, shape)
	}
	return mean, fmt.Sprint(m.values), err
}

// meanImage reads a binaryproto, and takes its centre if it is larger than the input, as Caffe does.
func (w *walk) meanImage(file string, shape []ir.Dim) (*ir.Tensor, error) {
	if !filepath.IsAbs(file) {
		if w.call.Path() == "" {
			return nil, fmt.Errorf("give mean as the full path of %s", file)
		}
		file = filepath.Join(filepath.Dir(w.call.Path()), file)
	}
	in, err := w.call.Open(file)
	if err != nil {
		return nil, fmt.Errorf("%w; give the mean's values or file as mean", err)
	}
	blob, err := caffemodel.ReadBlob(in, w.call.Store())
	if err != nil {
		return nil, err
	}
	values, err := floats.Read(w.call.Store(), blob.Tensor)
	if err != nil {
		return nil, err
	}
	dims := blob.Dims
	if len(dims) == 4 && dims[0] == 1 {
		dims = dims[1:]
	}
	if len(dims) != 3 || len(shape) != 4 || shape[1].Known() && shape[1].Size != dims[0] {
		return nil, fmt.Errorf("the mean is %v, which does not fit %v", blob.Dims, shape)
	}
	if dims[1] == 1 && dims[2] == 1 {
		return ir.NewTensor(dims, values), nil
	}
	height, width := dims[1], dims[2]
	if shape[2].Known() && shape[3].Known() {
		height, width = shape[2].Size, shape[3].Size
	}
	if height > dims[1] || width > dims[2] {
		return nil, fmt.Errorf("the mean is %v, which is smaller than %v", blob.Dims, shape)
	}
	var centre []float32
	for row := range dims[0] * height {
		from := (row/height*dims[1]+row%height+(dims[1]-height)/2)*dims[2] + (dims[2]-width)/2
		centre = append(centre, values[from:from+width]...)
	}
	return ir.NewTensor([]int64{dims[0], height, width}, centre), nil
}

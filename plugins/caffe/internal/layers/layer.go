// Package layers owns what each type of Caffe layer means: the shapes and weights that it takes, by
// Caffe's own rules, and the ONNX operators that compute it.
//
// A type is one entry in table.go and one function, which both checks and translates. It reads its
// parameters, bottoms and weights from a layer, and gives each top with its shape. At the first
// fault it is ended by need, check, fit or fail.
package layers

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// The codes of faults and remarks.
const (
	CodeParameter   = "caffe.parameter"
	CodeShape       = "caffe.shape"
	CodeWeights     = "caffe.weights"
	CodeUnsupported = "caffe.unsupported" // Caffe may run it, but it has no certain translation
	CodeFreeSize    = "caffe.free-size"   // the same, unless a size is fixed
	CodeCaveat      = "caffe.caveat"      // translated, but not as users may expect
)

// elementBits bounds the values of a blob, as a power of two.
const elementBits = 40

// Limits says what [Possible] asks of a shape.
func Limits() string {
	return fmt.Sprintf("a blob has at most %d axes, each below 2^31, and fewer than 2^%d values", net.MaxAxes, elementBits)
}

// Possible reports whether a shape is within the limits on a blob.
func Possible(shape []ir.Dim) bool {
	count := emit.Fixed(1)
	for _, dim := range shape {
		if dim.Size > math.MaxInt32 {
			return false
		}
		count = count.Times(max(dim.Size, 1))
	}
	return len(shape) <= net.MaxAxes && count.Below(1<<elementBits)
}

// Net is what the layers of one net share.
type Net struct {
	*net.Net
	Builder *emit.Builder
	// Store reads weights. Without one, only shapes are checked and the graph is not to be kept.
	Store *ir.Store
	// TruncatePriors drops the fractions of PriorBox's sizes.
	TruncatePriors bool
	// ForOpenCV follows OpenCV where it differs from the forks. See [OnlyOpenCVRuns].
	ForOpenCV bool

	warnedOfFractions bool
	warnedOfClip      bool
	held              map[heldWeight]*ir.Value
}

// layer is one layer while it is translated.
type layer struct {
	*net.Layer
	*emit.Builder
	net     *Net
	in, out []*ir.Value
	taken   int // of its blobs
	faults  diag.List
}

// abandoned is the panic that ends a layer's function at a fault.
type abandoned struct{}

// Lower checks a layer whose bottoms are all ranked, and appends its nodes. It returns a value for
// each top, or none if their shapes cannot be told.
func (k *Kind) Lower(n *Net, source *net.Layer, bottoms []*ir.Value) (tops []*ir.Value, faults diag.List) {
	l := &layer{Layer: source, Builder: n.Builder, net: n, in: bottoms}
	defer func() {
		if cause := recover(); cause != nil && cause != (abandoned{}) {
			panic(cause)
		}
		faults = l.faults
	}()
	l.need(k.bottoms.holds(len(l.in)), "%s takes %s, not %d", l.Type, k.bottoms.of("bottom"), len(l.in))
	l.need(k.tops.holds(len(l.Tops)), "%s gives %s, not %d", l.Type, k.tops.of("top"), len(l.Tops))
	l.refuse(l.Params, "weight_adapter")
	k.lower(l)
	l.checkBlobCount()
	return l.out, nil
}

// Probe returns the faults of a layer whose bottoms are unknown, so far as they do not depend on those.
func (k *Kind) Probe(n *Net, source *net.Layer) diag.List {
	image := n.Builder.NewValue("unknown")
	image.Type = emit.FloatType(repeated(emit.Unknown(""), 4))
	_, faults := k.Lower(&Net{Net: n.Net, Builder: n.Builder}, source, repeated(image, len(source.Bottoms)))
	return slices.DeleteFunc(faults, func(d diag.Diagnostic) bool { return d.Code != CodeParameter && d.Code != CodeUnsupported })
}

func (l *layer) fail(fault diag.Diagnostic) {
	if fault.Place == (diag.Place{}) {
		fault.Place = l.Place()
	}
	l.faults = append(l.faults, fault)
	panic(abandoned{})
}

// need fails unless the layer as a whole is sound.
func (l *layer) need(sound bool, format string, args ...any) {
	l.check(sound, l.Params, "", format, args...)
}

// check fails unless a field of a block is sound, or with no field the block.
func (l *layer) check(sound bool, p net.Params, field, format string, args ...any) {
	if !sound {
		l.fail(diag.Unrunnablef(CodeParameter, format, args...).At(p.FieldPlace(field)))
	}
}

// fit fails unless the bottoms' shapes suit the layer. The message lists them.
func (l *layer) fit(suits bool, format string, args ...any) {
	if !suits {
		l.misfit("", fmt.Sprintf(format, args...))
	}
}

// misfit is the failure of fit, with a hint.
func (l *layer) misfit(hint, message string) {
	bottoms := make([]string, len(l.in))
	for i, v := range l.in {
		bottoms[i] = fmt.Sprintf("%q is %v", l.Bottoms[i], v.Type.Shape)
	}
	if len(bottoms) > 0 {
		message += " (" + strings.Join(bottoms, ", ") + ")"
	}
	l.fail(diag.Unrunnablef(CodeShape, "%s", message).WithHint(hint))
}

// unsupported faults what Caffe may run but cannot be translated with certainty. The layer goes on,
// since its shapes still serve to check later ones.
func (l *layer) unsupported(hint, format string, args ...any) {
	l.faults = append(l.faults, diag.Unrunnablef(CodeUnsupported, format, args...).At(l.Place()).WithHint(hint))
}

// abandon is unsupported where the shapes are in doubt too.
func (l *layer) abandon(format string, args ...any) {
	l.fail(diag.Unrunnablef(CodeUnsupported, format, args...))
}

// needFixed fails unless a size is known.
func (l *layer) needFixed(size emit.Size, what string) {
	if !size.Known() {
		l.fail(diag.Unrunnablef(CodeFreeSize, "%s must be fixed", what).WithHint("give numbers in the option input_shapes"))
	}
}

// refuse faults each of the fields, which change the result, that is set to anything but false.
func (l *layer) refuse(p net.Params, fields ...string) {
	for _, field := range fields {
		if p.Has(field) && !strings.EqualFold(p.Text(field), "false") {
			l.faults = append(l.faults, diag.Unrunnablef(CodeUnsupported, "%s cannot be translated", field).At(p.FieldPlace(field)))
		}
	}
}

// refuseInPlace is for a layer that, in Caffe, overwrites its bottom before it has read all of it.
func (l *layer) refuseInPlace() {
	if l.Tops[0] == l.Bottoms[0] {
		l.unsupported("if the plain operation is meant, give the top a name of its own",
			"%s cannot work in place: Caffe overwrites %q while reading it", l.Type, l.Bottoms[0])
	}
}

func (l *layer) caveat(hint, format string, args ...any) {
	l.faults = append(l.faults, diag.Warningf(CodeCaveat, format, args...).At(l.Place()).WithHint(hint))
}

// positive returns an integer field that must be above 0.
func (l *layer) positive(p net.Params, field string) int64 {
	n := p.Int(field)
	l.check(n > 0 && n <= math.MaxInt32, p, field, "%s must be given, from 1 to %d", field, math.MaxInt32)
	return n
}

// axis returns an axis of the first bottom, which a field counts from the end if it is negative.
func (l *layer) axis(p net.Params, field string) int {
	axis, rank := int(p.Int(field)), len(l.in[0].Type.Shape)
	l.fit(axis >= -rank && axis < rank, "there is no %s %d", field, axis)
	return (axis + rank) % rank
}

// first returns the first bottom and its shape.
func (l *layer) first() (*ir.Value, []emit.Size) { return l.in[0], l.Shape(l.in[0]) }

// image returns a bottom's four dimensions.
func (l *layer) image(bottom int) (n, c, h, w emit.Size) {
	shape := l.Shape(l.in[bottom])
	l.fit(len(shape) == 4, "%s needs 4 axes in %q", l.Type, l.Bottoms[bottom])
	return shape[0], shape[1], shape[2], shape[3]
}

// same returns what is known of two shapes that must be equal.
func (l *layer) same(a, b []emit.Size, fault string) []emit.Size {
	l.fit(len(a) == len(b), "%s", fault)
	merged := slices.Clone(a)
	for i := range a {
		l.fit(!a[i].Differs(b[i]), "%s", fault)
		if !a[i].Known() && (b[i].Known() || a[i].Name == "") {
			merged[i] = b[i]
		}
	}
	return merged
}

// top gives the next top. It may be a bottom that passes through.
func (l *layer) top(y *ir.Value, shape ...emit.Size) {
	t := emit.FloatType(shape)
	l.fit(!slices.Contains(t.Shape, ir.Fixed(0)), "the top would be empty; if the input's size is a placeholder, set the option input_shapes")
	if !Possible(t.Shape) {
		l.misfit(Limits(), "the top would be too large")
	}
	if y.Type == nil {
		y.Type = t
	}
	l.out = append(l.out, y)
}

// topLikeBottom gives the next top, which has the first bottom's shape.
func (l *layer) topLikeBottom(y *ir.Value) {
	y.Type = l.in[0].Type
	l.out = append(l.out, y)
}

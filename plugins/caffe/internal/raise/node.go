package raise

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/plugins/caffe/internal/floats"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// blob is the result of a layer. Each is written once; finish.go lets layers share them.
type blob struct {
	dims   []int64
	layer  *layer
	name   string // of the value that it holds, if any
	pinned bool   // it is an input or an output, so the name is final
	unfit  bool   // after a refusal upstream, it is nothing that a blob could hold
	uses   int
}

// layer is a layer that may be written, or the placeholder of a node that was refused.
type layer struct {
	name, kind    string
	role          string // in the name of a helper, if its kind does not tell
	bottoms, tops []*blob
	fields        *prototxt.Field // its parameter block, or nil
	weights       []*ir.Tensor
	source        *ir.Node
	fault         *diag.Diagnostic
}

// node is one node while it is translated. Its methods refuse by unwinding to attempt, so that the
// function of an operator reads as its rule.
type node struct {
	*ir.Node
	*raiser
	item      string // for messages
	label     string // for the names of its layers
	principal *layer // takes the label as it is; by default the last layer does
}

type refusal struct{ fault diag.Diagnostic }

func (n *node) attempt(translate func()) (fault *diag.Diagnostic) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case refusal:
			fault = &cause.fault
		default:
			panic(cause)
		}
	}()
	translate()
	return nil
}

// refuse ends the translation of the node. With no hint, the way out is to cut the model.
func (n *node) refuse(hint, format string, args ...any) {
	panic(refusal{diag.Errorf(codeOperator, format, args...).About(n.item).WithHint(cmp.Or(hint, n.cutHint()))})
}

func (n *node) need(condition bool, format string, args ...any) {
	if !condition {
		n.refuse("", format, args...)
	}
}

func (n *node) must(err error) { n.need(err == nil, "%v", err) }

func (n *node) cutHint() string {
	if n.Node == nil {
		return ""
	}
	var names []string
	for _, v := range n.Inputs() {
		if v.Producer() != nil && n.known.Of(v).Type != nil && n.known.Of(v).Type.Elem == ir.Float32 {
			names = append(names, fmt.Sprintf("%q", v.Name()))
		}
	}
	if names == nil {
		return fmt.Sprintf("start the model after it with --stage 'extract: {inputs: [%q]}'", n.Output(0).Name())
	}
	return fmt.Sprintf("end the model before it with --stage 'extract: {outputs: [%s]}'", strings.Join(slices.Compact(names), ", "))
}

// checkShapes refuses a node whose results no blob can hold.
func (n *node) checkShapes() {
	if slices.ContainsFunc(n.Inputs(), func(v *ir.Value) bool { return n.blobs[v] != nil && n.blobs[v].unfit }) {
		panic(refusal{}) // the cause has been reported
	}
	for i, v := range n.Outputs() {
		if i > 0 && !v.IsUsed() {
			continue
		}
		t := n.known.Of(v).Type
		dims, fixed := t.Dims()
		n.need(fixed, "the shape of its result is known only when the model runs")
		n.need(t.Elem == ir.Float32, "its result is %v, and Caffe computes only in float32", t.Elem)
		n.need(fitsBlob(dims), "its result is %v, and "+blobLimits, t, net.MaxAxes, maxCount)
	}
}

func (n *node) opset() int64 { return n.model.Opsets.Version("") }

// facts is what sdk/ops needs to resolve the node's arguments.
func (n *node) facts() (*ir.Node, ir.Opsets, []ops.Info) {
	return n.Node, n.model.Opsets, n.known.Inputs(n.Node)
}

// in returns an input as a blob.
func (n *node) in(i int) *blob { return n.blobOf(n.Input(i)) }

func (n *node) blobOf(v *ir.Value) *blob {
	if b := n.blobs[v]; b != nil {
		return b
	}
	t := n.constantOf(v)
	return n.learn(n.add("Parameter", t.Dims, param("parameter", shape(t.Dims...))), t)
}

// isConstant reports whether an input is present and constant.
func (n *node) isConstant(i int) bool { return n.Input(i) != nil && n.Input(i).Const != nil }

// constant returns an input that has to be constant, as float32.
func (n *node) constant(i int) *ir.Tensor { return n.constantOf(n.Input(i)) }

func (n *node) constantOf(v *ir.Value) *ir.Tensor {
	n.need(v != nil && v.Const != nil, "Caffe needs its input %q to be a constant", v.Name())
	t, err := floats.Stored(n.store, v.Const)
	n.must(err)
	return t
}

// read returns a constant's elements, which the caller must not change.
func (n *node) read(t *ir.Tensor) []float32 {
	values, err := floats.Read(n.store, t)
	n.must(err)
	return values
}

// scalar returns an optional input that has to be one constant number.
func (n *node) scalar(i int, absent float32) float32 {
	if n.Input(i) == nil {
		return absent
	}
	values, ok := n.known.Of(n.Input(i)).Floats()
	n.need(ok && len(values) == 1, "Caffe needs its input %q to be one constant number", n.Input(i).Name())
	return float32(values[0])
}

// outDims returns the shape of the first output.
func (n *node) outDims() []int64 {
	dims, _ := n.known.Of(n.Output(0)).Type.Dims()
	return dims
}

// axis returns an attribute that names an axis of the first input, counted from the front.
func (n *node) axis(absent int64) int {
	axis := int(n.Int("axis", absent))
	if axis < 0 {
		axis += len(n.known.Of(n.Input(0)).Type.Shape)
	}
	return axis
}

// give makes a blob the first output, in that output's shape.
func (n *node) give(b *blob) { n.giveAs(n.Output(0), n.reshape(b, n.outDims()...)) }

func (n *node) giveAs(v *ir.Value, b *blob) {
	if n.blobs[v] = b; b.name == "" {
		b.name = v.Name()
	}
}

// add adds a layer with one top.
func (n *node) add(kind string, dims []int64, fields *prototxt.Field, bottoms ...*blob) *blob {
	return n.addMany(kind, [][]int64{dims}, fields, bottoms...)[0]
}

func (n *node) addMany(kind string, dims [][]int64, fields *prototxt.Field, bottoms ...*blob) []*blob {
	if !n.can(kind) {
		n.refuse(strings.TrimSuffix("allow "+kind+" again, or "+n.cutHint(), ", or "), "it needs the layer %s, which deny_layers forbids", kind)
	}
	l := &layer{kind: kind, bottoms: bottoms, fields: fields, source: n.Node}
	for _, top := range dims {
		n.need(fitsBlob(top), "it needs the shape %v, and "+blobLimits, top, net.MaxAxes, maxCount)
		l.tops = append(l.tops, &blob{dims: top, layer: l})
	}
	n.layers = append(n.layers, l)
	return l.tops
}

// elementwise adds a layer whose top has the shape of its first bottom.
func (n *node) elementwise(kind string, fields *prototxt.Field, bottoms ...*blob) *blob {
	return n.add(kind, bottoms[0].dims, fields, bottoms...)
}

// learn gives a blob's layer its weights, less those that are nil.
func (n *node) learn(b *blob, weights ...*ir.Tensor) *blob {
	b.layer.weights = slices.DeleteFunc(weights, func(t *ir.Tensor) bool { return t == nil })
	return b
}

// lead marks a blob's layer as the one that the node stands for, among others that help.
func (n *node) lead(b *blob) *blob {
	n.principal = b.layer
	return b
}

func (n *node) nameLayers(layers []*layer) {
	for i, l := range layers {
		if l.name = n.label; l != n.principal && (n.principal != nil || i < len(layers)-1) {
			l.name += "/" + cmp.Or(l.role, strings.ToLower(l.kind))
		}
	}
}

// sole returns the node of one of some operators that computes a value for no other reader, or nil.
func sole(v *ir.Value, operators ...string) *ir.Node {
	if v.Producer().Is(operators...) && len(v.Uses()) == 1 && !v.IsOutput() {
		return v.Producer()
	}
	return nil
}

func product(dims []int64) int64 { return ir.Count(dims) }

// with returns dims with one of them changed.
func with(dims []int64, axis int, size int64) []int64 {
	dims = slices.Clone(dims)
	dims[axis] = size
	return dims
}

func repeated[T any](value T, count int) []T { return slices.Repeat([]T{value}, count) }

func filled(value float32, dims ...int64) *ir.Tensor {
	return ir.NewTensor(dims, repeated(value, int(product(dims))))
}

func all[T comparable](values []T, value T) bool {
	return !slices.ContainsFunc(values, func(v T) bool { return v != value })
}

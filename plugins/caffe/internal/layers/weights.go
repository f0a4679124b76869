package layers

import (
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/plugins/caffe/internal/floats"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// CodeNoWeights is the fault of a layer for which there are no weights at all.
const CodeNoWeights = "caffe.missing-weights"

// blob is one of a layer's weights, with the shape that the layer gives it.
type blob struct {
	name   string
	source *ir.Tensor // nil if it is missing or does not fit, which is reported, or only shapes are checked
	shape  []emit.Size
	dims   []int64 // of the source
}

type heldWeight struct {
	source *ir.Tensor
	dims   string
}

// blob takes the layer's next weights, which must have a shape. They decide the sizes that are free.
func (l *layer) blob(shape ...emit.Size) blob {
	index := l.taken
	l.taken++
	w := blob{name: fmt.Sprintf("%s/%d", l.Scope, index), shape: shape}
	if index >= len(l.Blobs) {
		return w
	}
	found := l.Blobs[index]
	dims, fits := fitDims(found.Dims, shape, l.Flavour())
	if err := found.Check(); err != nil {
		l.weightFault("blob %d %v", index, err)
	} else if !fits {
		l.weightFault("blob %d of its weights is %v, but the layer needs %v", index, found.Dims, emit.FloatType(shape).Shape)
	} else if w.dims = dims; l.net.Store != nil {
		w.source = found.Tensor
	}
	return w
}

// fitDims holds a blob's dimensions against a shape. Old files pad them with ones in front, forks
// store a vector as [1, C, 1, 1], and MyCaffe ignores ones anywhere.
func fitDims(dims []int64, shape []emit.Size, flavour net.Flavour) ([]int64, bool) {
	isOne := func(d int64) bool { return d == 1 }
	if len(dims) != len(shape) && (len(shape) <= 1 || flavour == net.MyCaffe) {
		rest := slices.DeleteFunc(slices.Clone(dims), isOne)
		dims = nil
		for _, size := range shape {
			if len(rest) == 0 || size.Is(1) {
				dims = append(dims, 1)
			} else {
				dims, rest = append(dims, rest[0]), rest[1:]
			}
		}
		dims = append(dims, rest...)
	}
	for len(dims) > len(shape) && dims[0] == 1 {
		dims = dims[1:]
	}
	return dims, slices.EqualFunc(dims, shape, func(d int64, size emit.Size) bool { return d > 0 && !size.Differs(emit.Fixed(d)) })
}

func (l *layer) weightFault(format string, args ...any) {
	l.faults = append(l.faults, diag.Unrunnablef(CodeWeights, format, args...).At(l.Place()).
		WithHint("check that the weights belong to this net, and that the input has the shape it was trained with"))
}

func (l *layer) checkBlobCount() {
	switch {
	case len(l.Blobs) == 0 && l.taken > 0:
		l.faults = append(l.faults, l.net.MissingWeights(l.Layer))
	case len(l.Blobs) != l.taken:
		l.weightFault("the weights hold %d blobs for it, but it takes %d", len(l.Blobs), l.taken)
	}
}

// MissingWeights returns the fault of a layer that needs weights and has none.
func (n *Net) MissingWeights(l *net.Layer) diag.Diagnostic {
	const maxSuggestions = 1000 // each layer is held against each name
	var spare []string
	for _, other := range n.Spare[:min(len(n.Spare), maxSuggestions)] {
		spare = append(spare, other.Name)
	}
	return diag.Unrunnablef(CodeNoWeights, "the weights have nothing for it").At(l.Place()).WithHint(diag.Suggest(l.Name, spare))
}

// weight takes the layer's next weights as a constant.
func (l *layer) weight(shape ...emit.Size) *ir.Value { return l.hold(l.blob(shape...), 0) }

// hold returns weights as a constant, with axes of size 1 added at the end for broadcasting. Their
// bytes are not read unless they need converting. Layers that share weights share the constant.
func (l *layer) hold(w blob, trailingAxes int) *ir.Value {
	ones := repeated[int64](1, trailingAxes)
	if w.source == nil { // an input stands in, so that the graph can still be checked
		v := l.Graph.NewValue(w.name)
		v.Type = emit.FloatType(slices.Concat(w.shape, emit.Sizes(ones...)))
		l.Graph.AddInput(v)
		return v
	}
	dims := slices.Concat(w.dims, ones)
	key := heldWeight{w.source, fmt.Sprint(dims)}
	if l.net.held == nil {
		l.net.held = map[heldWeight]*ir.Value{}
	}
	if l.net.held[key] == nil {
		t, err := floats.Stored(l.net.Store, w.source)
		l.readable(err)
		l.net.held[key] = l.Constant(w.name, t.Reshaped(dims...))
	}
	return l.net.held[key]
}

// read returns the values of small weights, which the caller must not change, or nil.
func (l *layer) read(w blob) []float32 {
	if w.source == nil {
		return nil
	}
	values, err := floats.Read(l.net.Store, w.source)
	l.readable(err)
	return values
}

func (l *layer) readable(err error) {
	if err != nil {
		l.fail(diag.Errorf(CodeWeights, "reading its weights: %v", err))
	}
}

package raise

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/ir"
)

// output is a blob that has to end up under a name.
type output struct {
	name string
	*blob
}

// atEnd runs a translation that belongs to no node. If it is refused, a placeholder stands for it.
func (r *raiser) atEnd(item, label string, translate func(*node) *blob) (b *blob) {
	n, first := &node{raiser: r, item: item, label: label}, len(r.layers)
	if fault := n.attempt(func() { b = translate(n) }); fault != nil {
		b = &blob{layer: &layer{fault: fault}}
		r.layers = append(r.layers, b.layer)
	}
	n.nameLayers(r.layers[first:])
	return b
}

func (r *raiser) addOutputs() []output {
	var outputs []output
	seen := map[*ir.Value]bool{}
	for _, v := range r.model.Graph.Outputs() {
		if !seen[v] {
			b := r.atEnd(fmt.Sprintf("output %q", v.Name()), v.Name(), func(n *node) *blob { return n.blobOf(v) })
			outputs, seen[v] = append(outputs, output{v.Name(), b}), true
		}
	}
	return outputs
}

// dropDead removes the layers that no output needs, and counts the uses of each blob.
func (r *raiser) dropDead(outputs []output) {
	live := map[*layer]bool{}
	for _, o := range outputs {
		live[o.layer] = true
		o.uses++
	}
	for _, l := range slices.Backward(r.layers) {
		if !live[l] {
			continue
		}
		for _, b := range l.bottoms {
			live[b.layer] = true
			b.uses++
		}
	}
	r.layers = slices.DeleteFunc(r.layers, func(l *layer) bool { return !live[l] && l.kind != "Input" })
}

// separate makes the outputs, and no others, the blobs that no layer reads: that is how Caffe tells them.
func (r *raiser) separate(outputs []output) {
	var unused []*blob
	for _, l := range r.layers {
		unused = append(unused, slices.DeleteFunc(slices.Clone(l.tops), func(b *blob) bool { return b.uses > 0 })...)
	}
	for _, o := range outputs {
		b := o.blob
		if shared := b.pinned && b.name != o.name || !b.pinned && b.uses > 1; shared && b.layer.kind != "" {
			b = r.atEnd(fmt.Sprintf("output %q", o.name), o.name, func(n *node) *blob { return n.duplicate(o.blob) })
		}
		b.name, b.pinned = o.name, true
	}
	if unused != nil {
		r.atEnd(fmt.Sprintf("the unused part of %q", cmp.Or(unused[0].name, unused[0].layer.name)), "silence", func(n *node) *blob {
			n.addMany("Silence", nil, nil, unused...)
			return nil
		})
	}
}

// duplicate returns another blob with the same values.
func (n *node) duplicate(x *blob) *blob {
	if n.can("Split") {
		return n.elementwise("Split", nil, x)
	}
	return n.elementwise("Power", nil, x)
}

var (
	inPlaceKinds = []string{"ReLU", "ReLU6", "PReLU", "ELU", "Sigmoid", "TanH", "Clip", "Power", "BatchNorm", "Scale", "Bias"}
	// viewKinds give a top that shares its memory with their bottom or their weights.
	viewKinds = []string{"Reshape", "Flatten", "Split", "Parameter"}
)

func (l *layer) inPlace() bool {
	if len(l.bottoms) != 1 || !slices.Contains(inPlaceKinds, l.kind) {
		return false
	}
	x := l.bottoms[0]
	return x.uses == 1 && !x.pinned && !slices.Contains(viewKinds, x.layer.kind)
}

// names hands out each name once.
type names map[string]int

func (s names) fresh(hint string) string {
	name := hint
	for s[name] > 0 {
		s[hint]++
		name = hint + "_" + strconv.Itoa(s[hint])
	}
	s[name] = 1
	return name
}

// nameBlobs gives each run of in-place layers the name of its last value. A blob that holds no
// value of the model gets a name that none of them has.
func (r *raiser) nameBlobs() {
	taken := names{}
	for v := range r.model.Graph.Values() {
		taken[v.Name()] = 1
	}
	pinned := map[string]bool{}
	for _, v := range r.model.Graph.Outputs() {
		pinned[v.Name()] = true
	}
	next := map[*blob]*blob{}
	for _, l := range r.layers {
		if l.inPlace() {
			next[l.bottoms[0]] = l.tops[0]
		}
	}
	for _, l := range r.layers {
		for _, b := range l.tops {
			if next[b] == nil && !b.pinned && (b.name == "" || pinned[b.name]) {
				b.name = taken.fresh(cmp.Or(b.name, l.name))
			}
		}
	}
	for _, l := range slices.Backward(r.layers) {
		if l.inPlace() {
			l.bottoms[0].name = l.tops[0].name
		}
	}
}

// separateLayerNames makes the layers' names unique. OpenCV calls a Convolution by its top, so no
// other layer may have that name.
func (r *raiser) separateLayerNames() {
	convolved := map[string]*layer{}
	for _, l := range r.layers {
		if l.kind == "Convolution" {
			convolved[l.tops[0].name] = l
		}
	}
	taken := names{}
	for _, l := range r.layers {
		for l.name = taken.fresh(l.name); convolved[l.name] != nil && convolved[l.name] != l; {
			l.name = taken.fresh(l.name + "/" + strings.ToLower(l.kind))
		}
	}
}

func (r *raiser) finish() *net.Net {
	r.nameBlobs()
	r.separateLayerNames()
	tree := prototxt.NewBlock("", unless(r.model.Graph.Name == "", prototxt.NewString("name", r.model.Graph.Name)))
	var written []*layer
	for _, l := range r.layers {
		if l.kind == "Input" && !r.can("Input") {
			tree.Add(prototxt.NewString("input", l.tops[0].name), prototxt.NewBlock("input_shape", list("dim", l.tops[0].dims...)...))
			continue
		}
		block := prototxt.NewBlock("layer", prototxt.NewString("name", l.name), prototxt.NewString("type", l.kind))
		for _, b := range l.bottoms {
			block.Add(prototxt.NewString("bottom", b.name))
		}
		for _, b := range l.tops {
			block.Add(prototxt.NewString("top", b.name))
		}
		tree.Add(block.Add(l.fields))
		written = append(written, l)
	}
	n := net.New(tree, net.BVLC)
	n.HasWeights = true
	for i, l := range written {
		for _, t := range l.weights {
			n.Layers[i].Blobs = append(n.Layers[i].Blobs, net.Blob{Tensor: t})
		}
	}
	return n
}

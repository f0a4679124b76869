package caffe

import (
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// attachWeights gives each layer the blobs that are stored under its name. The rest are spare.
func attachWeights(n, source *net.Net) (remarks diag.List) {
	n.HasWeights, n.Trailer = true, source.Trailer
	stored := slices.DeleteFunc(slices.Concat(source.Layers, source.Spare), func(l *net.Layer) bool { return len(l.Blobs) == 0 })
	givers, takers := byName(stored), byName(n.Layers)
	used := map[*net.Layer]bool{}
	for _, l := range stored {
		if from := givers[l.Name]; from[0] == l {
			remarks = append(remarks, handOver(from, takers[l.Name], used)...)
		}
		if !used[l] {
			n.Spare = append(n.Spare, spareLayer(l))
		}
	}
	return remarks
}

func byName(layers []*net.Layer) map[string][]*net.Layer {
	named := make(map[string][]*net.Layer, len(layers))
	for _, l := range layers {
		named[l.Name] = append(named[l.Name], l)
	}
	return named
}

// handOver moves blobs between layers that all have one name.
func handOver(from, to []*net.Layer, used map[*net.Layer]bool) diag.List {
	if learners := slices.DeleteFunc(slices.Clone(to), func(l *net.Layer) bool { return !l.Learns() }); len(learners) > 0 {
		to = learners
	}
	if len(from) == len(to) && len(to) > 1 {
		for i, l := range to {
			l.Blobs, used[from[i]] = from[i].Blobs, true
		}
		return diag.List{diag.Warningf("caffe.same-name", "%d layers have this name, and take the weights stored under it in order", len(to)).
			At(to[1].Place()).WithHint("Caffe itself loads only the first of them; give each its own name")}
	}
	// As in Caffe, the last blobs go to the first layer. Which is the first depends on the phase.
	last := from[len(from)-1]
	for i, l := range to {
		if i == 0 || hasRules(l) || hasRules(to[0]) {
			l.Blobs, used[last] = last.Blobs, true
		}
	}
	return nil
}

func hasRules(l *net.Layer) bool { return l.Has("include") || l.Has("exclude") }

func spareLayer(l *net.Layer) *net.Layer {
	tree := prototxt.NewBlock("layer", l.Tree.Get("name"), l.Tree.Get("type"))
	spare := net.NewLayer(tree, net.BVLC)
	spare.Blobs = l.Blobs
	return spare
}

// takeInlineBlobs reads the weights that a prototxt gives in its own text. They stay in the text too.
func takeInlineBlobs(n *net.Net) error {
	var faults diag.List
	for _, l := range n.Layers {
		for _, p := range l.Blocks("blobs") {
			blob := inlineBlob(p)
			if err := blob.Check(); err != nil {
				faults = append(faults, diag.Errorf("caffe.bad-blob", "the blob %v", err).At(p.Place()))
			}
			l.Blobs, n.HasWeights = append(l.Blobs, blob), true
		}
	}
	return faults.Err()
}

func inlineBlob(p net.Params) net.Blob {
	values := p.Floats("double_data")
	if values == nil {
		values = p.Floats("data")
	}
	blob := net.Blob{Tensor: ir.NewTensor(p.Block("shape").Ints("dim"), values)}
	if blob.Legacy = slices.ContainsFunc([]string{"num", "channels", "height", "width"}, p.Has); blob.Legacy {
		blob.Dims = []int64{p.Int("num"), p.Int("channels"), p.Int("height"), p.Int("width")}
	}
	return blob
}

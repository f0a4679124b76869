package lower

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
)

// pick sorts the layers into those that the options' phase, stage and level include, and the rest.
func pick(n *net.Net, o Options) (included, excluded []*net.Layer) {
	stages := append(n.Block("state").Texts("stage"), o.Stage...)
	met := func(rule net.Params) bool {
		phase := rule.Text("phase")
		return (!rule.Has("phase") || phase == o.Phase || phase == "ALL") &&
			(!rule.Has("min_level") || o.Level >= rule.Int("min_level")) &&
			(!rule.Has("max_level") || o.Level <= rule.Int("max_level")) &&
			!slices.ContainsFunc(rule.Texts("stage"), func(stage string) bool { return !slices.Contains(stages, stage) }) &&
			!slices.ContainsFunc(rule.Texts("not_stage"), func(stage string) bool { return slices.Contains(stages, stage) })
	}
	for _, l := range n.Layers {
		if (!l.Has("include") || slices.ContainsFunc(l.Blocks("include"), met)) && !slices.ContainsFunc(l.Blocks("exclude"), met) {
			included = append(included, l)
		} else {
			excluded = append(excluded, l)
		}
	}
	return included, excluded
}

// rules quotes what includes and excludes a layer.
func rules(l *net.Layer) string {
	var rules []string
	for _, f := range l.Tree.Fields {
		if f.Name == "include" || f.Name == "exclude" {
			rules = append(rules, fmt.Sprintf("%s %s", f.Name, f.Inline()))
		}
	}
	return strings.Join(rules, " ")
}

// shareWeights gives the layers that name a param alike the same blob. Caffe loads each layer's copy
// into the one that they share, so the last wins.
func shareWeights(included []*net.Layer) {
	shared := map[string]net.Blob{}
	for _, l := range included {
		for i, spec := range l.Blocks("param") {
			if name := spec.Text("name"); name != "" && i < len(l.Blobs) {
				shared[name] = l.Blobs[i]
			}
		}
	}
	if len(shared) == 0 {
		return
	}
	for _, l := range included {
		for i, spec := range l.Blocks("param") {
			switch blob, ok := shared[spec.Text("name")]; {
			case !ok || i > len(l.Blobs):
			case i == len(l.Blobs):
				l.Blobs = append(l.Blobs, blob)
			case slices.Equal(blob.Dims, l.Blobs[i].Dims):
				l.Blobs[i] = blob
			case blob.Count() == l.Blobs[i].Count(): // share_mode: PERMISSIVE
				l.Blobs[i].Tensor = blob.Reshaped(l.Blobs[i].Dims...)
			}
		}
	}
}

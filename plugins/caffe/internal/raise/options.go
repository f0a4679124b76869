package raise

import (
	"maps"
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/option"
)

// Options are the options of Raise.
type Options struct {
	Layers     option.List[Extension] `json:"layers" doc:"From ONNX: layers beyond BVLC Caffe 1.0 that may be written."`
	DenyLayers option.List[string]    `json:"deny_layers" doc:"From ONNX: stock layers that may not be written."`
}

// Extension is a layer, or a field of Pooling, that BVLC Caffe 1.0 lacks.
type Extension string

// extensions say what each is written for, and with which fields.
var extensions = map[Extension]struct{ use, fields string }{
	"Permute":        {"any Transpose", "`permute_param { order }`, once for each axis"},
	"Upsample":       {"nearest Resize by one whole factor", "`upsample_param { scale }`, as in the YOLO forks"},
	"Interp":         {"linear Resize with `align_corners`", "`interp_param { height width }`"},
	"ShuffleChannel": {"channel shuffle", "`shuffle_channel_param { group }`"},
	"ReLU6":          {"Clip from 0 to 6", "none"},
	"Clip":           {"Clip with both bounds", "`clip_param { min max }`"},
	"Swish":          {"`x * Sigmoid(x)`", "`swish_param { beta }`, unless it is 1"},
	"Mish":           {"Mish", "none"},
	"round_mode":     {"pooling that rounds down", "`pooling_param { round_mode: FLOOR }`"},
	"ceil_mode":      {"pooling that rounds down", "`pooling_param { ceil_mode: false }`"},
}

// Schema implements [option.Declarer].
func (Extension) Schema() *option.Schema {
	schema := &option.Schema{Type: "string"}
	for _, name := range slices.Sorted(maps.Keys(extensions)) {
		schema.Enum = append(schema.Enum, string(name))
	}
	return schema
}

// palette says which layers may be written.
type palette struct {
	allowed []Extension
	denied  []string
}

func (o Options) palette() (palette, diag.List) {
	var faults diag.List
	for _, name := range o.DenyLayers {
		if _, extension := extensions[Extension(name)]; !extension && !net.IsShared(name) {
			faults = append(faults, diag.Errorf("caffe.option", "deny_layers names %q, which is not a Caffe layer", name).
				WithHint(diag.Suggest(name, net.SharedTypes())))
		}
	}
	return palette{o.Layers, o.DenyLayers}, faults
}

// can reports whether all of some layers may be written.
func (p palette) can(kinds ...string) bool {
	return !slices.ContainsFunc(kinds, func(kind string) bool {
		_, extension := extensions[Extension(kind)]
		return slices.Contains(p.denied, kind) || extension && !slices.Contains(p.allowed, Extension(kind))
	})
}

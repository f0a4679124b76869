package upgrade

import (
	"slices"

	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/plugins/caffe/internal/schema"
	"github.com/pipeline/pipeline/sdk/diag"
)

// nameV1Type turns the enum type into a string. A fork's own word or number stays as it is spelt.
func nameV1Type(layer *prototxt.Field) diag.List {
	f := layer.Get("type")
	if f == nil || f.Kind == prototxt.Block {
		return nil
	}
	if f.Kind == prototxt.String {
		return diag.List{diag.Errorf(codeUpgrade, "a block named layers takes its type as an enum, such as CONVOLUTION, not as a string").
			At(placeOf(f, layer)).WithHint("name the block layer, if the net is of the current generation")}
	}
	f.Kind = prototxt.String
	if value := schema.Of("V1LayerParameter.LayerType").Value(f.Text); value != nil {
		f.Text = net.BVLCSpelling(value.Name)
	}
	return nil
}

// paramFields maps V1's parallel lists to the fields of a ParamSpec.
var paramFields = map[string]string{"param": "name", "blob_share_mode": "share_mode", "blobs_lr": "lr_mult", "weight_decay": "decay_mult"}

// gatherParams makes one param block of the first items of the lists, one of the second, and so on.
func gatherParams(layer *prototxt.Field) {
	var params, kept []*prototxt.Field
	seen, first := map[string]int{}, 0
	for _, f := range layer.Fields {
		name, listed := paramFields[f.Name]
		if !listed || f.Kind == prototxt.Block {
			kept = append(kept, f)
			continue
		}
		if params == nil {
			first = len(kept)
		}
		if seen[name] == len(params) {
			params = append(params, &prototxt.Field{Name: "param", Kind: prototxt.Block, Pos: f.Pos})
		}
		f.Name = name
		params[seen[name]].Add(f)
		seen[name]++
	}
	layer.Fields = slices.Insert(kept, first, params...)
}

var sourceBlocks = map[string]string{"Data": "data_param", "ImageData": "image_data_param", "WindowData": "window_data_param"}

// gatherTransform moves a data layer's preprocessing to transform_param.
func gatherTransform(layer *prototxt.Field) {
	source := layer.Get(sourceBlocks[layer.Value("type")])
	for _, name := range []string{"scale", "mean_file", "crop_size", "mirror"} {
		if moved := source.Take(name); moved != nil {
			transform := layer.Ensure("transform_param")
			transform.Delete(name)
			transform.Add(moved...)
		}
	}
}

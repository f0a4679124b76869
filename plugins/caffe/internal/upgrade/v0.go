package upgrade

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/plugins/caffe/internal/schema"
	"github.com/pipeline/pipeline/sdk/diag"
)

// v0Layer says what became of a V0 type: its name, if that is more than respelt, and the block that
// takes some of its fields.
type v0Layer struct{ name, block, fields string }

var v0Layers = map[string]v0Layer{
	"conv":          {"Convolution", "convolution_param", "num_output biasterm weight_filler bias_filler pad kernelsize group stride"},
	"innerproduct":  {"", "inner_product_param", "num_output biasterm weight_filler bias_filler"},
	"pool":          {"Pooling", "pooling_param", "pad kernelsize stride pool"},
	"dropout":       {"", "dropout_param", "dropout_ratio"},
	"lrn":           {"", "lrn_param", "local_size alpha beta k"},
	"concat":        {"", "concat_param", "concat_dim"},
	"data":          {"", "data_param", "source batchsize rand_skip"},
	"hdf5_data":     {"", "hdf5_data_param", "source batchsize"},
	"images":        {"ImageData", "image_data_param", "source batchsize rand_skip shuffle_images new_height new_width"},
	"infogain_loss": {"", "infogain_loss_param", "source"},
	"window_data": {
		"", "window_data_param", "source batchsize det_fg_threshold det_bg_threshold det_fg_fraction det_context_pad det_crop_mode",
	},
}

var v0Renames = map[string]string{
	"biasterm": "bias_term", "kernelsize": "kernel_size", "batchsize": "batch_size", "meanfile": "mean_file",
	"cropsize": "crop_size", "shuffle_images": "shuffle",
}

func listed(list, word string) bool { return slices.Contains(strings.Fields(list), word) }

// fromV0 spreads the fields of a layer's inner V0 block over the layer.
func fromV0(layer, v0 *prototxt.Field) (faults diag.List) {
	oldType := v0.Value("type")
	became := v0Layers[oldType]
	var front []*prototxt.Field
	for _, f := range v0.Fields {
		newName := cmp.Or(v0Renames[f.Name], strings.TrimPrefix(f.Name, "det_"))
		switch {
		case f.Name == "name" || f.Name == "type":
			front = append(front, f)
		case listed(became.fields, f.Name):
			f.Name = newName
			layer.Ensure(became.block).Add(f)
		case listed("scale meanfile cropsize mirror", f.Name):
			f.Name = newName
			layer.Ensure("transform_param").Add(f)
		case listed("blobs blobs_lr weight_decay hdf5_output_param", f.Name) || schema.Of("V0LayerParameter").Field(f.Name) == nil:
			layer.Add(f)
		default:
			faults = append(faults, diag.Warningf(codeUpgrade, "a %s layer has no use for %s, so it becomes a comment", oldType, f.Name).
				At(placeOf(f, layer)))
			layer.Last = append(append(layer.Last, f.Comments()...), "# "+f.Name+": "+f.Inline())
		}
	}
	if f := v0.Get("type"); f != nil {
		f.Text = cmp.Or(became.name, net.BVLCSpelling(oldType))
	}
	v0.Fields = nil
	layer.Delete("layer")
	layer.Fields = append(front, layer.Fields...)
	return faults
}

// foldPadding makes each V0 padding layer the pad of the convolutions and poolings that read it.
func foldPadding(tree *prototxt.Field) (faults diag.List) {
	isPadding := func(f *prototxt.Field) bool { return f.Name == "layers" && f.Get("layer").Value("type") == "padding" }
	writers := map[string]*prototxt.Field{}
	for layer := range tree.All("layers") {
		for bottom := range layer.All("bottom") {
			padding := writers[bottom.Text]
			if padding == nil || !isPadding(padding) {
				continue
			}
			if !listed("conv pool", layer.Get("layer").Value("type")) || !single(layer, "bottom") || !single(padding, "bottom") {
				faults = append(faults, diag.Errorf(codeUpgrade, "a padding layer takes one bottom and feeds only conv or pool layers of one bottom").
					At(placeOf(bottom, layer)))
				continue
			}
			layer.Get("layer").Set(prototxt.NewWord("pad", cmp.Or(padding.Get("layer").Value("pad"), "0")))
			bottom.Text = padding.Value("bottom")
		}
		for top := range layer.All("top") {
			writers[top.Text] = layer
		}
	}
	tree.DeleteFunc(isPadding)
	return faults
}

func single(block *prototxt.Field, name string) bool {
	return len(slices.Collect(block.All(name))) == 1
}

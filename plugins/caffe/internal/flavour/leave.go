package flavour

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/plugins/caffe/internal/floats"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/plugins/caffe/internal/schema"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// leaveRules rewrite the layers that a flavour reads otherwise than BVLC.
var leaveRules = map[net.Flavour]map[string]func(*converter, *net.Layer){
	net.NVCaffe: {"BatchNorm": leaveBatchNorm},
	net.MyCaffe: {
		"BatchNorm": leaveBatchNorm,
		"LRN":       stateLRNDefaults,
		"Pooling":   leavePooling,
		"LSTM":      leaveRecurrent,
		"RNN":       leaveRecurrent,
		"SPP":       func(_ *converter, l *net.Layer) { rename(l.Tree.Get("spp_param"), "method", "pool") },
		"Normalization2": func(_ *converter, l *net.Layer) {
			setType(l, "Normalize")
			rename(l.Tree, "normalization2_param", "norm_param")
		},
	},
}

// incidentalFields choose an implementation or steer training, and never change what a net computes.
const incidentalFields = `engine seed active option esp color_order enable_cuda_impl algorithm_train group_start freeze_learning use_halfsize
	connect_loss_event max_bottom_count enable_memory_stats bias_grad_scale output_contains_predictions backward_compute_type
	cudnn_workspace_limit cudnn_worspace_allow_on_groups cudnn_enable_tensor_cores cudnn_math_override conv_algos_override
	cudnn_convolution_algo_seeker forward_type backward_type forward_math backward_math default_forward_type
	default_backward_type default_forward_math default_backward_math default_conv_algos_override default_cudnn_math_override
	global_grad_scale global_grad_scale_adaptive reduce_buckets eltwise_mem_sharing`

// neutralValues are the values at which a field that BVLC lacks does nothing.
var neutralValues = map[string][]string{
	"algorithm": {"DEFAULT", "FAST", "ACCURATE"}, "operation": {"MAX"}, "dilation": {"1"}, "enable_noise": {"FALSE"},
}

// leave rewrites a MyCaffe or NVCaffe net for BVLC.
func (c *converter) leave(n *net.Net) {
	if n.Solver && n.Flavour() == net.MyCaffe {
		c.refuse(n.Place(), "leave out the encode option dialect", "a solver is not rewritten for another dialect, whose defaults differ")
		return
	}
	respell(n, func(_ *schema.Field, word string) string { return word })
	for _, l := range slices.Concat(n.Layers, n.Spare) {
		for i := range l.Blobs {
			c.fail(l, unpack(&l.Blobs[i], c.store))
		}
		if l.Has("type") {
			setType(l, l.Type)
		}
		if rule := leaveRules[n.Flavour()][l.Type]; rule != nil {
			rule(c, l)
		}
		if n.Flavour() == net.MyCaffe && !net.IsShared(l.Type) && l.Type != "" {
			c.refuse(l.Place(), "leave out the encode option dialect", "%s has no %s layer", titles[c.target], l.Type)
		}
	}
	c.dropOwnFields(n.Params)
	for _, l := range n.Layers {
		for block := range l.Walk() {
			c.dropOwnFields(block)
		}
	}
}

func unpack(blob *net.Blob, store *ir.Store) (err error) {
	blob.Packed = false
	for _, t := range []**ir.Tensor{&blob.Tensor, &blob.Diff} {
		if *t != nil && (*t).Elem == ir.Float16 && err == nil {
			var wide *ir.Tensor
			if wide, err = floats.Stored(store, *t); err == nil {
				*t = wide
			}
		}
	}
	return err
}

// dropOwnFields removes a block's fields that BVLC lacks, and refuses those that matter.
func (c *converter) dropOwnFields(block net.Params) {
	foreign := func(f *schema.Field) bool { return f != nil && f.Origin&net.BVLC.Knows() == 0 }
	block.Tree.DeleteFunc(func(f *prototxt.Field) bool {
		declared := block.Schema.Field(f.Name)
		switch {
		case foreign(declared) && slices.Contains(neutralValues[f.Name], strings.ToUpper(f.Text)):
			return true
		case foreign(declared) && slices.Contains(strings.Fields(incidentalFields), f.Name):
			c.faults = append(c.faults, diag.Infof(codeConvert, "left out %s, which does not change the result", describe(f)).At(block.PlaceOf(f)))
			return true
		case foreign(declared), declared != nil && declared.Kind == schema.Enum && foreign(declared.Type.Field(f.Text)):
			c.refuse(block.PlaceOf(f), "remove it, or convert to ONNX and from there to Caffe",
				"%s is %s's own", describe(f), titles[block.Flavour()])
		}
		return false
	})
}

func leavePooling(_ *converter, l *net.Layer) {
	p := l.Block("pooling_param")
	down := p.Text("reshape_algorithm") == "ONNX"
	for _, name := range []string{"reshape_algorithm", "round_mode", "ceil_mode"} {
		p.Tree.Delete(name)
	}
	if down {
		p.Tree.Add(prototxt.NewWord("round_mode", "FLOOR"))
	}
}

func leaveRecurrent(c *converter, l *net.Layer) {
	if p := l.Block("recurrent_param"); p.Text("engine") == "CUDNN" {
		c.refuse(p.FieldPlace("engine"), "leave out the encode option dialect", "MyCaffe's cuDNN recurrent layers store their weights otherwise")
	}
}

// leaveBatchNorm gives a BatchNorm BVLC's factor, and moves its scale and bias to a Scale layer.
func leaveBatchNorm(c *converter, l *net.Layer) {
	p, divides := l.Block("batch_norm_param"), dividesByFactor(l)
	scales := !divides && (p.Bool("scale_bias") || p.Has("scale_filler") || p.Has("bias_filler") || len(l.Blobs) == 5)
	if wanted := map[bool]int{false: 3, true: 5}[scales]; len(l.Blobs) != 0 && len(l.Blobs) != wanted || len(l.Tops) != 1 {
		c.refuse(l.Place(), "", "the layer needs one top and %d blobs, and has %d and %d", wanted, len(l.Tops), len(l.Blobs))
		return
	}
	if scales {
		c.following[l.Tree] = scaleAfter(l)
	}
	for _, name := range []string{"scale_bias", "scale_filler", "bias_filler"} {
		p.Tree.Delete(name)
	}
	if len(l.Blobs) == 0 {
		return
	}
	factor := []float32{1}
	if divides {
		var err error
		factor, err = floats.Read(c.store, l.Blobs[2].Tensor)
		c.fail(l, err)
	}
	l.Blobs = []net.Blob{flat(l.Blobs[0]), flat(l.Blobs[1]), filled(cmp.Or(factor[:min(1, len(factor))]...), 1)}
}

func scaleAfter(l *net.Layer) *net.Layer {
	tree := prototxt.NewBlock("layer", prototxt.NewString("name", l.Name+"/scale"), prototxt.NewString("type", "Scale"),
		prototxt.NewString("bottom", l.Tops[0]), prototxt.NewString("top", l.Tops[0]))
	for _, f := range l.Tree.Fields {
		if f.Name == "include" || f.Name == "exclude" {
			tree.Add(f)
		}
	}
	own := l.Tree.Get("batch_norm_param")
	rename(own, "scale_filler", "filler")
	tree.Add(prototxt.NewBlock("scale_param", prototxt.NewBool("bias_term", true)).Add(own.Take("filler")...).Add(own.Take("bias_filler")...))
	l.Tree.Delete("param") // they were for five blobs
	scale := net.NewLayer(tree, l.Flavour())
	for _, blob := range l.Blobs[min(3, len(l.Blobs)):] {
		scale.Blobs = append(scale.Blobs, flat(blob))
	}
	return scale
}

func flat(blob net.Blob) net.Blob { return net.Blob{Tensor: blob.Reshaped(blob.Count())} }

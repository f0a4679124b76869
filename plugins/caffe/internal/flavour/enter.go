package flavour

import (
	"slices"
	"strings"

	"github.com/pipeline/pipeline/plugins/caffe/internal/floats"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/plugins/caffe/internal/schema"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// enterRules rewrite the layers that a flavour would read otherwise than BVLC.
var enterRules = map[net.Flavour]map[string]func(*converter, *net.Layer){
	net.NVCaffe: {"BatchNorm": enterBatchNorm},
	net.MyCaffe: {
		"BatchNorm": enterBatchNorm,
		"LRN":       stateLRNDefaults,
		"Pooling":   enterPooling,
		"SPP":       func(_ *converter, l *net.Layer) { rename(l.Tree.Get("spp_param"), "pool", "method") },
		"LSTMUnit":  func(_ *converter, l *net.Layer) { setType(l, "Lstm_Unit") },
		"Normalize": func(_ *converter, l *net.Layer) {
			setType(l, "Normalization2")
			rename(l.Tree, "norm_param", "normalization2_param")
		},
	},
}

// myCaffeLacks are the shared types that only V1 nets share.
var myCaffeLacks = []string{"HDF5Output", "WindowData"}

const viaONNX = "convert to ONNX, and from there to MyCaffe"

// enter rewrites a BVLC net for the target.
func (c *converter) enter(n *net.Net) {
	if c.target == net.MyCaffe {
		c.enterMyCaffe(n)
	}
	for _, l := range n.Layers {
		if rule := enterRules[c.target][l.Type]; rule != nil {
			rule(c, l)
		}
	}
	if c.target == net.MyCaffe {
		respell(n.As(net.MyCaffe), myCaffeWord)
	}
}

func (c *converter) enterMyCaffe(n *net.Net) {
	if n.Solver {
		c.refuse(n.Place(), "leave out the encode option dialect", "a solver is not rewritten for MyCaffe, whose defaults differ")
		return
	}
	// MyCaffe passes over what it does not know, and so would compute something else.
	faults := n.Check()
	for _, l := range n.Layers {
		faults = append(faults, l.Check()...)
		if !net.IsShared(l.Type) && l.Type != "Normalize" || slices.Contains(myCaffeLacks, l.Type) {
			c.refuse(l.Place(), viaONNX, "MyCaffe has no %s layer", l.Type)
		}
		c.refuseForkFields(l)
		if l.Has("transform_param") {
			l.Tree.Get("transform_param").Set(prototxt.NewWord("color_order", "BGR"))
		}
	}
	for _, fault := range faults {
		fault.Severity = diag.Error
		c.faults = append(c.faults, fault)
	}
	respell(n, func(_ *schema.Field, word string) string { return word })
	for block := range n.Walk() {
		if block.Text("engine") == "DEFAULT" {
			block.Tree.Delete("engine")
		}
	}
}

// myCaffeForkFields are the forks' fields without a number that MyCaffe reads, or that are rewritten for it.
const myCaffeForkFields = "ceil_mode torch_pooling interp_param annotated_data_param detection_evaluate_param resize_param noise_param emit_constraint"

func (c *converter) refuseForkFields(l *net.Layer) {
	for block := range l.Walk() {
		for _, f := range block.Tree.Fields {
			declared := block.Schema.Field(f.Name)
			if declared != nil && declared.Origin == schema.Forks && declared.Number == schema.NoNumber &&
				block.Tree.Name != "interp_param" && !slices.Contains(strings.Fields(myCaffeForkFields), f.Name) {
				c.refuse(block.PlaceOf(f), viaONNX, "MyCaffe would ignore %s", describe(f))
			}
		}
	}
}

var myCaffeWords = map[string]string{"true": "True", "false": "False", "inf": "Infinity", "-inf": "-Infinity", "nan": "NaN"}

func myCaffeWord(declared *schema.Field, word string) string {
	if spelt, ok := myCaffeWords[word]; ok && declared.Kind != schema.Enum {
		return spelt
	}
	return word
}

func enterPooling(_ *converter, l *net.Layer) {
	p := l.Block("pooling_param")
	if net.RoundsDown(p) {
		p.Tree.Add(prototxt.NewWord("reshape_algorithm", "ONNX"))
	}
	p.Tree.Delete("round_mode")
	p.Tree.Delete("ceil_mode")
	p.Tree.Delete("torch_pooling")
}

// enterBatchNorm stores the final statistics and a factor of 1, which every engine reads alike.
func enterBatchNorm(c *converter, l *net.Layer) {
	factor, ok, err := batchNormFactor(l, c.store)
	if c.fail(l, err); !ok {
		return
	}
	scale := float32(0)
	if factor != 0 {
		scale = 1 / factor
	}
	blobs := make([]net.Blob, 3)
	for i, blob := range l.Blobs[:2] {
		stored, err := floats.Read(c.store, blob.Tensor)
		c.fail(l, err)
		final := make([]float32, len(stored))
		for j, v := range stored {
			final[j] = v * scale
		}
		blobs[i].Tensor = ir.Vector(final...)
	}
	if blobs[2] = filled(1, 1); c.target == net.MyCaffe {
		blobs[2] = filled(1, blobs[0].Count())
	}
	l.Blobs = blobs
}

// CheckStrings faults each string that MyCaffe's parser would cut or misread. Paths may have backslashes.
func CheckStrings(n *net.Net) (faults diag.List) {
	for f := range n.Tree.Walk() {
		forbidden := " \t\r\n#\""
		if slices.Contains([]string{"name", "top", "bottom", "input"}, f.Name) {
			forbidden += `\`
		}
		if i := strings.IndexAny(f.Text, forbidden); i >= 0 {
			faults = append(faults, diag.Errorf("caffe.mycaffe-string", "MyCaffe cannot read the %q in %s", f.Text[i], describe(f)).
				At(n.PlaceOf(f)).WithHint("rename it, or write for the dialect bvlc"))
		}
	}
	return faults
}

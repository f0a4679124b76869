package upgrade_test

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/plugins/caffe/internal/upgrade"
)

func TestUpgrade(t *testing.T) {
	for _, c := range []struct{ name, old, want, remark string }{
		{"V2 is left alone", `input: "x" input_dim: 1 layer { }`, `input: "x" input_dim: 1 layer { }`, ""},
		{
			"V1", `input: "x" input_dim: [1, 2, 3, 4] layers { type: INNER_PRODUCT blobs_lr: [1, 2] param: "w" weight_decay: 0 fork: 1 }`,
			`layer { name: "input" type: "Input" top: "x" input_param { shape { dim: 1 dim: 2 dim: 3 dim: 4 } } } ` +
				`layer { type: "InnerProduct" param { lr_mult: 1 name: "w" decay_mult: 0 } param { lr_mult: 2 } fork: 1 }`, "from V1",
		},
		{
			"types by number and of forks", `layers { type: 21 } layers { type: NORMALIZE_L2 }`,
			`layer { type: "SoftmaxWithLoss" } layer { type: "NORMALIZE_L2" }`, "",
		},
		{
			"preprocessing moves", `layers { type: DATA data_param { source: "s" scale: 2 } }`,
			`layer { type: "Data" data_param { source: "s" } transform_param { scale: 2 } }`, "",
		},
		{
			"V0 padding", `layers { layer { type: "padding" pad: 2 } bottom: "x" top: "p" }
			layers { layer { name: "c" type: "conv" kernelsize: 5 biasterm: false alpha: 1 } bottom: "p" top: "y" }`,
			`layer { name: "c" type: "Convolution" bottom: "x" top: "y" convolution_param { kernel_size: 5 bias_term: false pad: 2 } }`,
			"no use for alpha",
		},
		{
			"V0 padding before another layer", `layers { layer { type: "padding" } bottom: "x" top: "p" } layers { layer { type: "relu" } bottom: "p" }`,
			"", "feeds only conv or pool",
		},
		{"mixed", `layers { } layer { }`, "", "both layer and the older layers"},
		{"a string for a V1 type", `layers { type: "ReLU" }`, "", "name the block layer"},
	} {
		tree, err := prototxt.Parse(c.old, prototxt.Protobuf)
		if err != nil {
			t.Fatal(err)
		}
		remarks := upgrade.Net(tree)
		if remarks.Fails() != (c.want == "") || !strings.Contains(remarks.Error(), c.remark) {
			t.Errorf("%s: got %v, want %q", c.name, remarks, c.remark)
		} else if got := tree.Inline(); c.want != "" && got != "{ "+c.want+" }" {
			t.Errorf("%s:\n got %s\nwant { %s }", c.name, got, c.want)
		}
	}
}

func TestSolver(t *testing.T) {
	tree := prototxt.NewBlock("", prototxt.NewWord("solver_type", "RMSPROP"))
	if remarks := upgrade.Solver(tree); remarks != nil || tree.Inline() != `{ type: "RMSProp" }` {
		t.Errorf("got %s and %v", tree.Inline(), remarks)
	}
	if !upgrade.Solver(tree.Add(prototxt.NewWord("solver_type", "SGD"))).Fails() {
		t.Error("a solver with both fields passes")
	}
}

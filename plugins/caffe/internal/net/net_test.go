package net_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/ir"
)

func parse(t *testing.T, text string, flavour net.Flavour) *net.Net {
	t.Helper()
	tree, err := prototxt.Parse(text, prototxt.Protobuf)
	if err != nil {
		t.Fatal(err)
	}
	return net.New(tree, flavour)
}

func TestDefaultsFollowTheFlavour(t *testing.T) {
	const text = `layer { type: "lrn" lrn_param { local_size: 010 norm_region: 1 beta: 5e-1f } }`
	for flavour, want := range map[net.Flavour]string{
		net.BVLC:    "lrn 8 WITHIN_CHANNEL 0.5 1 1 true",
		net.MyCaffe: "LRN 10 WITHIN_CHANNEL 0.5 0.0001 2 true",
	} {
		l := parse(t, text, flavour).Layers[0]
		p := l.Block("lrn_param")
		got := fmt.Sprintln(l.Type, p.Int("local_size"), p.Text("norm_region"), p.Float("beta"), p.Float("alpha"), p.Float("k"),
			l.Block("convolution_param").Bool("bias_term"))
		if strings.TrimSpace(got) != want {
			t.Errorf("%s: got %s, want %s", flavour, got, want)
		}
	}
}

func TestCheck(t *testing.T) {
	for fields, want := range map[string]string{
		`pooling_param { kernel_size: 2 pool: 1 ceil_mode: false }`: "",
		`pooling_param { kernal_size: 2 }`:                          `17 caffe.unknown-field: pooling_param has the unknown field kernal_size; did you mean "kernel_size"?`,
		`pooling_param { pool: AVG }`:                               `23 caffe.bad-value: pool takes MAX, AVE or STOCHASTIC, not "AVG"; did you mean "AVE"?`,
		`pooling_param { pool: "MAX" }`:                             `23 caffe.bad-value: pool takes MAX, AVE or STOCHASTIC, not the string "MAX"; remove the quotes`,
		`pooling_param { pad: -1 }`:                                 `22 caffe.bad-value: pad takes a whole number from 0 to 4294967295, not "-1"`,
		`pooling_param { pad: 1.5 }`:                                `22 caffe.bad-value: pad takes a whole number, not "1.5"`,
		`pooling_param { pad: 1 pad: 1 }`:                           `24 caffe.repeated-field: pooling_param takes one pad, and this is another`,
		`pooling_param: 1`:                                          `16 caffe.bad-value: pooling_param takes a block in braces, not "1"`,
		`top: x`:                                                    `6 caffe.bad-value: top takes a string in quotes, not "x"`,
		`clip_param { min: 0 }`:                                     `1 caffe.missing-field: clip_param needs the field max`,
		`relu_param { engine: MKL2017 }`:                            `22 caffe.engine: engine takes DEFAULT, CAFFE or CUDNN, not "MKL2017"; if it only picks a fork's implementation, remove the field`,
		`eltwise_param { operation: MIN }`:                          `28 caffe.bad-value: operation takes PROD, SUM or MAX, not "MIN"; did you mean "MAX"?`,
	} {
		var got string
		for _, d := range parse(t, "layer { name: 'a'\n"+fields+"}", net.BVLC).Layers[0].Check() {
			if d.Line != 2 || d.Item != `layer "a"` {
				t.Errorf("%s: the place is %+v", fields, d.Place)
			}
			got += strings.TrimSuffix(fmt.Sprintf("%d %s: %s; %s", d.Column, d.Code, d.Message, d.Hint), "; ")
		}
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", fields, got, want)
		}
	}
}

const inPlace = `# net
name: "n"
layer {
  type: "Input"
  top: "x"
  name: ""
  input_param {
    shape {
      dim: 2  # batch
      dim: 3
    }
  }
}
force_backward: true

# odd
layer {
  name: "fc"
  top: "y"
  bottom: "x"
  type: "Fork"
  fork_param {
    word: C:\x
  }
  bottom: "nowhere"
}  # done
layer {
  name: "fc"
  type: "ReLU"
  bottom: "y"
  top: "y"
}
`

// The dialect is stored in files, so these expectations may change only with its version.
func TestDialect(t *testing.T) {
	n := parse(t, inPlace, net.BVLC)
	n.Layers[1].Blobs = []net.Blob{{Tensor: ir.NewTensor([]int64{1, 1, 1, 2}, []float32{1, 2}), Legacy: true, Unknown: []byte("\x70\x01")}}
	m := n.Model()
	names := func(values []*ir.Value) (list []string) {
		for _, v := range values {
			list = append(list, v.Name())
		}
		return list
	}
	got := []string{fmt.Sprint(m.Graph.Inputs()[0].Type, names(m.Graph.Inputs()), names(m.Graph.Outputs())), m.Metadata.Get("caffe.fields")}
	for node := range m.Graph.Nodes() {
		got = append(got, fmt.Sprint(node.Op, names(node.Inputs()), names(node.Outputs())))
		for _, a := range node.Attributes {
			got = append(got, fmt.Sprintf("  %s=%s%v", a.Name(), a.Text(), a.Ints()))
		}
	}
	want := []string{
		"float32[2,3] [x] [y]", `{ name: "n" force_backward: true }`,
		"Input[] []", `  top="x"[]`, `  name=""[]`, "  input_param={ shape { dim: 2 dim: 3 } }[]",
		"Fork[x nowhere fc/0] [y_1]", `  top="y"[]`, `  fork_param={ word: C:\x }[]`, "  blobs.0.unknown=\x70\x01[]", "  blobs.legacy=[0]",
		"ReLU[y_1] [y]", `  bottom="y"[]`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	wire, err := ir.Marshal(m)
	if err == nil {
		m, err = ir.Unmarshal(wire)
	}
	if err != nil {
		t.Fatal(err)
	}
	back, err := net.FromModel(m)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(n.Tree, back.Tree); diff != "" {
		t.Error(diff)
	}
	if blob := back.Layers[1].Blobs[0]; !blob.Legacy || string(blob.Unknown) != "\x70\x01" {
		t.Errorf("the blob came back as %+v", blob)
	}
}

func TestLayoutIsOptionalAndStaysComments(t *testing.T) {
	m := parse(t, inPlace, net.BVLC).Model()
	m.Graph.Metadata.Set("pipeline.source.layout", " 0 0 0 0\n_\"# x\\nlayer {}\"\n_\"layer {}\"\n")
	for node := range m.Graph.Nodes() {
		node.Metadata = nil
	}
	n, err := net.FromModel(m)
	if err != nil {
		t.Fatal(err)
	}
	if text := string(prototxt.Print(n.Tree, prototxt.Protobuf)); strings.Count(text, "layer {") != 3 || n.Layers[2].Bottoms[0] != "y" {
		t.Errorf("got\n%s", text)
	}
}

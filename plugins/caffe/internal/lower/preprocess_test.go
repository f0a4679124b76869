package lower_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/plugins/caffe"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

func pixelNet(transform string) source {
	data := layer("MemoryData", "-> x label", "memory_data_param { batch_size: 1 channels: 3 height: 1 width: 1 } transform_param {", transform, "}")
	return source{text: data + layer("Flatten", "x -> y")}
}

// meanFile writes a binaryproto of 3 by 3 by 4 that counts from 0.
func meanFile(t *testing.T) string {
	var blob []byte
	for field, size := range []uint64{1, 3, 3, 4} {
		blob = protowire.AppendVarint(protowire.AppendTag(blob, protowire.Number(field+1), protowire.VarintType), size)
	}
	elements := make([]float32, 36)
	for i := range elements {
		elements[i] = float32(i)
	}
	blob = protowire.AppendBytes(protowire.AppendTag(blob, 5, protowire.BytesType), rawbytes.Of(elements))
	path := filepath.Join(t.TempDir(), "mean.binaryproto")
	if err := os.WriteFile(path, blob, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPreprocess(t *testing.T) {
	const own = "mean_value: [1, 2, 3] scale: 0.5"
	for name, c := range map[string]struct {
		transform  string
		preprocess any
		want       []float32
	}{
		"off by default":          {own, false, []float32{10, 20, 30}},
		"the net's":               {own, true, []float32{4.5, 9, 13.5}},
		"the net's scale":         {own, options{"mean": 10}, []float32{0, 5, 10}},
		"values":                  {"", options{"mean": []int{1, 2, 3}, "scale": []int{1, 2, 3}}, []float32{9, 36, 81}},
		"swapped before all else": {"", options{"mean": []int{1, 2, 3}, "swap_rb": true}, []float32{29, 18, 7}},
		"the centre of an image":  {"", options{"mean": meanFile(t)}, []float32{10 - 5, 20 - 17, 30 - 29}},
	} {
		t.Run(name, func(t *testing.T) {
			m := pixelNet(c.transform).lower(t, options{"preprocess": c.preprocess})
			m.gives(values{"x": {10, 20, 30}}, values{"y": c.want})
			logged := slices.ContainsFunc(m.remarks, func(d diag.Diagnostic) bool {
				return strings.Contains(d.Message,
					`"x" now takes raw values`)
			})
			if c.preprocess == false {
				says(t, m.remarks, "1 warning input option preprocess")
			} else if !logged {
				t.Errorf("nothing says what the input now is: %v", m.remarks)
			}
		})
	}
}

func TestPreprocessTreatsOnlyImages(t *testing.T) {
	s := source{text: input("left", 1, 1, 1, 2) + input("right", 1, 1, 1, 2) + input("box", 1, 1, 1, 1) +
		layer("Concat", "left right box -> y", "concat_param { axis: 3 }")}
	fed := values{"left": {1, 2}, "right": {3, 4}, "box": {5}}
	s.lower(t, options{"preprocess": options{"scale": 10}}).gives(fed, values{"y": {10, 20, 30, 40, 5}})
	s.lower(t, options{"preprocess": options{"scale": 10, "inputs": "right"}}).gives(fed, values{"y": {1, 2, 30, 40, 5}})
}

func TestPreprocessFaults(t *testing.T) {
	h := formattest.New(t, caffe.Format)
	for want, o := range map[string]options{
		"2 values for 3 channels":  {"preprocess": options{"mean": []int{1, 2}}},
		"no mean or scale":         {"preprocess": true},
		"which is smaller than":    {"preprocess": options{"mean": meanFile(t)}, "input_shapes": options{"x": []int{1, 3, 9, 9}}},
		"swap_rb needs 3 channels": {"preprocess": options{"swap_rb": true}, "input_shapes": options{"x": []int{1, 1, 9, 9}}},
		"no input that is an":      {"preprocess": options{"scale": 2}, "input_shapes": options{"x": []int{1, 3}}},
	} {
		_, faults := h.Lower(pixelNet("").model(t), o)
		says(t, faults, "0 error preprocess "+want)
	}
}

func TestPreprocessFindsTheNetsMeanOnlyBesideIt(t *testing.T) {
	mean := meanFile(t)
	wire, err := ir.Marshal(pixelNet(fmt.Sprintf("mean_file: %q", mean)).model(t))
	if err != nil {
		t.Fatal(err)
	}
	for folder, want := range map[string][]string{filepath.Dir(mean): nil, t.TempDir(): {"0 error preprocess mean.binaryproto"}} {
		request := &pluginpb.Request{Path: filepath.Join(folder, "net.prototxt"), Model: wire,
			Options: []byte(`{"preprocess": true}`)}
		says(t, diag.FromProto(caffe.Format.Invoke(t.Context(), pluginpb.Lower, request, nil).GetDiagnostics()), want...)
	}
}

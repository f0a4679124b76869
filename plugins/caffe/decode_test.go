package caffe

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/pipeline/pipeline/internal/rawbytes"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ops"
)

const denseText = `layer { name: "ip1" type: "InnerProduct" bottom: "x" top: "y" inner_product_param { num_output: 1 } }`

func TestBlobEncodings(t *testing.T) {
	legacy := wireNumber(1, 1) + wireNumber(2, 1) + wireNumber(3, 1) + wireNumber(4, 2) + wireFloats(1, -2)
	inV2 := func(blob ...string) string { return wireLayer("ip1", wireBytes(7, blob...)) }
	for name, c := range map[string]struct{ file, want string }{
		"packed":       {inV2(wireFloats(1, -2), wireShape(1, 2)), "float32[1,2]"},
		"two runs":     {inV2(wireFloats(1), wireShape(1, 2), wireFloats(-2)), "float32[1,2]"},
		"unpacked":     {inV2(wireBytes(7, wireNumber(1, 2)), "\x2d\x00\x00\x80\x3f\x2d\x00\x00\x00\xc0"), "float32[2]"},
		"double":       {inV2(wireShape(2), wireBytes(8, string(rawbytes.Of([]float64{1, -2})))), "float64[2]"},
		"NVCaffe half": {inV2(wireShape(2), wireNumber(10, 2), wireBytes(12, "\x00\x3c\x00\xc0")), "float16[2]"},
		"junk fields":  {wireLayer("ip1", wireBytes(117, "\xff"), wireNumber(3, 7), wireVector(1, -2)), "float32[2]"},
		"V1":           {wireBytes(2, wireBytes(4, "ip1"), wireNumber(5, 14), wireBytes(6, legacy)), "float32[1,1,1,2] legacy"},
		"V0":           {wireBytes(2, wireBytes(1, wireBytes(1, "ip1"), wireBytes(50, legacy))), "float32[1,1,1,2] legacy"},
		"MyCaffe":      {myCaffeVector(), "float32[1,2]"},
	} {
		f := newFolder(t, map[string]string{"n.prototxt": denseText, "n.caffemodel": c.file})
		l := f.net("n.prototxt", nil).Layers[0]
		got := l.Blobs[0].Type().String() + map[bool]string{true: " legacy"}[l.Blobs[0].Legacy]
		if values := f.values(l)[0]; got != c.want || !slices.Equal(values, []float32{1, -2}) {
			t.Errorf("%s: got %s %v, want %s", name, got, values, c.want)
		}
	}
}

func TestLargeBlobsStayInTheirFile(t *testing.T) {
	file := wireLayer("ip1", wireVector(make([]float32, 300)...))
	f := newFolder(t, map[string]string{"n.prototxt": denseText, "n.caffemodel": file})
	ref := f.net("n.prototxt", nil).Layers[0].Blobs[0].Ref
	if ref == nil || ref.Path != f.path("n.caffemodel") || ref.Offset != int64(len(file)-1200) {
		t.Errorf("got %+v", ref)
	}
}

func TestFindingWeights(t *testing.T) {
	files := map[string]string{"deploy.prototxt": denseText, "solver.prototxt": "base_lr: 1", "labels.prototxt": "item { }"}
	for _, n := range []float32{900, 10000} {
		files[fmt.Sprintf("net2_iter_%v.caffemodel", n)] = wireLayer("ip1", wireVector(n))
	}
	f := newFolder(t, files)
	for _, c := range []struct {
		input   string
		options formattest.Options
		want    string
	}{
		{"deploy.prototxt", nil, "there is no deploy.caffemodel; name them with --weights FILE, or say --weights none; beside it: net2_iter_10000"},
		{"deploy.prototxt", formattest.Options{"weights": "none"}, "[]"},
		{"deploy.prototxt", formattest.Options{"weights": "net2_iter_90.caffemodel"}, `did you mean "net2_iter_900.caffemodel"?`},
		{"deploy.prototxt", formattest.Options{"weights": "*_iter_*"}, "matches 2 files"},
		{"deploy.prototxt", formattest.Options{"weights": "*_iter_*", "pick": "latest"}, "[[10000]]"},
		{"deploy.prototxt", formattest.Options{"weights": "solver.prototxt"}, "not a caffemodel"},
		{"deploy.prototxt", formattest.Options{"prototxt": "deploy.prototxt"}, "is a prototxt itself"},
		{"net2_iter_900.caffemodel", formattest.Options{"prototxt": "deploy.prototxt"}, "[[900]]"},
		{"net2_iter_900.caffemodel", formattest.Options{"prototxt": "solver.prototxt"}, "is a solver"},
		{"labels.prototxt", nil, "neither a Caffe net nor a solver"},
	} {
		m, remarks := f.Decode(f.path(c.input), c.options)
		got := remarks.Error()
		if m != nil {
			got = fmt.Sprint(f.values(f.net(c.input, c.options).Layers[0]))
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s %v: got %s, want %s", c.input, c.options, got, c.want)
		}
	}
	if f.WeightsOptional = true; f.net("deploy.prototxt", nil).HasWeights {
		t.Error("a net has weights from nowhere")
	}
}

func TestBadWeightFiles(t *testing.T) {
	good := wireLayer("ip1", wireVector(1, 2))
	for file, want := range map[string]string{
		good[:len(good)-3]: "cut short",
		"":                 "holds no Caffe layers",
		"\x89HDF\r\n":      "HDF5",
		wireLayer("ip1", wireBytes(7, wireShape(3), wireFloats(1))):           `blob 0 of layer "ip1" holds 1 values, but its shape [3] calls for 3`,
		wireLayer("ip1", wireBytes(7, wireShape(1<<40, 1<<40))):               "impossible shape",
		wireLayer("ip1", wireBytes(7, wireShape(make([]uint64, 40)...))):      "more than 32 dimensions",
		wireLayer("ip1", wireBytes(7, wireNumber(10, 3), wireBytes(12, "x"))): "raw type 3",
		strings.Replace(myCaffeVector(), "1.0.1", "v.1.0", 1):                 "not of version 1.0.1",
	} {
		f := newFolder(t, map[string]string{"n.prototxt": denseText, "n.caffemodel": file})
		if _, faults := f.Decode(f.path("n.prototxt"), nil); !strings.Contains(faults.Error(), want) || faults[0].File != f.path("n.caffemodel") {
			t.Errorf("got %v, want %s", faults, want)
		}
	}
}

func TestLayersThatShareAName(t *testing.T) {
	const dense, relu = `layer { name: "a" type: "InnerProduct" inner_product_param {} %s }`, `layer { name: "a" type: "ReLU" }`
	plain := fmt.Sprintf(dense, "")
	one, two := wireLayer("a", wireVector(1)), wireLayer("a", wireVector(2))
	for _, c := range []struct{ text, weights, want string }{
		{fmt.Sprintf(dense+dense, "include { phase: TRAIN }", "include { phase: TEST }"), one, "[[1]] [[1]] "},
		{relu + plain, one, "[] [[1]] "},
		{plain + plain, one, "[[1]] [] "},
		{plain + plain, one + two, "[[1]] [[2]] "},
		{plain, one + two, "[[2]] [[1]] "},
	} {
		f := newFolder(t, map[string]string{"n.prototxt": c.text, "n.caffemodel": c.weights})
		f.Must(nil, f.rewrite("n.prototxt", "again.prototxt", nil, nil))
		for _, name := range []string{"n.prototxt", "again.prototxt"} {
			var got string
			n := f.net(name, nil)
			for _, l := range slices.Concat(n.Layers, n.Spare) {
				got += fmt.Sprint(f.values(l), " ")
			}
			if got != c.want {
				t.Errorf("%s in %s: got %s, want %s", c.text, name, got, c.want)
			}
		}
	}
}

func TestTextEncodings(t *testing.T) {
	const text = "# é\r\n" + denseText + "\r\n"
	for _, file := range []string{"\xef\xbb\xbf" + text, "\xff\xfe" + string(rawbytes.Of(utf16.Encode([]rune(text)))), "# \xb5\xc4\n" + denseText} {
		f := newFolder(t, map[string]string{"n.prototxt": file})
		if l := f.net("n.prototxt", formattest.Options{"weights": "none"}).Layers[0]; l.Name != "ip1" || l.Place().Line != 2 {
			t.Errorf("%q: got %v at %v", file, l, l.Place().Line)
		}
	}
}

func TestBlobsInTheText(t *testing.T) {
	f := newFolder(t, map[string]string{"n.prototxt": `layer { name: "a" blobs { shape { dim: 2 } data: [3, 4] } }`})
	if got := fmt.Sprint(f.values(f.net("n.prototxt", nil).Layers[0])); got != "[[3 4]]" {
		t.Errorf("got %s", got)
	}
}

// loneModel has known fields, a fork's, and unknown ones of each wire type.
var loneModel = wireBytes(1, "net") +
	wireLayer("pool", wireBytes(2, "Pooling"), wireBytes(4, "y"), wireBytes(121, wireNumber(1, 1), wireNumber(2, 3), wireNumber(13, 0))) +
	wireLayer("p", wireBytes(2, "Permute"), wireBytes(4, "z"), wireBytes(202, wireNumber(1, 2)), wireBytes(203, "\x00"),
		"\xf5\x12\x01\x00\x00\x00", "\xf1\x12\x02\x00\x00\x00\x00\x00\x00\x00", "\xf3\x12\x08\x01\xf4\x12",
		wireBytes(7, wireShape(1), wireFloats(1), wireBytes(6, "\x00\x00\x00\x40"), wireNumber(99, 1)))

func TestCaffemodelAlone(t *testing.T) {
	f := newFolder(t, map[string]string{"n.caffemodel": loneModel, "deploy.prototxt": denseText})
	m, remarks := f.Decode(f.path("n.caffemodel"), nil)
	if !strings.Contains(remarks.Error(), "training net") || !strings.Contains(remarks.Error(), "prototxt=deploy.prototxt") {
		t.Errorf("got %v", remarks)
	}
	const want = `{ name: "net" layer { name: "pool" type: "Pooling" top: "y" pooling_param { pool: AVE kernel_size: 3 13: 0 } } ` +
		`layer { name: "p" type: "Permute" top: "z" permute_param { order: 2 } 203: "\000" ` +
		`302: 0x00000001 302: 0x0000000000000002 302 { group: "\010\001\364\022" } } }`
	if got := f.net("n.caffemodel", nil).Tree.Inline(); got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
	if f.Must(nil, f.Encode(m, f.path("out.caffemodel"), nil)); f.content("out.caffemodel") != loneModel {
		t.Errorf(" got %q\nwant %q", f.content("out.caffemodel"), loneModel)
	}
}

func TestSignsOfDialects(t *testing.T) {
	const lrn, norm = `layer { type: "LRN" }`, `layer { name: "bn" type: "BatchNorm" top: "y" %s }`
	statistics := func(variance, factor float32) string {
		return wireLayer("bn", wireVector(0), wireVector(variance), wireVector(factor))
	}
	for _, c := range []struct {
		text, weights string
		want          net.Flavour
		doubt         string
	}{
		{lrn, "", net.BVLC, ""},
		{"layer\n{\n  type: LRN bias_term: True\n}", "", net.BVLC, ""},
		{"layer \r\n{\r\n   type: \"LRN\"\r\n}", "", net.MyCaffe, "missing alpha"},
		{`layer { type: "LRN" lrn_param { alpha: 1 } include { phase: RUN } }`, "", net.MyCaffe, "missing k"},
		{`layer { type: "LRN" lrn_param { alpha: 1 k: 1 } freeze_learning: True }`, "", net.MyCaffe, ""},
		{`layer { type: "Pooling" pooling_param { round_mode: FLOOR } } layer { type: "Lstm" }`, "", net.MyCaffe, "rounds"},
		{`layer { type: "Data" data_param { source: "C:\ProgramData\new" backend: IMAGEDB } }`, "", net.MyCaffe, ""},
		{lrn, myCaffeVector(), net.MyCaffe, "mycaffe.ai"},
		{fmt.Sprintf(norm, "batch_norm_param { scale_bias: true }"), "", net.NVCaffe, ""},
		{fmt.Sprintf(norm, "forward_type: FLOAT16"), statistics(2, 9), net.NVCaffe, "third blob, 9"},
		{fmt.Sprintf(norm, ""), statistics(2, 0), net.NVCaffe, "factor of 0"},
		{fmt.Sprintf(norm, ""), statistics(0, 0), net.BVLC, ""},
	} {
		f := newFolder(t, map[string]string{"n.prototxt": c.text, "w": c.weights})
		options := formattest.Options{"weights": map[bool]string{true: "none", false: "w"}[c.weights == ""]}
		n := f.net("n.prototxt", options)
		if doubt := n.Layers[0].Doubt; n.Flavour() != c.want || (doubt == "") != (c.doubt == "") || !strings.Contains(doubt, c.doubt) {
			t.Errorf("%s: got %s and %q, want %s and %q", c.text, n.Flavour(), doubt, c.want, c.doubt)
		}
		if c.doubt != "" && !strings.Contains(n.Layers[0].Check().Error(), "option dialect") {
			t.Errorf("%s: no fault names the option", c.text)
		}
		if options["dialect"] = c.want; f.net("n.prototxt", options).Layers[0].Doubt != "" {
			t.Errorf("%s: a stated dialect is in doubt", c.text)
		}
	}
}

// fuzzFile decodes a file, and if that works checks it, lowers it and writes it in each dialect.
func fuzzFile(t *testing.T, name, content string) {
	f := newFolder(t, map[string]string{name: content})
	f.WeightsOptional = true
	m, _ := f.Decode(f.path(name), nil)
	if m == nil {
		return
	}
	_ = f.Validate(m, "", nil) // a panic fails the test
	if lowered, _ := f.Lower(m, nil); lowered != nil {
		if faults := ops.Check(lowered, f.Store); faults.Fails() {
			t.Fatalf("the lowered model is not valid: %v", faults)
		}
	}
	for _, dialect := range []string{"bvlc", "mycaffe", "nvcaffe"} {
		_ = f.Encode(m, f.path(dialect+extText), formattest.Options{"dialect": dialect, "engine": "CAFFE"})
	}
	if faults := f.Encode(m, f.path("same.prototxt"), nil); faults.Fails() && faults[0].Code == "caffe.dialect" {
		t.Fatalf("the decoded model cannot be read back: %v", faults)
	}
}

func FuzzCaffemodel(f *testing.F) {
	f.Add(loneModel)
	f.Add(myCaffeVector())
	f.Add(wireBytes(2, wireBytes(3, "y"), wireBytes(1, wireBytes(2, "conv"), wireBytes(50, wireNumber(1, 0)))))
	f.Fuzz(func(t *testing.T, content string) { fuzzFile(t, "n.caffemodel", content) })
}

func FuzzPrototxt(f *testing.F) {
	f.Add(`input: "x" input_dim: [1, 2, 3, 4] ` + denseText)
	f.Add(`layers { layer { type: "padding" pad: 1 } bottom: "x" top: "p" } layers { layer { type: "conv" blobs_lr: 1 } bottom: "p" }`)
	f.Add(myCaffeText)
	f.Add(bvlcText)
	recorded, _ := filepath.Glob("internal/layers/testdata/*/*/model.prototxt") // the pattern is sound
	for _, path := range recorded {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	f.Fuzz(func(t *testing.T, content string) { fuzzFile(t, "n.prototxt", content) })
}

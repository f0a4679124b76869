package lower_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/plugins/caffe"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

type (
	options = formattest.Options
	weights = map[string][]*ir.Tensor // by layer; nil for a net that has none
	values  = map[string][]float32    // by blob
)

// source is a net in a test.
type source struct {
	text    string
	weights weights
	flavour net.Flavour
}

func (s source) model(t testing.TB) *ir.Model {
	t.Helper()
	tree, err := prototxt.Parse(s.text, prototxt.Protobuf)
	if err != nil {
		t.Fatal(err)
	}
	if s.flavour == "" {
		s.flavour = net.BVLC
	}
	n := net.New(tree, s.flavour)
	n.HasWeights = s.weights != nil
	for name, tensors := range s.weights {
		l := net.NewLayer(prototxt.NewBlock("layer", prototxt.NewString("name", name)), s.flavour)
		if i := slices.IndexFunc(n.Layers, func(l *net.Layer) bool { return l.Name == name }); i >= 0 {
			l = n.Layers[i]
		} else {
			n.Spare = append(n.Spare, l)
		}
		for _, tensor := range tensors {
			l.Blobs = append(l.Blobs, net.Blob{Tensor: tensor})
		}
	}
	return n.Model()
}

// input declares an input, on one line.
func input(name string, dims ...int) string {
	list := strings.ReplaceAll(fmt.Sprint(dims), " ", ", ")
	return fmt.Sprintf("input: %q input_shape { dim: %s }\n", name, list)
}

// layer writes a layer on one line. Its wiring reads "a b -> c", and it is named after its first top
// unless the fields name it.
func layer(kind, wiring string, fields ...string) string {
	bottoms, tops, _ := strings.Cut(wiring, "->")
	text := fmt.Sprintf("layer { type: %q %s", kind, strings.Join(fields, " "))
	if names := strings.Fields(tops); len(names) > 0 && (len(fields) == 0 || !strings.HasPrefix(fields[0], "name:")) {
		text += fmt.Sprintf(" name: %q", names[0])
	}
	for _, name := range strings.Fields(bottoms) {
		text += fmt.Sprintf(" bottom: %q", name)
	}
	for _, name := range strings.Fields(tops) {
		text += fmt.Sprintf(" top: %q", name)
	}
	return text + " }\n"
}

func times(wiring string, factor float32, fields ...string) string {
	return layer("Power", wiring, append(fields, fmt.Sprintf("power_param { scale: %v }", factor))...)
}

func dense(wiring string, outputs int, fields ...string) string {
	return layer("InnerProduct", wiring, append(fields, fmt.Sprintf("inner_product_param { num_output: %d bias_term: false }",
		outputs))...)
}

func tensor(dims []int64, elements ...float32) *ir.Tensor {
	t := &ir.Tensor{Dims: dims}
	return ir.NewTensor(dims, append(elements, make([]float32, t.Count()-int64(len(elements)))...))
}

func vector(elements ...float32) *ir.Tensor { return ir.Vector(elements...) }

// lowered is a net that converted.
type lowered struct {
	*ir.Model
	remarks diag.List
	h       *formattest.Harness
	t       *testing.T
}

func (s source) lower(t *testing.T, o options) lowered {
	t.Helper()
	return s.lowerWith(formattest.New(t, caffe.Format), t, o)
}

func (s source) lowerWith(h *formattest.Harness, t *testing.T, o options) lowered {
	t.Helper()
	if faults := h.Validate(s.model(t), "", o); faults.Fails() {
		t.Fatal(faults)
	}
	m, remarks := h.Lower(s.model(t), o)
	if faults := ops.Check(h.Must(m, remarks), h.Store); faults.Fails() {
		t.Fatal(faults)
	}
	return lowered{m, remarks, h, t}
}

// signature is the inputs and outputs with their shapes: "x[N 3] -> y[N 2]".
func (l lowered) signature() string {
	describe := func(list []*ir.Value) (text string) {
		for _, v := range list {
			text += fmt.Sprintf("%s%v ", v.Name(), v.Type.Shape)
		}
		return text
	}
	return strings.TrimSpace(describe(l.Graph.Inputs()) + "-> " + describe(l.Graph.Outputs()))
}

func (l lowered) hasSignature(want string) {
	l.t.Helper()
	if got := l.signature(); got != want {
		l.t.Errorf("the model is %s, want %s", got, want)
	}
}

// gives runs a model whose inputs are fixed.
func (l lowered) gives(fed, want values) {
	l.t.Helper()
	inputs, wanted := map[string]*ir.Tensor{}, []string{}
	for _, v := range l.Graph.Inputs() {
		dims, _ := v.Type.Dims()
		inputs[v.Name()] = tensor(dims, fed[v.Name()]...)
	}
	for name := range want {
		wanted = append(wanted, name)
	}
	session, err := interp.New(l.Model, l.h.Store)
	if err != nil {
		l.t.Fatal(err)
	}
	results, err := session.Run(l.t.Context(), inputs, wanted...)
	if err != nil {
		l.t.Fatal(err)
	}
	got := values{}
	for name, result := range results {
		if got[name], err = ir.Read[float32](l.h.Store, result); err != nil {
			l.t.Fatal(err)
		}
	}
	if diff := cmp.Diff(want, got, cmp.Comparer(func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-4 })); diff != "" {
		l.t.Errorf("-want +got:\n%s", diff)
	}
}

// says fails unless the list has exactly the wanted diagnostics, but for those that are only logged.
// Each is "LINE SEVERITY CODE", and then some of its words.
func says(t *testing.T, list diag.List, want ...string) {
	t.Helper()
	list = slices.DeleteFunc(slices.Clone(list), func(d diag.Diagnostic) bool { return d.Severity == diag.Info })
	same := slices.EqualFunc(list, want, func(d diag.Diagnostic, want string) bool {
		words, ok := strings.CutPrefix(want, fmt.Sprintf("%d %v %s", d.Line, d.Severity, strings.TrimPrefix(d.Code, "caffe.")))
		return ok && strings.Contains(d.Error(), strings.TrimSpace(words))
	})
	if !same {
		for _, d := range list {
			t.Logf("%d %v %s: %v", d.Line, d.Severity, d.Code, d)
		}
		t.Errorf("want %q", want)
	}
}

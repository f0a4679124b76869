package inspect

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/sdk/ir"
)

// single returns a model of one node, which reads an input of each shape. A size of -1 is free.
func single(op string, shapes [][]int64, attributes ...*ir.Attribute) *ir.Model {
	g := ir.NewGraph("g")
	for _, dims := range shapes {
		v := g.NewValue("x")
		v.Type = ir.TensorType(ir.Float32, dims...)
		g.AddInput(v)
	}
	g.AddOutput(g.Add(op, "y", g.Inputs(), attributes...))
	m := &ir.Model{IRVersion: 8, Graph: g}
	m.Opsets.Set("", 17)
	return m
}

func TestMultiplyAdds(t *testing.T) {
	const unknown = -1
	custom := single("FusedConv", [][]int64{{2, 3}})
	custom.Graph.Outputs()[0].Producer().Domain = "com.example"
	for name, c := range map[string]struct {
		model *ir.Model
		want  float64
	}{
		"grouped Conv":  {single("Conv", [][]int64{{2, 6, 9, 8}, {4, 3, 3, 2}}, ir.IntAttr("group", 2)), 2 * 4 * 7 * 7 * 3 * 3 * 2},
		"free batch":    {single("Conv", [][]int64{{-1, 3, 9}, {4, 3, 5}}), 4 * 5 * 3 * 5},
		"free width":    {single("Conv", [][]int64{{1, 3, -1}, {4, 3, 5}}), unknown},
		"ConvTranspose": {single("ConvTranspose", [][]int64{{1, 3, 5}, {3, 7, 4}}, ir.IntsAttr("strides", 2)), 3 * 5 * 7 * 4},
		"Gemm":          {single("Gemm", [][]int64{{3, 2}, {5, 3}}, ir.IntAttr("transA", 1), ir.IntAttr("transB", 1)), 2 * 3 * 5},
		"MatMul":        {single("MatMul", [][]int64{{2, 3}, {7, 3, 5}}), 7 * 2 * 3 * 5},
		"LSTM":          {single("LSTM", [][]int64{{7, 2, 3}, {1, 20, 3}, {1, 20, 5}}, ir.IntAttr("hidden_size", 5)), 7 * 2 * 20 * (3 + 5)},
		"Relu":          {single("Relu", [][]int64{{2, -1}}), 0},
		"custom":        {custom, unknown},
	} {
		r, got := newSurvey(c.model, c.model, nil).Report(), float64(unknown)
		if r.MultiplyAdds != nil {
			got = *r.MultiplyAdds
		}
		if got != c.want || (r.Uncounted == 1) != (c.want == unknown) {
			t.Errorf("%s: got %v with %d nodes not counted, want %v", name, got, r.Uncounted, c.want)
		}
	}
}

// The weights are in no file, so reading them would fail.
func TestReportOfHugeWeights(t *testing.T) {
	m := single("MatMul", [][]int64{{-1, 50_000}})
	n := m.Graph.Outputs()[0].Producer()
	weights := &ir.Tensor{Elem: ir.Float32, Dims: []int64{50_000, 60_000}, Ref: &ir.Ref{Path: "/absent", Length: 12e9}}
	n.Name = "a\tb\x1b[0m"
	n.SetInput(1, m.Graph.Constant("w", weights))

	var text strings.Builder
	if err := newSurvey(m, m, nil).Report().WriteText(&text, true); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"input          x: float32[?,50000]\n", "parameters     3,000,000,000\n", "weights        12 GB\n",
		"a b\ufffd[0m  MatMul    3,000,000,000  3,000,000,000  float32[?,60000]\n",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("%q is not in:\n%s", want, &text)
		}
	}
}

package picture

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/internal/doctest"
	"github.com/pipeline/pipeline/sdk/ir"
)

func chain(name string, length int) *ir.Model {
	g := ir.NewGraph(name)
	x := g.NewValue(name)
	x.Type = &ir.Type{Elem: ir.Int64, Shape: []ir.Dim{ir.Free(name), ir.Fixed(3)}}
	g.AddInput(x)
	for range length {
		x = g.Add(name, name, []*ir.Value{x, x})
		x.Producer().Name = name
	}
	g.AddOutput(x)
	return &ir.Model{Graph: g}
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var text strings.Builder
	if err := write(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestNamesStayText(t *testing.T) {
	p := Of(chain("<a>&lt;\"\\N\n\x00\xff]]>", 1))
	const shown = "<a>&lt;\"\\N\ufffd\ufffd\ufffd]]>"
	var svg struct {
		Title string   `xml:"title"`
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(written(t, p.WriteSVG)), &svg); err != nil {
		t.Fatal(err)
	}
	if svg.Title != shown || !slices.Contains(svg.Texts, shown) || !slices.Contains(svg.Texts, "int64 "+shown+"×3") {
		t.Errorf("the SVG has the texts %q", svg)
	}
	if dot, want := written(t, p.WriteDOT), `n0 [label="<a>&amp;lt;\"\\N`+"\ufffd\ufffd\ufffd"+`]]>\ninput"`; !strings.Contains(dot, want) {
		t.Errorf("%s lacks %s", dot, want)
	}
}

func TestConstantsAreLinesAndCapturesAreWires(t *testing.T) {
	m := chain("x", 0)
	g, x := m.Graph, m.Graph.Inputs()[0]
	flag := g.Add("Constant", "flag", nil, ir.TensorAttr("value", ir.Scalar(true)))
	flag.Type = ir.TensorType(ir.Bool)
	branch := g.NewSubgraph("branch")
	branch.AddOutput(branch.Add("Neg", "negated", []*ir.Value{x}))
	g.SetOutputs(g.Add("If", "y", []*ir.Value{flag}, ir.GraphAttr("then_branch", branch)))

	p := Of(m)
	const want = "3 [bool then_branch: 1 nodes] [{0 [1] int64 x×3} {1 [2] }]"
	if got := fmt.Sprint(len(p.boxes), p.boxes[1].lines, p.wires); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLongNamesKeepTheirEnds(t *testing.T) {
	got := shorten("encoder/" + strings.Repeat("é", 100) + "/layer_17")
	if len([]rune(got)) != 40 || !strings.HasPrefix(got, "encoder/") || !strings.HasSuffix(got, "/layer_17") {
		t.Errorf("got %q", got)
	}
}

func TestOnlyTheSVGHasALimit(t *testing.T) {
	p := Of(chain("x", MaxBoxes))
	if err := p.WriteSVG(io.Discard); err == nil || !strings.Contains(err.Error(), "10002 boxes, and the limit is 10000") {
		t.Errorf("got %v", err)
	}
	if wires := strings.Count(written(t, p.WriteDOT), " -> "); wires != MaxBoxes+1 {
		t.Errorf("the .dot has %d wires", wires)
	}
}

func TestManualListsTheColours(t *testing.T) {
	page := "| Kind | Border | Operators |\n|---|---|---|\n"
	for _, kind := range kinds {
		page += fmt.Sprintf("| %s | `%s` | `%s` |\n", kind.name, kind.colour.border, kind.operators)
	}
	doctest.Section(t, "../../docs/inspecting.md", "colours", page)
}

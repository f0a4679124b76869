package inspect_test

import (
	"bytes"
	"encoding/xml"
	"io"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/core/diff"
	"github.com/pipeline/pipeline/core/inspect"
	"github.com/pipeline/pipeline/core/picture"
	"github.com/pipeline/pipeline/internal/modeltext"
	"github.com/pipeline/pipeline/sdk/ir"
)

const sound = `input x float32[N,2,3]
	function Twice {input p; q = Add(p, p); output q}
	a = Conv(x, float32[1,2,1], _); k = Constant() value=tensor[1.0]; b, c = LSTM(a, float32[1,4,3], float32[1,4,1]) hidden_size=1
	d = If(true) then_branch={e = MatMul(a, float32[3,1]); output e} else_branch={f = Gemm(k, c); output f}
	y = Twice(d); output y float32[N,1,1]; output k`

// People look at a model because something is wrong with it.
func TestUnsoundModelsCanBeLookedAt(t *testing.T) {
	wire, err := ir.Marshal(modeltext.Parse(17, sound))
	if err != nil {
		t.Fatal(err)
	}
	store := ir.NewStore(t.Context(), t.TempDir(), nil)
	rapid.Check(t, func(r *rapid.T) {
		damaged := bytes.Clone(wire)
		for range rapid.IntRange(1, 6).Draw(r, "changes") {
			at := rapid.Uint32().Draw(r, "place") * 2654435761 % uint32(len(wire)) // rapid favours small numbers
			before := damaged[at]
			damaged[at] = rapid.SampledFrom([]byte("\x00\x01\x0a\x12\x1a\x2a\x7fabdxy<&\"")).Draw(r, "byte")
			if _, err := ir.Unmarshal(damaged); err != nil {
				damaged[at] = before
			}
		}
		m, _ := ir.Unmarshal(damaged)
		original, _ := ir.Unmarshal(wire)
		_, _ = diff.Models(diff.Side{Model: original}, diff.Side{Model: m}, store) // it may refuse a tensor
		_, _ = diff.Models(diff.Side{Model: m}, diff.Side{Model: original}, store)
		if err := inspect.NewSurvey(m, m, nil).Report().WriteText(io.Discard, true); err != nil {
			r.Fatal(err)
		}
		var svg bytes.Buffer
		if err := picture.Of(m).WriteSVG(&svg); err != nil {
			r.Fatal(err)
		}
		if err := xml.Unmarshal(svg.Bytes(), new(struct{})); err != nil {
			r.Fatal(err)
		}
	})
}

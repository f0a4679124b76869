package emit_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/plugins/caffe/internal/emit"
	"github.com/pipeline/pipeline/sdk/ir"
)

// A size comes out as plain arithmetic gives it, whether it is reckoned now or by the graph.
func TestKnownAndFreeSizesAgree(t *testing.T) {
	store := ir.NewStore(t.Context(), t.TempDir(), nil)
	rapid.Check(t, func(r *rapid.T) {
		small := func(name string) int64 { return rapid.Int64Range(1, 9).Draw(r, name) }
		size, factor, term, divisor, limit := small("size"), small("factor"), small("term")-2, small("divisor"), small("limit")
		reckon := func(s emit.Size) emit.Size {
			return s.Times(factor).Plus(term).Over(divisor).Min(emit.Fixed(limit)).Mul(s)
		}
		want := min((size*factor+term)/divisor, limit) * size
		if known := reckon(emit.Fixed(size)); !known.Is(want) {
			r.Fatalf("reckoned now it is %v, want %d", known, want)
		}

		m := &ir.Model{IRVersion: emit.IRVersion, Graph: ir.NewGraph("sizes")}
		m.Opsets.Set("", emit.Opset)
		b := emit.New(m.Graph)
		x := b.NewValue("x")
		x.Type = emit.FloatType([]emit.Size{emit.Unknown("n")})
		m.Graph.AddInput(x)
		y := b.Floats(reckon(b.Shape(x)[0]))
		m.Graph.AddOutput(y)
		session, err := interp.New(m, store)
		if err != nil {
			r.Fatal(err)
		}
		results, err := session.Run(t.Context(), map[string]*ir.Tensor{x.Name(): ir.Vector(make([]float32, size)...)})
		if err != nil {
			r.Fatal(err)
		}
		if got, err := ir.Read[float32](store, results[y.Name()]); err != nil || got[0] != float32(want) {
			r.Fatalf("reckoned by the graph it is %v (%v), want %d", got, err, want)
		}
	})
}

func TestKnownSizesNeitherOverflowNorPassForFree(t *testing.T) {
	if product := emit.Product(emit.Sizes(1<<40, 1<<40, 1<<40)); !product.Is(emit.Huge) {
		t.Errorf("the product is %v, want %d", product, emit.Huge)
	}
	if difference := emit.Fixed(2).Plus(-3); !difference.Is(0) {
		t.Errorf("2 - 3 is %v, want 0", difference)
	}
}

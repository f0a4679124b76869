package tensor

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/sdk/ir"
)

// Every code of every small type survives being widened, narrowed and packed, except that NaNs may merge.
func TestEveryCodeComesBack(t *testing.T) {
	for elem := ir.Float32; elem <= ir.Int2; elem++ {
		if ClassOf(elem) == None || elem.Bits() == 0 || elem.Bits() > 16 {
			continue
		}
		codes := 1 << elem.Bits()
		if elem == ir.Bool {
			codes = 2
		}
		for code := range codes {
			data := []byte{byte(code), byte(code >> 8)}[:elem.Bytes(1)]
			x := new(Pool).New(elem, 1)
			x.Unpack(data)
			x.Narrow()
			if value := As[float64](x)[0]; !bytes.Equal(x.Pack(), data) && !math.IsNaN(value) &&
				(elem != ir.Float8E5M2 || code&0x7f != 0x7c) {
				t.Fatalf("%v: the code %#x is %v, and comes back as %#x", elem, code, value, x.Pack())
			}
		}
	}
}

// The extremes are those in the tables of ONNX's technical notes.
func TestMinifloatRanges(t *testing.T) {
	for elem, want := range map[ir.DataType][2]float64{
		ir.Float8E4M3FN: {0x1p-9, 448}, ir.Float8E4M3FNUZ: {0x1p-10, 240}, ir.Float8E5M2: {0x1p-16, 57344},
		ir.Float8E5M2FNUZ: {0x1p-17, 57344}, ir.Float4E2M1: {0.5, 6},
	} {
		x := Of(elem, []int{3}, []float32{float32(want[0]) * 0.5, float32(want[0]) * 0.6, 1e9})
		x.Narrow()
		if got := As[float64](x); !slices.Equal(got, []float64{0, want[0], want[1]}) {
			t.Errorf("%v: got %v, want 0 and %v", elem, got, want)
		}
	}
}

func TestWalkVisitsWhatIndexingDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape := rapid.SliceOfN(rapid.IntRange(1, 3), 0, 5).Draw(t, "shape")
		strides := Strides(shape)
		for axis := range strides {
			strides[axis] *= rapid.SampledFrom([]int{1, 1, 0, -1, 2}).Draw(t, "factor")
		}
		lo := rapid.IntRange(0, Count(shape)).Draw(t, "lo")
		hi := rapid.IntRange(lo, Count(shape)).Draw(t, "hi")
		var got, want []int
		for at := lo; at < hi; at++ {
			offset := 0
			for axis, size := range Strides(shape) {
				offset += at / size % shape[axis] * strides[axis]
			}
			want = append(want, at, offset)
		}
		walk := NewWalk(shape, strides)
		walk.Runs(lo, hi, func(at, n int, start Offsets) {
			for i := range n {
				got = append(got, at+i, start[0]+i*walk.Step[0])
			}
		})
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestPoolReusesOnlyWhatIsReleased(t *testing.T) {
	var pool Pool
	first := pool.New(ir.Float32, minPooled)
	view := first.Part(1, 2).Hold()
	Release(first)
	if pool.New(ir.Float32, minPooled).block == first.block {
		t.Error("memory that a view holds was given out")
	}
	Release(view)
	if pool.New(ir.Int64, minPooled/4).block != first.block {
		t.Error("released memory was not reused")
	}
}

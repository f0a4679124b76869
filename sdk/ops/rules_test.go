package ops_test

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/internal/modeltext"
	"github.com/pipeline/pipeline/sdk/ops"
)

const inputs = `input x float32[2,3,5,7] input n float32[N,3,H,W] input m float32[4,6] input v float32[6] input i int64[2,3] `

// The expected types follow from the formulas in ONNX's operator documentation.
var ruleCases = []struct {
	opset      int64
	text, want string
}{
	{13, `y = Add(n, float32[3,1,1])`, "float32[N,3,H,W]"},
	{13, `y = Less(m, float32[5,1,1])`, "bool[5,4,6]"},
	{6, `y = Add(x, float32[3]) broadcast=1 axis=1`, "float32[2,3,5,7]"},
	{13, `y = Cast(x) to=10`, "float16[2,3,5,7]"},
	{13, `y = QuantizeLinear(m, 0.5)`, "uint8[4,6]"},
	{13, `y = Conv(x, float32[4,3,3,2]) strides=[2,3] pads=[1,0,1,0]`, "float32[2,4,3,2]"},
	{13, `y = Conv(n, float32[6,1,3,3]) group=3 pads=[1,1,1,1]`, "float32[N,6,H,W]"},
	{13, `y = Conv(x, float32[4,3,3,3]) auto_pad="SAME_UPPER" strides=[2,2]`, "float32[2,4,3,4]"},
	{13, `y = ConvTranspose(x, float32[3,2,3,3]) group=3 strides=[2,2] output_padding=[1,0]`, "float32[2,6,12,15]"},
	{13, `y = MaxPool(x) kernel_shape=[2,2] strides=[2,2] ceil_mode=1`, "float32[2,3,3,4]"},
	{22, `y = AveragePool(x) kernel_shape=[2,2] strides=[2,2] pads=[1,1,1,1] ceil_mode=1`, "float32[2,3,3,4]"},
	{13, `y = GlobalAveragePool(n)`, "float32[N,3,1,1]"},
	{13, `y = MatMul(m, v)`, "float32[4]"},
	{13, `y = MatMul(x, float32[3,7,4])`, "float32[2,3,5,4]"},
	{13, `y = Gemm(m, float32[5,6], float32[5]) transB=1`, "float32[4,5]"},
	{13, `y = Einsum(x, float32[7,4]) equation="...ij,jk"`, "float32[2,3,5,4]"},
	{13, `y = Reshape(x, [0,-1,7])`, "float32[2,15,7]"},
	{13, `a = Flatten(n) y = Reshape(a, [0,3,-1])`, "float32[N,3,?]"},
	{13, `a = GlobalMaxPool(n) b = Reshape(a, [-1]) y = Reshape(b, [-1,3])`, "float32[N,3]"},
	{13, `s = Shape(n) b = Gather(s, 0) u = Unsqueeze(b, [0]) t = Concat(u, [-1]) axis=0
		a = GlobalMaxPool(n) y = Reshape(a, t)`, "float32[N,3]"},
	{13, `s = Shape(n) t = Slice(s, [2], [4]) o = ConstantOfShape([2]) value=tensor[1]
		e = Equal(t, [-1]) w = Where(e, o, t) y = Expand(1.0, w)`, "float32[H,W]"},
	{11, `a = Unsqueeze(m) axes=[-1,0] y = Squeeze(a) axes=[0]`, "float32[4,6,1]"},
	{13, `y = Transpose(x) perm=[0,3,1,2]`, "float32[2,7,3,5]"},
	{18, `a, b, y = Split(x) axis=3 num_outputs=3`, "float32[2,3,5,1]"},
	{13, `y = Slice(x, [-1,1], [-100,100], [3,2], [-3,2])`, "float32[2,3,2,3]"},
	{13, `y = Slice(n, [0], [9223372036854775807], [2])`, "float32[N,3,H,W]"},
	{18, `y = Pad(x, [1,-2], _, [-1])`, "float32[2,3,5,6]"},
	{13, `y = Gather(x, i) axis=-2`, "float32[2,3,2,3,7]"},
	{13, `y = GatherND(x, i)`, "float32[2,7]"},
	{13, `y = OneHot(i, 5, [0.0,1.0]) axis=1`, "float32[2,5,3]"},
	{13, `a, y = TopK(m, [2])`, "int64[4,2]"},
	{13, `y = ReduceMean(x) axes=[1,-1] keepdims=0`, "float32[2,5]"},
	{18, `y = ReduceSum(m) noop_with_empty_axes=1`, "float32[4,6]"},
	{13, `y = Resize(x, _, [1.0,1.0,0.5,1.5])`, "float32[2,3,2,10]"},
	{18, `y = Resize(x, _, _, [10,10]) axes=[2,3] keep_aspect_ratio_policy="not_larger"`, "float32[2,3,7,10]"},
	{13, `y = Range(10, 3, -3)`, "int64[3]"},
	{17, `a, y = LayerNormalization(x, float32[5,7]) axis=2`, "float32[2,3,1,1]"},
	{14, `y = LSTM(float32[5,3,4], float32[2,24,4], float32[2,24,6]) direction="bidirectional"`, "float32[5,2,3,6]"},
	{17, `y = STFT(float32[2,32,1], 4, _, 8)`, "float32[2,7,5,2]"},
	{13, `s = SplitToSequence(m) keepdims=0 y = ConcatFromSequence(s) axis=1 new_axis=1`, "float32[6,?]"},
	{13, `input c bool[] y = If(c) then_branch={a = Relu(m) output a} else_branch={b = Relu(float32[4,2]) output b}`, "float32[4,?]"},
	{13, `y = If(false) then_branch={a = Relu(m) output a} else_branch={b = Relu(v) output b}`, "float32[6]"},
	{13, `y = Loop(3, true) body={input k input c d = Identity(c) e = Relu(m) output d output e}`, "float32[?,4,6]"},
	{13, `s, y = Scan(v, m) num_scan_inputs=1 scan_output_axes=[1]
		body={input a input b c = Add(a, b) d = Relu(c) output c output d}`, "float32[6,4]"},
	{13, `function Join {input p q = Concat(p, p) axis=@along output q} a = Join(m) along=0 y = Join(a) along=1`, "float32[8,12]"},
}

func TestRules(t *testing.T) {
	for _, c := range ruleCases {
		m := modeltext.Parse(c.opset, inputs+c.text+" output y")
		table, faults := ops.Infer(m, nil)
		if faults != nil {
			t.Errorf("%s: %v", c.text, faults)
		}
		y := m.Graph.Outputs()[0]
		if y.Type != nil {
			t.Errorf("%s: Infer changed the model", c.text)
		}
		if table.Annotate(); y.Type.String() != c.want {
			t.Errorf("%s gives %v, want %s", c.text, y.Type, c.want)
		}
	}
}

func TestEqualDimensionsStayRecognisable(t *testing.T) {
	for text, want := range map[string]bool{
		`a = MaxPool(n) kernel_shape=[2,2] strides=[2,2] b = Conv(n, float32[3,3,2,2]) strides=[2,2]`: true,
		`a = MaxPool(n) kernel_shape=[2,2] strides=[2,2] b = Conv(n, float32[3,3,3,3]) strides=[2,2]`: false,
		`a = NonZero(m) b = Abs(a)`:                          true,
		`a = NonZero(m) b = NonZero(m)`:                      false,
		`input a float32[None,2] input b float32[None,2]`:    false,
		`input a float32[S,S] b = Transpose(a)`:              false,
		`a = Concat(n, n) axis=0 b = Tile(n, [2,1,1,1])`:     true,
		`a = Relu(n) declare b float32[N,3,H,W] b = Crop(n)`: false,
	} {
		m := modeltext.Parse(13, inputs+text+" output a output b")
		table, _ := ops.Infer(m, nil)
		if got := ops.SameShape(table.Of(m.Graph.Outputs()[0]).Type, table.Of(m.Graph.Outputs()[1]).Type); got != want {
			t.Errorf("%s: the same shape is %v, want %v", text, got, want)
		}
	}
}

func TestCheck(t *testing.T) {
	for text, want := range map[string]string{
		`y = Rellu(x)`:                                    `opset 13 has no operator "Rellu"; did you mean "Relu"?`,
		`y = Gelu(x)`:                                     "it came in opset 20",
		`y = Upsample(x, [1.0,1.0,2.0,2.0])`:              "withdrawn in opset 10",
		`y = Add(x)`:                                      "it has 1 input, but needs at least 2",
		`y = Add(m, _)`:                                   "its input B is omitted",
		`y = Add(i, 0.5)`:                                 "they must have one type",
		`y = Sqrt(i)`:                                     "is int64, which version 13 of Sqrt does not take",
		`y = Softmax(x) axes=1`:                           `did you mean "axis"?`,
		`y = Squeeze(x) axes=[0]`:                         "the model may declare the wrong opset",
		`y = Concat(x, x)`:                                `lacks the required attribute "axis"`,
		`y = Add(m, float32[5])`:                          "the shapes [4,6] and [5] do not broadcast",
		`y = Conv(n, float32[4,2,1,1])`:                   "the input has 3 channels",
		`y = Reshape(m, [5,-1])`:                          "the shape [4,6] cannot be reshaped to [5,-1]",
		`y = Relu(m) declare y float32[4,5]`:              `"y" is declared as float32[4,5], but is float32[4,6]`,
		`function F {input p q = F(p) output q} y = F(m)`: `function "F" calls itself`,
		`function F {input p q = Add(p, [1.0,2.0]) output q} y = F(m)`: `in a call by the F node that gives "y"`,
	} {
		faults := ops.Check(modeltext.Parse(13, inputs+text+" output y"), nil)
		if len(faults) != 1 || !faults.Fails() || !strings.Contains(faults.Error(), want) {
			t.Errorf("%s: got %q, want one fault with %q", text, faults.Error(), want)
		}
	}
}

func TestCheckListsEveryCulpritAndNoConsequence(t *testing.T) {
	faults := ops.Check(modeltext.Parse(13, inputs+`a = MatMul(m, m) b = Transpose(a) perm=[2,0,1] c = Softmax(v) axis=3`), nil)
	if len(faults) != 2 || !strings.Contains(faults[0].Item, "MatMul") || !strings.Contains(faults[1].Item, "Softmax") {
		t.Errorf("got %v", faults)
	}
}

func TestCheckPassesWhatRuns(t *testing.T) {
	for text, warnings := range map[string]int{
		// Only following shapes shows that the declaration is stale, and that the branch does not fit.
		`s = Shape(m) y = Expand(1.0, s) declare y float32[4,5]`:                                                1,
		`s = Shape(m) y = If(true) then_branch={a = Relu(v) output a} else_branch={b = Reshape(v, s) output b}`: 0,
	} {
		if faults := ops.Check(modeltext.Parse(13, inputs+text), nil); faults.Fails() || len(faults) != warnings {
			t.Errorf("%s: got %v, want %d warnings", text, faults, warnings)
		}
	}
}

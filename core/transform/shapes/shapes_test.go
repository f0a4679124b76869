package shapes

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/transform/transformtest"
	"github.com/pipeline/pipeline/internal/modeltext"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/option"
)

func apply(t *testing.T, text, options string) (*ir.Model, error) {
	t.Helper()
	o, err := option.Decode[Options]([]byte(options))
	if err != nil {
		t.Fatal(err)
	}
	m := modeltext.Parse(13, text)
	return m, Apply(transformtest.Env(t), m, o)
}

const image = "input x float32[1,4,6,8] "

// Each model must come to equal the one that an exporter would write for a free size of 3.
func TestMending(t *testing.T) {
	for _, c := range []struct{ text, options, output, exported string }{
		{image + `y = Reshape(x, [1,-1])`, `{"batch": "N"}`, "[N,192]", `input x float32[3,4,6,8] y = Reshape(x, [3,192])`},
		{image + `y = Reshape(x, [1,2,2,48])`, `{"batch": 3}`, "[3,2,2,48]", `input x float32[3,4,6,8] y = Reshape(x, [3,2,2,48])`},
		{
			image + `a = Reshape(x, [24,8]) b = Softmax(a) y = Reshape(b, [1,24,8])`, `{"batch": "N"}`, "[N,24,8]",
			`input x float32[3,4,6,8] a = Softmax(x) y = Reshape(a, [3,24,8])`,
		},
		{
			`input x float32[2,4,6] a = Reshape(x, [8,6]) y = Reshape(a, [2,4,6])`, `{"batch": 3}`, "[3,4,6]",
			`input x float32[3,4,6] y = Identity(x)`,
		},
		{
			image + `a = Transpose(x) perm=[2,0,1,3] y = Reshape(a, [6,1,32])`, `{"batch": "N"}`, "[6,N,32]",
			`input x float32[3,4,6,8] a = Transpose(x) perm=[2,0,1,3] y = Reshape(a, [6,3,32])`,
		},
		{
			image + `y = Reshape(x, [1,2,2,6,8])`, `{"inputs": {"x": ["N",4,"H","W"]}}`, "[N,2,2,H,W]",
			`input x float32[3,4,3,3] y = Reshape(x, [3,2,2,3,3])`,
		},
		{
			image + `a = Transpose(x) perm=[0,2,3,1] y = Reshape(a, [1,-1,2])`, `{"inputs": {"x": [2,4,5,7]}}`, "[2,70,2]",
			`input x float32[2,4,5,7] a = Transpose(x) perm=[0,2,3,1] y = Reshape(a, [2,70,2])`,
		},
		{
			image + `a = Transpose(x) perm=[1,2,0,3] y = Reshape(a, [-1,1,8])`, `{"inputs": {"x": ["N",4,6,5]}}`, "[24,N,5]",
			`input x float32[3,4,6,5] a = Transpose(x) perm=[1,2,0,3] y = Reshape(a, [24,3,5])`,
		},
		{
			image + `y = Resize(x, _, _, [1,4,12,16])`, `{"batch": "N"}`, "[N,4,12,16]",
			`input x float32[3,4,6,8] y = Resize(x, _, _, [3,4,12,16])`,
		},
		{
			image + `function F {input p q = Reshape(p, [1,-1]) output q}
			y = If(true) then_branch={a = F(x) output a} else_branch={b = Reshape(x, [1,192]) output b}`, `{"batch": 3}`, "[3,192]",
			`input x float32[3,4,6,8] y = Flatten(x)`,
		},
		{
			`input x float32[B,4] input s float32[2,B,4] y = Add(x, s) declare y float32[2,B,4]`, `{"batch": 3}`, "[2,3,4]",
			`input x float32[3,4] input s float32[2,3,4] y = Add(x, s)`,
		},
		{image + `y = Relu(x) declare y float32[7,7]`, `{}`, "[1,4,6,8]", image + `y = Relu(x)`},
	} {
		t.Run(c.text, func(t *testing.T) {
			m, err := apply(t, c.text+" output y", c.options)
			if err != nil {
				t.Fatal(err)
			}
			if got := m.Graph.Outputs()[0].Type.String(); got != "float32"+c.output {
				t.Errorf("the output is %s, want %s", got, c.output)
			}
			transformtest.Same(t, transformtest.Sample(t, m, 3), transformtest.Sample(t, modeltext.Parse(13, c.exported+" output y"), 0))
		})
	}
}

func TestRefusals(t *testing.T) {
	const larger, free = `{"inputs": {"x": [1,4,12,16]}}`, `{"inputs": {"x": [1,4,"H","W"]}}`
	for _, c := range []struct{ text, options, want string }{
		{`a = Reshape(x, [-1,192]) y = Gemm(a, float32[192,5])`, larger, "the Gemm node"},
		{`a = Flatten(x) y = MatMul(a, float32[192,5])`, free, "the MatMul node"},
		{`y = Add(x, float32[6,8])`, larger, "do not broadcast"},
		{`y = Concat(float32[1,1,6,8], x) axis=1`, `{"batch": "N"}`, "the Concat node"},
		{`y = Reshape(x, [1,4,3,2,8])`, larger, "nothing shows which of those sizes should change"},
		{`a = Transpose(x) perm=[2,0,1,3] y = Reshape(a, [6,4,8])`, `{"batch": 2}`, "nothing shows"},
		{`y = Resize(x, _, _, [1,4,12,16])`, larger, "from 6 to a fixed 12"},
		{`y = Resize(x, _, _, [1,4,12,16])`, `{"inputs": {"x": ["N",4,5,7]}}`, "from 6 to a fixed 12"},
		{`y = Slice(x, [0,0], [1,2])`, `{"batch": "N"}`, "up to a fixed end"},
		{`y = Squeeze(x)`, `{"batch": 2}`, "another rank"},
		{`a = Crop(x) y = Reshape(a, [1,-1])`, `{"batch": 2}`, "cannot be inferred"},
		{`y = Relu(x)`, `{"inputs": {"X": [1]}}`, `did you mean "x"?`},
		{`y = Relu(x)`, `{"inputs": {"x": [1,4]}}`, "takes 4 dimensions and not 2"},
	} {
		if _, err := apply(t, image+c.text+" output y", c.options); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %s: got %v, want %q", c.text, c.options, err, c.want)
		}
	}
}

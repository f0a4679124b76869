// Package modeltext owns a short notation in which tests write models:
//
//	input x float32[N,3,8,8]
//	y = Conv(x, float32[4,3,1,1]) strides=[2,2]
//	z = If(true) then_branch={a = Relu(y) output a} else_branch={b = Pad(y, [0,1], _, [-1]) output b}
//	function Shrink {input p q = LeakyRelu(p) alpha=@.slope output q}
//	output z float32[?,4,4,?]
//
// An argument is a name, _ if omitted, a literal, or a type, which stands for seeded numbers from
// 0.5 to 1.5. Literals with a point are float32, and others int64. Types of outputs may be left out.
// Semicolons may stand between statements.
package modeltext

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"text/scanner"

	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// localDomain is the domain of the model's functions.
const localDomain = "local"

type parser struct {
	tokens    []string
	model     *modelpb.ModelProto
	random    *rand.Rand
	constants int
	named     map[string]*ir.Tensor  // the given constants that the text has not read yet
	read      []*modelpb.TensorProto // and those that it has
}

// Parse builds a model at an opset. It panics on a mistake in the text.
func Parse(opset int64, text string) *ir.Model { return ParseWith(opset, text, nil) }

// ParseWith is [Parse] for a text that reads constants by name. They become the main graph's first initializers.
func ParseWith(opset int64, text string, constants map[string]*ir.Tensor) *ir.Model {
	p := &parser{random: rand.New(rand.NewPCG(1, 2)), named: maps.Clone(constants), model: &modelpb.ModelProto{
		IrVersion: new(int64(8)), OpsetImport: []*modelpb.OperatorSetIdProto{{Domain: new(""), Version: &opset}},
	}}
	s := new(scanner.Scanner).Init(strings.NewReader(text))
	for s.Scan() != scanner.EOF {
		p.tokens = append(p.tokens, s.TokenText())
	}
	p.tokens = append(p.tokens, "}")
	p.model.Graph = p.graph()
	p.model.Graph.Initializer = slices.Concat(p.read, p.model.Graph.Initializer)
	if p.model.Functions != nil {
		p.model.OpsetImport = append(p.model.OpsetImport, &modelpb.OperatorSetIdProto{Domain: new(localDomain), Version: new(int64(1))})
	}
	for _, f := range p.model.Functions {
		f.OpsetImport = p.model.OpsetImport
	}
	return ir.FromProto(p.model)
}

// Noise returns float32 numbers from 0.5 to 1.5, which suit variances and divisors too.
func Noise(random *rand.Rand, dims []int64) *ir.Tensor {
	values := make([]float32, ir.Count(dims))
	for i := range values {
		values[i] = 0.5 + random.Float32()
	}
	return ir.NewTensor(dims, values)
}

// Operators lists the operators of a graph, and then of the graphs in it.
func Operators(root *ir.Graph) string {
	var names []string
	for g := range root.Graphs() {
		for n := range g.Nodes() {
			names = append(names, n.Op)
		}
	}
	return strings.Join(names, " ")
}

func (p *parser) next() (token string) {
	token, p.tokens = p.tokens[0], p.tokens[1:]
	return token
}

func (p *parser) accept(token string) bool {
	found := p.tokens[0] == token
	if found {
		p.next()
	}
	return found
}

// list reads items up to a closing token.
func list[T any](p *parser, end string, item func() T) []T {
	items := []T{}
	for !p.accept(end) {
		items = append(items, item())
		p.accept(",")
	}
	return items
}

func (p *parser) graph() *modelpb.GraphProto {
	g := &modelpb.GraphProto{Name: new("test")}
	for !p.accept("}") {
		switch {
		case p.accept(";"):
		case p.accept("input"):
			g.Input = append(g.Input, p.declaration())
		case p.accept("output"):
			g.Output = append(g.Output, p.declaration())
		case p.accept("declare"):
			g.ValueInfo = append(g.ValueInfo, p.declaration())
		case p.accept("function"):
			p.function()
		default:
			g.Node = append(g.Node, p.node(g))
		}
	}
	return g
}

func (p *parser) function() {
	f := &modelpb.FunctionProto{Name: new(p.next()), Domain: new(localDomain)}
	p.model.Functions = append(p.model.Functions, f)
	p.accept("{")
	body := p.graph()
	for _, v := range body.Input {
		f.Input = append(f.Input, v.GetName())
	}
	for _, v := range body.Output {
		f.Output = append(f.Output, v.GetName())
	}
	for _, t := range body.Initializer {
		value := &modelpb.AttributeProto{Name: new("value"), Type: ir.AttrTensor.Enum(), T: t}
		f.Node = append(f.Node, &modelpb.NodeProto{
			OpType: new("Constant"), Output: []string{t.GetName()}, Attribute: []*modelpb.AttributeProto{value},
		})
	}
	f.Node = append(f.Node, body.Node...)
}

// elem reads the name of an element type, if one is next.
func (p *parser) elem() ir.DataType {
	for elem := ir.Float32; elem <= ir.Int2; elem++ {
		if p.accept(elem.String()) {
			return elem
		}
	}
	return ir.Undefined
}

func (p *parser) declaration() *modelpb.ValueInfoProto {
	info := &modelpb.ValueInfoProto{Name: new(p.next())}
	if elem := p.elem(); elem != ir.Undefined {
		info.Type = &modelpb.TypeProto{TensorType: &modelpb.TypeProto_Tensor{ElemType: new(int32(elem))}}
	}
	if p.accept("[") {
		info.Type.TensorType.Shape = &modelpb.TensorShapeProto{Dim: list(p, "]", p.dimension)}
	}
	return info
}

func (p *parser) dimension() *modelpb.TensorShapeProto_Dimension {
	token := p.next()
	if size, err := strconv.ParseInt(token, 10, 64); err == nil {
		return &modelpb.TensorShapeProto_Dimension{DimValue: &size}
	}
	return &modelpb.TensorShapeProto_Dimension{DimParam: new(strings.TrimPrefix(token, "?"))}
}

func (p *parser) node(g *modelpb.GraphProto) *modelpb.NodeProto {
	n := &modelpb.NodeProto{Output: list(p, "=", p.next)}
	n.OpType = new(p.next())
	if slices.ContainsFunc(p.model.Functions, func(f *modelpb.FunctionProto) bool { return f.GetName() == n.GetOpType() }) {
		n.Domain = new(localDomain)
	}
	p.accept("(")
	n.Input = list(p, ")", func() string { return p.argument(g) })
	// An attribute is "name = value", and the next node "name = Op (".
	for len(p.tokens) > 3 && p.tokens[1] == "=" && p.tokens[3] != "(" {
		n.Attribute = append(n.Attribute, p.attribute())
	}
	return n
}

func (p *parser) argument(g *modelpb.GraphProto) string {
	if name := p.tokens[0]; p.named[name] != nil {
		constant := p.named[name].Proto()
		constant.Name, p.named[name], p.read = &name, nil, append(p.read, constant)
	}
	t := p.tensor()
	if t == nil {
		return strings.TrimPrefix(p.next(), "_")
	}
	p.constants++
	t.Name = fmt.Sprint("c", p.constants)
	g.Initializer = append(g.Initializer, t.Proto())
	return t.Name
}

// tensor reads a literal or a type, if one is next.
func (p *parser) tensor() *ir.Tensor {
	switch first := p.tokens[0]; {
	case first == "true", first == "false":
		return ir.Scalar(p.next() == "true")
	case p.accept("float32"):
		ints, _, _ := p.numbers()
		return Noise(p.random, ints)
	case !strings.ContainsAny(first[:1], "[-0123456789"):
		return nil
	}
	ints, floats, dims := p.numbers()
	if floats != nil {
		return ir.NewTensor(dims, floats)
	}
	return ir.NewTensor(dims, ints)
}

// numbers reads a number or a list. Floats is nil unless one has a point.
func (p *parser) numbers() (ints []int64, floats []float32, dims []int64) {
	number := func() string {
		if p.accept("-") {
			return "-" + p.next()
		}
		return p.next()
	}
	var texts []string
	if p.accept("[") {
		texts = list(p, "]", number)
		dims = []int64{int64(len(texts))}
	} else {
		texts = []string{number()}
	}
	for _, text := range texts {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			ints = append(ints, n)
		} else if f, err := strconv.ParseFloat(text, 32); err == nil {
			floats = append(floats, float32(f))
		} else {
			panic(err)
		}
	}
	return ints, floats, dims
}

func (p *parser) attribute() *modelpb.AttributeProto {
	name, _ := p.next(), p.next()
	switch {
	case p.accept("{"):
		return &modelpb.AttributeProto{Name: &name, Type: ir.AttrGraph.Enum(), G: p.graph()}
	case p.accept("@"): // a reference is to an integer, or with a point to a float
		kind := ir.AttrInt
		if p.accept(".") {
			kind = ir.AttrFloat
		}
		return &modelpb.AttributeProto{Name: &name, Type: &kind, RefAttrName: new(p.next())}
	case p.accept("tensor"):
		return &modelpb.AttributeProto{Name: &name, Type: ir.AttrTensor.Enum(), T: p.tensor().Proto()}
	case strings.HasPrefix(p.tokens[0], `"`):
		return ir.StringAttr(name, strings.Trim(p.next(), `"`)).Source()
	}
	switch ints, floats, dims := p.numbers(); {
	case floats != nil && dims != nil:
		return ir.FloatsAttr(name, floats...).Source()
	case floats != nil:
		return ir.FloatAttr(name, floats[0]).Source()
	case dims != nil:
		return ir.IntsAttr(name, ints...).Source()
	default:
		return ir.IntAttr(name, ints[0]).Source()
	}
}

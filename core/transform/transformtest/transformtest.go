// Package transformtest owns what the tests of rewrites share: a short notation for small models,
// and running them.
package transformtest

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// Tensors are constants or inputs, by name.
type Tensors = map[string]*ir.Tensor

// Env returns an environment that lasts until the test ends.
func Env(t testing.TB) transform.Env {
	store := ir.NewStore(t.Context(), t.TempDir(), nil)
	t.Cleanup(func() { store.Close() })
	return transform.Env{Context: t.Context(), Store: store, Log: hclog.NewNullLogger()}
}

// Noise returns a float32 tensor of numbers between -1 and 1, the same for the same seed.
func Noise(seed uint64, dims ...int64) *ir.Tensor {
	random, values := rand.New(rand.NewPCG(seed, 0)), make([]float32, ir.Count(dims))
	for i := range values {
		values[i] = 2*random.Float32() - 1
	}
	return ir.NewTensor(dims, values)
}

// Model builds a model at opset 17 from statements that semicolons or new lines separate:
//
//	input x 2,3               a float32 input and its dimensions
//	a,b = Split x axis=1      a node, named after its first output; "_" omits an input
//	y = Mul a 0.5             a number with a point is a float32 constant; other constants are named
//	graph then_branch; ...; end     a subgraph, for the next node that has it among its arguments
//	output y
func Model(t testing.TB, text string, constants Tensors) *ir.Model {
	t.Helper()
	m := &ir.Model{IRVersion: 8, Graph: ir.NewGraph("test")}
	m.Opsets.Set("", 17)
	p := parser{graph: m.Graph, root: m.Graph, constants: constants, values: map[string]*ir.Value{}, graphs: map[string]*ir.Graph{}}
	for _, statement := range strings.FieldsFunc(text, func(r rune) bool { return r == ';' || r == '\n' }) {
		if words := strings.Fields(statement); len(words) > 0 {
			p.statement(words)
		}
	}
	types, faults := ops.Infer(m, nil)
	if faults.Fails() {
		t.Fatal(faults)
	}
	types.Annotate()
	return m
}

type parser struct {
	graph, root *ir.Graph
	constants   Tensors
	values      map[string]*ir.Value
	graphs      map[string]*ir.Graph
}

func (p *parser) statement(words []string) {
	switch words[0] {
	case "input":
		v := p.define(words[1])
		v.Type = ir.TensorType(ir.Float32, integers(words[2])...)
		p.graph.AddInput(v)
	case "output":
		for _, name := range words[1:] {
			p.graph.AddOutput(p.value(name))
		}
	case "graph":
		p.graph = p.graph.NewSubgraph(words[1])
		p.graphs[words[1]] = p.graph
	case "end":
		p.graph = p.graph.Parent()
	default:
		p.node(strings.Split(words[0], ","), words[2], words[3:])
	}
}

func (p *parser) node(outputs []string, op string, arguments []string) {
	n := ir.NewNode(op, nil)
	for _, argument := range arguments {
		switch name, list, isAttribute := strings.Cut(argument, "="); {
		case p.graphs[argument] != nil:
			n.SetAttr(ir.GraphAttr(argument, p.graphs[argument]))
		case !isAttribute:
			n.SetInput(len(n.Inputs()), p.value(argument))
		case p.constants[list] != nil:
			n.SetAttr(ir.TensorAttr(name, p.constants[list]))
		case strings.Contains(list, ","):
			n.SetAttr(ir.IntsAttr(name, integers(list)...))
		default:
			n.SetAttr(ir.IntAttr(name, integers(list)[0]))
		}
	}
	for _, name := range outputs {
		n.SetOutputs(append(n.Outputs(), p.define(name))...)
	}
	n.Name = outputs[0]
	p.graph.Append(n)
}

func (p *parser) define(name string) *ir.Value {
	p.values[name] = p.graph.NewValue(name)
	return p.values[name]
}

func (p *parser) value(name string) *ir.Value {
	if number, err := strconv.ParseFloat(name, 32); err == nil {
		return p.root.Constant(name, ir.Scalar(float32(number)))
	}
	if p.values[name] == nil && name != "_" {
		if p.constants[name] == nil {
			panic(fmt.Sprintf("nothing is named %q", name))
		}
		p.values[name] = p.root.Constant(name, p.constants[name])
	}
	return p.values[name]
}

func integers(list string) (numbers []int64) {
	for text := range strings.SplitSeq(strings.TrimSuffix(list, ","), ",") {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			panic(err)
		}
		numbers = append(numbers, n)
	}
	return numbers
}

// Reread returns the model as the next stage would get it, and fails the test unless it is sound.
func Reread(t testing.TB, env transform.Env, m *ir.Model) *ir.Model {
	t.Helper()
	m = ir.FromProto(m.Proto())
	for g := range m.Graphs() {
		for n := range g.Nodes() {
			for _, v := range n.Inputs() {
				if v != nil && !v.IsDefined() {
					t.Fatalf("nothing gives %q", v.Name())
				}
			}
		}
	}
	if moved, err := m.Graph.Sort(); moved || err != nil {
		t.Fatalf("the nodes are out of order: %v", err)
	}
	if faults := ops.Check(m, env.Store); len(faults) > 0 {
		t.Fatal(faults)
	}
	return m
}

// Run returns the elements of one float32 value of a model.
func Run(t testing.TB, env transform.Env, m *ir.Model, inputs Tensors, name string) []float32 {
	t.Helper()
	session, err := interp.New(m, env.Store)
	if err != nil {
		t.Fatal(err)
	}
	results, err := session.Run(env.Context, inputs, name)
	if err != nil {
		t.Fatal(err)
	}
	values, err := ir.Read[float32](env.Store, results[name])
	if err != nil {
		t.Fatal(err)
	}
	return values
}

// Deviation is the largest difference between two results, relative to the largest that is wanted.
func Deviation(got, want []float32) float32 {
	var worst, scale float32
	for i, w := range want {
		worst, scale = max(worst, got[i]-w, w-got[i]), max(scale, w, -w)
	}
	return worst / scale
}

// Names returns the names of values, joined by spaces.
func Names(values []*ir.Value) string {
	names := make([]string, len(values))
	for i, v := range values {
		names[i] = v.Name()
	}
	return strings.Join(names, " ")
}

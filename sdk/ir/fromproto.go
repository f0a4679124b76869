package ir

import "github.com/pipeline/pipeline/sdk/proto/modelpb"

// FromProto builds a model from its wire form, which the caller must not change afterwards.
// It accepts unsound graphs, so that a validator can describe them: a name that nothing defines
// becomes a value for which IsDefined is false, and a name defined twice becomes two values.
func FromProto(p *modelpb.ModelProto) *Model {
	m := &Model{
		IRVersion: p.GetIrVersion(), Opsets: opsetsFromProto(p.OpsetImport), Graph: NewGraph(""),
		Producer: p.GetProducerName(), ProducerVersion: p.GetProducerVersion(),
		Domain: p.GetDomain(), Doc: p.GetDocString(), Version: p.GetModelVersion(),
		Metadata: p.MetadataProps, Functions: mapSlice(p.Functions, functionFromProto), source: p,
	}
	main := readGraph(m.Graph, orZero(p.Graph), nil)
	for _, info := range p.TrainingInfo {
		t := &Training{
			Initialization: main.subgraph(info.Initialization), Algorithm: main.subgraph(info.Algorithm),
			InitializationBindings: info.InitializationBinding, UpdateBindings: info.UpdateBinding, source: info,
		}
		for _, g := range []*Graph{t.Initialization, t.Algorithm} {
			if g != nil {
				g.names.roots = append(g.names.roots, g)
			}
		}
		m.Training = append(m.Training, t)
	}
	return m
}

func opsetsFromProto(imports []*modelpb.OperatorSetIdProto) Opsets {
	return mapSlice(imports, func(p *modelpb.OperatorSetIdProto) Opset {
		return Opset{Domain: p.GetDomain(), Version: p.GetVersion(), source: p}
	})
}

func functionFromProto(p *modelpb.FunctionProto) *Function {
	untyped := func(name string) *modelpb.ValueInfoProto { return &modelpb.ValueInfoProto{Name: &name} }
	body := readGraph(NewGraph(""), &modelpb.GraphProto{
		Name: p.Name, DocString: p.DocString, MetadataProps: p.MetadataProps, Node: p.Node, ValueInfo: p.ValueInfo,
		Input: mapSlice(p.Input, untyped), Output: mapSlice(p.Output, untyped),
	}, nil)
	return &Function{
		Name: p.GetName(), Domain: p.GetDomain(), Overload: p.GetOverload(), Opsets: opsetsFromProto(p.OpsetImport),
		Body: body.graph, AttributeNames: p.Attribute, Defaults: body.attributes(p.AttributeProto), source: p,
	}
}

// scope resolves names while one graph is read.
type scope struct {
	graph  *Graph
	outer  *scope
	values map[string]*Value

	newValues     slab[Value]
	newUses       slab[Use]
	newEnds       slab[*Value]
	newSlots      slab[int32]
	newAttributes slab[Attribute]
}

// slab cuts small slices from larger ones, since allocation is most of the cost of reading a graph.
type slab[T any] struct {
	free []T
	size int
}

func (s *slab[T]) take(n int) []T {
	if len(s.free) < n {
		s.size = min(2*s.size+4, 1024)
		s.free = make([]T, max(n, s.size))
	}
	taken := s.free[:n:n]
	s.free = s.free[n:]
	return taken
}

// readGraph defines all of a graph's names before it resolves any, so nodes may come in any order.
func readGraph(g *Graph, p *modelpb.GraphProto, outer *scope) *scope {
	g.Name, g.Doc, g.Metadata, g.source = p.GetName(), p.GetDocString(), p.MetadataProps, p
	s := &scope{graph: g, outer: outer, values: make(map[string]*Value, len(p.Node)+len(p.Initializer)+len(p.Input))}
	for _, info := range p.Input {
		g.AddInput(s.define(info.GetName()))
	}
	for _, t := range p.Initializer {
		s.initializer(t.GetName()).Const = TensorFromProto(t)
	}
	for _, t := range p.SparseInitializer {
		s.initializer(t.GetValues().GetName()).Sparse = sparseFromProto(t)
	}
	nodes := make([]Node, len(p.Node))
	for i, source := range p.Node {
		s.defineNode(&nodes[i], source)
	}
	for i, source := range p.Node {
		s.connectNode(&nodes[i], source)
	}
	for _, info := range p.Output {
		g.AddOutput(s.resolve(info.GetName()))
	}
	s.declare(p)
	s.annotate(p.QuantizationAnnotation)
	return s
}

func (s *scope) define(name string) *Value {
	v := &s.newValues.take(1)[0]
	v.name, v.graph, v.uses = name, s.graph, s.newUses.take(1)[:0]
	if _, twice := s.values[name]; !twice {
		s.values[name] = v
	}
	return v
}

// initializer returns the value for an initializer: the input of that name, or a new one.
func (s *scope) initializer(name string) *Value {
	v := s.values[name]
	if v == nil || v.IsInitializer() {
		v = s.define(name)
	}
	s.graph.initializers = append(s.graph.initializers, v)
	return v
}

func (s *scope) resolve(name string) *Value {
	for in := s; in != nil; in = in.outer {
		if v := in.values[name]; v != nil {
			return v
		}
	}
	return s.define(name)
}

func (s *scope) defineNode(n *Node, p *modelpb.NodeProto) {
	*n = Node{
		Name: p.GetName(), Op: p.GetOpType(), Domain: p.GetDomain(), Overload: p.GetOverload(), Doc: p.GetDocString(),
		Metadata: p.MetadataProps, source: p,
	}
	ends := s.newEnds.take(len(p.Input) + len(p.Output))
	n.inputs, n.outputs, n.slots = ends[:len(p.Input):len(p.Input)], ends[len(p.Input):], s.newSlots.take(len(p.Input))
	for i, name := range p.Output {
		if name != "" {
			n.outputs[i] = s.define(name)
			n.outputs[i].producer = n
		}
	}
	s.graph.link(n, s.graph.last)
}

func (s *scope) connectNode(n *Node, p *modelpb.NodeProto) {
	for i, name := range p.Input {
		if name != "" {
			n.SetInput(i, s.resolve(name))
		}
	}
	n.Attributes = s.attributes(p.Attribute)
}

func (s *scope) attributes(protos []*modelpb.AttributeProto) []*Attribute {
	return mapSlice(protos, func(p *modelpb.AttributeProto) *Attribute {
		a := &s.newAttributes.take(1)[0]
		a.source = p
		if p.T != nil || p.G != nil || p.SparseTensor != nil || len(p.Tensors)+len(p.Graphs)+len(p.SparseTensors) > 0 {
			a.parts = &attributeParts{
				tensor: TensorFromProto(p.T), tensors: mapSlice(p.Tensors, TensorFromProto),
				sparse: sparseFromProto(p.SparseTensor), sparses: mapSlice(p.SparseTensors, sparseFromProto),
				graph: s.subgraph(p.G), graphs: mapSlice(p.Graphs, s.subgraph),
			}
		}
		return a
	})
}

func (s *scope) subgraph(p *modelpb.GraphProto) *Graph {
	if p == nil {
		return nil
	}
	return readGraph(s.graph.NewSubgraph(""), p, s).graph
}

// declare gives the graph's values their types. An input's declaration outranks an output's, and
// both outrank value_info.
func (s *scope) declare(p *modelpb.GraphProto) {
	g := s.graph
	read := func(infos []*modelpb.ValueInfoProto, value func(int) *Value) []declaration {
		list := make([]declaration, len(infos))
		for i, info := range infos {
			v := value(i)
			list[i] = declaration{source: info, value: v}
			if v != nil && v.graph == g && v.Type == nil {
				v.Type = typeFromProto(info.Type)
			}
		}
		return list
	}
	g.declared.inputs = read(p.Input, func(i int) *Value { return g.inputs[i] })
	g.declared.outputs = read(p.Output, func(i int) *Value { return g.outputs[i] })
	g.declared.inner = read(p.ValueInfo, func(i int) *Value {
		if v := s.values[p.ValueInfo[i].GetName()]; v != nil && v.IsDefined() {
			return v
		}
		return nil
	})
	for _, list := range [][]declaration{g.declared.inputs, g.declared.outputs, g.declared.inner} {
		for i := range list {
			if d := &list[i]; d.value != nil {
				d.typ, d.inner = d.value.Type, !d.value.input && !d.value.IsOutput()
			}
		}
	}
}

// annotate notes the values that quantization annotations name.
func (s *scope) annotate(annotations []*modelpb.TensorAnnotation) {
	if len(annotations) == 0 {
		return
	}
	s.graph.annotated = map[string]*Value{}
	note := func(name string) {
		if v := s.values[name]; v != nil && v.IsDefined() {
			s.graph.annotated[name] = v
		}
	}
	for _, a := range annotations {
		note(a.GetTensorName())
		for _, parameter := range a.QuantParameterTensorNames {
			note(parameter.GetValue())
		}
	}
}

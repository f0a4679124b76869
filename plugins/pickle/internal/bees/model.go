package bees

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/sdk/ir"
)

// The dialect of scenes.
const (
	Dialect        = "bees"
	DialectVersion = 1
)

// The nodes that are not control operators, whose types BEES writes in capitals.
const (
	opScene     = "Scene"
	opParameter = "Parameter"
	opPreset    = "Preset"
)

// The prefixes of attributes that are named after a field or a port.
const (
	statePrefix    = "state."
	toPrefix       = "to."
	valuePrefix    = "value."
	connectPrefix  = "connect."
	disabledPrefix = "disabled."
)

// texts lists a node's string attributes once, for both directions. An empty one is left out.
type texts map[string]*string

func (s *Scene) texts() texts {
	return texts{
		"name": &s.Name, "bees_version": &s.Version, "table": &s.Table, "module": &s.Module,
		"module_version": &s.ModuleVersion, "descriptor": &s.Descriptor, "remains": &s.Remains,
	}
}

func (p *Parameter) texts() texts { return texts{"label": &p.Label, "type": &p.Type} }

// Model returns a scene that has no errors as a model in the bees dialect.
func (s *Scene) Model() *ir.Model {
	const irVersion, standardOpset = 8, 13 // some ONNX readers insist on the standard domain
	g := ir.NewGraph(cmp.Or(visible(s.Name), "scene"))
	m := &ir.Model{IRVersion: irVersion, Graph: g, Producer: "pipeline"}
	m.Opsets.Set("", standardOpset)
	m.Opsets.Set(ir.DialectDomain(Dialect), DialectVersion)

	table := s.table()
	resolved := *s
	resolved.Table = table.name
	scene := addNode(g, opScene, "bees.scene", nil, resolved.texts().attributes())
	if len(s.Play) > 0 {
		scene.SetAttr(ir.StringsAttr("play", s.Play...))
	}
	owners := map[string]*ir.Node{spareOwner: scene}
	for _, op := range s.Operators {
		row := table.rows[table.find(op.Type)]
		owners[op.Name] = addNode(g, op.Type, op.Name, strings.Fields(row.outputs), op.attributes(row))
	}
	for _, from := range slices.Sorted(maps.Keys(s.Connections)) {
		if owner, port, _ := strings.Cut(from, "."); s.Connections[from] != "" {
			owners[owner].SetAttr(ir.StringAttr(toPrefix+port, s.Connections[from]))
		}
	}
	for _, p := range s.Parameters {
		addNode(g, opParameter, parameterOwner+"."+p.Name, nil, p.attributes())
	}
	for i, p := range s.Presets {
		addNode(g, opPreset, "preset."+strconv.Itoa(i), nil, slices.Concat(
			texts{"name": &p.Name}.attributes(), p.attributes(""), p.Disabled.attributes(disabledPrefix)))
	}
	return m
}

// addNode appends a node with a value for each output port. ONNX wants at least one.
func addNode(g *ir.Graph, op, name string, ports []string, attributes []*ir.Attribute) *ir.Node {
	var outputs []*ir.Value
	for _, port := range ports {
		outputs = append(outputs, g.NewValue(name+"."+port))
	}
	if outputs == nil {
		outputs = append(outputs, g.NewValue(name))
	}
	n := ir.NewNode(op, nil, attributes...)
	n.Name, n.Domain = name, ir.DialectDomain(Dialect)
	n.SetOutputs(outputs...)
	g.Append(n)
	return n
}

func (t texts) attributes() []*ir.Attribute {
	var attributes []*ir.Attribute
	for _, name := range slices.Sorted(maps.Keys(t)) {
		if *t[name] != "" {
			attributes = append(attributes, ir.StringAttr(name, *t[name]))
		}
	}
	return attributes
}

func (op Operator) attributes(r row) []*ir.Attribute {
	attributes := []*ir.Attribute{ir.StringsAttr("inputs", strings.Fields(r.inputs)...)}
	for _, f := range r.fields() {
		numbers := make(Numbers, f.count)
		if copy(numbers, op.State[f.name]); f.count == 1 {
			attributes = append(attributes, ir.IntAttr(statePrefix+f.name, numbers[0]))
		} else {
			attributes = append(attributes, ir.IntsAttr(statePrefix+f.name, numbers...))
		}
	}
	return attributes
}

func (p Parameter) attributes() []*ir.Attribute {
	attributes := append(p.texts().attributes(), ir.IntAttr("value", int64(p.Value)),
		ir.IntAttr("min", int64(p.Min)), ir.IntAttr("max", int64(p.Max)), ir.IntAttr("radix", int64(p.Radix)))
	if p.Play {
		attributes = append(attributes, ir.IntAttr("play", 1))
	}
	if p.Unused != 0 {
		attributes = append(attributes, ir.IntAttr("unused", int64(p.Unused)))
	}
	return attributes
}

func (s Slots) attributes(prefix string) []*ir.Attribute {
	var attributes []*ir.Attribute
	for _, target := range slices.Sorted(maps.Keys(s.Values)) {
		attributes = append(attributes, ir.IntAttr(prefix+valuePrefix+target, int64(s.Values[target])))
	}
	for _, output := range slices.Sorted(maps.Keys(s.Connections)) {
		attributes = append(attributes, ir.StringAttr(prefix+connectPrefix+output, s.Connections[output]))
	}
	return attributes
}

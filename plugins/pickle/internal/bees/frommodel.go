package bees

import (
	"strings"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// FromModel is the reverse of [Scene.Model]. It refuses whatever a scene has no place for, and
// leaves the scene's own faults to [Write].
func FromModel(m *ir.Model) (*Scene, error) {
	if _, version := m.Opsets.Dialect(); version > DialectVersion {
		return nil, diag.Errorf("bees.newer", "the model is in version %d of the bees dialect, and this program knows version %d",
			version, DialectVersion)
	}
	s, scenes := &Scene{Connections: map[string]string{}}, 0
	var faults diag.List
	for n := range m.Graph.Nodes() {
		if n.Domain != ir.DialectDomain(Dialect) || len(n.Inputs()) > 0 {
			faults = append(faults, diag.Errorf("bees.model", "a scene has only bees nodes, wired by their attributes").About(n.String()))
			continue
		}
		if n.Op == opScene {
			scenes++
		}
		take := s.add(n)
		for _, a := range n.Attributes {
			if !take(a) {
				faults = append(faults, diag.Errorf("bees.model", "a scene has no place for the attribute %q with this value", a.Name()).
					About(n.String()))
			}
		}
	}
	if scenes != 1 {
		faults = append(faults, diag.Errorf("bees.model", "the model has %d %s nodes, not one", scenes, opScene))
	}
	if len(m.Graph.Initializers()) > 0 {
		faults = append(faults, diag.Errorf("bees.model", "the model has weights, and a scene has no place for them"))
	}
	return s, faults.Err()
}

// add adds a node's part to the scene. It returns a function that fills the part in from one
// attribute, or reports that it cannot.
func (s *Scene) add(n *ir.Node) func(*ir.Attribute) bool {
	switch n.Op {
	case opScene:
		return func(a *ir.Attribute) bool {
			if a.Name() == "play" && a.Type() == ir.AttrStrings {
				s.Play = a.Texts()
				return true
			}
			return s.texts().take(a) || s.takeConnection(spareOwner, a)
		}
	case opParameter:
		s.Parameters = append(s.Parameters, Parameter{Name: strings.TrimPrefix(n.Name, parameterOwner+".")})
		return s.Parameters[len(s.Parameters)-1].take
	case opPreset:
		s.Presets = append(s.Presets, Preset{})
		return s.Presets[len(s.Presets)-1].take
	}
	s.Operators = append(s.Operators, Operator{Name: n.Name, Type: n.Op})
	return func(a *ir.Attribute) bool {
		return s.Operators[len(s.Operators)-1].take(a) || s.takeConnection(n.Name, a)
	}
}

func (t texts) take(a *ir.Attribute) bool {
	into := t[a.Name()]
	if into == nil || a.Type() != ir.AttrString {
		return false
	}
	*into = a.Text()
	return true
}

func takeInt[T int32 | uint32](a *ir.Attribute, into *T) bool {
	*into = T(a.Int())
	return a.Type() == ir.AttrInt && int64(*into) == a.Int()
}

func (s *Scene) takeConnection(owner string, a *ir.Attribute) bool {
	port, ok := strings.CutPrefix(a.Name(), toPrefix)
	if !ok || a.Type() != ir.AttrString {
		return false
	}
	s.Connections[owner+"."+port] = a.Text()
	return true
}

func (op *Operator) take(a *ir.Attribute) bool {
	switch field, isState := strings.CutPrefix(a.Name(), statePrefix); {
	case isState && a.Type() == ir.AttrInt:
		set(&op.State, field, Numbers{a.Int()})
	case isState && a.Type() == ir.AttrInts:
		set(&op.State, field, a.Ints())
	default:
		return a.Name() == "inputs" // for viewers: the table decides the ports
	}
	return true
}

func (p *Parameter) take(a *ir.Attribute) bool {
	if into := map[string]*int32{"value": &p.Value, "min": &p.Min, "max": &p.Max}[a.Name()]; into != nil {
		return takeInt(a, into)
	}
	if into := map[string]*uint32{"radix": &p.Radix, "unused": &p.Unused}[a.Name()]; into != nil {
		return takeInt(a, into)
	}
	if a.Name() == "play" {
		p.Play = a.Int() != 0
		return a.Type() == ir.AttrInt
	}
	return p.texts().take(a)
}

func (p *Preset) take(a *ir.Attribute) bool {
	slots := &p.Slots
	name, disabled := strings.CutPrefix(a.Name(), disabledPrefix)
	if disabled {
		slots = &p.Disabled
	}
	if target, ok := strings.CutPrefix(name, valuePrefix); ok {
		var value int32
		ok = takeInt(a, &value)
		set(&slots.Values, target, value)
		return ok
	}
	if output, ok := strings.CutPrefix(name, connectPrefix); ok {
		set(&slots.Connections, output, a.Text())
		return a.Type() == ir.AttrString
	}
	return texts{"name": &p.Name}.take(a)
}

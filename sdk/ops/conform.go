package ops

import (
	"fmt"
	"strings"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// checkSignature returns every way in which the node departs from its signature.
func (c *call) checkSignature() []fault {
	s := c.sig
	faults := checkArity(nil, "input", c.node.Inputs(), s.Inputs, s.MinInputs, s.MaxInputs)
	faults = checkArity(faults, "output", c.node.Outputs(), s.Outputs, s.MinOutputs, s.MaxOutputs)
	return c.checkInputTypes(c.checkAttributes(faults))
}

func checkArity(faults []fault, side string, values []*ir.Value, formals []Parameter, least, most int) []fault {
	switch count := len(values); {
	case count < least:
		return append(faults, faultf(codeArity, "it has %s, but needs at least %d", counted(count, side), least))
	case count > most:
		return append(faults, faultf(codeArity, "it has %s, but may have at most %d", counted(count, side), most))
	}
	for i, v := range values {
		if p := parameterAt(formals, i); v == nil && !p.Optional && (!p.Variadic || side == "input") {
			faults = append(faults, faultf(codeArity, "its %s %s is omitted, but is not optional", side, p.Name))
		}
	}
	return faults
}

func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

func (c *call) checkAttributes(faults []fault) []fault {
	for _, a := range c.node.Attributes {
		formal := c.sig.Attribute(a.Name())
		switch {
		case formal == nil && c.takesAnyAttribute(a.Name()):
		case formal == nil:
			f := faultf(codeAttribute, "version %d of %s has no attribute %q", c.sig.Since, c.sig.Op, a.Name())
			f.hint = c.attributeHint(a.Name())
			faults = append(faults, f)
		case formal.Type != a.Type():
			faults = append(faults, faultf(codeAttribute, "attribute %q has the type %v, but must have %v", a.Name(), a.Type(), formal.Type))
		}
	}
	for i := range c.sig.Attributes {
		if formal := &c.sig.Attributes[i]; formal.Required && c.node.Attr(formal.Name) == nil {
			faults = append(faults, faultf(codeAttribute, "it lacks the required attribute %q", formal.Name))
		}
	}
	return faults
}

// takesAnyAttribute covers the names that ONNX leaves to tools, and the one operator that it leaves open.
func (c *call) takesAnyAttribute(name string) bool {
	return strings.HasPrefix(name, "__") || c.sig.Op == "LayerNormalization"
}

func (c *call) attributeHint(name string) string {
	for _, other := range versions(c.sig.Domain, c.sig.Op) {
		if other.Attribute(name) != nil {
			return fmt.Sprintf("version %d has it, so the model may declare the wrong opset", other.Since)
		}
	}
	return diag.Suggest(name, mapped(c.sig.Attributes, func(a Attribute) string { return a.Name }))
}

func (c *call) checkInputTypes(faults []fault) []fault {
	first := -1 // the input that the last parameter is bound by, which keeps a long variadic list linear
	for i, in := range c.in {
		p := c.sig.Input(i)
		if p == nil || in.Type == nil {
			continue
		}
		if !p.Variadic || first < 0 {
			first = c.binder(p)
		}
		switch {
		case !p.Types.Has(in.Type):
			f := faultf(codeType, "%s is %s, which version %d of %s does not take", c.label(i), typeName(in.Type), c.sig.Since, c.sig.Op)
			f.hint = "it takes " + p.Types.String()
			faults = append(faults, f)
		case first >= 0 && !sameType(c.in[first].Type, in.Type):
			faults = append(faults, faultf(codeType, "%s is %s and %s is %s, but they must have one type",
				c.label(first), typeName(c.in[first].Type), c.label(i), typeName(in.Type)))
		}
		if !p.Variadic {
			first = -1
		}
	}
	return faults
}

// binder returns the first input of known type that shares a parameter's type variable, or -1.
func (c *call) binder(p *Parameter) int {
	if p.Variable == "" || p.Mixed {
		return -1
	}
	for i := range c.in {
		if q := c.sig.Input(i); q != nil && q.Variable == p.Variable && !q.Mixed && c.in[i].Type != nil {
			return i
		}
	}
	return -1
}

// bindElems gives the outputs the element types that follow from the signature alone.
func (c *call) bindElems() {
	for i := range c.elems {
		p := c.sig.Output(i)
		if c.elems[i] = p.Types.only(); c.elems[i] != ir.Undefined {
			continue
		}
		if first := c.binder(p); first >= 0 {
			c.elems[i] = c.elem(first)
		}
	}
}

func (c *call) checkOutputTypes() (faults []fault) {
	for i, out := range c.out {
		if p := c.sig.Output(i); c.node.Output(i) != nil && !p.Types.Has(out.Type) {
			faults = append(faults, faultf(codeType, "output %s would be %s, which version %d of %s does not give",
				p.Name, typeName(out.Type), c.sig.Since, c.sig.Op))
		}
	}
	return faults
}

package ops

import (
	"slices"
	"strings"

	"github.com/pipeline/pipeline/sdk/ir"
)

// MLDomain is the domain of the classical machine-learning operators.
const MLDomain = "ai.onnx.ml"

// Latest returns the newest known version of a domain, or 0 if it is not one of ONNX's own.
func Latest(domain string) int64 { return catalog().latest[ir.CanonicalDomain(domain)] }

// Signature is one version of an operator. It is shared, so never change it.
type Signature struct {
	Domain, Op             string
	Since                  int64 // the opset that brought this version
	Deprecated             bool  // the operator was withdrawn in that opset
	Inputs, Outputs        []Parameter
	MinInputs, MaxInputs   int
	MinOutputs, MaxOutputs int
	Attributes             []Attribute

	rule rule
}

// Parameter is one input or output of an operator.
type Parameter struct {
	Name     string
	Variable string // parameters with the same variable, such as "T", have one type; may be empty
	Types    TypeSet
	Optional bool
	Variadic bool // it is the last, and repeats
	Mixed    bool // it is variadic, and its values may differ in type
}

// Attribute is one attribute that an operator takes.
type Attribute struct {
	Name     string
	Type     ir.AttrType
	Required bool
	Default  *ir.Attribute // nil if it has none
}

// Lookup returns the version of an operator that is in force at an opset, or nil.
func Lookup(domain, op string, opset int64) *Signature {
	for _, s := range slices.Backward(versions(domain, op)) {
		if s.Since <= opset {
			return s
		}
	}
	return nil
}

// Versions returns every version of an operator, oldest first.
func Versions(domain, op string) []*Signature { return slices.Clone(versions(domain, op)) }

// Input returns the parameter that a node's i-th input stands for, or nil.
func (s *Signature) Input(i int) *Parameter { return parameterAt(s.Inputs, i) }

// Output returns the parameter that a node's i-th output stands for, or nil.
func (s *Signature) Output(i int) *Parameter { return parameterAt(s.Outputs, i) }

func parameterAt(list []Parameter, i int) *Parameter {
	switch last := len(list) - 1; {
	case i <= last:
		return &list[i]
	case last >= 0 && list[last].Variadic:
		return &list[last]
	}
	return nil
}

// Attribute returns the attribute of that name, or nil.
func (s *Signature) Attribute(name string) *Attribute {
	for i := range s.Attributes {
		if s.Attributes[i].Name == name {
			return &s.Attributes[i]
		}
	}
	return nil
}

// TypeSet is the types that a parameter allows.
type TypeSet struct {
	tensors uint64   // a bit for each element type
	names   []string // of all the types, as typeName spells them
}

// HasTensor reports whether the set has the tensors of an element type.
func (s TypeSet) HasTensor(elem ir.DataType) bool { return elem >= 0 && s.tensors>>elem&1 != 0 }

// Has reports whether the set has a type, whatever its shape. A type that is not fully known passes.
func (s TypeSet) Has(t *ir.Type) bool {
	switch {
	case !complete(t):
		return true
	case t.Kind == ir.KindTensor:
		return s.HasTensor(t.Elem)
	}
	return slices.Contains(s.names, typeName(t))
}

func (s TypeSet) String() string { return strings.Join(s.names, ", ") }

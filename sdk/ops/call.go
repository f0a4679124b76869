package ops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// CodeDeclaration is the code of a declared type that inference contradicts.
const CodeDeclaration = "onnx.declared-type"

// CodeUndeclared is the code of a model's input or output that lacks its type or shape.
const CodeUndeclared = "onnx.undeclared-type"

// The codes of the other diagnostics.
const (
	codeOperator  = "onnx.unknown-operator"
	codeArity     = "onnx.arity"
	codeAttribute = "onnx.attribute"
	codeType      = "onnx.type"
	codeShape     = "onnx.shape"
)

// fault is something wrong with one node.
type fault struct{ code, message, hint string }

func faultf(code, format string, args ...any) fault {
	return fault{code: code, message: fmt.Sprintf(format, args...)}
}

func (f fault) Error() string { return f.message }

func (f fault) diagnostic() diag.Diagnostic {
	return diag.Unrunnablef(f.code, "%s", f.message).WithHint(f.hint)
}

// call is one node as its rule sees it.
//
// Rules read straight through, with no error handling: a method that finds a fault, or lacks what it
// is asked for, ends the rule by a panic that attempt recovers. Outputs that were set by then stand.
type call struct {
	node    *ir.Node
	sig     *Signature
	in, out []Info
	elems   []ir.DataType // of the outputs
	walk    *walker       // nil for a node on its own
}

// ended is the panic that ends a rule. Its error is a fault or errUnknown.
type ended struct{ err error }

func (c *call) attempt(r rule) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case ended:
			err = cause.err
		default:
			panic(cause)
		}
	}()
	r(c)
	return nil
}

func (c *call) reset() {
	count := len(c.node.Outputs())
	c.out = append(c.out[:0], make([]Info, count)...)
	c.elems = append(c.elems[:0], make([]ir.DataType, count)...)
}

func (c *call) failf(format string, args ...any) { panic(ended{faultf(codeShape, format, args...)}) }

func (c *call) failTypef(format string, args ...any) { panic(ended{faultf(codeType, format, args...)}) }

func (c *call) failAttrf(format string, args ...any) {
	panic(ended{faultf(codeAttribute, format, args...)})
}

// need ends the rule, with no fault, unless something is known.
func (c *call) need(known bool) {
	if !known {
		panic(ended{errUnknown})
	}
}

// asReference is true when the rule should see no more than onnx's own checker does.
func (c *call) asReference() bool { return c.walk != nil && c.walk.mode == asReference }

func (c *call) has(i int) bool {
	v := c.node.Input(i)
	return v != nil && (c.walk == nil || !c.walk.omitted[v])
}

func (c *call) input(i int) Info {
	if i >= len(c.in) {
		return Info{}
	}
	return c.in[i]
}

// label names an input for a message.
func (c *call) label(i int) string {
	if p := c.sig.Input(i); p != nil && !p.Variadic {
		return fmt.Sprintf("input %s (%q)", p.Name, c.node.Input(i).Name())
	}
	return fmt.Sprintf("input %d (%q)", i, c.node.Input(i).Name())
}

func (c *call) elem(i int) ir.DataType {
	if t := c.input(i).Type; isTensor(t) {
		return t.Elem
	}
	return ir.Undefined
}

// ranked is false past maxRank too, which keeps every rule quick.
func (c *call) ranked(i int) bool {
	return c.input(i).Type.Ranked() && len(c.in[i].Type.Shape) <= maxRank
}

// shape returns an input's shape, which the rule must not change.
func (c *call) shape(i int) []ir.Dim {
	c.need(c.ranked(i))
	return slices.Clip(c.in[i].Type.Shape)
}

// shapeOfRank returns an input's shape, which has that rank even if nothing else is known.
func (c *call) shapeOfRank(i, rank int) []ir.Dim {
	if !c.ranked(i) {
		return unknowns(rank)
	}
	shape := c.shape(i)
	if len(shape) != rank {
		c.failf("%s has the shape %s, but its rank must be %d", c.label(i), shown(shape), rank)
	}
	return shape
}

func (c *call) shapeOfMinRank(i, rank int) []ir.Dim {
	shape := c.shape(i)
	if len(shape) < rank {
		c.failf("%s has the shape %s, but its rank must be at least %d", c.label(i), shown(shape), rank)
	}
	return shape
}

// expect holds an input, if it is given, to a shape.
func (c *call) expect(i int, want ...ir.Dim) {
	if c.ranked(i) && !slices.EqualFunc(c.shape(i), want, func(a, b ir.Dim) bool { return !differ(a, b) }) {
		c.failf("%s has the shape %s, but must have %s", c.label(i), shown(c.shape(i)), shown(want))
	}
}

// expectSingle holds inputs, if they are given, to one element each.
func (c *call) expectSingle(inputs ...int) {
	for _, i := range inputs {
		if c.ranked(i) && differ(product(c.shape(i)...), one) {
			c.failf("%s has the shape %s, but must be a single value", c.label(i), shown(c.shape(i)))
		}
	}
}

// unify returns what is known of two dimensions that must be equal.
func (c *call) unify(what string, a, b ir.Dim) ir.Dim {
	if differ(a, b) {
		c.failf("%s differ: %d and %d", what, a.Size, b.Size)
	}
	return better(a, b)
}

func (c *call) ints(i int) []int64 {
	ints, ok := c.input(i).Ints()
	c.need(ok)
	return ints
}

// single returns an input of one element as a term, which may be unknown.
func (c *call) single(i int) Term {
	c.expectSingle(i)
	if terms, _ := c.input(i).Elements(); len(terms) == 1 {
		return terms[0]
	}
	if values, _ := c.input(i).Floats(); len(values) == 1 {
		return number(int64(values[0]))
	}
	return Term{}
}

// terms returns the elements, known or not, of an input that is a list of integers.
func (c *call) terms(i int) []Term {
	if c.ranked(i) && len(c.shape(i)) > 1 {
		c.shapeOfRank(i, 1)
	}
	if ints, ok := c.input(i).Ints(); ok {
		return mapped(ints, number)
	}
	terms, ok := c.input(i).Elements()
	c.need(ok)
	return terms
}

// size turns a term that must not be negative into a dimension.
func (c *call) size(what string, t Term) ir.Dim {
	if t.Known && t.Value < 0 {
		c.failf("%s is negative: %d", what, t.Value)
	}
	return t.Dim()
}

// sizes returns an input that is a list of dimensions.
func (c *call) sizes(i int) []ir.Dim {
	return mapped(c.terms(i), func(t Term) ir.Dim { return c.size("a size", t) })
}

// attr returns an attribute, or else its default, or nil.
func (c *call) attr(name string) *ir.Attribute {
	if a := c.given(name); a != nil {
		return a
	}
	if formal := c.sig.Attribute(name); formal != nil {
		return formal.Default
	}
	return nil
}

// given returns an attribute that the node has, looking through a function's references.
func (c *call) given(name string) *ir.Attribute {
	a := c.node.Attr(name)
	if a.RefName() == "" {
		return a
	}
	c.need(c.walk != nil && c.walk.arguments != nil)
	return c.walk.arguments[a.RefName()]
}

func (c *call) int(name string) int64 { return c.attr(name).Int() }

func (c *call) flag(name string) bool { return c.int(name) != 0 }

// bit is flag for an attribute whose other values readers disagree about.
func (c *call) bit(name string) bool {
	n := c.int(name)
	if n != 0 && n != 1 {
		c.failAttrf("%s is %d, but must be 0 or 1", name, n)
	}
	return n == 1
}

func (c *call) positive(name string) int64 {
	n := c.int(name)
	if n <= 0 {
		c.failAttrf("%s is %d, but must be positive", name, n)
	}
	return n
}

// choice returns a string attribute that must be one of some words, or "" if it is absent.
func (c *call) choice(name string, words ...string) string {
	a := c.attr(name)
	if a == nil {
		return ""
	}
	i := slices.IndexFunc(words, func(word string) bool { return word == string(a.Source().GetS()) })
	if i < 0 {
		c.failAttrf("%s is %q, but must be one of %s", name, a.Text(), strings.Join(words, ", "))
	}
	return words[i]
}

// axis counts an axis from the front.
func (c *call) axis(axis int64, rank int) int {
	if axis < int64(-rank) || axis >= int64(rank) {
		c.failf("axis %d is out of range for rank %d", axis, rank)
	}
	if axis < 0 {
		return int(axis) + rank
	}
	return int(axis)
}

// distinctAxes counts axes from the front.
func (c *call) distinctAxes(list []int64, rank int) []int {
	axes, seen := make([]int, len(list)), make([]bool, rank)
	for i, axis := range list {
		axes[i] = c.axis(axis, rank)
		if seen[axes[i]] {
			c.failf("the axes %v name axis %d twice", list, axes[i])
		}
		seen[axes[i]] = true
	}
	return axes
}

// argument returns a list that old versions take as an attribute and newer ones as input i.
func (c *call) argument(name string, i int) (list []int64, given bool) {
	if c.sig.Attribute(name) != nil {
		a := c.given(name)
		return a.Ints(), a != nil
	}
	if !c.has(i) {
		return nil, false
	}
	return c.ints(i), true
}

// setElem gives an output an element type that does not follow from the signature. It precedes setShape.
func (c *call) setElem(i int, elem ir.DataType) {
	if i < len(c.elems) {
		c.elems[i] = elem
	}
}

// elemAttr returns the element type that an attribute names, or the fallback if it is absent.
func (c *call) elemAttr(name string, fallback ir.DataType) ir.DataType {
	a := c.attr(name)
	if a == nil {
		return fallback
	}
	if a.Int() < 1 || a.Int() > int64(lastElem) {
		c.failAttrf("%s is %d, which is not an element type", name, a.Int())
	}
	return ir.DataType(a.Int())
}

func (c *call) setType(i int, t *ir.Type) {
	if i < len(c.out) {
		c.out[i] = Info{Type: t}
	}
}

// setShape gives an output, if the node has it, a shape that the rule leaves alone afterwards.
func (c *call) setShape(i int, shape ...ir.Dim) {
	if len(shape) > maxRank {
		c.failf("the result has %d dimensions, and the limit is %d", len(shape), maxRank)
	}
	if i >= len(c.out) || c.elems[i] == ir.Undefined {
		return
	}
	// Most nodes give the type of their first input, and sharing it saves most allocations.
	if t := c.input(0).Type; t.Ranked() && t.Kind == ir.KindTensor && t.Elem == c.elems[i] && slices.Equal(t.Shape, shape) {
		c.setType(i, t)
		return
	}
	c.setType(i, &ir.Type{Elem: c.elems[i], Shape: shape})
}

// follows reports whether the elements of the first output, whose shape is set, are worth working out.
func (c *call) follows() bool { return followed(c.out[0].Type) && !c.asReference() }

func (c *call) setElements(terms []Term) {
	if c.follows() {
		c.out[0] = c.out[0].withElements(terms)
	}
}

// keepElements is for an operator whose output has the elements of its first input.
func (c *call) keepElements() {
	if !c.follows() {
		return
	}
	if terms, ok := c.input(0).Elements(); ok {
		c.setElements(terms)
	}
}

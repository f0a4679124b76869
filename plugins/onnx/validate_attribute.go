package onnx

import (
	"errors"
	"fmt"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

func (c *checker) attributes(n *ir.Node) {
	names := make([]string, 0, 8)
	for _, a := range n.Attributes {
		names = append(names, a.Name())
		if err := c.checkAttribute(a, n.Graph().Parent() != nil); err != nil {
			c.report(diag.Errorf("onnx.bad-attribute", "its attribute %q %v", a.Name(), err).About(n.String()))
		}
	}
	if len(names) < 2 {
		return
	}
	for _, name := range repeated(names) {
		c.report(diag.Errorf("onnx.duplicate-attribute", "it has the attribute %q more than once", name).About(n.String()))
	}
}

func (c *checker) checkAttribute(a *ir.Attribute, nested bool) error {
	p := a.Source()
	held, count := heldType(p)
	switch {
	case a.Name() == "":
		return errors.New("has no name")
	case p.Type == nil && c.irVersion >= irAttributeTypes:
		return errors.New("has no type")
	case count > 1:
		return errors.New("holds values of more than one type")
	case count == 1 && p.Type != nil && held != a.Type():
		return fmt.Errorf("is declared as %v, but holds %v", a.Type(), held)
	case count == 1 && a.RefName() != "" && nested:
		return errors.New("both holds a value and refers to one")
	}
	if err := c.checkTensors([]*ir.Tensor{a.Tensor()}, []*ir.SparseTensor{a.Sparse()}); err != nil {
		return err
	}
	return c.checkTensors(a.Tensors(), a.Sparses())
}

// heldType returns how many of an attribute's value fields are set, and the type of the last.
// None is set in an empty list, or in a zero that a proto3 library wrote.
func heldType(p *modelpb.AttributeProto) (held ir.AttrType, count int) {
	for typ, set := range [...]bool{
		ir.AttrFloat: p.F != nil, ir.AttrFloats: len(p.Floats) > 0,
		ir.AttrInt: p.I != nil, ir.AttrInts: len(p.Ints) > 0,
		ir.AttrString: p.S != nil, ir.AttrStrings: len(p.Strings) > 0,
		ir.AttrTensor: p.T != nil, ir.AttrTensors: len(p.Tensors) > 0,
		ir.AttrGraph: p.G != nil, ir.AttrGraphs: len(p.Graphs) > 0,
		ir.AttrSparse: p.SparseTensor != nil, modelpb.AttributeProto_SPARSE_TENSORS: len(p.SparseTensors) > 0,
		ir.AttrTypeProto: p.Tp != nil, modelpb.AttributeProto_TYPE_PROTOS: len(p.TypeProtos) > 0,
	} {
		if set {
			held, count = ir.AttrType(typ), count+1
		}
	}
	return held, count
}

package opset

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// version is an operator at the opset where it changed or first came.
type version struct {
	op    string
	since int64
}

// change carries a node up to a version, or down from it. Either function may be nil.
type change struct{ up, down func(*edit) }

type changes map[version]change

// all gives one change to each of a list of operators.
func (t changes) all(operators string, since int64, c change) {
	for op := range strings.FieldsSeq(operators) {
		t[version{op, since}] = c
	}
}

func allChanges() changes {
	table := changes{}
	for _, family := range []changes{axisChanges(), tensorChanges(), networkChanges(), resizeChanges(), decompositions()} {
		maps.Copy(table, family)
	}
	return table
}

// blocker says why a node cannot be converted.
type blocker struct{ reason, hint string }

func (b *blocker) diagnostic(target int64) diag.Diagnostic {
	return diag.Errorf("opset.blocked", "it cannot go to opset %d: %s", target, b.reason).WithHint(b.hint)
}

// convert carries a node from an opset to the target.
func (c *converter) convert(n *ir.Node, from int64) (blocked *blocker) {
	e := &edit{converter: c, node: n, at: from}
	defer func() {
		if cause := recover(); cause != nil {
			var ok bool
			if blocked, ok = cause.(*blocker); !ok {
				panic(cause)
			}
			if blocked.hint == "" && c.target < e.at {
				blocked.hint = fmt.Sprintf("opset %d can hold it", e.at)
			}
		}
	}()
	if ops.Lookup("", n.Op, from) == nil {
		e.blockf("the operator is not defined at opset %d, so its meaning is not known", from)
	}
	for e.at < c.target && !e.replaced() {
		e.run(c.changes[version{n.Op, e.at + 1}].up)
		e.at++
	}
	for e.at > c.target && !e.replaced() {
		e.stepDown()
	}
	if !e.replaced() {
		e.checkFit()
	}
	return nil
}

func (e *edit) run(step func(*edit)) {
	if step == nil {
		return
	}
	for _, a := range e.node.Attributes {
		if a.RefName() != "" {
			e.blockf("the function's caller sets its attribute %s", a.Name())
		}
	}
	op, inputs, attributes := e.node.Op, len(e.node.Inputs()), slices.Clone(e.node.Attributes)
	step(e)
	if op != e.node.Op || inputs != len(e.node.Inputs()) || !slices.Equal(attributes, e.node.Attributes) {
		e.rewritten[op] = true
	}
}

// stepDown takes the node to the opset before its present version.
func (e *edit) stepDown() {
	n, newer := e.node, e.signature()
	if e.at = max(newer.Since, e.target); e.at == e.target {
		return
	}
	if e.run(e.changes[version{n.Op, e.at}].down); e.replaced() {
		return
	}
	older := ops.Lookup("", n.Op, e.at-1)
	if older == nil {
		e.blockf("%s came in opset %d", n.Op, e.at)
	}
	for _, formal := range newer.Attributes {
		if a := n.Attr(formal.Name); a != nil && older.Attribute(formal.Name) == nil {
			if !isDefault(a, formal.Default) {
				e.blockf("its attribute %s came in opset %d", formal.Name, e.at)
			}
			n.DeleteAttr(formal.Name)
		}
	}
	e.keepInputs(len(n.Inputs()))
	e.at--
}

func isDefault(a, standard *ir.Attribute) bool {
	return standard != nil && a.RefName() == "" && a.Int() == standard.Int() && a.Float() == standard.Float() &&
		a.Text() == standard.Text() && slices.Equal(a.Ints(), standard.Ints())
}

// checkFit holds the node to its signature at the target, which may take fewer types.
func (e *edit) checkFit() {
	outputs, err := ops.InferNode(e.node, e.opsets, e.table.Inputs(e.node))
	// A node in a branch that is never taken may have shapes that do not fit, at any opset.
	if faults := slices.DeleteFunc(diag.From(err, ""), ops.IsShapeFault); len(faults) > 0 {
		e.blockf("%s", faults[0].Message)
	}
	for i, out := range outputs {
		v := e.node.Output(i)
		if was := e.elem(v); v != nil && was != ir.Undefined && out.Type != nil && out.Type.Kind == ir.KindTensor && out.Type.Elem != was {
			e.blockf("its output would be %v and not %v", out.Type.Elem, was)
		}
	}
}

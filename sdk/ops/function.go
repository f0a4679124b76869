package ops

import (
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/sdk/ir"
)

// Each call of a function is inferred on its own, so functions that call each other can cost far
// more than the file's size. Past these limits the results of a call are unknown.
const (
	maxFunctionNodes = 2_000_000
	maxCallDepth     = 100
)

func (w *walker) callFunction(c *call, f *ir.Function) []fault {
	inputs, outputs := f.Body.Inputs(), f.Body.Outputs()
	switch {
	case len(c.in) > len(inputs):
		return []fault{faultf(codeArity, "it has %s, but the function takes %d", counted(len(c.in), "input"), len(inputs))}
	case len(c.out) > len(outputs):
		return []fault{faultf(codeArity, "it has %s, but the function gives %d", counted(len(c.out), "output"), len(outputs))}
	case slices.Contains(w.active, f):
		return []fault{faultf(codeType, "function %q calls itself", f.Name)}
	case w.budget < 0 || len(w.active) >= maxCallDepth || w.arguments == nil && w.within != "":
		return nil
	}
	for g := range f.Body.Graphs() {
		w.budget -= g.Len() + 1
	}
	body := walker{inference: w.inference, opsets: f.Opsets, values: map[*ir.Value]Info{}, arguments: w.argumentsOf(c.node, f)}
	body.omitted = map[*ir.Value]bool{}
	for i, v := range inputs {
		body.omitted[v] = !c.has(i)
	}
	if body.within = w.within; body.within == "" {
		body.within = fmt.Sprintf(" in a call by %v", c.node)
	}
	w.active = append(w.active, f)
	copy(c.out, body.graph(f.Body, c.in))
	w.active = w.active[:len(w.active)-1]
	return nil
}

// argumentsOf returns the attributes that a call gives a function, with its defaults.
func (w *walker) argumentsOf(n *ir.Node, f *ir.Function) map[string]*ir.Attribute {
	arguments := map[string]*ir.Attribute{}
	for _, a := range slices.Concat(f.Defaults, n.Attributes) {
		if a.RefName() == "" {
			arguments[a.Name()] = a
		} else if outer := w.arguments[a.RefName()]; outer != nil {
			arguments[a.Name()] = outer
		}
	}
	return arguments
}

package onnx

import (
	"fmt"
	"slices"
	"sync"

	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// The IR versions at which the rules of structure changed.
const (
	irAttributeTypes   = 2
	irOpsets           = 3
	irFreeInitializers = 4 // before it, every initializer is an input too
	irFunctions        = 8
	irNewest           = 13
)

// maxFaults bounds the report on a model that is wrong throughout.
const maxFaults = 1000

func validate(c *sdk.Call, m *ir.Model) error {
	c.Report(check(c.Store(), m)...)
	return nil
}

// checker holds a model to the rules of onnx.checker that need no knowledge of operators.
//
// A fault that leaves the graph's meaning in doubt is an error. One that only breaks the letter of
// the format, as many models in use do, is unrunnable: such a model can still be copied.
type checker struct {
	store     *ir.Store
	irVersion int64
	imports   map[string]bool // the domains that the model or function at hand may use
	scope     scope
	faults    diag.List
	omitted   diag.Diagnostic // the worst fault past maxFaults
	count     int
}

func check(store *ir.Store, m *ir.Model) diag.List {
	c := &checker{store: store, irVersion: m.IRVersion, omitted: diag.Unrunnablef("onnx.more", "")}
	// Both checks only read the model, and on a large graph each takes as long as the other.
	var structure sync.WaitGroup
	structure.Go(func() { c.model(m) })
	operatorFaults := ops.Check(m, store)
	structure.Wait()
	c.operators(m.Opsets, operatorFaults)
	if c.count > maxFaults {
		c.omitted.Message = fmt.Sprintf("%d more faults are not listed", c.count-maxFaults)
		c.faults = append(c.faults, c.omitted)
	}
	return c.faults
}

func (c *checker) report(d diag.Diagnostic) {
	if c.count++; c.count <= maxFaults {
		c.faults = append(c.faults, d)
	} else {
		c.omitted.Severity = min(c.omitted.Severity, d.Severity)
	}
}

func (c *checker) model(m *ir.Model) {
	c.versions(m)
	keys := make([]string, len(m.Metadata))
	for i, entry := range m.Metadata {
		keys[i] = entry.GetKey()
	}
	for _, key := range repeated(keys) {
		c.report(diag.Unrunnablef("onnx.duplicate-metadata", "the metadata has the key %q more than once", key))
	}
	c.enterRoot(m.Graph, m.Opsets)
	if m.IRVersion < irOpsets {
		c.imports[""] = true
	}
	c.graph(m.Graph)
	c.declarations("input", m.Graph.Inputs())
	c.declarations("output", m.Graph.Outputs())
	if m.IRVersion >= irFunctions {
		c.functions(m)
	}
}

func (c *checker) functions(m *ir.Model) {
	for _, f := range m.Functions {
		c.function(f)
	}
	// The domain may be empty but not absent, and only the wire form tells which it is.
	if slices.ContainsFunc(m.Functions, func(f *ir.Function) bool { return f.Domain == "" }) {
		for _, f := range m.Proto().Functions {
			if f.Domain == nil {
				c.report(diag.Unrunnablef("onnx.unnamed", "it has no domain").About(fmt.Sprintf("function %q", f.GetName())))
			}
		}
	}
}

func (c *checker) versions(m *ir.Model) {
	switch {
	case m.IRVersion <= 0:
		c.report(diag.Errorf("onnx.ir-version", "the model has no IR version"))
	case m.IRVersion > irNewest:
		c.report(diag.Unrunnablef("onnx.ir-version", "IR version %d is newer than %d, the newest known", m.IRVersion, irNewest))
	case m.IRVersion >= irOpsets && len(m.Opsets) == 0:
		c.report(diag.Errorf("onnx.opset-import", "the model imports no operator set"))
	case m.IRVersion < irOpsets && len(m.Opsets) > 0:
		c.report(diag.Unrunnablef("onnx.opset-import", "IR version %d has no operator set imports", m.IRVersion))
	}
}

// enterRoot starts on the main graph or on a function's body.
func (c *checker) enterRoot(g *ir.Graph, opsets ir.Opsets) {
	c.scope = newScope(g)
	c.imports = make(map[string]bool, len(opsets))
	for _, opset := range opsets {
		c.imports[opset.Domain] = true
	}
}

// declarations checks the types of the main graph's inputs or outputs.
func (c *checker) declarations(role string, values []*ir.Value) {
	for _, v := range values {
		if lack := lackOfType(v.Type); lack != "" {
			c.report(diag.Unrunnablef(ops.CodeUndeclared, "it has no %s", lack).About(fmt.Sprintf("%s %q", role, v.Name())))
		}
	}
}

func lackOfType(t *ir.Type) string {
	if t == nil {
		return "type"
	}
	tensor := t.Kind == ir.KindTensor || t.Kind == ir.KindSparse
	switch {
	case (tensor || t.Kind == ir.KindMap) && t.Elem == ir.Undefined, !tensor && t.Kind != ir.KindOpaque && t.Inner == nil:
		return "element type"
	case tensor && t.Unranked:
		return "shape"
	}
	return ""
}

func (c *checker) function(f *ir.Function) {
	item := fmt.Sprintf("function %q", f.Name)
	if f.Name == "" {
		c.report(diag.Errorf("onnx.unnamed", "a function has no name"))
	}
	outputs := make([]string, len(f.Body.Outputs()))
	for i, v := range f.Body.Outputs() {
		outputs[i] = v.Name()
	}
	for _, name := range repeated(outputs) {
		c.report(diag.Errorf("onnx.duplicate-name", "it has the output %q more than once", name).About(item))
	}
	for _, name := range repeated(f.AttributeNames) {
		c.report(diag.Errorf("onnx.duplicate-attribute", "it has the attribute %q more than once", name).About(item))
	}
	c.enterRoot(f.Body, f.Opsets)
	first := len(c.faults)
	c.inputs(f.Body)
	c.nodes(f.Body)
	for i := range c.faults[first:] {
		c.faults[first+i].Item += " in " + item
	}
}

// repeated returns the names that occur more than once.
func repeated(names []string) (twice []string) {
	seen := make(map[string]int, len(names))
	for _, name := range names {
		if seen[name]++; seen[name] == 2 {
			twice = append(twice, name)
		}
	}
	return twice
}

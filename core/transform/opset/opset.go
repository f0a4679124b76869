// Package opset owns moving a model to another version of the standard operators, with the same meaning.
//
// A node crosses one version at a time. Most crossings follow from the signatures: going up needs
// nothing, and going down drops the new attributes if they have their defaults. The others are rows
// of a table of changes, in a file for each family. In the end the node must fit its new signature.
package opset

import (
	"maps"
	"slices"

	"github.com/pipeline/pipeline/core/transform"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/ops"
)

// The oldest opsets that a model can come from, and go down to.
const (
	oldestSource = 7
	oldestTarget = 9
)

// Options are the options of the opset stage.
type Options struct {
	Version int64 `json:"version" required:"true" min:"7" max:"26" doc:"The version of the standard operators to move to."`
}

// Apply moves the model to an opset, or lists every node that cannot go.
func Apply(env transform.Env, m *ir.Model, o Options) error {
	from := m.Opsets.Version("")
	if from == o.Version {
		env.Log.Info("the model is at that opset already", "opset", from)
		return nil
	}
	if err := checkRange(from, o.Version); err != nil {
		return err
	}
	if functionsBlock(env, m, o.Version) {
		env.Log.Info("inlining the functions, since their conversion depends on the call", "functions", len(m.Functions))
		if err := transform.InlineFunctions(m); err != nil {
			return err
		}
		from = m.Opsets.Version("")
	}
	c := newConverter(env, m, o.Version)
	c.functions(m)
	for _, g := range roots(m) {
		c.graph(g, from)
	}
	if err := c.blockers.Err(); err != nil {
		return err
	}
	m.Opsets.Set("", o.Version)
	fitIRVersion(m, o.Version < from, len(c.rewritten) > 0)
	if c.assumedFilled > 0 {
		env.Log.Warn("dropped allowzero, which changes the result only if a tensor is empty", "nodes", c.assumedFilled)
	}
	env.Log.Info("changed the opset", "from", from, "to", o.Version, "rewritten", slices.Sorted(maps.Keys(c.rewritten)))
	return nil
}

func checkRange(from, to int64) error {
	switch latest := ops.Latest(""); {
	case from != 0 && from < oldestSource, from > latest:
		return diag.Errorf("opset.range", "the model is at opset %d, and only those from %d to %d can be converted",
			from, oldestSource, latest)
	case to < from && to < oldestTarget:
		return diag.Errorf("opset.range", "a model can go down to opset %d, but not to %d", oldestTarget, to)
	}
	return nil
}

func roots(m *ir.Model) []*ir.Graph {
	graphs := []*ir.Graph{m.Graph}
	for _, t := range m.Training {
		graphs = append(graphs, t.Initialization, t.Algorithm)
	}
	return slices.DeleteFunc(graphs, func(g *ir.Graph) bool { return g == nil })
}

// functionsBlock tries the functions on a copy. A body knows neither its types nor its caller's attributes.
func functionsBlock(env transform.Env, m *ir.Model, target int64) bool {
	if len(m.Functions) == 0 {
		return false
	}
	trial := ir.FromProto(m.Proto())
	c := newConverter(env, trial, target)
	c.functions(trial)
	if c.blockers != nil {
		return true
	}
	// The types that older operators lack show only in the calls.
	trial.Opsets.Set("", target)
	c.graph(trial.Graph, m.Opsets.Version(""))
	_, faults := ops.Infer(trial, env.Store)
	return faults.Fails()
}

// converter holds what the nodes of one model share.
type converter struct {
	table         *ops.Table
	changes       changes
	target        int64
	opsets        ir.Opsets // just the target
	inFunction    bool
	dropped       bool // an input has gone, which may leave a constant unused
	assumedFilled int
	rewritten     map[string]bool
	blockers      diag.List
}

func newConverter(env transform.Env, m *ir.Model, target int64) *converter {
	table, _ := ops.Infer(m, env.Store) // a faulty node fails the check at the end of its conversion
	return &converter{
		table: table, changes: allChanges(), target: target, opsets: standard(target), rewritten: map[string]bool{},
	}
}

func standard(version int64) ir.Opsets { return ir.Opsets{{Version: version}} }

func (c *converter) functions(m *ir.Model) {
	c.inFunction = true
	for _, f := range m.Functions {
		if from := f.Opsets.Version(""); from != 0 {
			c.graph(f.Body, from)
			f.Opsets.Set("", c.target)
		}
	}
	c.inFunction = false
}

func (c *converter) graph(root *ir.Graph, from int64) {
	var nodes []*ir.Node // listed first, since the nodes that conversion adds are converted already
	for g := range root.Graphs() {
		nodes = slices.AppendSeq(nodes, g.Nodes())
	}
	for _, n := range nodes {
		if !n.IsStandard() {
			continue
		}
		item := n.String() // before conversion renames the operator
		if err := c.convert(n, from); err != nil {
			c.blockers = append(c.blockers, err.diagnostic(c.target).About(item))
		}
	}
	if c.dropped && c.blockers == nil {
		transform.RemoveDead(root)
	}
}

package interp

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/core/interp/internal/kernel"
	"github.com/pipeline/pipeline/internal/calls"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

const (
	// maxDepth bounds the nesting of subgraphs and function calls.
	maxDepth = 100
	// maxSteps bounds a plan, in which each call of a function has a copy of its body.
	maxSteps = 4_000_000
)

// plan is the nodes of one graph that its results need, in the order in which they run.
type plan struct {
	graph   *ir.Graph
	steps   []*step
	results []*ir.Value
	reads   map[*ir.Value]bool // by a step or as a result
}

// step is one node, ready to run. It has an operator or a function's body.
type step struct {
	node      *ir.Node // with the attributes of the function's caller filled in
	opsets    ir.Opsets
	operator  *kernel.Operator
	body      *plan
	subgraphs map[string]*plan
	reads     []*ir.Value // its inputs, and what its subgraphs take from outside
	frees     []*ir.Value // which nothing after it reads
}

// scope is what gives a graph's nodes their meaning.
type scope struct {
	opsets    ir.Opsets
	arguments []*ir.Attribute // of the function call, then the function's defaults
	depth     int
}

// planner makes plans, and gathers every reason why they cannot run.
type planner struct {
	functions *calls.Index
	steps     int
	faults    diag.List
	lacking   map[string][]*ir.Node // by the reason
	reasons   []string              // in the order met
	exhausted bool
}

func newPlanner(functions []*ir.Function) *planner {
	return &planner{functions: calls.NewIndex(functions), lacking: map[string][]*ir.Node{}}
}

func (p *planner) err() error {
	var faults diag.List
	for _, reason := range p.reasons {
		nodes := p.lacking[reason]
		item := nodes[0].String()
		if len(nodes) > 1 {
			item += fmt.Sprintf(" and %d more", len(nodes)-1)
		}
		faults = append(faults, diag.Errorf(CodeUnsupported, "%s", reason).About(item))
	}
	return append(faults, p.faults...).Err()
}

func (p *planner) refuse(n *ir.Node, reason string) {
	if p.lacking[reason] == nil {
		p.reasons = append(p.reasons, reason)
	}
	p.lacking[reason] = append(p.lacking[reason], n)
}

func (p *planner) graph(g *ir.Graph, results []*ir.Value, in scope) *plan {
	made := &plan{graph: g, results: results, reads: make(map[*ir.Value]bool, g.Len())}
	nodes, err := schedule(g, results)
	if err != nil {
		p.faults = append(p.faults, diag.Errorf(CodeFailed, "%v", err))
	}
	for _, n := range nodes {
		made.steps = append(made.steps, p.step(n, in))
	}
	for _, v := range results {
		made.reads[v] = true
	}
	for _, s := range slices.Backward(made.steps) {
		for _, v := range s.node.Outputs() {
			if v != nil && !made.reads[v] {
				s.frees = append(s.frees, v)
			}
		}
		for _, v := range s.reads {
			if v != nil && !made.reads[v] {
				made.reads[v], s.frees = true, append(s.frees, v)
			}
		}
	}
	return made
}

func (p *planner) step(n *ir.Node, in scope) *step {
	s := &step{node: bind(n, in.arguments), opsets: in.opsets, reads: n.Reads()}
	if p.steps++; p.exhausted {
		return s
	}
	f, steps := p.functions.Callee(n), p.steps
	if f != nil {
		steps += p.functions.Size(f)
	}
	if p.exhausted = steps > maxSteps || in.depth > maxDepth; p.exhausted {
		p.refuse(n, fmt.Sprintf("subgraphs and functions may nest %d deep and hold %d nodes in all", maxDepth, maxSteps))
		return s
	}
	in.depth++
	if f = cmp.Or(f, qlinearFunction(s.node)); f != nil {
		s.body = p.graph(f.Body, f.Body.Outputs(), scope{f.Opsets, slices.Concat(s.node.Attributes, f.Defaults), in.depth})
		return s
	}
	var err error
	if s.operator, err = kernel.Find(s.node, in.opsets); err != nil {
		p.refuse(n, err.Error())
	}
	for _, a := range s.node.Attributes {
		if g := a.Graph(); g != nil {
			if s.subgraphs == nil {
				s.subgraphs = map[string]*plan{}
			}
			s.subgraphs[a.Name()] = p.graph(g, g.Outputs(), in)
		}
	}
	return s
}

// bind returns the node with each attribute that stands for one of the function's replaced by it,
// or dropped if the call has none. A copy only stands in for n: it is in no graph.
func bind(n *ir.Node, arguments []*ir.Attribute) *ir.Node {
	if !slices.ContainsFunc(n.Attributes, func(a *ir.Attribute) bool { return a.RefName() != "" }) {
		return n
	}
	bound := *n
	bound.Attributes = nil
	for _, a := range n.Attributes {
		if a.RefName() == "" {
			bound.Attributes = append(bound.Attributes, a)
		} else if i := slices.IndexFunc(arguments, func(given *ir.Attribute) bool { return given.Name() == a.RefName() }); i >= 0 {
			bound.Attributes = append(bound.Attributes, arguments[i].Renamed(a.Name()))
		}
	}
	return &bound
}

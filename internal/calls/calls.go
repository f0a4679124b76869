// Package calls owns which of a model's own functions a node calls, and how large that call is.
package calls

import (
	"math"

	"github.com/pipeline/pipeline/sdk/ir"
)

// endless is above every limit on nodes, and two of it do not overflow.
const endless = math.MaxInt32 / 2

type key struct{ domain, name, overload string }

// Index finds a model's functions. It is not safe for concurrent use.
type Index struct {
	functions map[key]*ir.Function
	sizes     map[*ir.Function]int
}

// NewIndex indexes functions. Of two with one name, the last counts.
func NewIndex(functions []*ir.Function) *Index {
	x := &Index{}
	if len(functions) > 0 {
		x.functions, x.sizes = map[key]*ir.Function{}, map[*ir.Function]int{}
	}
	for _, f := range functions {
		x.functions[key{ir.CanonicalDomain(f.Domain), f.Name, f.Overload}] = f
	}
	return x
}

// Callee returns the function that a node calls, or nil.
func (x *Index) Callee(n *ir.Node) *ir.Function {
	return x.functions[key{ir.CanonicalDomain(n.Domain), n.Op, n.Overload}]
}

// Size is the number of nodes in a function and in all that it calls, counted for each call. That
// can be exponential in the size of the file, so ask before expanding a call. It stops at about a
// billion, which is also the size of a recursive function. Graphs that callers pass are not counted.
func (x *Index) Size(f *ir.Function) int {
	if size, known := x.sizes[f]; known {
		return size
	}
	x.sizes[f] = endless // for a call from within f
	size := 0
	for g := range f.Body.Graphs() {
		for n := range g.Nodes() {
			if callee := x.Callee(n); callee != nil {
				size += x.Size(callee)
			}
			size = min(size+1, endless)
		}
	}
	x.sizes[f] = size
	return size
}

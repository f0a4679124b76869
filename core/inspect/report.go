package inspect

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/sdk/ir"
)

// Report is what `pipeline inspect` says. Its JSON form only gains fields.
type Report struct {
	Format    string           `json:"format"`
	Dialect   string           `json:"dialect"`
	FileBytes int64            `json:"file_bytes"` // with companions
	Producer  string           `json:"producer,omitempty"`
	Opsets    map[string]int64 `json:"opsets"`
	Inputs    []Value          `json:"inputs"`
	Outputs   []Value          `json:"outputs"`
	Operators map[string]int   `json:"operators"` // those in subgraphs and functions too
	// Parameters counts the elements of all constants, and of the weights that the model calls for and lacks.
	Parameters  int64 `json:"parameters"`
	WeightBytes int64 `json:"weight_bytes"` // of the constants that it has
	// MultiplyAdds is nil if no node could be counted, and otherwise leaves out the Uncounted ones.
	MultiplyAdds *float64 `json:"multiply_adds"`
	Uncounted    int      `json:"uncounted_nodes"`
	Layers       []Layer  `json:"layers"`
}

// Value is an input or an output, of the model or of a node.
type Value struct {
	Name  string `json:"name"`
	Type  string `json:"type"`           // as messages show it: float32[N,3,224,224]
	Shape []any  `json:"shape,omitzero"` // each a size, a name, or nil
}

// Layer is one node of the main graph.
type Layer struct {
	Name         string   `json:"name"`
	Operator     string   `json:"operator"`
	Inputs       []Value  `json:"inputs"`
	Outputs      []Value  `json:"outputs"`
	Parameters   int64    `json:"parameters"`
	MultiplyAdds *float64 `json:"multiply_adds"`
}

// Describe reports on a job's model.
func Describe(j *job.Job) (*Report, error) {
	s, err := Open(j)
	if err != nil {
		return nil, err
	}
	r := s.Report()
	r.Format = j.Result().Format
	for _, file := range j.Result().Read {
		r.FileBytes += file.GetSize()
	}
	return r, nil
}

// Report returns all that does not depend on the model's files.
func (s *Survey) Report() *Report {
	m := s.Model
	r := &Report{
		Producer: strings.TrimSpace(m.Producer + " " + m.ProducerVersion), Opsets: map[string]int64{}, Operators: map[string]int{},
		Inputs:  values(m.Graph.FedInputs()),
		Outputs: values(m.Graph.Outputs()), Layers: make([]Layer, 0, m.Graph.Len()),
	}
	r.Dialect, _ = m.Opsets.Dialect()
	for _, o := range m.Opsets {
		r.Opsets[cmp.Or(o.Domain, "ai.onnx")] = o.Version
	}
	for g := range m.Graphs() {
		for n := range g.Nodes() {
			r.Operators[operator(n, r.Dialect)]++
		}
	}
	for _, t := range m.Tensors() {
		r.Parameters, r.WeightBytes = r.Parameters+max(t.Count(), 0), r.WeightBytes+t.Size()
	}
	for v := range s.absent {
		r.Parameters += elements(v.Type)
	}
	for n := range m.Graph.Nodes() {
		r.Layers = append(r.Layers, Layer{
			Name: n.Name, Operator: operator(n, r.Dialect), Inputs: values(n.Inputs()), Outputs: values(n.Outputs()), Parameters: s.parameters(n),
		})
	}
	if s.standard != nil {
		s.addCosts(r)
	}
	return r
}

func (s *Survey) addCosts(r *Report) {
	costs, total, i := newCosts(s.standard), 0.0, 0
	for n := range s.Model.Graph.Nodes() {
		count := 0.0
		for _, part := range s.parts[n] {
			count += costs.of(part)
		}
		if s.skipped[n] || math.IsNaN(count) || count > math.MaxInt64 {
			r.Uncounted++
		} else {
			r.Layers[i].MultiplyAdds, total = &count, total+count
		}
		i++
	}
	if total > 0 || r.Uncounted == 0 {
		r.MultiplyAdds = &total
	}
}

// parameters counts the elements of the constants that a node reads.
func (s *Survey) parameters(n *ir.Node) (count int64) {
	for _, v := range n.Inputs() {
		if v != nil && v.Const != nil || v.Producer().Is("Constant") {
			count += elements(v.Type)
		}
	}
	for _, part := range s.parts[n] {
		for i, v := range part.Inputs() {
			if s.absent[v] && slices.Index(part.Inputs(), v) == i {
				count += elements(v.Type)
			}
		}
	}
	return count
}

func elements(t *ir.Type) int64 {
	if dims, known := t.Dims(); known {
		return max(ir.Count(dims), 0)
	}
	return 0
}

// operator names a node's operator, with its domain unless that is the model's own.
func operator(n *ir.Node, dialect string) string {
	if n.IsStandard() || n.Domain == ir.DialectDomain(dialect) {
		return n.Op
	}
	return n.Domain + "." + n.Op
}

// values describes values, less the omitted ones.
func values(list []*ir.Value) []Value {
	described := make([]Value, 0, len(list))
	for _, v := range list {
		if v != nil {
			described = append(described, Value{Name: v.Name(), Type: v.Type.String(), Shape: shape(v.Type)})
		}
	}
	return described
}

func shape(t *ir.Type) []any {
	if !t.Ranked() {
		return nil
	}
	dims := make([]any, len(t.Shape))
	for i, d := range t.Shape {
		if d.Known() {
			dims[i] = d.Size
		} else if d.Name != "" {
			dims[i] = d.Name
		}
	}
	return dims
}

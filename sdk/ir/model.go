package ir

import (
	"iter"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// Model is a graph with all that is needed to give it a meaning.
type Model struct {
	IRVersion                 int64
	Opsets                    Opsets
	Graph                     *Graph
	Functions                 []*Function
	Training                  []*Training
	Producer, ProducerVersion string
	Domain, Doc               string
	Version                   int64
	Metadata                  Metadata

	source *modelpb.ModelProto
}

// Function is an operator that the model defines by a graph. The body has no initializers.
type Function struct {
	Name, Domain, Overload string
	Opsets                 Opsets
	Body                   *Graph
	AttributeNames         []string     // of the attributes that have no default
	Defaults               []*Attribute // the others

	source *modelpb.FunctionProto
}

// Training says how to train the model. Both graphs may be nil, and may read the main graph's values.
type Training struct {
	Initialization, Algorithm              *Graph
	InitializationBindings, UpdateBindings Metadata

	source *modelpb.TrainingInfoProto
}

// Opset is the version of one domain's operators.
type Opset struct {
	Domain  string
	Version int64

	source *modelpb.OperatorSetIdProto
}

// Opsets lists the domains that a model or function imports.
type Opsets []Opset

// CanonicalDomain gives "" for either name of the standard domain.
func CanonicalDomain(domain string) string {
	if domain == "ai.onnx" {
		return ""
	}
	return domain
}

func (o Opsets) index(domain string) int {
	return slices.IndexFunc(o, func(s Opset) bool { return CanonicalDomain(s.Domain) == CanonicalDomain(domain) })
}

// Version returns the imported version of a domain, or 0.
func (o Opsets) Version(domain string) int64 {
	if i := o.index(domain); i >= 0 {
		return o[i].Version
	}
	return 0
}

// Set imports a domain, or changes its version.
func (o *Opsets) Set(domain string, version int64) {
	if i := o.index(domain); i >= 0 {
		(*o)[i].Version = version
		return
	}
	// Readers expect the domain to be written even when it is empty.
	*o = append(*o, Opset{Domain: domain, Version: version, source: &modelpb.OperatorSetIdProto{Domain: &domain}})
}

// Standard is the dialect of a model made of ONNX operators.
const Standard = "onnx"

const dialectPrefix = "pipeline."

// DialectDomain returns the domain of a dialect's nodes. A model is in the dialect whose domain it imports.
func DialectDomain(dialect string) string { return dialectPrefix + dialect }

// Dialect returns the name and version of the dialect that the imports declare.
func (o Opsets) Dialect() (name string, version int64) {
	for _, opset := range o {
		if name, ok := strings.CutPrefix(opset.Domain, dialectPrefix); ok {
			return name, opset.Version
		}
	}
	return Standard, o.Version("")
}

// Graphs yields every graph in the model: the main one, function bodies, training graphs, and all
// that are nested in them.
func (m *Model) Graphs() iter.Seq[*Graph] {
	roots := []*Graph{m.Graph}
	for _, f := range m.Functions {
		roots = slices.AppendSeq(append(roots, f.Body), subgraphs(f.Defaults))
	}
	for _, t := range m.Training {
		roots = append(roots, t.Initialization, t.Algorithm)
	}
	return func(yield func(*Graph) bool) {
		for _, root := range roots {
			if root != nil && !root.walk(yield) {
				return
			}
		}
	}
}

// Tensors returns every tensor in the model, wherever it is held.
func (m *Model) Tensors() []*Tensor {
	var tensors []*Tensor
	addSparse := func(list ...*SparseTensor) {
		for _, s := range list {
			if s != nil {
				tensors = append(tensors, s.Values, s.Indices)
			}
		}
	}
	addAttributes := func(attributes []*Attribute) {
		for _, a := range attributes {
			if a.parts != nil {
				tensors = append(append(tensors, a.parts.tensor), a.parts.tensors...)
				addSparse(a.parts.sparse)
				addSparse(a.parts.sparses...)
			}
		}
	}
	for g := range m.Graphs() {
		for _, v := range g.initializers {
			tensors = append(tensors, v.Const)
			addSparse(v.Sparse)
		}
		for n := range g.Nodes() {
			addAttributes(n.Attributes)
		}
	}
	for _, f := range m.Functions {
		addAttributes(f.Defaults)
	}
	return slices.DeleteFunc(tensors, func(t *Tensor) bool { return t == nil })
}

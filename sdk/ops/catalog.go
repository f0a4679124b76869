package ops

import (
	_ "embed" // for the table
	"maps"
	"math/bits"
	"strconv"
	"strings"
	"sync"

	"github.com/pipeline/pipeline/sdk/ir"
)

// signatureTable is described in generate.py, which writes it.
//
//go:embed signatures.tsv
var signatureTable string

type operatorKey struct{ domain, op string }

// operator is parsed on first use, since a model has few of the operators that there are.
type operator struct {
	rows     []string
	parsed   sync.Once
	versions []*Signature
}

type index struct {
	operators map[operatorKey]*operator
	typeSets  map[string]string
	latest    map[string]int64
	rules     rules
}

var (
	indexed  sync.Once
	theIndex index
)

// catalog is not a sync.OnceValue because the rules refer back to it.
func catalog() *index {
	indexed.Do(theIndex.fill)
	return &theIndex
}

func (x *index) fill() {
	*x = index{make(map[operatorKey]*operator, 256), map[string]string{}, map[string]int64{}, make(rules, 256)}
	for _, family := range families() {
		maps.Copy(x.rules, family)
	}
	for line := range strings.Lines(signatureTable) {
		name, row, _ := strings.Cut(strings.TrimRight(line, "\r\n"), "\t")
		domain, op, isOperator := strings.Cut(name, "/")
		if !isOperator {
			x.typeSets[name] = row
			continue
		}
		key := operatorKey{domain, op}
		if x.operators[key] == nil {
			x.operators[key] = &operator{}
		}
		x.operators[key].rows = append(x.operators[key].rows, row)
		since, _, _ := strings.Cut(row, "\t")
		x.latest[domain] = max(x.latest[domain], parseInt(since))
	}
}

func versions(domain, op string) []*Signature {
	x, key := catalog(), operatorKey{ir.CanonicalDomain(domain), op}
	o := x.operators[key]
	if o == nil {
		return nil
	}
	o.parsed.Do(func() { o.versions = mapped(o.rows, func(row string) *Signature { return x.parseSignature(key, row) }) })
	return o.versions
}

func operatorNames(domain string) []string {
	var names []string
	for key := range catalog().operators {
		if key.domain == domain {
			names = append(names, key.op)
		}
	}
	return names
}

func (x *index) parseSignature(key operatorKey, row string) *Signature {
	column := strings.Split(row, "\t")
	s := &Signature{
		Domain: key.domain, Op: key.op, Since: parseInt(column[0]), Deprecated: column[1] == "deprecated",
		Inputs:     mapped(strings.Fields(column[3]), x.parseParameter),
		Outputs:    mapped(strings.Fields(column[5]), x.parseParameter),
		Attributes: mapped(strings.Fields(column[6]), parseAttribute),
		rule:       x.rules[key.op],
	}
	s.MinInputs, s.MaxInputs = parseBounds(column[2])
	s.MinOutputs, s.MaxOutputs = parseBounds(column[4])
	return s
}

func (x *index) parseParameter(text string) Parameter {
	part := strings.Split(text, ":")
	p := Parameter{Name: part[0], Variable: part[1], Optional: part[3] == "optional", Mixed: part[3] == "mixed"}
	p.Variadic = p.Mixed || part[3] == "variadic"
	p.Types.names = strings.Fields(x.typeSets[part[2]])
	for _, name := range p.Types.names {
		for elem := ir.Float32; elem <= lastElem; elem++ {
			if elem.String() == name {
				p.Types.tensors |= 1 << elem
			}
		}
	}
	return p
}

// only returns the element type of a set that has just one tensor type.
func (s TypeSet) only() ir.DataType {
	if len(s.names) != 1 || s.tensors == 0 {
		return ir.Undefined
	}
	return ir.DataType(bits.TrailingZeros64(s.tensors))
}

func parseAttribute(text string) Attribute {
	part := strings.SplitN(text, ":", 3)
	a := Attribute{Name: part[0], Type: ir.AttrType(parseInt(part[1])), Required: part[2] == "required"}
	value, hasDefault := strings.CutPrefix(part[2], "=")
	if !hasDefault {
		return a
	}
	switch list := strings.Split(value, ","); a.Type {
	case ir.AttrInt:
		a.Default = ir.IntAttr(a.Name, parseInt(value))
	case ir.AttrInts:
		a.Default = ir.IntsAttr(a.Name, mapped(list, parseInt)...)
	case ir.AttrFloat:
		f, _ := strconv.ParseFloat(value, 32) // the table is generated
		a.Default = ir.FloatAttr(a.Name, float32(f))
	case ir.AttrStrings:
		a.Default = ir.StringsAttr(a.Name, list...)
	default:
		a.Default = ir.StringAttr(a.Name, value)
	}
	return a
}

func parseBounds(text string) (least, most int) {
	low, high, _ := strings.Cut(text, " ")
	return int(parseInt(low)), int(parseInt(high))
}

func parseInt(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64) // only text that this package wrote comes here
	return n
}

func mapped[A, B any](list []A, f func(A) B) []B {
	out := make([]B, len(list))
	for i, a := range list {
		out[i] = f(a)
	}
	return out
}

package net

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/plugins/caffe/internal/schema"
	"github.com/pipeline/pipeline/sdk/diag"
)

// The codes of the faults that Check finds.
const (
	CodeUnknownField = "caffe.unknown-field"
	CodeBadValue     = "caffe.bad-value"
	CodeRepeated     = "caffe.repeated-field"
	CodeMissingField = "caffe.missing-field"
	CodeEngine       = "caffe.engine"
	CodeNoNet        = "caffe.no-net"
	CodeDoubt        = "caffe.which-dialect"
)

// Check returns the faults in a message's fields, at any depth: unknown names, values of the wrong
// type, and single fields that are repeated. A fork may know better, so they are Unrunnable, except
// that a bad engine is an Error and a field that cannot matter is a Warning. For a net it leaves out the layers.
func (p Params) Check() diag.List {
	var faults diag.List
	p.check(&faults, true)
	return faults
}

// Check is [Params.Check], and also faults a file that holds only weights.
func (n *Net) Check() diag.List {
	faults := n.Params.Check()
	if len(n.Layers) == 0 && len(n.Spare) > 0 {
		faults = append(faults, diag.Unrunnablef(CodeNoNet, "the file holds only weights, not the layers that use them").
			WithHint("give the net's prototxt as the input, or with the option prototxt"))
	}
	return faults
}

// Check is [Params.Check], and also faults a layer whose result depends on a flavour that is only presumed.
func (l *Layer) Check() diag.List {
	faults := l.Params.Check()
	if l.Doubt != "" {
		faults = append(faults, diag.Unrunnablef(CodeDoubt, "%s", l.Doubt).At(l.Place()).
			WithHint(fmt.Sprintf("say which is meant: set the decode option dialect to %s or %s", l.flavour, BVLC)))
	}
	return faults
}

func (p Params) check(faults *diag.List, outermost bool) {
	if p.Tree == nil || p.Schema == nil {
		return
	}
	seen := map[*schema.Field]bool{}
	for _, f := range p.Tree.Fields {
		declared := p.Schema.Field(f.Name)
		if declared == nil || declared.Origin&p.flavour.Knows() == 0 {
			*faults = append(*faults, p.unknownField(f, declared))
			continue
		}
		if seen[declared] && !declared.Repeated {
			*faults = append(*faults, p.repeatedField(f))
		}
		seen[declared] = true
		if wanted := p.flavour.misfit(f, declared); wanted != "" {
			*faults = append(*faults, p.badValue(f, declared, wanted))
		} else if f.Kind == prototxt.Block && (!outermost || f.Name != "layer") {
			p.inner(f.Name, f).check(faults, false)
		}
	}
	for _, declared := range p.Schema.Fields {
		if declared.Required && !seen[declared] {
			*faults = append(*faults, diag.Unrunnablef(CodeMissingField, "%s needs the field %s", p.Tree.Name, declared.Name).At(p.Place()))
		}
	}
}

// Knows returns the origins whose fields a net of this flavour may use.
func (f Flavour) Knows() schema.Origin {
	switch f {
	case MyCaffe:
		return schema.BVLC | schema.Forks | schema.MyCaffe
	case NVCaffe:
		return schema.BVLC | schema.Forks | schema.NVCaffe
	default:
		return schema.BVLC | schema.Forks
	}
}

func (p Params) blockName() string {
	if p.Tree.Name == "" {
		return "the file"
	}
	return p.Tree.Name
}

func (p Params) unknownField(f *prototxt.Field, elsewhere *schema.Field) diag.Diagnostic {
	fault := diag.Unrunnablef(CodeUnknownField, "%s has the unknown field %s", p.blockName(), f.Name).At(p.PlaceOf(f))
	switch _, numbered := prototxt.ParseInt(f.Name); {
	case numbered:
		return fault.WithHint("a caffemodel holds only a field's number, and forks differ; give the net's prototxt")
	case elsewhere != nil && elsewhere.Origin&schema.NVCaffe != 0:
		return fault.WithHint("NVCaffe has it; set the option dialect to nvcaffe if the net is from there")
	case elsewhere != nil:
		return fault.WithHint("MyCaffe has it; set the option dialect to mycaffe if the net is from there")
	}
	fault.Hint = diag.Suggest(f.Name, p.Schema.Names(p.flavour.Knows()))
	if fault.Hint == "" && slices.Contains(inertMessages, p.Schema.Name) {
		fault.Severity = diag.Warning
	}
	return fault
}

// inertMessages say how weights start out and where results are saved, so no field that a fork adds changes a result.
var inertMessages = []string{"FillerParameter", "SaveOutputParameter"}

func (p Params) repeatedField(f *prototxt.Field) diag.Diagnostic {
	fault := diag.Unrunnablef(CodeRepeated, "%s takes one %s, and this is another", p.blockName(), f.Name).At(p.PlaceOf(f))
	if p.flavour == MyCaffe && f.Kind != prototxt.Block && f.Text == p.Tree.Value(f.Name) {
		fault.Severity = diag.Warning // MyCaffe takes the first
	}
	return fault
}

func (p Params) badValue(f *prototxt.Field, declared *schema.Field, wanted string) diag.Diagnostic {
	found := "a block"
	switch f.Kind {
	case prototxt.Word:
		found = fmt.Sprintf("%.80q", f.Text)
	case prototxt.String:
		found = fmt.Sprintf("the string %.80q", f.Text)
	case prototxt.Block:
	}
	fault := diag.Unrunnablef(CodeBadValue, "%s takes %s, not %s", f.Name, wanted, found).At(p.placeAt(f.ValuePos))
	if declared.Kind != schema.Enum {
		return fault
	}
	otherwise := ""
	if declared.Type.Name == "Engine" {
		fault.Severity, fault.Code = diag.Error, CodeEngine
		otherwise = "if it only picks a fork's implementation, remove the field"
	}
	if f.Kind == prototxt.String && declared.Type.Field(f.Text) != nil {
		return fault.WithHint("remove the quotes")
	}
	return fault.WithHint(cmp.Or(diag.Suggest(f.Text, declared.Type.Names(p.flavour.Knows())), otherwise))
}

var integerRanges = map[schema.Kind][2]int64{
	schema.Int32: {math.MinInt32, math.MaxInt32}, schema.Uint32: {0, math.MaxUint32}, schema.Int64: {math.MinInt64, math.MaxInt64},
}

// misfit says what a field takes, if that is not what it holds.
func (f Flavour) misfit(field *prototxt.Field, declared *schema.Field) (wanted string) {
	// MyCaffe does not care about quotes.
	written := func(kind prototxt.Kind) bool {
		return field.Kind == kind || f == MyCaffe && field.Kind != prototxt.Block
	}
	switch declared.Kind {
	case schema.Message:
		if field.Kind != prototxt.Block {
			return "a block in braces"
		}
	case schema.String:
		if !written(prototxt.String) {
			return "a string in quotes"
		}
	case schema.Bool:
		if _, ok := f.parseBool(field.Text); !ok || !written(prototxt.Word) {
			return "true or false"
		}
	case schema.Float, schema.Double:
		if _, ok := prototxt.ParseFloat(field.Text); !ok || !written(prototxt.Word) {
			return "a number"
		}
	case schema.Int32, schema.Uint32, schema.Int64:
		bounds := integerRanges[declared.Kind]
		if n, ok := f.parseInt(field.Text); !ok || !written(prototxt.Word) {
			return "a whole number"
		} else if n < bounds[0] || n > bounds[1] {
			return fmt.Sprintf("a whole number from %d to %d", bounds[0], bounds[1])
		}
	case schema.Enum:
		if value := declared.Type.Value(field.Text); value == nil || value.Origin&f.Knows() == 0 || !written(prototxt.Word) {
			names := declared.Type.Names(f.Knows())
			return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
		}
	case schema.Any:
	}
	return ""
}

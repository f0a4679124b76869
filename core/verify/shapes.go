package verify

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
)

// newSeeder checks the options that steer seeded inputs against the written model.
func (v *verifier) newSeeder() (*seeder, error) {
	s := &seeder{verifier: v, types: map[string]*ir.Type{}, ranges: map[string][2]float64{}, tried: map[string]bool{}}
	inputs := v.inputNames()
	shapes, faults := byFinalName(v.history, v.options.Shapes, inputs, "`shapes`")
	ranges, more := byFinalName(v.history, v.options.Ranges, inputs, "`ranges`")
	faults = append(faults, more...)
	for _, name := range inputs {
		fault := func(format string, args ...any) {
			faults = append(faults, diag.Errorf(codeOption, format, args...).About(`input "`+name+`"`))
		}
		declared := v.written.values[name].Type
		s.types[name] = declared
		switch shape, given := shapes[name]; {
		case declared == nil || declared.Kind != ir.KindTensor || declared.Elem == ir.Undefined:
			fault("it is not declared as a tensor of some type, so no values can be seeded for it")
		case given && declared.Ranked() && !compatible(declared.Shape, shape.Dims()):
			fault("`shapes` gives %v, but the model takes %v", shape.Dims(), declared)
		case given:
			s.types[name] = &ir.Type{Elem: declared.Elem, Shape: narrow(shape.Dims(), declared)}
		case !declared.Ranked():
			fault("it has no declared shape: give one with the verify option `shapes`")
		}
		if r, given := ranges[name]; given && (len(r) == 0 || len(r) > 2 || r[0] > r[len(r)-1]) {
			fault("`ranges` gives %v, which is neither one value nor a least and a greatest", []float64(r))
		} else if given {
			s.ranges[name] = [2]float64{r[0], r[len(r)-1]}
		}
	}
	return s, faults.Err()
}

// byFinalName rekeys what the user gave for some of the known values, by their names in the written
// file or, if that does not fit, by those that they had before any stage renamed them.
func byFinalName[V any](h *history, given map[string]V, known []string, source string) (map[string]V, diag.List) {
	var faults diag.List
	rekeyed := map[string]V{}
	for _, name := range sortedKeys(given) {
		final := name
		if !slices.Contains(known, name) {
			final = h.finalName(name)
		}
		if slices.Contains(known, final) {
			rekeyed[final] = given[name]
			continue
		}
		hint := diag.Suggest(name, known)
		if hint == "" {
			hint = "it has " + list(known)
		}
		faults = append(faults, diag.Errorf(codeOption, "%s names %q, which the model does not have", source, name).WithHint(hint))
	}
	return rekeyed, faults
}

func compatible(a, b []ir.Dim) bool {
	return slices.EqualFunc(a, b, func(x, y ir.Dim) bool { return !x.Known() || !y.Known() || x.Size == y.Size })
}

// narrow fills in free dimensions from another type, if that is compatible.
func narrow(shape []ir.Dim, by *ir.Type) []ir.Dim {
	shape = slices.Clone(shape)
	if by.Ranked() && compatible(shape, by.Shape) {
		for axis, d := range by.Shape {
			if d.Known() {
				shape[axis] = d
			}
		}
	}
	return shape
}

// shapes gives every input a full shape. Dimensions of one name get one size.
func (s *seeder) shapes(sizing sizing, guide *version) map[string][]int64 {
	shapes, named := map[string][]int64{}, map[string]int64{}
	for _, name := range s.inputNames() {
		shape := s.types[name].Shape
		if in := guide.values[name]; in != nil {
			shape = narrow(shape, in.Type)
		}
		shapes[name] = make([]int64, len(shape))
		others := []int64{cmp.Or(sizing.height, sizing.width), sizing.width}
		for axis, d := range shape {
			size := d.Size
			switch {
			case d.Known():
			case named[d.Name] > 0:
				size = named[d.Name]
			case isBatch(d, axis, len(shape)), sizing.height == 0 && d.Name == "" && axis < len(shape)-1:
				size = sizing.batch
			case axis == 1 && len(shape) == 4 && !shape[3].Known():
				size = 3 // an image's channels
			default:
				size, others[0], others[1] = others[0], others[1], others[0]
			}
			// Some exporters give every free dimension the same placeholder for a name.
			if shapes[name][axis] = size; !d.Known() && !slices.Contains([]string{"", "?", "None", "-1"}, d.Name) {
				named[d.Name] = size
			}
		}
	}
	return shapes
}

func isBatch(d ir.Dim, axis, rank int) bool {
	return axis == 0 && rank > 1 || d.Name == "N" || strings.Contains(strings.ToLower(d.Name), "batch")
}

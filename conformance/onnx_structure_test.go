package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/pipeline/pipeline/plugins/onnx"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// eachMutant changes a message in every small way, one at a time, and calls visit in between.
func eachMutant(m protoreflect.Message, place string, visit func(change string)) {
	for i := range m.Descriptor().Fields().Len() {
		field := m.Descriptor().Fields().Get(i)
		if !m.Has(field) {
			continue
		}
		here, value := place+"."+string(field.Name()), m.Get(field)
		if field.IsList() {
			eachListMutant(value.List(), here, visit)
			continue
		}
		m.Clear(field)
		visit(here + " cleared")
		m.Set(field, value)
		eachValueMutant(value, here, func(v protoreflect.Value) { m.Set(field, v) }, visit)
	}
}

func eachListMutant(list protoreflect.List, place string, visit func(change string)) {
	for i := range list.Len() {
		eachValueMutant(list.Get(i), fmt.Sprint(place, i), func(v protoreflect.Value) { list.Set(i, v) }, visit)
	}
	length, last := list.Len(), list.Get(list.Len()-1)
	list.Append(last)
	visit(place + " lengthened")
	list.Truncate(length - 1)
	visit(place + " shortened")
	list.Append(last)
}

func eachValueMutant(value protoreflect.Value, place string, set func(protoreflect.Value), visit func(change string)) {
	var others []any
	switch v := value.Interface().(type) {
	case protoreflect.Message:
		eachMutant(v, place, visit)
	case string:
		others = []any{"", "x", "w", "b", "c", "y", "inner", "zero", "in", "other"}
	case int64:
		others = []any{v - 1, v + 1, int64(2), int64(3), int64(14)}
	case protoreflect.EnumNumber:
		others = []any{v + 1}
	}
	for _, other := range others {
		set(protoreflect.ValueOf(other))
		visit(fmt.Sprintf("%s = %#v", place, other))
	}
	set(value)
}

// stricter reports whether a fault is one that the reference's checker overlooks: data that
// does not fit a tensor's dimensions, a container of a type that is present but empty, or a call
// that does not fit its function.
func stricter(d diag.Diagnostic) bool {
	overlooked := []string{"call", "impossible dimensions", "it has no element type", "but the function"}
	return slices.ContainsFunc(overlooked, func(words string) bool { return strings.Contains(d.Message, words) })
}

func TestONNXStructureAgreesWithTheChecker(t *testing.T) {
	sample, path := &modelpb.ModelProto{}, filepath.Join(t.TempDir(), "mutant.onnx")
	noError(t, prototext.Unmarshal(must(os.ReadFile("../plugins/onnx/testdata/everything.txtpb"))(t), sample))
	h, verdicts := formattest.New(t, onnx.Format), map[bool]int{}
	eachMutant(sample.ProtoReflect(), "model", func(change string) {
		wire := must(proto.Marshal(sample))(t)
		noError(t, os.WriteFile(path, wire, 0o644))
		faults, complaint := h.Validate(must(ir.Unmarshal(wire))(t), "", nil), askONNXFiles(t, "complaint", path)
		verdicts[complaint == ""]++
		if complaint != "" && !faults.Fails() {
			t.Errorf("%s passes, but the reference says: %s", change, complaint)
		}
		if faults = slices.DeleteFunc(faults, stricter); faults.Fails() && askONNXFiles(t, "complaint", path, true) == "" {
			t.Errorf("%s passes the reference, but: %v", change, faults)
		}
	})
	t.Logf("the reference accepts %d mutants and rejects %d", verdicts[true], verdicts[false])
}

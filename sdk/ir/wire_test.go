package ir_test

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/testing/protocmp"
	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// fill sets random fields of a message. Names come from so few that they often meet, soundly or not.
func fill(t *rapid.T, m protoreflect.Message, depth int) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		for range rapid.IntRange(0, 2).Draw(t, string(field.Name())) {
			switch {
			case field.Message() != nil && depth == 0, field.Name() == "data_location":
			case field.IsList():
				list := m.Mutable(field).List()
				list.Append(drawValue(t, list.NewElement(), depth))
			default:
				m.Set(field, drawValue(t, m.NewField(field), depth))
			}
		}
	}
	if rapid.Bool().Draw(t, "unknown") {
		m.SetUnknown([]byte("\xf8\x07\x01"))
	}
}

func drawValue(t *rapid.T, zero protoreflect.Value, depth int) protoreflect.Value {
	n := rapid.IntRange(0, 3).Draw(t, "value")
	if m, ok := zero.Interface().(protoreflect.Message); ok {
		fill(t, m, depth-1)
		return zero
	}
	text := []string{"", "a", "b", "c"}[n]
	for _, v := range []any{text, []byte(text), int32(n), int64(n), uint64(n), float32(n), float64(n), protoreflect.EnumNumber(n)} {
		if reflect.TypeOf(v) == reflect.TypeOf(zero.Interface()) {
			return protoreflect.ValueOf(v)
		}
	}
	return zero
}

func TestUntouchedModelsComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := &modelpb.ModelProto{}
		fill(t, want.ProtoReflect(), 4)
		if want.Graph == nil {
			want.Graph = &modelpb.GraphProto{}
		}
		if got := ir.FromProto(proto.CloneOf(want)).Proto(); !proto.Equal(got, want) {
			t.Fatal(cmp.Diff(want, got, protocmp.Transform()))
		}
	})
}

func parse(t testing.TB, text string) *modelpb.ModelProto {
	t.Helper()
	p := &modelpb.ModelProto{}
	if err := prototext.Unmarshal([]byte(text), p); err != nil {
		t.Fatal(err)
	}
	return p
}

const annotated = `graph {
	input { name: "x" doc_string: "kept" type { denotation: "IMAGE" tensor_type { elem_type: 1 } } }
	initializer { name: "scale" data_type: 1 float_data: 2 }
	node { op_type: "Neg" input: "x" output: "dead" }
	node { op_type: "Mul" input: ["x", "scale"] output: "y" }
	value_info { name: "dead" type { tensor_type { elem_type: 1 } } }
	quantization_annotation { tensor_name: "x" quant_parameter_tensor_names { key: "SCALE_TENSOR" value: "scale" } }
	quantization_annotation { tensor_name: "dead" }
	output { name: "y" }
}`

func TestDeclarationsFollowEdits(t *testing.T) {
	m := ir.FromProto(parse(t, annotated))
	m.Graph.Inputs()[0].SetName("image")
	m.Graph.Initializers()[0].SetName("step")
	slices.Collect(m.Graph.Nodes())[0].Remove()

	lines := slices.DeleteFunc(strings.Split(annotated, "\n"), func(line string) bool { return strings.Contains(line, "dead") })
	want := parse(t, strings.NewReplacer(`"x"`, `"image"`, `"scale"`, `"step"`).Replace(strings.Join(lines, "\n")))
	if diff := cmp.Diff(want, m.Proto(), protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}

func TestPeek(t *testing.T) {
	ref := ir.Ref{Path: "/weights", Offset: 8, Length: 4, Checksum: 0xabc, Checked: true, Hint: "note"}
	m := &ir.Model{Graph: ir.NewGraph("g")}
	m.Opsets.Set(ir.DialectDomain("caffe"), 2)
	body := m.Graph.NewSubgraph("body")
	body.Constant("w", &ir.Tensor{Elem: ir.Float32, Ref: &ref})
	body.Constant("small", ir.Scalar[int64](1))
	m.Graph.Add("If", "y", nil, ir.GraphAttr("then_branch", body))
	wire, err := ir.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	outline, err := ir.Peek(wire)
	if err != nil {
		t.Fatal(err)
	}
	if name, version := outline.Opsets.Dialect(); name != "caffe" || version != 2 {
		t.Errorf("got the dialect %s %d", name, version)
	}
	if want := []ir.NamedRef{{Ref: ref, Tensor: "w"}}; !slices.Equal(outline.Refs, want) {
		t.Errorf("got %v, want %v", outline.Refs, want)
	}
}

// FuzzUnmarshal checks that the runtime, which only peeks, sees every reference that a stage could read.
func FuzzUnmarshal(f *testing.F) {
	const external = `graph { initializer { data_location: EXTERNAL external_data { key: "location" value: "/a" } } }`
	for _, text := range []string{annotated, external} {
		wire, _ := proto.Marshal(parse(f, text))
		f.Add(wire)
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		outline, peekErr := ir.Peek(wire)
		m, err := ir.Unmarshal(wire)
		if err != nil || peekErr != nil {
			return
		}
		for _, tensor := range m.Tensors() {
			if ref := tensor.Ref; ref != nil && strings.HasPrefix(ref.Path, "/") &&
				!slices.ContainsFunc(outline.Refs, func(seen ir.NamedRef) bool { return seen.Path == ref.Path }) {
				t.Errorf("Peek missed %s", ref.Path)
			}
		}
		once, _ := ir.Marshal(m)
		if m, err = ir.Unmarshal(once); err != nil {
			t.Fatal(err)
		}
		if twice, _ := ir.Marshal(m); !bytes.Equal(once, twice) {
			t.Error("a second round trip changed the bytes")
		}
	})
}

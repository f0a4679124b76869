package prototxt_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/plugins/caffe/internal/prototxt"
	"github.com/pipeline/pipeline/sdk/diag"
)

func TestSpellings(t *testing.T) {
	for text, want := range map[string]string{
		`a: 1 b { c: "x" }`:              `{ a: 1 b { c: "x" } }`,
		`b: { c: 'x' }`:                  `{ b { c: "x" } }`,
		`b < c: 1 >; d: 2, e:3`:          `{ b { c: 1 } d: 2 e: 3 }`,
		`a: [1,2 , -3] b: [] c [{}, <>]`: `{ a: 1 a: 2 a: -3 c { } c { } }`,
		"a\r\n:\r\n- 1\r\n":              `{ a: -1 }`,
		"# old Mac\ra: 1\r":              `{ a: 1 }`,
		`s: "a" 'b'"c"t:"#"`:             `{ s: "abc" t: "#" }`,
		`s: "\n\x41\101\u00e9\'\377"`:    `{ s: "\nAAé'\377" }`,
		`path: C:\data\x.txt n: 1E-05`:   `{ path: C:\data\x.txt n: 1E-05 }`,
	} {
		if root, err := prototxt.Parse(text, prototxt.Protobuf); err != nil || root.Inline() != want {
			t.Errorf("%q: got %v, %v, want %s", text, root, err, want)
		}
	}
	if root, err := prototxt.Parse(`s: "c:\new\"`, prototxt.MyCaffe); err != nil || root.Value("s") != `c:\new\` {
		t.Errorf("MyCaffe's backslashes: got %v, %v", root, err)
	}
}

func TestSyntaxErrors(t *testing.T) {
	for _, c := range []struct {
		text         string
		line, column int
		want         string
	}{
		{"a: 1\n  layer {\n b { }", 2, 3, "layer is never closed"},
		{"a { } }", 1, 7, "closes no block"},
		{"a { >", 1, 5, "a field's name"},
		{"é: \"é\" b", 1, 1, "U+00E9"},
		{"a: \"é\" b 1", 1, 8, "expected : or { after b"},
		{"a: “x”", 1, 4, "U+201C"},
		{"a: \"x\nb: 1", 1, 4, "no closing quote"},
		{`a: "C:\ProgramData"`, 1, 7, "backslash"},
		{"a:\nb: 1", 1, 1, "a has no value"},
		{"a:", 1, 3, "the file ends"},
		{"a: 0,5", 1, 4, "decimal point"},
		{"a: [1 2]", 1, 7, "a comma or ]"},
		{"// note", 1, 1, "starts with #"},
		{strings.Repeat("a{", 101), 1, 201, "more than 100 deep"},
	} {
		_, err := prototxt.Parse(c.text, prototxt.Protobuf)
		if d, _ := errors.AsType[diag.Diagnostic](err); d.Line != c.line || d.Column != c.column || !strings.Contains(d.Error(), c.want) {
			t.Errorf("%q: got %d:%d %v, want %d:%d %s", c.text, d.Line, d.Column, err, c.line, c.column, c.want)
		}
	}
}

const commented = `# above

name: "n"  # beside
layer {  # opening
  # inner
  top: "x"
  # last
}  # closing

# end
`

func TestCommentsStayInPlace(t *testing.T) {
	root, err := prototxt.Parse(strings.ReplaceAll(commented, "\n", "\r\n"), prototxt.Protobuf)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(commented, string(prototxt.Print(root, prototxt.Protobuf))); diff != "" {
		t.Error(diff)
	}
}

// The reference parser judges scalars as the fields of an UninterpretedOption.
func referenceValue(field, word string) (*descriptorpb.UninterpretedOption, bool) {
	option := &descriptorpb.UninterpretedOption{}
	return option, prototext.Unmarshal([]byte(field+": "+word), option) == nil
}

func TestScalarsAgreeWithPrototext(t *testing.T) {
	for word := range strings.FieldsSeq(`0 -0 7 -7 010 0x1F -0X1f 08 0b1 0o7 1_0 +1 1. .5 -.5 0. 1e5 1E-05 1e-5f 1.5F 1e e5 . - f inf -inf
		Infinity NaN 1e999 9223372036854775807 9223372036854775808 0x1p2 true True TRUE t false False f 2`) {
		want, wantOK := referenceValue("negative_int_value", word)
		if got, ok := prototxt.ParseInt(word); ok != wantOK || ok && got != want.GetNegativeIntValue() {
			t.Errorf("%s as an integer: got %d, %v", word, got, ok)
		}
		want, wantOK = referenceValue("double_value", word)
		got, ok := prototxt.ParseFloat(word)
		octal := word == "010" // Caffe's C++ parser refuses it as a float
		if !octal && (ok != wantOK || ok && got != want.GetDoubleValue() && !math.IsNaN(got)) {
			t.Errorf("%s as a float: got %v, %v", word, got, ok)
		}
		want, wantOK = referenceValue(`name { name_part: "" is_extension`, word+" }")
		if got, ok := prototxt.ParseBool(word); ok != wantOK || ok && got != want.GetName()[0].GetIsExtension() {
			t.Errorf("%s as a boolean: got %v, %v", word, got, ok)
		}
	}
}

func TestTextCrossesToPrototextAndBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := &descriptorpb.UninterpretedOption{
			StringValue: append([]byte{}, rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")...),
			DoubleValue: new(rapid.Float64().Draw(t, "double")),
		}
		for _, part := range rapid.SliceOfN(rapid.String(), 0, 3).Draw(t, "parts") {
			want.Name = append(want.Name, &descriptorpb.UninterpretedOption_NamePart{NamePart: &part, IsExtension: new(true)})
		}
		text := prototext.MarshalOptions{Multiline: rapid.Bool().Draw(t, "multiline"), EmitASCII: rapid.Bool().Draw(t, "ascii")}.Format(want)
		root, err := prototxt.Parse(text, prototxt.Protobuf)
		if err != nil || root.Value("string_value") != string(want.GetStringValue()) {
			t.Fatalf("%s: got %v, %v", text, root, err)
		}
		root.Set(prototxt.NewWord("double_value", prototxt.FormatFloat(want.GetDoubleValue(), 64)))
		got := &descriptorpb.UninterpretedOption{}
		if err := prototext.Unmarshal(prototxt.Print(root, prototxt.Protobuf), got); err != nil || !proto.Equal(got, want) {
			t.Fatalf("got %v, %v, want %v", got, err, want)
		}
	})
}

func TestFloatsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Float32().Draw(t, "value")
		if got, ok := prototxt.ParseFloat(prototxt.NewFloat("x", want).Text); !ok || float32(got) != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add(commented)
	f.Add(`a: [1, -2] b <c: 'x' "\x41\u00e9">; p: C:\x # y`)
	f.Fuzz(func(t *testing.T, text string) {
		first, err := prototxt.Parse(text, prototxt.Protobuf)
		if err != nil {
			return
		}
		printed := prototxt.Print(first, prototxt.Protobuf)
		second, err := prototxt.Parse(string(printed), prototxt.Protobuf)
		if err != nil || second.Inline() != first.Inline() {
			t.Fatalf("%q printed as %q: %v", text, printed, err)
		}
		if got, want := second.Comments(), first.Comments(); len(got) != len(want) {
			t.Fatalf("the comments %q became %q", want, got)
		}
	})
}

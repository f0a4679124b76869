package metadata_test

import (
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/pipeline/pipeline/core/transform/metadata"
	"github.com/pipeline/pipeline/core/transform/transformtest"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/option"
	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

const graph = `graph {
	doc_string: "d" input { name: "x" doc_string: "d" } initializer { name: "w" doc_string: "d" metadata_props { key: "k" } }
	node {
		op_type: "If" input: "x" metadata_props { key: "stack" }
		attribute { name: "then_branch" doc_string: "d" g { node { op_type: "Neg" doc_string: "d" } } }
	}
} functions { name: "f" doc_string: "d" }`

func TestApply(t *testing.T) {
	parse := func(text string) *modelpb.ModelProto {
		p := &modelpb.ModelProto{}
		if err := prototext.Unmarshal([]byte(text), p); err != nil {
			t.Fatal(err)
		}
		return p
	}
	bare := regexp.MustCompile(`doc_string: "d"|metadata_props {.*?}`).ReplaceAllString(graph, "")
	for options, want := range map[string]string{
		`{"set": {"z": "true", "a": "new", "c": "3"}, "remove": ["b", "absent"], "doc": "mine"}`: graph + ` doc_string: "mine"
			metadata_props [{ key: "a" value: "new" }, { key: "c" value: "3" }, { key: "z" value: "true" }]`,
		`{"strip": true}`:                    bare,
		`{"strip": true, "set": {"b": "2"}}`: bare + ` metadata_props { key: "b" value: "2" }`,
	} {
		m := ir.FromProto(parse(graph + ` doc_string: "d" metadata_props [{ key: "a" value: "old" }, { key: "b" }]`))
		o, err := option.Decode[metadata.Options]([]byte(options))
		if err == nil {
			err = metadata.Apply(transformtest.Env(t), m, o)
		}
		if diff := cmp.Diff(parse(want), m.Proto(), protocmp.Transform()); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", options, err, diff)
		}
	}
}

package option

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type shared struct {
	Pick string `json:"pick" enum:"only,latest" default:"only" doc:"Which."`
}

type sample struct {
	shared
	Keep   bool         `json:"keep" default:"true"`
	Files  List[string] `json:"files" format:"path" required:"true"`
	Level  int          `json:"level" min:"1" default:"3"`
	Shape  Shape        `json:"shape"`
	hidden int          //nolint:unused // a field with no tag is no option
}

func TestSchemaComesFromTags(t *testing.T) {
	got, err := json.Marshal(Of[sample]())
	const path = `{"type":"string","format":"path"}`
	want := `{"type":"object","properties":{"files":{"anyOf":[` + path + `,{"type":"array","items":` + path + `}]},` +
		`"keep":{"type":"boolean","default":true},"level":{"type":"integer","default":3,"minimum":1},` +
		`"pick":{"type":"string","description":"Which.","default":"only","enum":["only","latest"]},` +
		`"shape":{"type":"array","items":{"anyOf":[{"type":"integer","minimum":1},{"type":"string"}]}}},"required":["files"]}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestDecodeLaysOptionsOverDefaults(t *testing.T) {
	got, err := Decode[sample]([]byte(`{"keep":false,"files":"a","shape":["N",3]}`))
	want := sample{shared: shared{"only"}, Files: List[string]{"a"}, Level: 3, Shape: Shape{{Size: -1, Name: "N"}, {Size: 3}}}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(sample{})); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	if _, err := Decode[sample]([]byte(`{"kep":true}`)); err == nil {
		t.Error("an unknown option passes")
	}
}

package bees

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/option"
)

// maxJSONSize is some ten times the JSON of the fullest scene.
const maxJSONSize = 16 << 20

// WriteJSON returns the scene's JSON, laid out for a person.
func WriteJSON(s *Scene) ([]byte, error) {
	var indented strings.Builder
	encoder := json.NewEncoder(&indented)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(s); err != nil {
		return nil, err
	}
	return []byte(fold(indented.String())), nil
}

// fold puts each short or numeric value of indented JSON on one line, except the scene's own members.
func fold(indented string) string {
	const width = 150
	var lines []string
	var open []int // the first line of each value that is not closed yet
	for line := range strings.Lines(indented) {
		lines = append(lines, line)
		switch text := strings.Trim(line, " ,\n"); {
		case strings.HasSuffix(text, "{") || strings.HasSuffix(text, "["):
			open = append(open, len(lines)-1)
		case text == "}" || text == "]":
			first := open[len(open)-1]
			open = open[:len(open)-1]
			items := slices.Clone(lines[first+1 : len(lines)-1])
			for i := range items {
				items[i] = strings.TrimSpace(items[i])
			}
			body := strings.Join(items, " ")
			if len(open) > 1 && (len(lines[first])+len(body) <= width || !strings.Contains(body, `"`)) {
				lines = append(lines[:first], strings.TrimSuffix(lines[first], "\n")+body+strings.TrimLeft(line, " "))
			}
		}
	}
	return strings.Join(lines, "")
}

// ReadJSON decodes a scene's JSON. If tableName is not "", it replaces the scene's table. Errors
// come with their lines; lesser faults are left to [Write].
func ReadJSON(file *io.SectionReader, tableName string) (*Scene, error) {
	if file.Size() > maxJSONSize {
		return nil, diag.Errorf("bees.size", "the file has %d bytes, and a scene's JSON may have %d", file.Size(), maxJSONSize)
	}
	text, err := io.ReadAll(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	if err != nil {
		return nil, err
	}
	d := &document{text: text, tokens: json.NewDecoder(bytes.NewReader(text)), offsets: map[string]int{}}
	d.tokens.UseNumber()
	s := &Scene{}
	err = json.Unmarshal(text, s)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, diag.Errorf("bees.json", "%v", syntax).At(d.place(int(syntax.Offset) - 1))
	}
	d.value("", option.Of[Scene]())
	if len(d.faults) == 0 && err != nil {
		return nil, d.typeFault(err)
	}
	if len(d.faults) == 0 {
		s.Table = cmp.Or(tableName, s.Table)
		_, faults := Write(s)
		d.faults = Errors(faults)
	}
	if len(d.faults) > 0 {
		return nil, d.placedFaults()
	}
	return s, nil
}

// document finds what encoding/json does not tell: where each value is, and keys that are unknown
// or repeated. Its text is well-formed JSON.
type document struct {
	text    []byte
	tokens  *json.Decoder
	offsets map[string]int // by path
	faults  diag.List
}

func (d *document) report(at string, fault diag.Diagnostic) {
	d.faults = append(d.faults, fault.About(at))
}

// next returns the offset of the next token.
func (d *document) next() int {
	return len(d.text) - len(bytes.TrimLeft(d.text[d.tokens.InputOffset():], " \t\r\n,:"))
}

func (d *document) value(at string, schema *option.Schema) {
	switch first := d.text[d.next()]; {
	case first == '{' && schema.Type == "object":
		d.children(func(int) { d.member(at, schema) })
	case first == '[' && schema.Type == "array" && schema.Items.Type != "integer":
		d.children(func(i int) {
			d.offsets[path(at, i)] = d.next()
			d.value(path(at, i), schema.Items)
		})
	default:
		var raw json.RawMessage
		_ = d.tokens.Decode(&raw)
		if schema.Type == "array" && schema.Items.Type == "integer" && new(Numbers).UnmarshalJSON(raw) != nil {
			d.report(at, diag.Errorf("bees.json", "this must be a whole number or a list of them"))
		}
	}
}

func (d *document) children(visit func(i int)) {
	_, _ = d.tokens.Token()
	for i := 0; d.tokens.More(); i++ {
		visit(i)
	}
	_, _ = d.tokens.Token()
}

func (d *document) member(parent string, object *option.Schema) {
	offset := d.next()
	token, _ := d.tokens.Token()
	key, _ := token.(string)
	at, schema := path(parent, key), cmp.Or(object.Values, object.Properties[key])
	if _, twice := d.offsets[at]; twice {
		repeated := diag.Errorf("bees.json", "the key %q is repeated", key)
		if strings.HasSuffix(parent, "connections") {
			repeated.Hint = "an output has one target; fan out with a Y or Y4 operator"
		}
		d.report(at, repeated)
	}
	d.offsets[at] = offset
	if schema == nil {
		known := slices.Sorted(maps.Keys(object.Properties))
		hint := cmp.Or(diag.Suggest(key, known), "the keys here are "+strings.Join(known, ", "))
		if at == "scene" {
			hint = "this looks like beekeep's JSON, which loses data; start from the .scn file"
		}
		d.report(at, diag.Errorf("bees.json", "unknown key %q", key).WithHint(hint))
		schema = &option.Schema{}
	}
	d.value(at, schema)
}

func (d *document) typeFault(err error) diag.Diagnostic {
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return diag.Errorf("bees.json", "%v", err)
	}
	kind := wrong.Type.Kind().String()
	want := cmp.Or(map[string]string{"struct": "object", "map": "object", "slice": "list"}[kind], kind)
	return diag.Errorf("bees.json", "%s takes the type %s, not this %s", cmp.Or(wrong.Field, "a scene"), want, wrong.Value).
		At(d.place(int(wrong.Offset) - 1))
}

// placedFaults gives the first faults their lines, and counts the rest.
func (d *document) placedFaults() diag.List {
	const most = 100
	faults := d.faults[:min(len(d.faults), most)]
	for i := range faults {
		if offset, ok := d.offsets[faults[i].Item]; ok {
			faults[i] = faults[i].At(d.place(offset)).About(faults[i].Item)
		}
	}
	if more := len(d.faults) - most; more > 0 {
		return append(faults, diag.Errorf("bees.json", "there are %d more faults", more))
	}
	return faults
}

func (d *document) place(offset int) diag.Place {
	before := d.text[:max(offset, 0)]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return diag.Place{Line: bytes.Count(before, []byte("\n")) + 1, Column: utf8.RuneCount(line) + 1}
}

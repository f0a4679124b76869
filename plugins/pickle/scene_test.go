package pickle

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
)

const wobblePath = "testdata/wobble.scn.json"

// Places in wobble's .scn.
const (
	sceneSize    = 262200
	stampAt      = 80
	operatorsAt  = 112
	playAt       = operatorsAt + 4 + 14 + 10 + 12 + 4
	targetsAt    = playAt + 1024
	parametersAt = targetsAt + 1024
	presetsAt    = parametersAt + 4 + 3*44
	presetSize   = 6160
	fillerAt     = presetsAt + 32*presetSize
)

func put(data []byte, offset int, values ...any) {
	for _, v := range values {
		if text, ok := v.(string); ok {
			v = []byte(text)
		}
		size, err := binary.Encode(data[offset:], binary.LittleEndian, v)
		if err != nil {
			panic(err)
		}
		offset += size
	}
}

// wobble is the sample scene, laid out by hand from the description of the format. Its inputs are
// numbered knob 0-3, clock 4-6, count 7-11 and split 12, and its outputs 0-1, 2, 3-4 and 5-6.
func wobble() []byte {
	b := make([]byte, sceneSize)
	put(b, 0, "wobble")
	put(b, 24, "waves")
	put(b, 52, "\x00\x08\x00\x01wobble")
	put(b, stampAt, "\x08\x00\x01\x00waves")
	put(b, operatorsAt, int32(4),
		int32(1), []int16{0, 10, -5, 1000, 0}, int32(8), []int16{1, 250, 1}, int32(11), []int16{0, 0, 7, 1}, int32(12))
	put(b, playAt+4*5, int32(1))
	put(b, targetsAt, []int32{15, -1, 7, 12, -1, 14, 5}, slices.Repeat([]int32{-1}, 249), int32(3))
	for i, label := range []string{"hz", "hz", "amp"} {
		at := parametersAt + 4 + 44*i
		put(b, at+4, [][]int32{{440, 0}, {-3, 0}, {9, 1}}[i], label)
		put(b, at+28, [][]int32{{4, 0, 65536, 16}, {4, 0, 65536, 16}, {2, -1, 1<<31 - 1, 1}}[i])
	}
	for i := range 32 {
		put(b, presetsAt+i*presetSize+4096, slices.Repeat([]int32{-1, 0}, 256), fmt.Sprintf("%03d_", i))
	}
	put(b, presetsAt, []int32{7, 0})
	put(b, presetsAt+8*10, []int32{3, 1})
	put(b, presetsAt+8*15, []int32{2, 1})
	put(b, presetsAt+4096, []int32{-1, 1})
	put(b, presetsAt+4096+8*5, []int32{13, 1})
	put(b, presetsAt+6144, "quiet")
	for i := fillerAt; i < sceneSize; i++ {
		b[i] = "\xde\xad\xbe\xef"[i%4]
	}
	return b
}

func patched(offset int, values ...any) []byte {
	b := wobble()
	put(b, offset, values...)
	return b
}

// rig converts files that are held in memory.
type rig struct {
	*formattest.Harness
	t      testing.TB
	folder string
}

func newRig(t testing.TB) *rig { return &rig{formattest.New(t, Format), t, t.TempDir()} }

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func (r *rig) decode(extension string, data []byte, options formattest.Options) (*ir.Model, diag.List) {
	r.t.Helper()
	path := filepath.Join(r.folder, "in"+extension)
	if err := os.WriteFile(path, data, 0o644); err != nil {
		r.t.Fatal(err)
	}
	return r.Decode(path, options)
}

func (r *rig) encode(m *ir.Model, extension string) ([]byte, diag.List) {
	path := filepath.Join(r.folder, "out"+extension)
	defer os.Remove(path)
	if faults := r.Encode(m, path, nil); faults.Fails() {
		return nil, faults
	}
	return read(r.t, path), nil
}

// through converts a file to each of the following extensions in turn.
func (r *rig) through(data []byte, extensions ...string) []byte {
	r.t.Helper()
	for i, extension := range extensions[1:] {
		var faults diag.List
		if data, faults = r.encode(r.Must(r.decode(extensions[i], data, nil)), extension); faults != nil {
			r.t.Fatal(faults)
		}
	}
	return data
}

func sameBytes(t testing.TB, got, want []byte) {
	t.Helper()
	if !bytes.Equal(got, want) {
		at := 0
		for at < min(len(got), len(want)) && got[at] == want[at] {
			at++
		}
		t.Errorf("got %d bytes and want %d; they differ from offset %d", len(got), len(want), at)
	}
}

func hasFault(t testing.TB, faults diag.List, severity diag.Severity, text string) {
	t.Helper()
	if !slices.ContainsFunc(faults, func(d diag.Diagnostic) bool { return d.Severity == severity && strings.Contains(d.Error(), text) }) {
		t.Errorf("no diagnostic of severity %d has %q among:\n%v", severity, text, faults)
	}
}

func TestJSONGivesTheDevicesLayout(t *testing.T) {
	r := newRig(t)
	sameBytes(t, r.through(read(t, wobblePath), ".scn.json", ".scn"), wobble())
	if faults := r.Validate(r.Must(r.decode(".scn", wobble(), nil)), "", nil); len(faults) > 0 {
		t.Error(faults)
	}
}

func TestSceneDecodesToNamedStructure(t *testing.T) {
	r := newRig(t)
	json := string(r.through(wobble(), ".scn", ".scn.json"))
	for _, line := range []string{
		`{"name": "metro_0", "type": "METRO", "state": {"enable": 1, "period": 250, "value": 1}},`,
		`"y_0.A": "param.hz#2",`,
		`"connections": {"enc_0.VAL": "", "y_0.A": "param.hz"},`,
		`{"name": "031_"}`,
	} {
		if !strings.Contains(json, " "+line+"\n") {
			t.Errorf("no line is %s in:\n%s", line, json)
		}
	}
	nodes := slices.Collect(r.Must(r.decode(".scn", wobble(), nil)).Graph.Nodes())
	if n := nodes[2]; n.Op != "METRO" || n.Int("state.period", 0) != 250 || n.Text("to.TICK", "") != "accum_0.INC" {
		t.Errorf("the second operator is %v with %v", n, n.Attributes)
	}
}

func TestOddScenesComeBack(t *testing.T) {
	for name, scene := range map[string][]byte{
		"clean":                      wobble(),
		"little-endian descriptor":   patched(52, "\x00\x08\x01\x00"),
		"stale descriptor":           patched(0, "other"),
		"junk after a NUL":           patched(84+6, "\x7f\xff\x80\"<"),
		"label that fills its field": patched(parametersAt+16, "sixteen_letters_"),
		"label that looks numbered":  patched(parametersAt+4+88+12, "hz#2"),
		"empty label":                patched(parametersAt+16, "\x00\x00"),
		"unknown parameter type":     patched(parametersAt+4+28, int32(77)),
		"unused word in use":         patched(parametersAt+4, int32(-1)),
		"remains of a longer scene":  patched(fillerAt+9, "old"),
		"stale slot":                 patched(presetsAt+8*511, []int32{5, 0, 400, 0}),
		"stale nodes":                patched(targetsAt-4, []int32{1, -7, 1 << 30}),
		"connected spare output":     patched(targetsAt+4*255, int32(3)),
	} {
		t.Run(name, func(t *testing.T) {
			sameBytes(t, newRig(t).through(scene, ".scn", ".npk", ".scn.json", ".scn"), scene)
		})
	}
}

// Whatever is read must be written back as it was.
func checkSceneComesBack(t testing.TB, r *rig, scene []byte) {
	if m, _ := r.decode(".scn", scene, formattest.Options{"table": "0.8"}); m != nil {
		json, faults := r.encode(m, ".scn.json")
		if faults != nil {
			t.Fatal(faults)
		}
		sameBytes(t, r.through(json, ".scn.json", ".scn"), scene)
	}
}

func TestChangedScenesAreRefusedOrComeBack(t *testing.T) {
	r := newRig(t)
	rapid.Check(t, func(draw *rapid.T) {
		offset := rapid.OneOf(rapid.IntRange(0, playAt), rapid.IntRange(0, presetsAt+presetSize)).Draw(draw, "offset")
		checkSceneComesBack(t, r, patched(offset, rapid.SliceOfN(rapid.Byte(), 1, 4).Draw(draw, "bytes")))
	})
}

func FuzzScene(f *testing.F) {
	f.Add(uint32(0), wobble()[:presetsAt])
	f.Add(uint32(presetsAt), wobble()[presetsAt:][:presetSize])
	f.Fuzz(func(t *testing.T, offset uint32, data []byte) {
		scene := wobble()
		copy(scene[offset%sceneSize:], data)
		checkSceneComesBack(t, newRig(t), scene)
	})
}

func FuzzSceneJSON(f *testing.F) {
	f.Add(read(f, wobblePath))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := newRig(t)
		if m, _ := r.decode(".scn.json", data, nil); m != nil {
			if _, faults := r.encode(m, ".scn"); faults != nil {
				t.Errorf("the JSON was accepted, and its scene was not: %v", faults)
			}
		}
	})
}

func TestNumberingFollowsANewOperator(t *testing.T) {
	json := bytes.Replace(read(t, wobblePath), []byte(`"operators": [`), []byte(`"operators": [{"name": "new", "type": "ADD"},`), 1)
	scene := newRig(t).through(json, ".scn.json", ".scn")
	const bytesAdded = 4 + 6 // with three inputs and one output
	for offset, want := range map[int][]int32{
		playAt + 4*8:           {1},
		targetsAt:              {-1, 18, -1, 10, 15, -1, 17, 8},
		presetsAt + 8*3:        {7, 0},
		presetsAt + 8*18:       {2, 1},
		presetsAt + 4096 + 8*6: {16, 1},
	} {
		got := make([]int32, len(want))
		if _, _ = binary.Decode(scene[offset+bytesAdded:], binary.LittleEndian, got); !slices.Equal(got, want) {
			t.Errorf("at %d: got %v, want %v", offset+bytesAdded, got, want)
		}
	}
}

func TestTableFollowsTheStamp(t *testing.T) {
	r := newRig(t)
	withGate := bytes.Replace(read(t, wobblePath), []byte(`"type": "Y"}`), []byte(`"type": "Y"}, {"name": "g", "type": "GATE"}`), 1)
	scene := r.through(withGate, ".scn.json", ".scn") // GATE has state only from 0.8 on
	put(scene, stampAt, "\x07")
	_, faults := r.decode(".scn", scene, nil)
	hasFault(t, faults, diag.Error, "stamped 0.7.1, does not fit operator table 0.7")
	hasFault(t, faults, diag.Error, "it fits 0.8; choose with --option table=0.8")

	m := r.Must(r.decode(".scn", scene, formattest.Options{"table": "0.8"}))
	hasFault(t, r.Validate(m, "", nil), diag.Warning, "uses operator table 0.8 but is stamped 0.7.1")
	again, _ := r.encode(m, ".scn")
	sameBytes(t, again, scene)
}

// ROUTE8 gained four outputs in 0.6 and no state, so only the wiring shows the wrong table.
func TestValidateNoticesATableWithOtherPorts(t *testing.T) {
	r := newRig(t)
	json := strings.NewReplacer(`"type": "Y"}`, `"type": "Y"}, {"name": "r", "type": "ROUTE8"}`, `"split.B"`, `"r.O7"`).
		Replace(string(read(t, wobblePath)))
	m := r.Must(r.decode(".scn", r.through([]byte(json), ".scn.json", ".scn"), formattest.Options{"table": "0.5"}))
	hasFault(t, r.Validate(m, "", nil), diag.Unrunnable, "under table 0.5 there are 11 outputs")
}

func TestBadScenes(t *testing.T) {
	for want, scene := range map[string][]byte{
		"this file has 1000":                    wobble()[:1000],
		"BEES 0.4.0":                            wobble()[:139320],
		"no operator table is known for BEES 3": patched(stampAt+1, "\x03"),
		"129 operators":                         patched(operatorsAt, int32(129)),
		"operator 0 has the unknown type id 66": patched(operatorsAt+4, int32(66)),
		"257 parameters":                        patched(parametersAt, int32(257)),
		"a flag of preset 1 is 0x2":             patched(presetsAt+presetSize+4, int32(2)),
		"no table fits":                         patched(playAt, int32(-1)),
	} {
		_, faults := newRig(t).decode(".scn", scene, nil)
		hasFault(t, faults, diag.Error, want)
	}
}

func TestValidateScenes(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		scene    []byte
		severity diag.Severity
		want     string
	}{
		{patched(targetsAt, int32(16)), diag.Unrunnable, "connections/enc_0.VAL: output 0 is connected to target 16"},
		{patched(presetsAt+4096, int32(900)), diag.Unrunnable, "presets/0/connections/enc_0.VAL"},
		{patched(presetsAt+8*16+4, int32(1)), diag.Warning, "a port that does not exist"},
		{patched(presetsAt+6144, "\x01"), diag.Warning, "not printable"},
		{patched(parametersAt+8, int32(70000)), diag.Warning, "70000 is outside"},
	} {
		hasFault(t, r.Validate(r.Must(r.decode(".scn", c.scene, nil)), "", nil), c.severity, c.want)
	}
}

func TestBadJSON(t *testing.T) {
	r := newRig(t)
	many := func(operator string, count int) string {
		var list strings.Builder
		for i := range count {
			fmt.Fprintf(&list, `{"name": "n%d", "type": %q},`, i, operator)
		}
		return `"operators": [` + list.String()
	}
	for _, c := range []struct{ from, to, want string }{
		{`"type": "Y"}`, `"type": "Y"},`, ":10:3: invalid character ']'"},
		{`"module"`, `"modul"`, `:4:3: modul: unknown key "modul"; did you mean "module"?`},
		{`"module"`, `"scene"`, "beekeep"},
		{`"split.B"`, `"split.A"`, `:16:5: connections/split.A: the key "split.A" is repeated; an output has one target`},
		{`"METRO"`, `"METRE"`, `:7:23: operators/1/type: table 0.8 has no operator type "METRE"; did you mean "METRO"?`},
		{`"count.INC"`, `"count.IN"`, `:13:5: connections/clock.TICK: there is no input or parameter "count.IN"; choose from count.INC,`},
		{`"knob.VAL": "param.amp"`, `"knob.VAL": "param.ampp"`, `did you mean "param.amp"?`},
		{`"name": "split"`, `"name": "knob"`, `an operator cannot be named "knob"`},
		{`"hz#2", `, `"hz", `, `two parameters are named "hz"`},
		{`"period": 250`, `"period": 40000`, "40000 is outside -32768 to 32767"},
		{`"period": 250`, `"period": [1, 2]`, "holds 2 numbers, not 1"},
		{`"period": 250`, `"period": 2.5`, ":7:63: operators/1/state/period: this must be a whole number"},
		{`"period": 250`, `"rate": 250`, `METRO has no state "rate"; it has enable, period, value`},
		{`"value": 440`, `"value": "440"`, ":20:49: parameters.value takes the type int32, not this string"},
		{`"type": "amplitude"`, `"type": "loud"`, `"loud" is not a type of parameter`},
		{`"quiet"`, `"a name that is too long"`, "there is room for 16"},
		{`"quiet"`, `"тихо"`, "a character that the device lacks"},
		{`"0.8.1"`, `"0.8"`, `"0.8" is not a version`},
		{`"param.amp": 2`, `"spare.600": 2`, "the file has no place"},
		{`"operators": [`, many("Y", 125), "129 operators"},
		{`"operators": [`, many("LIST16", 15), "268 inputs"},
		{`"operators": [`, many("KRIA", 11), "bytes, and BEES holds 262200"},
	} {
		_, faults := r.decode(".scn.json", bytes.Replace(read(t, wobblePath), []byte(c.from), []byte(c.to), 1), nil)
		hasFault(t, faults, diag.Error, c.want)
	}
}

func TestJSONAsEditorsSaveIt(t *testing.T) {
	text := "\ufeff" + strings.NewReplacer("\n", "\r\n", "  ", "\t", `""`, "null").Replace(string(read(t, wobblePath)))
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(text)))
	for _, data := range [][]byte{[]byte(text), wide} {
		sameBytes(t, newRig(t).through(data, ".scn.json", ".scn"), wobble())
	}
}

func TestFormIsFoundWithoutAnExtension(t *testing.T) {
	r := newRig(t)
	for _, data := range [][]byte{wobble(), read(t, wobblePath), r.through(wobble(), ".scn", ".bin")} {
		sameBytes(t, r.through(data, ".bin", ".scn"), wobble())
	}
}

func TestOnlyScenesBecomeScenes(t *testing.T) {
	r := newRig(t)
	hasFault(t, r.Validate(network(), "net.scn", nil), diag.Error, "not a neural network, so this onnx model cannot be written as one")
	if faults := r.Validate(network(), "net.npk", nil); len(faults) > 0 {
		t.Error(faults)
	}
	for want, edit := range map[string]func(*ir.Model, []*ir.Node){
		"only bees nodes":       func(m *ir.Model, _ []*ir.Node) { m.Graph.Add("Relu", "y", nil) },
		"has weights":           func(m *ir.Model, _ []*ir.Node) { m.Graph.Constant("w", ir.Scalar(true)) },
		"0 Scene nodes":         func(_ *ir.Model, n []*ir.Node) { n[0].Remove() },
		`the attribute "value"`: func(_ *ir.Model, n []*ir.Node) { n[5].SetAttr(ir.IntAttr("value", 1<<40)) },
		`no input or parameter`: func(_ *ir.Model, n []*ir.Node) { n[3].Remove() },
		"version 2 of the bees": func(m *ir.Model, _ []*ir.Node) { m.Opsets.Set("pipeline.bees", 2) },
	} {
		m := r.Must(r.Decode(wobblePath, nil))
		edit(m, slices.Collect(m.Graph.Nodes()))
		hasFault(t, r.Validate(m, "x.scn", nil), diag.Error, want)
	}
}

package conformance

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pipeline/pipeline/plugins/pickle"
	"github.com/pipeline/pipeline/sdk/formattest"
	"github.com/pipeline/pipeline/sdk/ir"
)

func TestScenesComeBack(t *testing.T) {
	verdicts := newTally(t)
	for _, c := range corpusCases(t, "bees") {
		if result := pipeline(t, "validate", "--strict", c.Path); result.ExitCode != 0 {
			t.Errorf("%s: %s%s", c.ID, result.Stdout, result.Stderr)
		}
		for _, between := range []string{"a.scn", "a.npk", "a.onnx", "a.scn.json"} {
			back, err := converted(t, c.Path, []string{between, "b.scn"})
			if err == nil && !bytes.Equal(must(os.ReadFile(back))(t), must(os.ReadFile(c.Path))(t)) {
				err = fmt.Errorf("it differs from %s", c.Path)
			}
			verdicts.judged(t, c.ID+" through "+between, err)
		}
	}
}

func TestSceneAsONNXPassesTheReferencesChecker(t *testing.T) {
	for _, c := range corpusCases(t, "bees") {
		noError(t, oracle(t, "onnx").call(nil, "onnx.checker.check_model", must(converted(t, c.Path, []string{"scene.onnx"}))(t)))
	}
}

// patch is what both beekeep and this program say of a scene. A port is "operator/port" by position,
// since beekeep shows the port names of its own release, and a parameter is its label.
type patch struct {
	Header      []string
	States      [][]byte
	Connections map[string]string
	Parameters  []string
	Presets     []map[string]string
}

type beekeepPort struct {
	OpIdx, OpInIdx      *int
	OpInName, OpOutName string
	ParamName           string
	Value               int64
	Target              *beekeepPort
}

type beekeepScene struct {
	Scene struct {
		SceneName, ModuleName string
		BeesVersion           struct{ Maj, Min, Rev int }
	}
	Operators []struct {
		State     []byte
		Ins, Outs []struct {
			Name   string
			Target beekeepPort
		}
	}
	Params []struct {
		Name                   string
		Min, Max, Radix, Value int64
		Play                   bool
	}
	Presets []struct {
		Name    string
		Entries []beekeepPort
	}
}

// label drops the stray byte that beekeep writes after a label which fills its field.
func label(name string) string { return name[:min(len(name), 16)] }

func (s *beekeepScene) port(p *beekeepPort) string {
	if p.OpIdx == nil {
		return label(p.ParamName)
	}
	op := s.Operators[*p.OpIdx]
	for i, port := range op.Ins {
		if port.Name == p.OpInName {
			return fmt.Sprintf("%d/%d", *p.OpIdx, i)
		}
	}
	for i, port := range op.Outs {
		if port.Name == p.OpOutName {
			return fmt.Sprintf("%d/out%d", *p.OpIdx, i)
		}
	}
	return "unknown"
}

func (s *beekeepScene) patch() patch {
	v := s.Scene.BeesVersion
	stamp := fmt.Sprintf("%d.%d.%d", v.Maj, v.Min, v.Rev)
	p := patch{Header: []string{s.Scene.SceneName, s.Scene.ModuleName, stamp}, Connections: map[string]string{}}
	for i, op := range s.Operators {
		p.States = append(p.States, op.State)
		for j, out := range op.Outs {
			if target := s.port(&out.Target); target != "" {
				p.Connections[fmt.Sprintf("%d/out%d", i, j)] = target
			}
		}
	}
	for _, r := range s.Params {
		p.Parameters = append(p.Parameters, fmt.Sprintln(label(r.Name), r.Value, r.Min, r.Max, r.Radix, r.Play))
	}
	for _, preset := range s.Presets {
		entries := map[string]string{"": preset.Name}
		for _, e := range preset.Entries {
			if entries[s.port(&e)] = strconv.FormatInt(e.Value, 10); e.Target != nil {
				entries[s.port(&e)] = s.port(e.Target)
			}
		}
		p.Presets = append(p.Presets, entries)
	}
	return p
}

// decodedScene is a scene in the bees dialect, with the counts that the manifest has.
type decodedScene struct {
	patch
	inputs, outputs map[string]string
	slots           int
}

func decodeScene(t *testing.T, path string) *decodedScene {
	t.Helper()
	h := formattest.New(t, pickle.Format)
	g := h.Must(h.Decode(path, nil)).Graph
	s := &decodedScene{patch: patch{Connections: map[string]string{}}, inputs: map[string]string{}, outputs: map[string]string{}}
	for n := range g.Nodes() {
		switch n.Op {
		case "Scene":
			module, _, _ := strings.Cut(n.Text("module", ""), "\x00")
			s.Header = []string{n.Text("name", ""), module, n.Text("bees_version", "")}
		case "Parameter":
			s.Parameters = append(s.Parameters,
				fmt.Sprintln(s.target(n.Name), n.Int("value", 0), n.Int("min", 0), n.Int("max", 0), n.Int("radix", 0), n.Int("play", 0) == 1))
		case "Preset":
			s.addPreset(n)
		default:
			s.addOperator(n)
		}
	}
	for n := range g.Nodes() {
		for _, a := range n.Attributes {
			if port, ok := strings.CutPrefix(a.Name(), "to."); ok {
				s.Connections[s.outputs[n.Name+"."+port]] = s.target(a.Text())
			}
		}
	}
	return s
}

func (s *decodedScene) target(name string) string {
	if parameter, ok := strings.CutPrefix(name, "param."); ok {
		return strings.Split(parameter, "#")[0]
	}
	return s.inputs[name]
}

func (s *decodedScene) addOperator(n *ir.Node) {
	for i, port := range n.Attr("inputs").Texts() {
		s.inputs[n.Name+"."+port] = fmt.Sprintf("%d/%d", len(s.States), i)
	}
	for i, v := range n.Outputs() {
		if v.Name() != n.Name {
			s.outputs[v.Name()] = fmt.Sprintf("%d/out%d", len(s.States), i)
		}
	}
	var state []byte
	for _, a := range n.Attributes {
		words := a.Ints()
		if a.Type() == ir.AttrInt {
			words = []int64{a.Int()}
		}
		for _, word := range words {
			if a.Type() == ir.AttrInts && a.Name() != "state.data" { // the only array of words
				state = append(state, byte(word))
			} else {
				state = binary.LittleEndian.AppendUint16(state, uint16(word))
			}
		}
	}
	s.States = append(s.States, state)
}

func (s *decodedScene) addPreset(n *ir.Node) {
	entries := map[string]string{"": n.Text("name", "")}
	for _, a := range n.Attributes {
		switch kind, port, _ := strings.Cut(a.Name(), "."); {
		case kind == "value":
			entries[s.target(port)] = strconv.FormatInt(a.Int(), 10)
		case kind != "connect":
			continue
		case a.Text() != "": // beekeep drops the slots that disconnect
			entries[s.outputs[port]] = s.target(a.Text())
		}
		s.slots++
	}
	s.Presets = append(s.Presets, entries)
}

func TestScenesAgreeWithTheManifestAndBeekeep(t *testing.T) {
	for _, c := range corpusCases(t, "bees") {
		s := decodeScene(t, c.Path)
		pickleBytes := 4 + 4*len(s.States) + len(slices.Concat(s.States...)) + 2048 + 4 + 44*len(s.Parameters)
		for column, got := range map[string]any{
			"scene_name": s.Header[0], "module_name": s.Header[1], "bees_version": s.Header[2],
			"op_count": len(s.States), "connection_count": len(s.Connections), "param_count": len(s.Parameters),
			"input_count": len(s.inputs), "output_count": len(s.outputs), "preset_slots_enabled": s.slots, "net_pickle_bytes": pickleBytes,
		} {
			if fmt.Sprint(got) != c.Columns[column] {
				t.Errorf("%s: %s is %v, and the manifest has %s", c.ID, column, got, c.Columns[column])
			}
		}
		var want beekeepScene
		noError(t, json.Unmarshal(must(os.ReadFile(strings.TrimSuffix(c.Path, ".scn")+".beekeep.json"))(t), &want))
		if difference := cmp.Diff(want.patch(), s.patch, cmpopts.EquateEmpty()); difference != "" {
			t.Errorf("%s (-beekeep +ours):\n%s", c.ID, difference)
		}
	}
}

// The names that a .scn is read with come from the order of each type, so a new type changes none.
func TestAddingAnOperatorKeepsTheWiring(t *testing.T) {
	for _, c := range corpusCases(t, "bees") {
		read := func(path string) (scene map[string]any) {
			noError(t, json.Unmarshal(must(os.ReadFile(must(converted(t, path, []string{"a.scn", "a.scn.json"}))(t)))(t), &scene))
			return scene
		}
		before := read(c.Path)
		want := maps.Clone(before)
		added := map[string]any{"name": "hist_0", "type": "HIST", "state": map[string]any{"in": 5.0}}
		want["operators"] = slices.Insert(before["operators"].([]any), 2, any(added))
		edited := filepath.Join(t.TempDir(), "edited.scn.json")
		noError(t, os.WriteFile(edited, must(json.Marshal(want))(t), 0o644))
		if difference := cmp.Diff(want, read(edited)); difference != "" {
			t.Errorf("%s (-edited +read back):\n%s", c.ID, difference)
		}
	}
}

package bees

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/encoding/charmap"

	"github.com/pipeline/pipeline/sdk/diag"
)

// Write returns the device's file and all that is wrong with the scene. The file means nothing if
// one of the faults is an error. Each fault's item is its path in the scene's JSON.
func Write(s *Scene) ([]byte, diag.List) {
	w := &writer{scene: s, file: make([]byte, 0, FileSize)}
	w.header()
	if w.table != nil && w.within("operators", len(s.Operators), maxOperators, "operators") &&
		w.within("parameters", len(s.Parameters), maxParameters, "parameters") &&
		w.within("presets", len(s.Presets), presetCount, "presets") && w.operators() {
		w.network()
		w.presets()
		w.finish()
	}
	return w.file, w.faults
}

// Errors returns the faults of [Write] that leave it no file to give.
func Errors(faults diag.List) diag.List {
	return slices.DeleteFunc(faults, func(d diag.Diagnostic) bool { return d.Severity != diag.Error })
}

type writer struct {
	wiring
	scene  *Scene
	table  *table
	file   []byte
	faults diag.List
}

// path joins the keys and indices that lead to a value in the scene's JSON.
func path(parent string, step any) string {
	return strings.TrimPrefix(fmt.Sprint(parent, "/", step), "/")
}

func (w *writer) report(at string, d diag.Diagnostic) { w.faults = append(w.faults, d.About(at)) }

func (w *writer) record(value any) {
	w.file, _ = binary.Append(w.file, binary.LittleEndian, value) // every record has a fixed size
}

func (w *writer) within(at string, count, limit int, what string) bool {
	if count > limit {
		w.report(at, diag.Errorf("bees.count", "the scene has %d %s, and BEES holds %d", count, what, limit))
	}
	return count <= limit
}

func (w *writer) text(at, text string, field []byte) {
	encoded, err := charmap.ISO8859_1.NewEncoder().String(text)
	switch {
	case err != nil:
		w.report(at, diag.Errorf("bees.text", "%q has a character that the device lacks", text).WithHint("keep to ASCII"))
	case len(encoded) > len(field):
		w.report(at, diag.Errorf("bees.text", "%q has %d characters, and there is room for %d", text, len(encoded), len(field)))
	case strings.ContainsFunc(visible(text), func(r rune) bool { return r > unicode.MaxASCII || unicode.IsControl(r) }):
		w.report(at, diag.Warningf("bees.text", "%q is not printable ASCII", visible(text)))
	}
	copy(field, encoded)
}

func (w *writer) version(at, text string) version {
	v, ok := parseVersion(text)
	if !ok {
		w.report(at, diag.Errorf("bees.version", "%q is not a version such as \"0.8.1\"", text))
	}
	return v
}

func (w *writer) hex(at, text string) []byte {
	data, err := hex.DecodeString(text)
	if err != nil {
		w.report(at, diag.Errorf("bees.hex", "this is not hexadecimal: %v", err))
	}
	return data
}

func (w *writer) header() {
	s := w.scene
	h := header{Version: w.version("bees_version", s.Version), ModuleVersion: w.version("module_version", cmp.Or(s.ModuleVersion, "0.0.0"))}
	w.text("name", s.Name, h.Name[:])
	w.text("module", s.Module, h.Module[:])
	switch s.Descriptor {
	case "":
		w.record(h.descriptor(binary.BigEndian))
	case littleEndian:
		w.record(h.descriptor(binary.LittleEndian))
	default:
		if w.record(w.hex("descriptor", s.Descriptor)); len(w.file) != descriptorSize {
			w.report("descriptor", diag.Errorf("bees.hex", "a descriptor is %q, or %d bytes in hexadecimal", littleEndian, descriptorSize))
		}
	}
	w.record(&h)

	switch w.table = s.table(); {
	case w.table == nil:
		w.report("table", diag.Errorf("bees.unknown-version", "there is no operator table %q", cmp.Or(s.Table, s.Version)).
			WithHint("the tables are "+strings.Join(tableNames(), ", ")))
	case w.table.name != stampedTable(h.Version):
		w.report("table", diag.Warningf("bees.stamp", "the scene uses operator table %s but is stamped %v", w.table.name, h.Version).
			WithHint("reading it from a .scn takes --option table="+w.table.name))
	}
}

// table returns the scene's operator table, or nil.
func (s *Scene) table() *table {
	stamp, _ := parseVersion(s.Version) // a malformed one has no table
	return tableNamed(cmp.Or(s.Table, stampedTable(stamp)))
}

// operators reports whether every port has a number, without which the wiring cannot be checked.
func (w *writer) operators() bool {
	w.record(uint32(len(w.scene.Operators)))
	taken, known := map[string]bool{parameterOwner: true, spareOwner: true}, true
	for i, op := range w.scene.Operators {
		at := path("operators", i)
		if taken[op.Name] || op.Name == "" || strings.Contains(op.Name, ".") {
			w.report(at, diag.Errorf("bees.name", "an operator cannot be named %q", op.Name).
				WithHint(fmt.Sprintf("each needs a name of its own, with no dot, other than %q and %q", parameterOwner, spareOwner)))
		}
		taken[op.Name] = true
		id := w.table.find(op.Type)
		if id < 0 {
			w.report(path(at, "type"), diag.Errorf("bees.unknown-operator", "table %s has no operator type %q", w.table.name, op.Type).
				WithHint(diag.Suggest(op.Type, w.table.typeNames())))
			known = false
			continue
		}
		w.record(uint32(id))
		w.state(path(at, "state"), op, w.table.rows[id])
		w.addOperator(op.Name, w.table.rows[id])
	}
	return known && w.within("operators", w.inputs, maxPorts, "inputs") && w.within("operators", len(w.outputs.names), maxPorts, "outputs")
}

func (w *writer) state(at string, op Operator, r row) {
	var names []string
	for _, f := range r.fields() {
		names = append(names, f.name)
		numbers, given := op.State[f.name]
		if given && len(numbers) != f.count {
			w.report(path(at, f.name), diag.Errorf("bees.state", "this holds %d numbers, not %d", len(numbers), f.count))
		}
		if len(numbers) != f.count {
			numbers = make(Numbers, f.count)
		}
		if f.bytes {
			writeNumbers[uint8](w, path(at, f.name), numbers, "0 to 255")
		} else {
			writeNumbers[int16](w, path(at, f.name), numbers, "-32768 to 32767")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(op.State)) {
		if !slices.Contains(names, name) {
			w.report(path(at, name), diag.Errorf("bees.state", "%s has no state %q", op.Type, name).
				WithHint("it has "+cmp.Or(strings.Join(names, ", "), "none")))
		}
	}
}

func writeNumbers[T uint8 | int16](w *writer, at string, numbers Numbers, bounds string) {
	if i := slices.IndexFunc(numbers, func(n int64) bool { return int64(T(n)) != n }); i >= 0 {
		w.report(at, diag.Errorf("bees.state", "%d is outside %s", numbers[i], bounds))
	}
	stored := make([]T, len(numbers))
	for i, n := range numbers {
		stored[i] = T(n)
	}
	w.record(stored)
}

// network writes the nodes and the parameters. The nodes come first but may name parameters.
func (w *writer) network() {
	parameters := make([]parameterRecord, len(w.scene.Parameters))
	for i, p := range w.scene.Parameters {
		parameters[i] = w.parameter(path("parameters", i), p)
	}
	var n nodes
	for i, name := range w.scene.Play {
		if number, ok := w.slot(path("play", i), name, &w.targets, maxPorts, "input"); ok {
			n.Play[number] = 1
			if number >= w.inputs {
				w.report(path("play", i), diag.Warningf("bees.spare", "%q is not an operator's input, so this does nothing", name))
			}
		}
	}
	for i := range n.Targets {
		n.Targets[i] = unconnected
	}
	w.connections("connections", w.scene.Connections, func(at string, output int, target int32) {
		n.Targets[output] = target
		if w.outputs.isSpare(output) || w.targets.isSpare(int(target)) {
			w.dangling(at, output, int(target))
		}
	})
	w.record(&n)
	w.record(uint32(len(parameters)))
	w.record(parameters)
}

func (w *writer) parameter(at string, p Parameter) parameterRecord {
	if _, twice := w.targets.numbers[parameterOwner+"."+p.Name]; twice {
		w.report(at, diag.Errorf("bees.name", "two parameters are named %q", p.Name).
			WithHint(fmt.Sprintf("to give both that label, name this one %q", p.Name+"#2")))
	}
	w.targets.add(parameterOwner, p.Name)
	rec := parameterRecord{Unused: p.Unused, Value: p.Value, Min: p.Min, Max: p.Max, Radix: p.Radix}
	w.text(at, p.label(), rec.Label[:])
	w.controlValue(path(at, "value"), p.Value)
	if p.Play {
		rec.Play = 1
	}
	if i := slices.Index(parameterTypes, p.Type); i >= 0 {
		rec.Type = uint32(i)
		return rec
	}
	unknown := diag.Errorf("bees.parameter-type", "%q is not a type of parameter", p.Type)
	if number, err := strconv.ParseUint(p.Type, 10, 32); err == nil {
		rec.Type, unknown.Severity = uint32(number), diag.Warning // a fork may know it
	}
	w.report(path(at, "type"), unknown.WithHint("the types are "+strings.Join(parameterTypes, ", ")))
	return rec
}

func (w *writer) controlValue(at string, value int32) {
	if value < math.MinInt16 || value > math.MaxInt16 {
		w.report(at, diag.Warningf("bees.value", "%d is outside -32768 to 32767, and BEES keeps only its low 16 bits", value))
	}
}

// number returns the number of a port, whose name may be empty.
func (w *writer) number(at, name string, among *ports, kind string) (int, bool) {
	number, ok := among.number(name)
	if !ok {
		w.report(at, diag.Errorf("bees.unknown-port", "there is no %s %q", kind, name).WithHint(w.portHint(name, among)))
	}
	return number, ok
}

// slot returns the number of a port that indexes an array of the given length.
func (w *writer) slot(at, name string, among *ports, length int, kind string) (int, bool) {
	number, ok := w.number(at, name, among, kind)
	if ok && (number < 0 || number >= length) {
		w.report(at, diag.Errorf("bees.unknown-port", "the file has no place for the %s %q", kind, name).WithHint("remove the entry"))
		return 0, false
	}
	return number, ok
}

// portHint lists the ports of the operator that a name starts with, or else suggests a near name.
func (w *writer) portHint(name string, among *ports) string {
	const mostHinted = 100 // a suggestion compares the name with every port's
	if len(w.faults) > mostHinted {
		return ""
	}
	owner, _, _ := strings.Cut(name, ".")
	own := slices.DeleteFunc(slices.Clone(among.names), func(port string) bool { return !strings.HasPrefix(port, owner+".") })
	if len(own) == 0 || owner == parameterOwner {
		return diag.Suggest(name, among.names)
	}
	return "choose from " + strings.Join(own, ", ")
}

// connections calls connect with the numbers of each connection whose ends exist.
func (w *writer) connections(parent string, connections map[string]string, connect func(at string, output int, target int32)) {
	for _, from := range slices.Sorted(maps.Keys(connections)) {
		at := path(parent, from)
		output, outputOK := w.slot(at, from, &w.outputs, maxPorts, "output")
		if target, ok := w.number(at, connections[from], &w.targets, "input or parameter"); ok && outputOK {
			connect(at, output, int32(target))
		}
	}
}

// dangling reports a connection with an end that is no port. A table with other port counts than
// the device's leaves no other trace.
func (w *writer) dangling(at string, output, target int) {
	w.report(at, diag.Unrunnablef("bees.dangling",
		"output %d is connected to target %d, but under table %s there are %d outputs and %d targets",
		output, target, w.table.name, len(w.outputs.names), len(w.targets.names)).
		WithHint("if the table does not fit, read the scene with --option table=VERSION"))
}

func (w *writer) presets() {
	for i := range presetCount {
		at, p := path("presets", i), Preset{Name: fmt.Sprintf("%03d_", i)}
		if i < len(w.scene.Presets) {
			p = w.scene.Presets[i]
		}
		var rec presetRecord
		for output := range rec.Targets {
			rec.Targets[output].Value = unconnected
		}
		w.text(path(at, "name"), p.Name, rec.Name[:])
		w.slots(path(at, "disabled"), p.Disabled, 0, &rec)
		w.slots(at, p.Slots, 1, &rec)
		w.record(&rec)
	}
}

func (w *writer) slots(parent string, slots Slots, enabled uint32, rec *presetRecord) {
	idle := diag.Warningf("bees.spare", "the preset has an entry for a port that does not exist")
	for _, name := range slices.Sorted(maps.Keys(slots.Values)) {
		at := path(path(parent, "values"), name)
		target, ok := w.slot(at, name, &w.targets, maxTargets, "input or parameter")
		if !ok {
			continue
		}
		rec.Values[target] = slot{slots.Values[name], enabled}
		switch {
		case enabled == 0:
		case w.targets.isSpare(target):
			w.report(at, idle)
		default:
			w.controlValue(at, slots.Values[name])
		}
	}
	w.connections(path(parent, "connections"), slots.Connections, func(at string, output int, target int32) {
		rec.Targets[output] = slot{target, enabled}
		switch {
		case enabled == 0:
		case w.outputs.isSpare(output):
			w.report(at, idle)
		case w.targets.isSpare(int(target)):
			w.dangling(at, output, int(target))
		}
	})
}

// finish fills the file to its size. Remains that an edit has left no room for are cut off.
func (w *writer) finish() {
	if !w.within("operators", len(w.file), FileSize, "bytes") {
		return
	}
	w.file = append(w.file, w.hex("remains", w.scene.Remains)...)
	for len(w.file) < FileSize {
		w.file = append(w.file, filler[len(w.file)%len(filler)])
	}
	w.file = w.file[:FileSize]
}

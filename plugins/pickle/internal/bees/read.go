package bees

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/sdk/diag"
)

// Read decodes the device's file. The operator table is the named one, or if that is "" the one
// that the file's version stamp implies.
func Read(file *io.SectionReader, tableName string) (*Scene, error) {
	if file.Size() != FileSize {
		return nil, wrongSize(file.Size())
	}
	data := make([]byte, FileSize)
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, err
	}
	var h header
	_, _ = binary.Decode(data[descriptorSize:], binary.LittleEndian, &h) // the size is checked
	if tableName == "" {
		tableName = stampedTable(h.Version)
	}
	t := tableNamed(tableName)
	if t == nil {
		return nil, diag.Errorf("bees.unknown-version", "no operator table is known for BEES %v, the scene's version stamp", h.Version).
			WithHint(tableHint(data))
	}
	s, err := readWith(data, t)
	if err != nil {
		return nil, diag.Errorf("bees.table", "the scene, stamped %v, does not fit operator table %s: %v", h.Version, t.name, err).
			WithHint(tableHint(data))
	}
	return s, nil
}

func wrongSize(size int64) error {
	const sizeBefore043 = 139320
	d := diag.Errorf("bees.size", "a BEES scene has %d bytes, but this file has %d", FileSize, size)
	if size == sizeBefore043 {
		return d.WithHint("that is the size of a scene from BEES 0.4.0, whose layout is not supported")
	}
	return d
}

// tableHint names the tables under which the file can be read.
func tableHint(data []byte) string {
	fitting := slices.DeleteFunc(tableNames(), func(name string) bool {
		_, err := readWith(data, tableNamed(name))
		return err != nil
	})
	if len(fitting) == 0 {
		return "no table fits, so the file is damaged or is not a scene from BEES 0.4.3 to 0.8"
	}
	return fmt.Sprintf("it fits %s; choose with --option table=%s", strings.Join(fitting, " and "), fitting[len(fitting)-1])
}

// reader takes a file apart. Its first error sticks.
type reader struct {
	wiring
	rest  []byte
	table *table
	scene *Scene
	err   error
}

func readWith(data []byte, t *table) (*Scene, error) {
	r := &reader{rest: data[descriptorSize:], table: t, scene: &Scene{Connections: map[string]string{}}}
	r.header(data[:descriptorSize])
	r.operators()
	var n nodes
	r.record(&n)
	r.parameters()
	r.nodes(&n)
	for range presetCount {
		r.preset()
	}
	r.remains()
	return r.scene, r.err
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

func (r *reader) record(into any) {
	size, err := binary.Decode(r.rest, binary.LittleEndian, into)
	if err != nil && r.err == nil {
		r.err = errors.New("it runs past the end of the file")
	}
	r.rest = r.rest[size:]
}

func (r *reader) count(what string, limit uint32) int {
	var count uint32
	if r.record(&count); count > limit {
		r.fail("it would have %d %s, and the most is %d", count, what, limit)
		return 0
	}
	return int(count)
}

// flag reads a word that must be 0 or 1. There are thousands, so a wrong table rarely gets past them.
func (r *reader) flag(word uint32, owner string) bool {
	if word > 1 {
		r.fail("a flag of %s is %#x, not 0 or 1", owner, word)
	}
	return word == 1
}

func (r *reader) header(descriptor []byte) {
	var h header
	r.record(&h)
	s := r.scene
	s.Name, s.Version, s.Module, s.ModuleVersion = textOf(h.Name[:]), h.Version.String(), textOf(h.Module[:]), h.ModuleVersion.String()
	s.Table = r.table.name
	switch {
	case bytes.Equal(descriptor, h.descriptor(binary.BigEndian)):
	case bytes.Equal(descriptor, h.descriptor(binary.LittleEndian)):
		s.Descriptor = littleEndian
	default:
		s.Descriptor = hex.EncodeToString(descriptor)
	}
}

func (r *reader) operators() {
	seen := map[uint32]int{}
	for i := range r.count("operators", maxOperators) {
		var id uint32
		if r.record(&id); id >= uint32(len(r.table.rows)) {
			r.fail("operator %d has the unknown type id %d", i, id)
			return
		}
		row := r.table.rows[id]
		op := Operator{Name: strings.ToLower(row.name) + "_" + strconv.Itoa(seen[id]), Type: row.name}
		seen[id]++
		for _, f := range row.fields() {
			if f.bytes {
				set(&op.State, f.name, readNumbers[uint8](r, f.count))
			} else {
				set(&op.State, f.name, readNumbers[int16](r, f.count))
			}
		}
		r.addOperator(op.Name, row)
		r.scene.Operators = append(r.scene.Operators, op)
	}
	if r.inputs > maxPorts || len(r.outputs.names) > maxPorts {
		r.fail("it would have %d inputs and %d outputs, and the most is %d", r.inputs, len(r.outputs.names), maxPorts)
	}
}

func readNumbers[T uint8 | int16](r *reader, count int) Numbers {
	stored, numbers := make([]T, count), make(Numbers, count)
	r.record(stored)
	for i, v := range stored {
		numbers[i] = int64(v)
	}
	return numbers
}

func (r *reader) parameters() {
	taken := map[string]bool{}
	for range r.count("parameters", maxParameters) {
		var rec parameterRecord
		r.record(&rec)
		label := textOf(rec.Label[:])
		p := Parameter{
			Name: visible(label), Type: strconv.FormatUint(uint64(rec.Type), 10), Play: r.flag(rec.Play, "a parameter"),
			Value: rec.Value, Min: rec.Min, Max: rec.Max, Radix: rec.Radix, Unused: rec.Unused,
		}
		for repeat := 2; taken[p.Name]; repeat++ {
			p.Name = visible(label) + "#" + strconv.Itoa(repeat)
		}
		taken[p.Name] = true
		if p.label() != label {
			p.Label = label
		}
		if rec.Type < uint32(len(parameterTypes)) {
			p.Type = parameterTypes[rec.Type]
		}
		r.targets.add(parameterOwner, p.Name)
		r.scene.Parameters = append(r.scene.Parameters, p)
	}
}

func (r *reader) nodes(n *nodes) {
	for i, word := range n.Play {
		if r.flag(word, "an input") {
			r.scene.Play = append(r.scene.Play, r.targets.name(i))
		}
	}
	for i, target := range n.Targets {
		if target != unconnected {
			r.scene.Connections[r.outputs.name(i)] = r.targets.name(int(target))
		}
	}
}

func (r *reader) preset() {
	var rec presetRecord
	r.record(&rec)
	p, owner := Preset{Name: textOf(rec.Name[:])}, fmt.Sprintf("preset %d", len(r.scene.Presets))
	slotsFor := func(s slot) *Slots {
		if r.flag(s.Enabled, owner) {
			return &p.Slots
		}
		return &p.Disabled
	}
	for i, s := range rec.Values {
		if s != (slot{}) {
			set(&slotsFor(s).Values, r.targets.name(i), s.Value)
		}
	}
	for i, s := range rec.Targets {
		if s != (slot{Value: unconnected}) {
			set(&slotsFor(s).Connections, r.outputs.name(i), r.targets.name(int(s.Value)))
		}
	}
	r.scene.Presets = append(r.scene.Presets, p)
}

// remains keeps what an earlier, longer scene left in the device's buffer.
func (r *reader) remains() {
	start, end := FileSize-len(r.rest), len(r.rest)
	for end > 0 && r.rest[end-1] == filler[(start+end-1)%len(filler)] {
		end--
	}
	r.scene.Remains = hex.EncodeToString(r.rest[:end])
}

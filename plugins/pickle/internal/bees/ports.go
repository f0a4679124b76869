package bees

import (
	"strconv"
	"strings"
)

// The owners of the ports that belong to no operator.
const (
	parameterOwner = "param"
	// spareOwner has the numbers past the last port, so that what a file holds there is kept,
	// and still points at nothing after an edit.
	spareOwner = "spare"
)

// ports numbers the names of one kind of port: outputs, or targets (inputs, then parameters).
type ports struct {
	names   []string
	numbers map[string]int
}

func (p *ports) add(owner, port string) {
	name := owner + "." + port
	set(&p.numbers, name, len(p.names))
	p.names = append(p.names, name)
}

func (p *ports) name(number int) string {
	switch {
	case number == unconnected:
		return ""
	case number < 0:
		return spareOwner + "." + strconv.Itoa(number)
	case number >= len(p.names):
		return spareOwner + "." + strconv.Itoa(number-len(p.names))
	}
	return p.names[number]
}

// number is the reverse of name.
func (p *ports) number(name string) (int, bool) {
	if number, ok := p.numbers[name]; ok {
		return number, true
	}
	spare, _ := strconv.Atoi(strings.TrimPrefix(name, spareOwner+".")) // the comparison below finds any fault
	switch {
	case name == "":
		return unconnected, true
	case spare >= 0:
		spare += len(p.names)
	}
	return spare, spare == int(int32(spare)) && p.name(spare) == name
}

func (p *ports) isSpare(number int) bool { return number < unconnected || number >= len(p.names) }

// wiring is the numbering of a scene's ports.
type wiring struct {
	targets, outputs ports
	inputs           int // how many of the targets are operators' inputs
}

func (w *wiring) addOperator(name string, r row) {
	for port := range strings.FieldsSeq(r.inputs) {
		w.targets.add(name, port)
		w.inputs++
	}
	for port := range strings.FieldsSeq(r.outputs) {
		w.outputs.add(name, port)
	}
}

// Package bees owns the scenes of BEES, the monome aleph's patcher, in their three forms: the
// device's file, JSON, and a model in the bees dialect.
//
// A [Scene] is the hub between them. It refers to ports by name, and only the device's file has
// numbers, so the numbering follows any edit. A scene is sound if it can be numbered, which makes
// checking and encoding one piece of code.
package bees

import (
	"encoding/json"
	"strings"

	"github.com/pipeline/pipeline/sdk/option"
)

// Scene is a patch. Its text is the device's bytes read as Latin-1, with whatever follows the NUL.
type Scene struct {
	Name          string `json:"name"`
	Version       string `json:"bees_version"`
	Table         string `json:"table,omitempty"` // empty for the one that Version implies
	Module        string `json:"module"`
	ModuleVersion string `json:"module_version,omitempty"`

	Operators   []Operator        `json:"operators"`
	Connections map[string]string `json:"connections"`    // from an output to its target
	Play        []string          `json:"play,omitempty"` // the inputs that the play screen shows
	Parameters  []Parameter       `json:"parameters"`
	Presets     []Preset          `json:"presets"`

	Descriptor string `json:"descriptor,omitempty"` // empty as the device writes it, littleEndian, or hex
	Remains    string `json:"remains,omitempty"`    // hex of what follows the presets, if that is not filler
}

// Operator is one control operator. State that is left out is 0.
type Operator struct {
	Name  string             `json:"name"`
	Type  string             `json:"type"`
	State map[string]Numbers `json:"state,omitempty"`
}

// Parameter is one parameter of the DSP module.
type Parameter struct {
	Name   string `json:"name"`
	Label  string `json:"label,omitempty"` // empty if the name implies it
	Type   string `json:"type"`
	Value  int32  `json:"value"`
	Min    int32  `json:"min"`
	Max    int32  `json:"max"`
	Radix  uint32 `json:"radix"`
	Play   bool   `json:"play,omitempty"`
	Unused uint32 `json:"unused,omitempty"`
}

// Preset is what a recall sets. Disabled slots do nothing, but keep what they last held.
type Preset struct {
	Name string `json:"name"`
	Slots
	Disabled Slots `json:"disabled,omitzero"`
}

// Slots are a preset's entries.
type Slots struct {
	Values      map[string]int32  `json:"values,omitempty"`      // by target
	Connections map[string]string `json:"connections,omitempty"` // by output; "" disconnects it
}

// Numbers is one field of an operator's state. JSON shows a single number bare.
type Numbers option.List[int64]

// MarshalJSON writes a number or a list.
func (n Numbers) MarshalJSON() ([]byte, error) {
	if len(n) == 1 {
		return json.Marshal(n[0])
	}
	return json.Marshal([]int64(n))
}

// UnmarshalJSON reads a number or a list.
func (n *Numbers) UnmarshalJSON(data []byte) error {
	return (*option.List[int64])(n).UnmarshalJSON(data)
}

const littleEndian = "little-endian"

var parameterTypes = []string{
	"bool", "fixed", "amplitude", "integrator", "note", "filter_frequency", "fraction", "short", "short_integrator", "label",
}

// label is the parameter's text on the device. Labels repeat, so a name may end in #2, #3 and so on.
func (p Parameter) label() string {
	if p.Label != "" {
		return p.Label
	}
	if rest := strings.TrimRight(p.Name, "0123456789"); rest != p.Name && strings.HasSuffix(rest, "#") {
		return strings.TrimSuffix(rest, "#")
	}
	return p.Name
}

// visible returns the part of a text that the device shows.
func visible(text string) string {
	shown, _, _ := strings.Cut(text, "\x00")
	return shown
}

// set adds an entry to a map that may be nil.
func set[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

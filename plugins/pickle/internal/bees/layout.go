package bees

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"golang.org/x/text/encoding/charmap"
)

// FileSize is the size of every scene file.
const FileSize = 262200

// The device's limits.
const (
	maxOperators  = 128
	maxPorts      = 256 // inputs, and outputs too
	maxParameters = 256
	maxTargets    = maxPorts + maxParameters
	presetCount   = 32
)

const (
	descriptorSize = 56
	unconnected    = -1
	filler         = "\xde\xad\xbe\xef" // indexed by the offset in the file
)

// The records of the file, which is little-endian and has no padding. They follow each other as:
// descriptor, header, a count and the operators, nodes, a count and the parameters, the presets.
type (
	version struct {
		Minor, Major uint8
		Revision     uint16
	}
	header struct {
		Name          [24]byte
		Version       version
		Module        [24]byte
		ModuleVersion version
	}
	nodes struct {
		Play    [maxPorts]uint32
		Targets [maxPorts]int32
	}
	parameterRecord struct {
		Unused   uint32
		Value    int32
		Play     uint32
		Label    [16]byte
		Type     uint32
		Min, Max int32
		Radix    uint32
	}
	slot struct {
		Value   int32
		Enabled uint32
	}
	presetRecord struct {
		Values  [maxTargets]slot
		Targets [maxPorts]slot
		Name    [16]byte
	}
)

func (v version) String() string { return fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.Revision) }

func parseVersion(text string) (v version, ok bool) {
	_, err := fmt.Sscanf(text, "%d.%d.%d", &v.Major, &v.Minor, &v.Revision)
	return v, err == nil && v.String() == text
}

// descriptor returns the header as the memory of a machine with that byte order holds it.
func (h *header) descriptor(order binary.AppendByteOrder) []byte {
	b := append(append(make([]byte, 0, descriptorSize), h.Name[:]...), h.Module[:]...)
	for _, v := range []version{h.ModuleVersion, h.Version} {
		b = order.AppendUint16(append(b, v.Major, v.Minor), v.Revision)
	}
	return b
}

func textOf(field []byte) string {
	text, _ := charmap.ISO8859_1.NewDecoder().Bytes(bytes.TrimRight(field, "\x00")) // every byte is a character
	return string(text)
}

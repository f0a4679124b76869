package ir

import (
	"fmt"
	"strconv"

	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// Ref points at a tensor's bytes in a file.
type Ref struct {
	Path           string // absolute
	Offset, Length int64
	Checksum       uint64 // the 64-bit XXH3 of the bytes, if Checked
	Checked        bool
	// Hint is the decoder's note of how its format stored the tensor, so that its encoder can
	// store it the same way. Everyone else passes it on.
	Hint string
}

// The keys of a reference in a tensor's external_data. The first three are ONNX's.
const (
	keyLocation = "location"
	keyOffset   = "offset"
	keyLength   = "length"
	keyChecksum = "xxh3"
	keyHint     = "hint"
)

// Entries returns the reference as a tensor's external_data holds it on the wire.
func (r *Ref) Entries() []*modelpb.StringStringEntryProto {
	entries := Metadata{
		entry(keyLocation, r.Path),
		entry(keyOffset, strconv.FormatInt(r.Offset, 10)),
		entry(keyLength, strconv.FormatInt(r.Length, 10)),
	}
	if r.Checked {
		entries = append(entries, entry(keyChecksum, fmt.Sprintf("%016x", r.Checksum)))
	}
	if r.Hint != "" {
		entries = append(entries, entry(keyHint, r.Hint))
	}
	return entries
}

// refFromEntries reads a reference. A malformed number becomes -1, which no bounds check passes.
func refFromEntries(entries []*modelpb.StringStringEntryProto) *Ref {
	number := func(text string) int64 {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return -1
		}
		return n
	}
	r := &Ref{Length: -1}
	for _, e := range entries {
		switch value := e.GetValue(); e.GetKey() {
		case keyLocation:
			r.Path = value
		case keyOffset:
			r.Offset = number(value)
		case keyLength:
			r.Length = number(value)
		case keyChecksum:
			r.Checksum, _ = strconv.ParseUint(value, 16, 64) // a malformed sum fails as a wrong one
			r.Checked = true
		case keyHint:
			r.Hint = value
		}
	}
	return r
}

// Within reports whether the reference lies inside a file of the given size.
func (r *Ref) Within(size int64) bool {
	return r.Offset >= 0 && r.Length >= 0 && r.Offset <= size && r.Length <= size-r.Offset
}

package ir

import (
	"slices"

	"github.com/pipeline/pipeline/sdk/proto/modelpb"
)

// Metadata is an ordered list of keys with values.
type Metadata []*modelpb.StringStringEntryProto

func entry(key, value string) *modelpb.StringStringEntryProto {
	return &modelpb.StringStringEntryProto{Key: &key, Value: &value}
}

func (m Metadata) index(key string) int {
	return slices.IndexFunc(m, func(e *modelpb.StringStringEntryProto) bool { return e.GetKey() == key })
}

// Get returns the value of a key, or "".
func (m Metadata) Get(key string) string {
	if i := m.index(key); i >= 0 {
		return m[i].GetValue()
	}
	return ""
}

// Set replaces the value of a key, or adds the key at the end.
func (m *Metadata) Set(key, value string) {
	if i := m.index(key); i >= 0 {
		(*m)[i] = entry(key, value)
		return
	}
	*m = append(*m, entry(key, value))
}

// Delete removes a key.
func (m *Metadata) Delete(key string) {
	*m = slices.DeleteFunc(*m, func(e *modelpb.StringStringEntryProto) bool { return e.GetKey() == key })
}

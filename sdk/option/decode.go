package option

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Decode reads options from a JSON object, which may be empty, over their defaults.
func Decode[T any](data []byte) (T, error) {
	var options T
	defaults, err := json.Marshal(Of[T]().defaults())
	if err != nil {
		return options, fmt.Errorf("option defaults: %w", err)
	}
	for _, layer := range [][]byte{defaults, data} {
		if len(layer) == 0 {
			continue
		}
		decoder := json.NewDecoder(bytes.NewReader(layer))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&options); err != nil {
			return options, fmt.Errorf("options: %w", err)
		}
	}
	return options, nil
}

func (s *Schema) defaults() map[string]json.RawMessage {
	defaults := map[string]json.RawMessage{}
	for name, property := range s.Properties {
		if property.Default != nil {
			defaults[name] = property.Default
		}
	}
	return defaults
}

package cluster

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"slices"

	"github.com/pipeline/pipeline/core/batch"
	"github.com/pipeline/pipeline/sdk/diag"
)

// maxPacked keeps an activity's result under Temporal's limit of 2 MB.
const maxPacked = 1 << 20

// pack compresses a part's outcomes. If they are too large, each keeps fewer of its diagnostics.
func pack(outcomes []*batch.Outcome) ([]byte, error) {
	for keep := 1000; ; keep /= 10 {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		if err := errors.Join(json.NewEncoder(w).Encode(outcomes), w.Close()); err != nil || packed.Len() <= maxPacked || keep == 0 {
			return packed.Bytes(), err
		}
		for _, o := range outcomes {
			if dropped := len(o.Diagnostics) - keep; dropped > 1 {
				slices.SortStableFunc(o.Diagnostics, func(a, b diag.Diagnostic) int { return int(a.Severity - b.Severity) })
				o.Diagnostics = append(o.Diagnostics[:keep], diag.Warningf("temporal.shortened", "further diagnostics are left out").
					WithHint("convert this input on its own to see them all"))
			}
		}
	}
}

func unpack(packed []byte) (outcomes []*batch.Outcome, err error) {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	err = json.NewDecoder(r).Decode(&outcomes)
	return outcomes, err
}

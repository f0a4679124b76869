package formattest

import (
	"context"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pipeline/pipeline/internal/acceptance"
	"github.com/pipeline/pipeline/internal/handshake"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// Run puts a format through the conformance suite, as `pipeline plugin test` does, but in the test's
// own process. The samples are files that it decodes with its default options. A format that only
// writes needs none.
func Run(t *testing.T, format *sdk.Format, samples ...string) {
	t.Helper()
	suite := &acceptance.Suite{Description: format.Describe(), Plugin: inProcess{format}, Folder: t.TempDir()}
	if suite.Description.Has(pluginpb.Decode) && len(samples) == 0 {
		t.Fatal("a format that decodes needs at least one sample")
	}
	suite.Report = func(o acceptance.Outcome) {
		t.Run(o.Subject+"/"+o.Check, func(t *testing.T) {
			if o.Err != nil {
				t.Error(o.Err)
			} else if o.Skipped != "" {
				t.Skip(o.Skipped)
			}
		})
	}
	suite.General(t.Context())
	for _, sample := range samples {
		path, err := filepath.Abs(sample)
		if err != nil {
			t.Fatal(err)
		}
		suite.File(t.Context(), filepath.Base(path), path)
	}
}

type inProcess struct{ format *sdk.Format }

// Call gives up on a call that hangs, which the runtime would kill.
func (p inProcess) Call(
	ctx context.Context, method pluginpb.Method, request *pluginpb.Request, _ func(int64),
) (*pluginpb.Result, error) {
	var heard atomic.Bool
	done := make(chan *pluginpb.Result, 1)
	go func() { done <- p.format.Invoke(ctx, method, request, func(int64) { heard.Store(true) }) }()
	for {
		select {
		case result := <-done:
			return result, nil
		case <-time.After(handshake.Silence):
			if !heard.Swap(false) {
				return nil, fmt.Errorf("%s hung: it gave no sign of progress for %v", method, handshake.Silence)
			}
		}
	}
}

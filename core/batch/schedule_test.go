package batch

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
)

// The bubble's clock starts at midnight UTC on 1 January 2000.
func TestScheduler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		var starts []string
		script := []func() (string, error){
			func() (string, error) { return "CRON_TZ=UTC 0 * * * *", nil },
			func() (string, error) { return "", errors.New("someone is editing the file") },
			func() (string, error) { return "CRON_TZ=Asia/Kolkata 0 12 * * *", nil },
			func() (string, error) { return "", nil },
		}
		err := Scheduler{
			Log:      hclog.NewNullLogger(),
			Schedule: func() (string, error) { return script[len(starts)]() },
			Run: func(context.Context) {
				if starts = append(starts, time.Now().UTC().Format("15:04")); len(starts) == 3 {
					stop()
				}
				time.Sleep(90 * time.Minute) // past the next full hour
			},
		}.Serve(ctx)
		if want := []string{"01:00", "03:00", "06:30"}; err != nil || !slices.Equal(starts, want) {
			t.Errorf("runs started at %v, not %v; error %v", starts, want, err)
		}
	})
}

func TestAScheduleMustComeRound(t *testing.T) {
	for _, text := range []string{"", "0 0 30 2 *", "61 * * * *"} {
		if _, err := ParseSchedule(text); err == nil {
			t.Errorf("%q passes", text)
		}
	}
}

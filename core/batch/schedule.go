package batch

import (
	"context"
	"time"
	_ "time/tzdata" // containers often have no time zones

	"github.com/hashicorp/go-hclog"
	cron "github.com/netresearch/go-cron"

	"github.com/pipeline/pipeline/sdk/diag"
)

// Scheduler runs a pipeline at the times of its schedule, one run after another.
type Scheduler struct {
	// Schedule returns the schedule as the file now gives it.
	Schedule func() (string, error)
	// Run runs the pipeline once, and reports its own failures.
	Run func(context.Context)
	Log hclog.Logger
}

// rereadEvery is how soon a changed schedule takes effect. Waking so often also follows a clock
// that was set, or a machine that slept.
const rereadEvery = 30 * time.Second

// Serve runs until ctx ends. It fails only if the schedule is bad from the start: a later
// mistake in the file is logged, and the last good schedule holds. Times that pass during a run
// are left out.
func (s Scheduler) Serve(ctx context.Context) error {
	text, schedule, err := s.read()
	if err != nil {
		return err
	}
	var next time.Time
	for complaint := ""; ctx.Err() == nil; {
		if next.IsZero() {
			next = schedule.Next(time.Now())
			s.Log.Info("waiting", "next", next.Format(time.RFC3339))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(time.Until(next), rereadEvery)):
		}
		if !time.Now().Before(next) {
			s.Run(ctx)
			next = time.Time{}
		}
		switch newText, newSchedule, err := s.read(); {
		case err != nil && err.Error() != complaint:
			complaint = err.Error()
			s.Log.Error("cannot read the schedule, so the last one holds", "error", err)
		case err == nil && newText != text:
			text, schedule, next, complaint = newText, newSchedule, time.Time{}, ""
		}
	}
	return nil
}

func (s Scheduler) read() (string, cron.Schedule, error) {
	text, err := s.Schedule()
	if err != nil {
		return "", nil, err
	}
	schedule, err := ParseSchedule(text)
	return text, schedule, err
}

// ParseSchedule reads a schedule that will come round.
func ParseSchedule(text string) (cron.Schedule, error) {
	if text == "" {
		return nil, diag.Errorf("config.required", "the pipeline has no schedule").WithHint(`add one: schedule: "0 2 * * *"`)
	}
	schedule, err := cron.ParseStandard(text)
	if err == nil && schedule.Next(time.Now()).IsZero() {
		err = diag.Errorf("config.schedule", "the schedule %q names no time that will come", text)
	}
	return schedule, err
}

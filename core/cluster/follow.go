package cluster

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/pipeline/pipeline/core/batch"
	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/sdk/diag"
)

// maxRereads bounds the errors in a row while a history is read.
const maxRereads = 10

// follower builds a run's summary from its history.
type follower struct {
	cluster *Cluster
	batch   *batch.Batch
	secrets *variables
	summary *batch.Summary

	jobs     int
	progress *console.Progress
	names    map[int64]string // of activities, by the event that scheduled each
	seen     int64            // the last event taken in
	next     string           // the workflow run that continues the one in hand
}

// follow reads a workflow's histories from a first run on: to the end if wait is set, and
// otherwise as far as they go now.
func (f *follower) follow(ctx context.Context, workflow, first string, wait bool) error {
	f.progress = &console.Progress{}
	defer func() {
		f.progress.Stop()
		f.summary.Finish(f.jobs)
	}()
	for f.next = first; f.next != ""; {
		run := f.next
		f.next, f.seen, f.names = "", 0, map[int64]string{}
		if err := f.read(ctx, workflow, run, wait); err != nil {
			return err
		}
	}
	return nil
}

// read takes in one history. The server may drop a reader's place in a history that is growing,
// so after an error it starts again and passes over what it has seen.
func (f *follower) read(ctx context.Context, workflow, run string, wait bool) error {
	open := func() client.HistoryEventIterator {
		return f.cluster.client.GetWorkflowHistory(ctx, workflow, run, wait, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	}
	for events, failures := open(), 0; events.HasNext(); {
		switch event, err := events.Next(); {
		case err != nil && (ctx.Err() != nil || failures == maxRereads):
			return err
		case err != nil:
			time.Sleep(time.Duration(failures) * 100 * time.Millisecond)
			events, failures = open(), failures+1
		case event.GetEventId() > f.seen:
			f.seen, failures = event.GetEventId(), 0
			if err := f.take(event); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *follower) take(event *history.HistoryEvent) error {
	switch event.GetEventType() {
	case enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
		f.names[event.GetEventId()] = event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName()
	case enums.EVENT_TYPE_ACTIVITY_TASK_COMPLETED:
		return f.takeResult(event.GetActivityTaskCompletedEventAttributes())
	case enums.EVENT_TYPE_ACTIVITY_TASK_FAILED:
		message := event.GetActivityTaskFailedEventAttributes().GetFailure().GetMessage()
		f.batch.Console.Log.Error("workers gave up", "error", f.secrets.show().Replace(message))
	case enums.EVENT_TYPE_ACTIVITY_TASK_TIMED_OUT:
		f.batch.Console.Log.Error("workers were lost", "times", maxAttempts)
	case enums.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW:
		f.next = event.GetWorkflowExecutionContinuedAsNewEventAttributes().GetNewExecutionRunId()
	case enums.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED, enums.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED,
		enums.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED, enums.EVENT_TYPE_WORKFLOW_EXECUTION_TIMED_OUT:
		return diag.Errorf("temporal.ended", "the run did not complete: %v", event.GetEventType())
	default:
	}
	return nil
}

func (f *follower) takeResult(completed *history.ActivityTaskCompletedEventAttributes) error {
	decode := func(into any) error {
		return converter.GetDefaultDataConverter().FromPayloads(completed.GetResult(), into)
	}
	switch f.names[completed.GetScheduledEventId()] {
	case planName:
		var plan planned
		if err := decode(&plan); err != nil {
			return err
		}
		if plan.Refusal != nil {
			rewordDiagnostics(plan.Refusal, f.secrets.show())
			return batch.Refusal{Cause: plan.Refusal}
		}
		f.jobs, f.progress = plan.Jobs, f.batch.Console.StartProgress(plan.Jobs)
	case partName:
		var packed []byte
		if err := decode(&packed); err != nil {
			return err
		}
		outcomes, err := unpack(packed)
		if err != nil {
			return fmt.Errorf("a worker's outcomes: %w", err)
		}
		rewordOutcomes(outcomes, f.secrets.show())
		for _, o := range outcomes {
			f.batch.Announce(o, f.summary, f.progress)
		}
	}
	return nil
}

package cluster

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/pipeline/pipeline/core/batch"
	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/sdk/diag"
)

// newRun makes a workflow's argument. Given are the settings without the file's own, which
// workers read from its text with their own variables.
func newRun(file *config.File, given config.Settings) run {
	return run{request: request{
		Path: file.Path, Text: file.Text,
		Force: given.Force, Jobs: given.Jobs, Timeout: time.Duration(given.Timeout), Paths: paths{State: given.State},
	}}
}

// Run is [batch.Batch.Run] on the cluster's workers. The batch needs no engine. Given are the
// settings from flags and variables alone.
func (c *Cluster) Run(ctx context.Context, b *batch.Batch, given config.Settings) (*batch.Summary, error) {
	for _, path := range []string{b.Settings.Report, b.Settings.Metrics} {
		if IsDeferred(path) {
			return nil, batch.Refusal{Cause: diag.Errorf("config.variable", "%s is written here, where its variable is not set", path)}
		}
	}
	f := &follower{cluster: c, batch: b, secrets: &variables{}, summary: batch.NewSummary(b.File.Path, b.Settings)}
	r := newRun(b.File, given)
	r.DryRun = b.DryRun
	f.secrets.learn(string(r.Text))
	options := client.StartWorkflowOptions{ID: workflowID(r.Path), TaskQueue: c.queue, WorkflowExecutionErrorWhenAlreadyStarted: true}
	started, err := c.client.ExecuteWorkflow(ctx, options, workflowName, r)
	if _, running := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); running {
		return nil, batch.Refusal{Cause: batch.ErrRunning(r.Path)}
	} else if err != nil {
		return f.summary, err
	}
	b.Console.Log.Info("waiting for workers", "workflow", options.ID, "task_queue", c.queue)
	err = f.follow(ctx, options.ID, started.GetRunID(), true)
	if _, refused := errors.AsType[batch.Refusal](err); refused {
		_ = started.Get(ctx, nil) // it ends at once, and must have before the mended file is run
		return nil, err
	}
	if ctx.Err() != nil {
		cancelling, done := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer done()
		err = errors.Join(context.Cause(ctx), c.client.CancelWorkflow(cancelling, options.ID, ""))
	} else if err == nil && f.summary.NotRun > 0 {
		err = diag.Errorf("temporal.lost", "%d jobs did not run", f.summary.NotRun).
			WithHint("see the workers' logs, and run the pipeline again")
	}
	return f.summary, errors.Join(err, b.WriteReports(ctx, f.summary))
}

// Schedule creates or updates the Temporal Schedule that runs a file as it now is, and returns its id.
func (c *Cluster) Schedule(ctx context.Context, file *config.File, cron string, given config.Settings) (string, error) {
	r := newRun(file, given)
	r.Unattended, r.Paths.Report, r.Paths.Metrics = true, given.Report, given.Metrics
	id := workflowID(r.Path)
	spec := client.ScheduleSpec{CronExpressions: []string{cron}}
	action := &client.ScheduleWorkflowAction{ID: id, Workflow: workflowName, Args: []any{r}, TaskQueue: c.queue}
	schedules := c.client.ScheduleClient()
	_, err := schedules.Create(ctx, client.ScheduleOptions{ID: id, Spec: spec, Action: action, Overlap: enums.SCHEDULE_OVERLAP_POLICY_SKIP})
	if !errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return id, err
	}
	return id, schedules.GetHandle(ctx, id).Update(ctx, client.ScheduleUpdateOptions{
		DoUpdate: func(in client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
			schedule := in.Description.Schedule
			schedule.Spec, schedule.Action = &spec, action
			return &client.ScheduleUpdate{Schedule: &schedule}, nil
		},
	})
}

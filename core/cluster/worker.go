package cluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/pipeline/pipeline/core/batch"
	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/sdk/diag"
)

// Worker is what a machine needs to run the jobs that Temporal hands it.
type Worker struct {
	Builtins []host.Builtin
	Console  *console.Console
	Jobs     int // at a time; 0 leaves it to each pipeline
}

// Serve works for the cluster until ctx ends. It takes one part at a time, on all cores.
func (c *Cluster) Serve(ctx context.Context, w Worker) error {
	temporal := worker.New(c.client, c.queue, worker.Options{
		MaxConcurrentActivityExecutionSize: 1,
		MaxConcurrentActivityTaskPollers:   1,
		MaxHeartbeatThrottleInterval:       heartbeatTimeout / 5,
		StickyScheduleToStartTimeout:       time.Second,
		BackgroundActivityContext:          ctx,
		WorkerStopTimeout:                  heartbeatTimeout,
	})
	a := activities{w, c}
	temporal.RegisterWorkflowWithOptions(runWorkflow, workflow.RegisterOptions{Name: workflowName})
	for name, function := range map[string]any{planName: a.plan, partName: a.part, finishName: a.finish} {
		temporal.RegisterActivityWithOptions(function, activity.RegisterOptions{Name: name})
	}
	if err := temporal.Start(); err != nil {
		return err
	}
	w.Console.Log.Info("working", "task_queue", c.queue)
	<-ctx.Done()
	temporal.Stop()
	return nil
}

type activities struct {
	Worker
	cluster *Cluster
}

// join calls use with this machine's view of a run, and sends heartbeats meanwhile.
func (a activities) join(ctx context.Context, r run, secrets *variables, use func(*batch.Batch, *batch.Shared) error) error {
	beating, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		for ticker := time.Tick(heartbeatTimeout / 10); beating.Err() == nil; <-ticker {
			activity.RecordHeartbeat(ctx)
		}
	}()
	file, err := config.Parse(r.Path, r.Text, secrets.lookup)
	if err != nil {
		return batch.Refusal{Cause: err}
	}
	settings, err := config.LoadSettings(file, nil)
	if err != nil {
		return batch.Refusal{Cause: err}
	}
	settings = r.apply(settings)
	settings.Jobs = cmp.Or(a.Jobs, settings.Jobs)
	engine := job.NewEngine(host.Config{Builtins: a.Builtins, Listed: file.Plugins, Log: a.Console.Log})
	defer engine.Close()
	b := &batch.Batch{Engine: engine, File: file, Settings: settings, Console: a.Console, DryRun: r.DryRun}
	shared, err := b.Share(ctx, r.ID)
	if err != nil {
		return err
	}
	return use(b, shared)
}

func (a activities) plan(ctx context.Context, r run) (plan planned, err error) {
	secrets := &variables{}
	err = a.join(ctx, r, secrets, func(_ *batch.Batch, shared *batch.Shared) (err error) {
		plan.Jobs, plan.Parts, err = shared.WriteManifest(ctx)
		return err
	})
	if refusal, refused := errors.AsType[batch.Refusal](err); refused && ctx.Err() == nil {
		plan.Refusal = diag.From(refusal.Cause, "batch.refused")
		rewordDiagnostics(plan.Refusal, secrets.hide())
		return plan, nil
	}
	return plan, secrets.hideIn(err)
}

func (a activities) part(ctx context.Context, r run) (packed []byte, err error) {
	secrets := &variables{}
	err = a.join(ctx, r, secrets, func(_ *batch.Batch, shared *batch.Shared) error {
		outcomes, err := shared.RunPart(ctx, r.Part)
		if err != nil {
			return err
		}
		a.Console.Log.Info("ran a part", "pipeline", r.Path, "part", r.Part, "jobs", len(outcomes))
		rewordOutcomes(outcomes, secrets.hide())
		packed, err = pack(outcomes)
		return err
	})
	return packed, secrets.hideIn(err)
}

func (a activities) finish(ctx context.Context, r run) error {
	secrets := &variables{}
	return secrets.hideIn(a.join(ctx, r, secrets, func(b *batch.Batch, shared *batch.Shared) error {
		if r.Unattended {
			follower := &follower{cluster: a.cluster, batch: b, secrets: secrets, summary: batch.NewSummary(r.Path, b.Settings)}
			follower.summary.Started = r.Started
			if err := follower.follow(ctx, activity.GetInfo(ctx).WorkflowExecution.ID, r.ID, false); err != nil {
				return err
			}
			if err := b.WriteReports(ctx, follower.summary); err != nil {
				return err
			}
		}
		return shared.RemoveManifest(ctx, r.Plan.Parts)
	}))
}

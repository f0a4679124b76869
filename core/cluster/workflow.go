package cluster

import (
	"cmp"
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/sdk/diag"
)

// The names of the workflow and its activities in the history.
const (
	workflowName = "pipeline"
	planName     = "plan"
	partName     = "part"
	finishName   = "finish"
)

const (
	// partsAtOnce bounds the activities that wait for workers.
	partsAtOnce = 200
	// partsPerHistory keeps a history far below Temporal's limits, before it continues as new.
	partsPerHistory = 400
	// heartbeatTimeout is the silence after which a worker counts as lost.
	heartbeatTimeout = 15 * time.Second
	// maxAttempts bounds the workers that one part may take down with it.
	maxAttempts = 5
)

// request is a run as its client asked for it.
type request struct {
	Path    string        `json:"path"` // of the pipeline file, which workers need not have
	Text    []byte        `json:"text"`
	Force   bool          `json:"force,omitempty"`
	Jobs    int           `json:"jobs,omitempty"`
	DryRun  bool          `json:"dry_run,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"`
	// Unattended says that no client waits, so a worker writes the report and the metrics.
	Unattended bool `json:"unattended,omitempty"`
	// Paths are the settings that were given as flags or variables, and that workers need.
	Paths paths `json:"paths"`
}

type paths struct {
	State   string `json:"state,omitempty"`
	Report  string `json:"report,omitempty"`
	Metrics string `json:"metrics,omitempty"`
}

// run is a request under way. It is the argument of the workflow and of every activity.
type run struct {
	request
	ID      string    `json:"id,omitempty"` // of the first workflow run
	Started time.Time `json:"started,omitzero"`
	Plan    planned   `json:"plan"`
	Part    int       `json:"part"` // the next to start, or the one that an activity is to run
}

// planned is the result of the plan activity.
type planned struct {
	Jobs    int       `json:"jobs"`
	Parts   int       `json:"parts"`
	Refusal diag.List `json:"refusal,omitempty"`
}

func (r request) apply(settings config.Settings) config.Settings {
	settings.Force = settings.Force || r.Force
	settings.Jobs = cmp.Or(r.Jobs, settings.Jobs)
	settings.Timeout = cmp.Or(config.Duration(r.Timeout), settings.Timeout)
	settings.State = cmp.Or(r.Paths.State, settings.State)
	settings.Report = cmp.Or(r.Paths.Report, settings.Report)
	settings.Metrics = cmp.Or(r.Paths.Metrics, settings.Metrics)
	return settings
}

// runWorkflow plans a run, hands out its parts, and tidies up. A bad model is an outcome of its
// part and no error, so only the parts of lost workers are tried again.
func runWorkflow(ctx workflow.Context, r run) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 30 * 24 * time.Hour,
		HeartbeatTimeout:    heartbeatTimeout,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: maxAttempts},
	})
	if r.ID == "" {
		r.ID, r.Started = workflow.GetInfo(ctx).WorkflowExecution.RunID, workflow.Now(ctx)
		if err := workflow.ExecuteActivity(ctx, planName, r).Get(ctx, &r.Plan); err != nil {
			return err
		}
		if r.Plan.Refusal != nil {
			return temporal.NewApplicationError(r.Plan.Refusal.Error(), "refusal")
		}
	}
	runParts(ctx, &r)
	if r.Part < r.Plan.Parts && ctx.Err() == nil {
		return workflow.NewContinueAsNewError(ctx, workflowName, r)
	}
	tidying, _ := workflow.NewDisconnectedContext(ctx)
	err := workflow.ExecuteActivity(tidying, finishName, r).Get(tidying, nil)
	if errors.Is(ctx.Err(), workflow.ErrCanceled) {
		return ctx.Err()
	}
	return err
}

// runParts runs as many parts as one history should hold. Their outcomes are read from there.
func runParts(ctx workflow.Context, r *run) {
	selector, waiting := workflow.NewSelector(ctx), 0
	end := min(r.Part+partsPerHistory, r.Plan.Parts)
	for {
		more := r.Part < end && ctx.Err() == nil && !workflow.GetInfo(ctx).GetContinueAsNewSuggested()
		switch {
		case more && waiting < partsAtOnce:
			selector.AddFuture(workflow.ExecuteActivity(ctx, partName, *r), func(workflow.Future) { waiting-- })
			r.Part++
			waiting++
		case waiting > 0:
			selector.Select(ctx)
		default:
			return
		}
	}
}

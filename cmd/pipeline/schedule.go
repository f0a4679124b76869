package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/core/batch"
	"github.com/pipeline/pipeline/core/cluster"
	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/sdk/diag"
)

func (a *app) scheduleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schedule FILE.yaml",
		Short: "Run a pipeline at the times of its schedule",
		Long: `Run a pipeline at the times of its schedule, until stopped. Runs never overlap, and each reads the file again.
With --temporal, create or update a Temporal Schedule for the file as it now is, and return.`,
		Example: "  pipeline schedule nightly.yaml --metrics /var/lib/node_exporter/pipeline.prom",
		Args:    arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := a.readFile(cmd, args[0])
			if err != nil {
				return err
			}
			if err := a.checkSchedulable(cmd.Context(), file); err != nil {
				return usage(err)
			}
			if a.settings.Temporal == "" {
				return usage(a.scheduler(cmd, args[0]).Serve(cmd.Context()))
			}
			return a.withCluster(cmd, func(c *cluster.Cluster, given config.Settings) error {
				id, err := c.Schedule(cmd.Context(), file, a.settings.Schedule, given)
				if err == nil {
					fmt.Fprintf(cmd.OutOrStdout(), "scheduled %s\n", id)
				}
				return err
			})
		},
	}
	config.AddFlags(cmd.Flags(), batchSettings...)
	return cmd
}

// checkSchedulable finds the mistakes in a pipeline file now, and not at its first run.
func (a *app) checkSchedulable(ctx context.Context, file *config.File) error {
	engine := a.engine(file)
	defer engine.Close()
	_, err := file.Plan(ctx, engine)
	faults := slices.DeleteFunc(diag.From(err, "config"), func(d diag.Diagnostic) bool {
		// Workers may have more plugins and variables.
		return a.settings.Temporal != "" && (d.Code == "format.unknown" || cluster.IsDeferred(d.Message))
	})
	_, err = batch.ParseSchedule(a.settings.Schedule)
	return errors.Join(faults.Err(), err)
}

func (a *app) scheduler(cmd *cobra.Command, path string) batch.Scheduler {
	return batch.Scheduler{
		Log: a.console.Log,
		Schedule: func() (string, error) {
			file, err := config.Read(path, os.LookupEnv)
			if err != nil {
				return "", err
			}
			settings, err := config.LoadSettings(file, cmd.Flags())
			return settings.Schedule, err
		},
		Run: func(ctx context.Context) {
			err := a.runFile(cmd, path, false)
			if e, isExit := errors.AsType[exit](err); isExit {
				err = e.err
			}
			if ctx.Err() == nil {
				a.console.Diagnostics("", diag.From(err, "failed"))
			}
		},
	}
}

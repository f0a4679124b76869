package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/core/batch"
	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/sdk/diag"
)

func (a *app) scheduleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "schedule FILE.yaml",
		Short:   "Run a pipeline at the times of its schedule, until stopped",
		Long:    "Run a pipeline at the times of its schedule, until stopped. Runs never overlap, and each reads the file again.",
		Example: "  pipeline schedule nightly.yaml --metrics /var/lib/node_exporter/pipeline.prom",
		Args:    arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			path := args[0]
			if err := a.checkFile(cmd, path); err != nil {
				return err
			}
			return usage(batch.Scheduler{
				Log: a.console.Log,
				Schedule: func() (string, error) {
					file, err := config.Read(path)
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
			}.Serve(cmd.Context()))
		},
	}
	config.AddFlags(cmd.Flags(), batchSettings...)
	return cmd
}

// checkFile finds the mistakes in a pipeline file now, and not at its first run.
func (a *app) checkFile(cmd *cobra.Command, path string) error {
	file, err := config.Read(path)
	if err != nil {
		return usage(err)
	}
	engine, err := a.start(cmd, file)
	if err != nil {
		return err
	}
	defer engine.Close()
	_, err = file.Plan(cmd.Context(), engine)
	return usage(err)
}

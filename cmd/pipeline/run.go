package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/core/batch"
	"github.com/pipeline/pipeline/core/cluster"
	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/console"
)

// batchSettings are the settings that run and schedule take as flags.
var batchSettings = []string{"jobs", "timeout", "force", "report", "metrics", "state", "temporal", "task_queue"}

func (a *app) runCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "run FILE.yaml",
		Short: "Run a pipeline over all its inputs, skipping what is up to date",
		Example: `  pipeline run nightly.yaml --report report.json
  pipeline run nightly.yaml --dry-run
  pipeline run nightly.yaml --temporal localhost:7233`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error { return a.runFile(cmd, args[0], dryRun) },
	}
	config.AddFlags(cmd.Flags(), batchSettings...)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "Say what would run and why, and change nothing.")
	return cmd
}

// readFile reads a pipeline file and the settings. If workers run it, its variables are theirs.
func (a *app) readFile(cmd *cobra.Command, path string) (*config.File, error) {
	if err := a.configure(cmd, nil); err != nil { // so that a mistake in the file is shown in the log's format
		return nil, err
	}
	file, err := config.Read(path, cluster.Deferred)
	if err == nil {
		if err = a.configure(cmd, file); err == nil && a.settings.Temporal != "" {
			return file, nil
		}
	}
	if file, err = config.Read(path, os.LookupEnv); err != nil {
		return nil, usage(err)
	}
	return file, a.configure(cmd, file)
}

func (a *app) runFile(cmd *cobra.Command, path string, dryRun bool) error {
	file, err := a.readFile(cmd, path)
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	var last *batch.Outcome
	var pending []string
	b := &batch.Batch{File: file, Settings: a.settings, Console: a.console, DryRun: dryRun}
	b.Observe = func(o *batch.Outcome) {
		if last = o; o.Status == batch.Pending {
			pending = append(pending, fmt.Sprintf("would run %s: %s\n", console.Path(o.Input), console.Message(o.Reason)))
		}
	}
	summary, err := a.runBatch(cmd, b)
	if refusal, refused := errors.AsType[batch.Refusal](err); refused {
		return usage(refusal.Cause)
	} else if summary == nil {
		return err
	}
	slices.Sort(pending)
	fmt.Fprint(out, strings.Join(pending, ""))
	if summary.Done == 1 && summary.Skipped+summary.Failed == 0 {
		listOutputs(out, last.Outputs)
	}
	switch err = errors.Join(err, summary.WriteText(out)); {
	case summary.Failed+summary.NotRun == 0:
		return err
	case summary.Done+summary.Skipped > 0:
		return exit{exitPartial, err}
	}
	return exit{exitFailed, err}
}

func (a *app) runBatch(cmd *cobra.Command, b *batch.Batch) (summary *batch.Summary, err error) {
	if a.settings.Temporal == "" {
		b.Engine = a.engine(b.File)
		defer b.Engine.Close()
		return b.Run(cmd.Context())
	}
	err = a.withCluster(cmd, func(c *cluster.Cluster, given config.Settings) (err error) {
		summary, err = c.Run(cmd.Context(), b, given)
		return err
	})
	return summary, err
}

package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/core/batch"
	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/console"
)

// batchSettings are the settings that run and schedule take as flags.
var batchSettings = []string{"jobs", "timeout", "force", "report", "metrics", "state"}

func (a *app) runCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "run FILE.yaml",
		Short: "Run a pipeline over all its inputs, skipping what is up to date",
		Example: `  pipeline run nightly.yaml --report report.json
  pipeline run nightly.yaml --dry-run`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error { return a.runFile(cmd, args[0], dryRun) },
	}
	config.AddFlags(cmd.Flags(), batchSettings...)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "Say what would run and why, and change nothing.")
	return cmd
}

func (a *app) runFile(cmd *cobra.Command, path string, dryRun bool) error {
	file, err := config.Read(path)
	if err != nil {
		return usage(err)
	}
	engine, err := a.start(cmd, file)
	if err != nil {
		return err
	}
	defer engine.Close()
	out := cmd.OutOrStdout()
	var last *batch.Outcome
	b := &batch.Batch{Engine: engine, File: file, Settings: a.settings, Console: a.console, DryRun: dryRun}
	b.Observe = func(o *batch.Outcome) {
		if last = o; o.Status == batch.Pending {
			fmt.Fprintf(out, "would run %s: %s\n", console.Path(o.Input), o.Reason)
		}
	}
	summary, err := b.Run(cmd.Context())
	if refusal, refused := errors.AsType[batch.Refusal](err); refused {
		return usage(refusal.Unwrap())
	}
	if summary.Done == 1 && summary.Skipped+summary.Failed == 0 {
		listOutputs(out, last.Outputs)
	}
	switch err = errors.Join(err, summary.WriteText(out)); {
	case err != nil || summary.Failed == 0:
		return err
	case summary.Done+summary.Skipped > 0:
		return exit{code: exitPartial}
	}
	return exit{code: exitFailed}
}

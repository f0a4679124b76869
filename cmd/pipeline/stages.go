package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/stage"
	"github.com/pipeline/pipeline/sdk/diag"
)

func (a *app) stagesCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "stages [STAGE]...",
		Short:     "List the stages with their options",
		Example:   "  pipeline stages\n  pipeline stages decode",
		ValidArgs: stage.Names(),
		RunE: a.withEngine(func(cmd *cobra.Command, engine *job.Engine, args []string) error {
			for _, name := range args {
				if stage.Lookup(name) == nil {
					return usage(diag.Errorf("usage", "there is no stage %q", name).WithHint(diag.Suggest(name, stage.Names())))
				}
			}
			formats := engine.Formats(cmd.Context())
			for _, definition := range stage.All {
				if len(args) == 0 || slices.Contains(args, definition.Name) {
					fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", definition.Name, definition.Doc)
					listOptions(cmd.OutOrStdout(), config.StageOptions(engine, definition, formats))
					fmt.Fprintln(cmd.OutOrStdout())
				}
			}
			return nil
		}),
	}
}

func listOptions(w io.Writer, options []config.Option) {
	for _, o := range options {
		facts := o.Type
		if o.Default == "required" {
			facts += "; required"
		} else if o.Default != "" {
			facts += "; default " + o.Default
		}
		if o.Format != "" {
			facts += "; for " + o.Format
		}
		fmt.Fprintf(w, "  %s (%s)\n      %s\n", console.Printable(o.Name), console.Printable(facts), console.Printable(o.Doc))
	}
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of pipeline files, for editors",
		Example: "  pipeline schema > pipeline.schema.json",
		Args:    arguments,
		RunE: a.withEngine(func(cmd *cobra.Command, engine *job.Engine, _ []string) error {
			schema, err := config.JSONSchema(engine, engine.Formats(cmd.Context()))
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", schema)
			}
			return err
		}),
	}
}

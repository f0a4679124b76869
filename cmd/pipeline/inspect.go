package main

import (
	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/core/inspect"
	"github.com/pipeline/pipeline/core/job"
)

func (a *app) inspectCommand() *cobra.Command {
	var (
		input          inputFlags
		layers, asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Show a model's inputs, outputs, operators and size",
		Example: `  pipeline inspect model.onnx
  pipeline inspect deploy.prototxt --layers`,
		Args: arguments,
		RunE: a.withEngine(func(cmd *cobra.Command, engine *job.Engine, args []string) error {
			return a.withModel(cmd, engine, reading{flags: &input, path: args[0], weightsOptional: true}, func(j *job.Job) error {
				report, err := inspect.Describe(j)
				if err != nil {
					return err
				}
				if asJSON {
					return writeJSON(cmd.OutOrStdout(), report)
				}
				return report.WriteText(cmd.OutOrStdout(), layers)
			})
		}),
	}
	input.declare(cmd)
	cmd.Flags().BoolVar(&layers, "layers", false, "Add a row for each layer, with its shapes.")
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print all of it as JSON.")
	return cmd
}

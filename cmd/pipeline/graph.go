package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/core/inspect"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/picture"
	"github.com/pipeline/pipeline/core/publish"
	"github.com/pipeline/pipeline/internal/files"
)

func (a *app) graphCommand() *cobra.Command {
	var input inputFlags
	cmd := &cobra.Command{
		Use:   "graph FILE OUT",
		Short: "Draw a model as .svg, or as .dot for Graphviz",
		Example: `  pipeline graph model.onnx model.svg
  pipeline graph skitter.scn skitter.dot`,
		Args: arguments,
		RunE: a.withEngine(func(cmd *cobra.Command, engine *job.Engine, args []string) error {
			write, err := picture.WriterFor(args[1])
			if err != nil {
				return usage(err)
			}
			out, err := files.Abs(args[1])
			if err != nil {
				return err
			}
			err = a.withModel(cmd, engine, reading{flags: &input, path: args[0], weightsOptional: true}, func(j *job.Job) error {
				survey, err := inspect.Open(j)
				if err != nil {
					return err
				}
				return publish.File(out, func(w io.Writer) error { return write(picture.Of(survey.Model), w) }, j.Result().ReadPaths()...)
			})
			if err == nil {
				listOutputs(cmd.OutOrStdout(), []string{out})
			}
			return err
		}),
	}
	input.declare(cmd)
	return cmd
}

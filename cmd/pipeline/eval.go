package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/core/interp"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/npz"
	"github.com/pipeline/pipeline/core/publish"
	"github.com/pipeline/pipeline/internal/files"
	"github.com/pipeline/pipeline/sdk/ir"
)

type evalFlags struct {
	input           inputFlags
	inputs, outputs string
	values          []string
}

func (a *app) evalCommand() *cobra.Command {
	var f evalFlags
	cmd := &cobra.Command{
		Use:   "eval FILE --inputs IN.npz --outputs OUT.npz",
		Short: "Run a model on arrays from numpy",
		Long:  "Run a model in any format. IN.npz holds an array for each input, by name, and OUT.npz gets one for each output.",
		Example: `  pipeline eval model.onnx --inputs image.npz --outputs scores.npz
  pipeline eval deploy.prototxt --inputs image.npz --outputs features.npz --value pool5`,
		Args: arguments,
		RunE: a.withEngine(func(cmd *cobra.Command, engine *job.Engine, args []string) error {
			if f.outputs == "" {
				return usage(errors.New("eval needs --outputs, the .npz file to write"))
			}
			var results map[string]*ir.Tensor
			var read []string
			err := a.withModel(cmd, engine, reading{flags: &f.input, path: args[0]}, func(j *job.Job) (err error) {
				results, err = f.run(j)
				read = j.Result().ReadPaths()
				return err
			})
			if err != nil {
				return err
			}
			// Only now has the job found its inputs unchanged.
			if err := publish.File(f.outputs, func(w io.Writer) error { return npz.Write(w, nil, results) }, read...); err != nil {
				return err
			}
			listOutputs(cmd.OutOrStdout(), []string{f.outputs})
			return nil
		}),
	}
	f.input.declare(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.inputs, "inputs", "", "The .npz `FILE` with the model's inputs, if it has any.")
	flags.StringVar(&f.outputs, "outputs", "", "The .npz `FILE` to write.")
	flags.StringArrayVar(&f.values, "value", nil, "The `NAME` of any value, to write in place of the outputs. May repeat.")
	return cmd
}

func (f *evalFlags) run(j *job.Job) (map[string]*ir.Tensor, error) {
	model, err := j.Runnable(j.Model())
	if err != nil {
		return nil, err
	}
	session, err := interp.New(model, j.Store())
	if err != nil {
		return nil, err
	}
	var inputs map[string]*ir.Tensor
	if f.inputs != "" {
		path, err := files.Abs(f.inputs)
		if err == nil {
			err = j.Reads(path)
		}
		if err == nil {
			inputs, err = npz.ReadFile(path)
		}
		if err != nil {
			return nil, err
		}
	}
	if fed := session.Inputs(); len(fed) == 1 {
		npz.NameSole(inputs, fed[0].Name())
	}
	return session.Run(j.Context(), inputs, f.values...)
}

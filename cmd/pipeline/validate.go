package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"runtime"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/stage"
	"github.com/pipeline/pipeline/sdk/diag"
)

type validateFlags struct {
	input          inputFlags
	to             string
	encodeOptions  []string
	strict, asJSON bool
}

// verdict is one file in validate's JSON, which only gains fields.
type verdict struct {
	File        string    `json:"file"`
	Format      string    `json:"format,omitempty"`
	Valid       bool      `json:"valid"`
	Diagnostics diag.List `json:"diagnostics"`
}

func (a *app) validateCommand() *cobra.Command {
	var f validateFlags
	cmd := &cobra.Command{
		Use:   "validate FILE...",
		Short: "List every fault in models",
		Example: `  pipeline validate models/*.onnx
  pipeline validate deploy.prototxt --to onnx --json`,
		Args: arguments,
		RunE: a.withEngine(func(cmd *cobra.Command, engine *job.Engine, args []string) error {
			specs, err := a.validations(cmd, engine, &f, args)
			if err != nil {
				return err
			}
			verdicts := make([]verdict, len(specs))
			var running errgroup.Group
			running.SetLimit(runtime.GOMAXPROCS(0))
			for i, spec := range specs {
				running.Go(func() error {
					r := engine.Run(cmd.Context(), spec)
					valid := !r.Failed() && (!f.strict || len(r.Diagnostics) == 0)
					verdicts[i] = verdict{args[i], r.Format, valid, append(diag.List{}, r.Diagnostics...)}
					return cmd.Context().Err()
				})
			}
			if err := running.Wait(); err != nil {
				return err
			}
			return f.show(cmd.OutOrStdout(), verdicts)
		}),
	}
	f.input.declare(cmd)
	cmd.Flags().StringVar(&f.to, "to", "", "Ask whether the models would convert to this `FORMAT`.")
	cmd.Flags().StringArrayVar(&f.encodeOptions, "encode-option", nil, "With --to, an encode option as `KEY=VALUE`. May repeat.")
	cmd.Flags().BoolVar(&f.strict, "strict", false, "Fail on warnings too.")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "Print the results as JSON.")
	return cmd
}

func (a *app) validations(cmd *cobra.Command, engine *job.Engine, f *validateFlags, paths []string) ([]job.Spec, error) {
	line, err := f.input.commandLine(cmd.Context(), engine)
	if err != nil {
		return nil, err
	}
	last, err := f.question(cmd.Context(), engine)
	if err != nil {
		return nil, usage(err)
	}
	specs := make([]job.Spec, len(paths))
	for i, path := range paths {
		if specs[i], err = a.spec(engine, line, path); err != nil {
			return nil, err
		}
		specs[i].WeightsOptional, specs[i].Batched = true, len(paths) > 1
		specs[i].Stages = append(specs[i].Stages, last)
	}
	return specs, nil
}

// question returns the stage that judges each model.
func (f *validateFlags) question(ctx context.Context, engine *job.Engine) (job.Stage, error) {
	if f.to == "" {
		if len(f.encodeOptions) > 0 {
			return job.Stage{}, diag.Errorf("usage", "--encode-option needs --to")
		}
		return stage.Validate.Bind(nil)
	}
	line, err := config.NewCommandLine(ctx, engine)
	if err != nil {
		return job.Stage{}, err
	}
	line.Add(stage.Encode, map[string]string{"path": "unwritten", "format": f.to}, "--encode-option", f.encodeOptions)
	plan, err := line.Plan()
	if err != nil {
		return job.Stage{}, err
	}
	options := plan.For(config.Input{})[0].Options
	delete(options, "path")
	delete(options, "format")
	return job.Stage{Name: stage.Encode.Name, Run: func(j *job.Job) error { return j.CheckEncode(f.to, options) }}, nil
}

func (f *validateFlags) show(w io.Writer, verdicts []verdict) error {
	var outcome error
	for _, v := range verdicts {
		word := "ok"
		if !v.Valid {
			word, outcome = "failed", exit{code: exitFailed}
		}
		if !f.asJSON {
			console.WriteDiagnostics(w, v.File, v.Diagnostics)
			fmt.Fprintf(w, "%s: %s\n", console.Printable(v.File), word)
		}
	}
	if f.asJSON {
		if err := writeJSON(w, verdicts); err != nil {
			return err
		}
	}
	return outcome
}

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

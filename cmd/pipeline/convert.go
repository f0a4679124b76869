package main

import (
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/stage"
)

func (a *app) convertCommand() *cobra.Command {
	var (
		input                 inputFlags
		to                    string
		stages, encodeOptions []string
		verify                bool
		verifyOptions         []string
	)
	cmd := &cobra.Command{
		Use:   "convert IN OUT",
		Short: "Convert one model",
		Long:  "Convert one model: decode, validate, each --stage, encode, and verify if asked.",
		Example: `  pipeline convert deploy.prototxt model.onnx --weights net.caffemodel
  pipeline convert model.onnx small.onnx --stage simplify --stage 'opset: {version: 13}' --verify`,
		Args: arguments,
		RunE: a.withEngine(func(cmd *cobra.Command, engine *job.Engine, args []string) error {
			line, err := input.commandLine(cmd.Context(), engine)
			if err != nil {
				return err
			}
			for _, item := range stages {
				line.AddItem("--stage", item)
			}
			line.Add(stage.Encode, map[string]string{"path": args[1], "format": to}, "--encode-option", encodeOptions)
			if verify || len(verifyOptions) > 0 {
				line.Add(stage.Verify, nil, "--verify-option", verifyOptions)
			}
			spec, err := a.spec(engine, line, args[0])
			if err != nil {
				return err
			}
			result := engine.Run(cmd.Context(), spec)
			err = a.finish(cmd.Context(), result)
			listOutputs(cmd.OutOrStdout(), result.Outputs)
			return err
		}),
	}
	input.declare(cmd)
	flags := cmd.Flags()
	flags.StringVar(&to, "to", "", "The output's `FORMAT`, if its extension does not tell it.")
	flags.StringArrayVar(&stages, "stage", nil, "A `STAGE` to run before encoding, as one item of a YAML list. May repeat.")
	flags.StringArrayVar(&encodeOptions, "encode-option", nil, "An encode option as `KEY=VALUE`. May repeat.")
	flags.BoolVar(&verify, "verify", false, "Run OUT beside IN, and write nothing unless they agree.")
	flags.StringArrayVar(&verifyOptions, "verify-option", nil, "A verify option as `KEY=VALUE`, which implies --verify. May repeat.")
	config.AddFlags(flags, "force")
	flags.Lookup("force").Usage = "Replace a companion of OUT that exists and differs."
	return cmd
}

func listOutputs(w io.Writer, paths []string) {
	for _, path := range paths {
		size := ""
		if info, err := os.Stat(path); err == nil {
			size = " (" + humanize.Bytes(uint64(info.Size())) + ")"
		}
		fmt.Fprintf(w, "wrote %s%s\n", console.Path(path), size)
	}
}

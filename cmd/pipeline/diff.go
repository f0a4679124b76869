package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/core/diff"
	"github.com/pipeline/pipeline/core/job"
)

func (a *app) diffCommand() *cobra.Command {
	var (
		first, second inputFlags
		asJSON        bool
	)
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "List how two models differ in structure, attributes and weights",
		Long: "List how two models differ in structure, attributes and weights. The exit code is 1 if they do.\n" +
			"--from, --weights and --option serve each model that they apply to, unless B is given its own.",
		Example: `  pipeline diff before.onnx after.onnx
  pipeline diff net.prototxt net.prototxt --weights iter_1000.caffemodel --weights-b iter_2000.caffemodel`,
		Args: arguments,
		RunE: a.withEngine(func(cmd *cobra.Command, engine *job.Engine, args []string) error {
			second.format, second.weights = cmp.Or(second.format, first.format), cmp.Or(second.weights, first.weights)
			if second.options == nil {
				second.options = first.options
			}
			readA := reading{flags: &first, path: args[0], weightsOptional: true, sharedOptions: true}
			readB := reading{flags: &second, path: args[1], weightsOptional: true, sharedOptions: true}
			differences, err := a.compare(cmd, engine, readA, readB)
			if err != nil {
				return err
			}
			return showDifferences(cmd.OutOrStdout(), differences, asJSON)
		}),
	}
	first.declare(cmd)
	flags := cmd.Flags()
	flags.StringVar(&second.format, "from-b", "", "The `FORMAT` of B, in place of --from.")
	flags.StringVar(&second.weights, "weights-b", "", "The weights `FILE` of B, in place of --weights.")
	flags.StringArrayVar(&second.options, "option-b", nil, "A decode option of B as `KEY=VALUE`, in place of every --option. May repeat.")
	flags.BoolVar(&asJSON, "json", false, "Print the differences as JSON.")
	return cmd
}

// compare keeps both jobs open at once, and lets each report its own faults.
func (a *app) compare(cmd *cobra.Command, engine *job.Engine, readA, readB reading) (differences []diff.Difference, _ error) {
	var outcomeB error
	outcomeA := a.withModel(cmd, engine, readA, func(jobA *job.Job) (faultA error) {
		outcomeB = a.withModel(cmd, engine, readB, func(jobB *job.Job) error {
			var sideA diff.Side
			sideA, faultA = diff.SideOf(jobA, jobB)
			sideB, err := diff.SideOf(jobB, jobA)
			if faultA == nil && err == nil {
				differences, err = diff.Models(sideA, sideB, jobB.Store())
			}
			return err
		})
		return faultA
	})
	return differences, cmp.Or(outcomeA, outcomeB)
}

func showDifferences(to io.Writer, differences []diff.Difference, asJSON bool) error {
	w := bufio.NewWriter(to)
	if asJSON {
		if err := writeJSON(w, append([]diff.Difference{}, differences...)); err != nil {
			return err
		}
	} else {
		for _, d := range differences {
			fmt.Fprintln(w, console.Printable(d.String()))
		}
	}
	if err := w.Flush(); err != nil || len(differences) == 0 {
		return err
	}
	return exit{code: exitFailed}
}

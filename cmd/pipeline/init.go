package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/sdk/diag"
)

//go:embed starter.yaml
var starter []byte

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "init [FILE.yaml]",
		Short:   "Write a commented pipeline file to start from",
		Example: "  pipeline init && pipeline run pipeline.yaml --dry-run",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := append(args, "pipeline.yaml")[0]
			f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
			if errors.Is(err, fs.ErrExist) {
				return diag.Errorf("init.exists", "%s exists", path).WithHint("give another name: pipeline init other.yaml")
			} else if err != nil {
				return err
			}
			_, err = f.Write(starter)
			if err = errors.Join(err, f.Close()); err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "wrote %s\n", console.Printable(path))
			}
			return err
		},
	}
}

package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/scaffold"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

func (a *app) pluginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "plugin",
		Short:   "List, start writing and test format plugins",
		Example: "  pipeline plugin list\n  pipeline plugin new mine",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.pluginListCommand(), a.pluginNewCommand(), a.pluginTestCommand())
	return cmd
}

func (a *app) pluginNewCommand() *cobra.Command {
	var checkout string
	cmd := &cobra.Command{
		Use:     "new NAME",
		Short:   "Write a working plugin in Go, with a test, into the folder pipeline-plugin-NAME",
		Example: "  pipeline plugin new mine --sdk ~/src/pipeline",
		Args:    arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			name := args[0]
			if !host.ValidName(name) {
				return usage(diag.Errorf("usage", "the name %q is not made of lower-case letters, digits, - and _", name))
			}
			if a.builtin(name) != nil {
				return usage(diag.Errorf("plugin.clash", "a built-in format is named %q", name).WithHint("choose another name"))
			}
			sdk, err := scaffold.FindSDK(checkout)
			if err != nil {
				return usage(err)
			}
			folder := host.FilePrefix + name
			if err := scaffold.Write(folder, name, sdk); err != nil {
				return err
			}
			const next = "wrote %[1]s; next:\n  cd %[1]s\n  go build\n  pipeline plugin test ./%[1]s testdata/sample.%s\n"
			fmt.Fprintf(cmd.OutOrStdout(), next, folder, name)
			return nil
		},
	}
	cmd.Flags().StringVar(&checkout, "sdk", "",
		"The `PATH` of a checkout of pipeline. By default, the one around this folder, or that this program was built in.")
	return cmd
}

// builtin returns the built-in plugin of that name, or nil.
func (a *app) builtin(name string) *host.Builtin {
	if i := slices.IndexFunc(a.builtins, func(b host.Builtin) bool { return b.Description.GetName() == name }); i >= 0 {
		return &a.builtins[i]
	}
	return nil
}

func (a *app) pluginListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list [FILE.yaml]",
		Short:   "List every plugin, with those that a pipeline file names, and say why any does not load",
		Example: "  pipeline plugin list\n  pipeline plugin list nightly.yaml",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var file *config.File
			if len(args) == 0 {
				err = a.configure(cmd, nil)
			} else {
				file, err = a.readFile(cmd, args[0])
			}
			if err != nil {
				return err
			}
			engine, out := a.engine(file), cmd.OutOrStdout()
			defer engine.Close()
			all := engine.Host.All(cmd.Context())
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			for _, found := range all {
				if found.Err != nil {
					fmt.Fprintf(out, "%s does not load\n", console.Printable(found.Path))
					console.WriteDiagnostics(out, "", diag.From(found.Err, "plugin.start"))
				} else {
					showPlugin(out, engine, found)
				}
				fmt.Fprintln(out)
			}
			folders := console.Printable(strings.Join(host.Folders(), ", "))
			fmt.Fprintf(out, "Plugins are files named %s* in: %s\n", host.FilePrefix, folders)
			return nil
		},
	}
}

func showPlugin(w io.Writer, engine *job.Engine, found host.Found) {
	d, place := found.Plugin.Description, found.Path
	if place == "" {
		place = "built in"
	}
	var extensions, calls []string
	for _, t := range d.GetFileTypes() {
		extensions = append(extensions, t.GetExtension())
	}
	var options []config.Option
	for _, method := range pluginpb.Methods {
		if d.Has(method) {
			calls = append(calls, string(method))
			options = append(options, config.Describe(engine.Schema(d, method), string(method))...)
		}
	}
	fmt.Fprintln(w, console.Printable(fmt.Sprintf("%s %s (%s)", d.GetName(), d.GetVersion(), place)))
	if d.GetDoc() != "" {
		fmt.Fprintf(w, "  %s\n", console.Printable(d.GetDoc()))
	}
	fmt.Fprintf(w, "  files: %s\n  calls: %s\n", strings.Join(extensions, " "), strings.Join(calls, " "))
	listOptions(w, options)
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/sdk/diag"
)

// app is what the commands share.
type app struct {
	builtins []host.Builtin
	console  *console.Console
	settings config.Settings
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "pipeline",
		Short: "Convert, check and optimise network files",
		Long:  "Convert, check and optimise network files. A result is right, or it is refused.",
		Example: `  pipeline convert deploy.prototxt model.onnx --weights net.caffemodel --verify
  pipeline run nightly.yaml`,
		SilenceErrors: true,
		SilenceUsage:  true,
		Version:       version(),
	}
	config.AddFlags(root.PersistentFlags(), "log_level", "log_format")
	root.AddCommand(
		a.convertCommand(),
		a.validateCommand(),
		a.inspectCommand(),
		a.diffCommand(),
		a.graphCommand(),
		a.evalCommand(),
		a.runCommand(),
		a.scheduleCommand(),
		a.workerCommand(),
		a.pluginCommand(),
		a.initCommand(),
		a.stagesCommand(),
		a.schemaCommand(),
		a.versionCommand(),
	)
	return root
}

// The exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitPartial     = 3
	exitInterrupted = 130
)

// exit ends a command with a code. Its error, if it has one, has not been shown yet.
type exit struct {
	code int
	err  error
}

func (e exit) Error() string { return fmt.Sprintf("exit code %d: %v", e.code, e.err) }

// usage marks an error as the user's mistake in a flag or a file. It is nil for nil.
func usage(err error) error {
	if err == nil {
		return nil
	}
	return exit{exitUsage, err}
}

// execute runs a command line, and returns its exit code.
func (a *app) execute(ctx context.Context, args []string) int {
	a.console = console.New(os.Stderr, "info", "text")
	root := a.root()
	root.SetArgs(args)
	// Whatever fails before a command starts is a mistake in the command line.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	cmd, err := root.ExecuteContextC(ctx)
	e, isExit := errors.AsType[exit](err)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		e = exit{exitInterrupted, diag.Errorf("interrupted", "interrupted")}
	case !started:
		e = exit{exitUsage, diag.Errorf("usage", "%s", strings.TrimSpace(err.Error())).WithHint("see `" + cmd.CommandPath() + " --help`")}
	case !isExit:
		e = exit{exitFailed, err}
	}
	a.console.Diagnostics("", diag.From(e.err, "failed"))
	return e.code
}

// configure reads the settings and sets up the log. The file may be nil.
func (a *app) configure(cmd *cobra.Command, file *config.File) error {
	settings, err := config.LoadSettings(file, cmd.Flags())
	if err == nil {
		a.settings, a.console = settings, console.New(cmd.ErrOrStderr(), settings.LogLevel, settings.LogFormat)
	}
	return usage(err)
}

// engine returns an engine, which the caller closes. The file may be nil.
func (a *app) engine(file *config.File) *job.Engine {
	plugins := host.Config{Builtins: a.builtins, Log: a.console.Log}
	if file != nil {
		plugins.Listed = file.Plugins
	}
	return job.NewEngine(plugins)
}

// withEngine makes the body of a command that needs no pipeline file.
func (a *app) withEngine(run func(cmd *cobra.Command, engine *job.Engine, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := a.configure(cmd, nil); err != nil {
			return err
		}
		engine := a.engine(nil)
		defer engine.Close()
		return run(cmd, engine, args)
	}
}

// arguments accepts exactly the arguments that the command's usage line names.
func arguments(cmd *cobra.Command, args []string) error {
	var names []string
	for _, word := range strings.Fields(cmd.Use)[1:] {
		if strings.HasPrefix(word, "-") || strings.HasPrefix(word, "[") {
			break
		}
		names = append(names, word)
	}
	if len(args) < len(names) {
		return fmt.Errorf("%s needs %s", cmd.Name(), strings.Join(names[len(args):], " and "))
	}
	if len(args) > len(names) && !strings.Contains(cmd.Use, "...") {
		return fmt.Errorf("%s has no use for the argument %q", cmd.Name(), args[len(names)])
	}
	return nil
}

package main

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/internal/acceptance"
	"github.com/pipeline/pipeline/internal/files"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// testGrace is longer than a run's, so that a busy machine does not fail a sound plugin.
const testGrace = 5 * time.Second

func (a *app) pluginTestCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "test PATH [SAMPLE]...",
		Short: "Put a plugin through the conformance suite",
		Long: "Put a plugin through the conformance suite. PATH is its executable, or the name of a built-in format.\n" +
			"The samples are files that it decodes or, if it only writes, models in any other format.",
		Example: `  pipeline plugin test ./pipeline-plugin-mine testdata/*.mine
  pipeline plugin test caffe examples/models/tinynet.prototxt`,
		Args: arguments,
		RunE: a.withEngine(func(cmd *cobra.Command, engine *job.Engine, args []string) error {
			config := host.Config{Log: a.console.Log, Grace: testGrace}
			if builtin := a.builtin(args[0]); builtin != nil {
				config.Builtins = []host.Builtin{*builtin}
			} else {
				config.Listed = []host.Listed{{Path: args[0]}}
			}
			alone := host.New(config)
			defer alone.Close()
			plugin, err := alone.Only(cmd.Context())
			if err != nil {
				return err
			}
			return a.testPlugin(cmd, engine, plugin, args[1:])
		}),
	}
}

func (a *app) testPlugin(cmd *cobra.Command, engine *job.Engine, plugin *host.Plugin, samples []string) error {
	ctx, d := cmd.Context(), plugin.Description
	if d.Has(pluginpb.Decode) && len(samples) == 0 {
		return usage(diag.Errorf("usage", "the %s plugin decodes, so the test needs a SAMPLE", d.GetName()))
	}
	for _, sample := range samples {
		if _, err := files.Stamp(sample); err != nil {
			return usage(err)
		}
	}
	folder, err := engine.NewWorkspace()
	if err != nil {
		return err
	}
	score := &score{out: cmd.OutOrStdout()}
	suite := &acceptance.Suite{Description: d, Plugin: plugin, Folder: folder, Report: score.add}
	suite.General(ctx)
	for _, sample := range samples {
		path, err := filepath.Abs(sample)
		if err != nil {
			return err
		}
		if d.Has(pluginpb.Decode) {
			suite.File(ctx, sample, path)
		} else if err := a.testForeign(cmd, engine, suite, sample); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	score.add(acceptance.Outcome{Subject: d.GetName(), Check: "shutdown", Err: plugin.Quit(ctx)})
	fmt.Fprintf(score.out, "%d passed, %d skipped, %d failed\n", score.passed, score.skipped, score.failed)
	if score.failed > 0 {
		return exit{code: exitFailed}
	}
	return nil
}

// testForeign gives the suite a sample that another plugin decodes.
func (a *app) testForeign(cmd *cobra.Command, engine *job.Engine, suite *acceptance.Suite, sample string) error {
	return a.withModel(cmd, engine, reading{flags: &inputFlags{}, path: sample}, func(j *job.Job) (err error) {
		m, writes := j.Model(), suite.Description.GetWrites()
		if !slices.Contains(writes, sdk.AnyDialect) && !slices.Contains(writes, m.Dialect()) {
			if m, err = j.Standard(m); err != nil {
				return err
			}
		}
		graph, err := m.Parse()
		if err != nil {
			return err
		}
		wire, err := ir.Marshal(graph)
		if err == nil {
			suite.Model(j.Context(), sample, wire)
		}
		return err
	})
}

// score shows and counts the outcomes of checks.
type score struct {
	out                     io.Writer
	passed, skipped, failed int
}

func (s *score) add(o acceptance.Outcome) {
	verdict, detail, count := "ok", "", &s.passed
	if o.Err != nil {
		verdict, detail, count = "FAIL", o.Err.Error(), &s.failed
	} else if o.Skipped != "" {
		verdict, detail, count = "skip", o.Skipped, &s.skipped
	}
	*count++
	fmt.Fprintf(s.out, "%-4s  %s: %s\n", verdict, console.Printable(o.Subject), o.Check)
	for line := range strings.Lines(detail) {
		fmt.Fprintf(s.out, "        %s\n", console.Printable(strings.TrimSpace(line)))
	}
}

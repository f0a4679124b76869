package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/builtin"
	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/core/stage"
	"github.com/pipeline/pipeline/internal/doctest"
)

func optionTable(options []config.Option) string {
	if len(options) == 0 {
		return ""
	}
	table := "| Option | Takes | Default | Meaning |\n|---|---|---|---|\n"
	escape := strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`).Replace
	for _, o := range options {
		name := "`" + o.Name + "`"
		if o.Format != "" {
			name += " (" + o.Format + ")"
		}
		table += fmt.Sprintf("| %s | %s | %s | %s |\n", name, o.Type, escape(o.Default), escape(o.Doc))
	}
	return table + "\n"
}

func TestTheManualsOptionsAreCurrent(t *testing.T) {
	engine := job.NewEngine(host.Config{Builtins: builtin.Register(formats...)})
	defer engine.Close()
	var stages strings.Builder
	for _, d := range stage.All {
		fmt.Fprintf(&stages, "### `%s`\n\n%s\n\n%s", d.Name, d.Doc, optionTable(config.StageOptions(engine, d, engine.Builtins())))
	}
	doctest.Section(t, "../../docs/stages.md", "stages", stages.String())
	doctest.Section(t, "../../docs/configuration.md", "keys", optionTable(config.FileKeys()))
}

// checkout copies the parts of the project that its examples use, and returns a function that
// runs a shell command there.
func checkout(t *testing.T) func(command string) {
	root := t.TempDir()
	for _, folder := range []string{"configs", "examples/models"} {
		if err := os.CopyFS(filepath.Join(root, folder), os.DirFS(filepath.Join("../..", folder))); err != nil {
			t.Fatal(err)
		}
	}
	return func(command string) {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", command)
		cmd.Dir, cmd.Env = root, append(os.Environ(), "HOME="+root, "XDG_CACHE_HOME=")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", command, err, output)
		}
	}
}

func TestEveryReadyPipelineRuns(t *testing.T) {
	files, err := filepath.Glob("../../configs/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatal("no pipelines: ", err)
	}
	run := checkout(t)
	for _, file := range files {
		run("pipeline run configs/" + filepath.Base(file))
	}
}

func TestTheReadmesCommandsRun(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	commands := regexp.MustCompile(`(?m)^(?:go run \./cmd/)?(pipeline (?:.*\\\n)*.*)$`).FindAllStringSubmatch(string(readme), -1)
	if len(commands) < 3 {
		t.Fatalf("found only %q", commands)
	}
	run := checkout(t)
	for _, command := range commands {
		run(command[1])
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for commands := (&app{}).root().Commands(); len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		if commands[0].Example == "" {
			t.Errorf("%s has none", commands[0].CommandPath())
		}
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(string(text), -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page)))
			if _, err := os.Stat(target); err != nil || link[2] != "" && !hasHeading(target, link[2]) {
				t.Errorf("%s: the link to %s leads nowhere", filepath.Base(page), strings.Trim(link[0], "]()"))
			}
		}
	}
}

// hasHeading reports whether a page has a heading to which GitHub gives that anchor.
func hasHeading(page, anchor string) bool {
	text, _ := os.ReadFile(page)
	plain := regexp.MustCompile(`[^\w #\n-]`).ReplaceAllString(strings.ToLower(string(text)), "")
	return strings.Contains(strings.ReplaceAll(plain, " ", "-"), "#-"+anchor+"\n")
}

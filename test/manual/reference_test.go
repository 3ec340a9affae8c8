package manual_test

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/workbench/workbench/internal/cli"
	"github.com/workbench/workbench/internal/compare"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/watch"
	"github.com/workbench/workbench/test/testenv"
)

var shouldUpdate = flag.Bool("update", false, "rewrite the generated pages under docs/")

const updateCommand = "go test ./test/manual -run Reference -update"

func TestReferencePagesAreCurrent(t *testing.T) {
	for _, reference := range []struct {
		name, title string
		write       func(*testing.T, io.Writer)
	}{
		{"commands.md", "Commands and flags", writeCommandsPage},
		{"config.md", "The config file", writeConfigPage},
		{"findings.md", "Finding kinds", writeFindingsPage},
		{"json.md", "JSON output", writeJSONPage},
	} {
		t.Run(reference.name, func(t *testing.T) {
			var expected strings.Builder
			fmt.Fprintf(&expected, "# %s\n\n<!-- Written by: %s -->\n\n", reference.title, updateCommand)
			reference.write(t, &expected)
			path := filepath.Join(testenv.FindModuleRoot(t), "docs", reference.name)
			if *shouldUpdate && !t.Failed() {
				if err := os.WriteFile(path, []byte(expected.String()), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if actual, err := os.ReadFile(path); err != nil || string(actual) != expected.String() {
				t.Errorf("docs/%s is missing or out of date: run %s", reference.name, updateCommand)
			}
		})
	}
}

// minSharedCount is the number of commands from which a flag is described once, under "Shared flags".
const minSharedCount = 3

func writeCommandsPage(_ *testing.T, w io.Writer) {
	root := cli.NewRootCommand(io.Discard)
	commands, countsByRow := listSubcommands(root), map[string]int{}
	for _, cmd := range commands {
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { countsByRow[formatFlagRow(f)]++ })
	}
	fmt.Fprint(w, "`workbench TARGET...` is short for `workbench attach TARGET...`. "+
		"`--help` on any command adds examples, and `workbench --version` prints the version. "+
		"Flags can also come from [the environment or the config file](config.md#flags).\n\n"+
		"Exit codes: 0 no warning or failure, 1 warning or failure, 2 usage error or insufficient evidence.\n")
	const header = "\n| Flag | Meaning |\n|---|---|\n"
	sharedRows := map[string]string{}
	root.PersistentFlags().VisitAll(func(f *pflag.Flag) { sharedRows[formatFlagRow(f)] = f.Name })
	for _, cmd := range commands {
		fmt.Fprintf(w, "\n## %s\n\n%s.\n\n```text\n%s\n```\n", strings.TrimPrefix(cmd.CommandPath(), "workbench "),
			cmd.Short, strings.TrimSuffix(cmd.UseLine(), " [flags]"))
		var rows string
		var sharedNames []string
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if row := formatFlagRow(f); countsByRow[row] >= minSharedCount {
				sharedRows[row], sharedNames = f.Name, append(sharedNames, "--"+f.Name)
			} else {
				rows += row
			}
		})
		if rows != "" {
			fmt.Fprint(w, header, rows)
		}
		if parent := cmd.Parent(); parent != root && parent.HasAvailablePersistentFlags() {
			fmt.Fprintf(w, "\nIt also takes the flags in the table of [%s](#%[1]s).\n", parent.Name())
		}
		if len(sharedNames) > 0 {
			fmt.Fprintf(w, "\n[Shared flags](#shared-flags): %s.\n", formatCodeList(sharedNames))
		}
	}
	fmt.Fprint(w, "\n## Shared flags\n\nEvery command takes `--config`.\n", header,
		strings.Join(slices.Sorted(maps.Keys(sharedRows)), ""))
}

// listSubcommands returns the commands below parent, without tune, which only groups others, and without the
// subcommands of completion, which cobra provides.
func listSubcommands(parent *cobra.Command) (commands []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.Name() == "completion" {
			cmd.Use += " bash|zsh|fish|powershell"
			cmd.RemoveCommand(cmd.Commands()...)
			commands = append(commands, cmd)
		} else if cmd.IsAvailableCommand() && (!cmd.HasSubCommands() || cmd.HasAvailableLocalFlags()) {
			commands = append(commands, cmd)
		}
		commands = append(commands, listSubcommands(cmd)...)
	}
	return commands
}

func formatFlagRow(f *pflag.Flag) string {
	if f.Hidden {
		return ""
	}
	valueName, usage := pflag.UnquoteUsage(f)
	term := "`" + strings.TrimSpace("--"+f.Name+" "+strings.ToUpper(valueName)) + "`"
	if f.Shorthand != "" {
		term += ", `-" + f.Shorthand + "`"
	}
	if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
		usage += " (default " + f.DefValue + ")"
	}
	return fmt.Sprintf("| %s | %s |\n", term, formatCell(usage))
}

func writeConfigPage(t *testing.T, w io.Writer) {
	template, err := os.ReadFile(filepath.Join("testdata", "config.md.tmpl"))
	if err != nil {
		t.Fatal(err)
	}
	var rows strings.Builder
	var objectiveNames, routeObjectiveNames []string
	for _, threshold := range diagnosis.ListThresholds() {
		if name, isObjective := strings.CutPrefix(threshold.Name, "objective-"); isObjective {
			objectiveNames = append(objectiveNames, name)
			continue
		}
		fmt.Fprintf(&rows, "| `%s` | %s | %s |\n", threshold.Name,
			strings.ReplaceAll(threshold.Unit.Format(threshold.Default), ",", ""), threshold.Help)
	}
	for _, objective := range diagnosis.ListRouteObjectives() {
		routeObjectiveNames = append(routeObjectiveNames, objective.Name)
	}
	fmt.Fprint(w, strings.NewReplacer("$THRESHOLDS\n", rows.String(), "$OBJECTIVES", formatCodeList(objectiveNames),
		"$ROUTE_OBJECTIVES", formatCodeList(routeObjectiveNames)).Replace(string(template)))
}

func writeFindingsPage(_ *testing.T, w io.Writer) {
	fmt.Fprint(w, "[Diagnosis](diagnosis.md) explains how to read a finding, and [the config file](config.md) sets "+
		"the thresholds. Each kind counts against [checklist items](checklist.md), which say what to do.\n\n"+
		"| Kind | Raised by | Checklist items |\n|---|---|---|\n")
	for _, rule := range diagnosis.ListRules() {
		fmt.Fprintf(w, "| `%s` | %s | %s |\n", rule.Kind, formatCell(rule.Doc), formatCodeList(rule.Items))
	}
	fmt.Fprintf(w, "\nTwo kinds come from commands: `%s` from [`check --base`](compare.md), "+
		"and `%s` from [`watch`](watch.md#alerts).\n", compare.Regression, watch.TargetDown)
}

func formatCodeList[T ~string](values []T) string {
	var items []string
	for _, value := range values {
		items = append(items, "`"+string(value)+"`")
	}
	return strings.Join(items, ", ")
}

// formatCell capitalizes a sentence, drops its final period and escapes it for a Markdown table.
func formatCell(text string) string {
	return strings.ToUpper(text[:1]) + strings.ReplaceAll(strings.TrimSuffix(text[1:], "."), "|", `\|`)
}

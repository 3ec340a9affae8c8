package cli

import (
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestCompletion(t *testing.T) {
	// The number is cobra's directive: 0 completes files, 4 no files, 6 no files and no space, and 16 directories.
	for line, expected := range map[string]string{
		"ch":                    "check :4",
		"demo pool-e":           "pool-exhausted :4",
		"check --format ":       "text json md html junit :4",
		"top --format ":         "folded json pprof svg text :4",
		"tune list --format ":   "text json :4",
		"attach --trace ":       "auto on off :4",
		"check --for ":          ":4",
		"check --token-file ":   ":0",
		"attach --source ":      ":16",
		"record ":               ":4",
		"open ":                 ":0",
		"tune patch ":           ":0",
		"tune set :6060 ":       "gogc= gomemlimit= gomaxprocs= :6",
		"tune undo :6060 ":      "gogc gomemlimit gomaxprocs :4",
		"tune undo :6060 gogc ": ":4",
	} {
		actual := runCommand(t, append([]string{cobra.ShellCompNoDescRequestCmd}, strings.Split(line, " ")...)...)
		if completions := strings.Join(strings.Fields(actual.stdout), " "); completions != expected {
			t.Errorf("%q offers %q, expected %q", line, completions, expected)
		}
	}
	for shell := range completionExamples {
		if actual := runCommand(t, "completion", shell); actual.code != exitOK ||
			!strings.Contains(actual.stdout, cobra.ShellCompRequestCmd) {
			t.Errorf("the script for %s: %+v", shell, actual)
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for commands := []*cobra.Command{NewRootCommand(io.Discard)}; len(commands) > 0; commands = append(commands[1:],
		commands[0].Commands()...) {
		if cmd := commands[0]; !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("the help of %q has no example of it", cmd.CommandPath())
		}
	}
}

func TestVersionIncludesReleaseAndPlatform(t *testing.T) {
	releaseVersion = "v1.2.3"
	defer func() { releaseVersion = "" }()
	if actual, expected := runCommand(t, "--version").stdout,
		"workbench version v1.2.3 "+runtime.Version(); !strings.HasPrefix(actual, expected) {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

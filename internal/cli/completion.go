package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/workbench/workbench/internal/top"
	"github.com/workbench/workbench/probes/agent"
)

// flagValueChoices lists the values of enumerated flags, keyed by command and flag name.
var flagValueChoices = map[string][]string{
	"check format": {"text", "json", "md", "html", "junit"},
	"top format":   slices.Sorted(maps.Keys(top.Formats)),
	"top sample": {"cpu", "samples", "inuse_space", "inuse_objects", "alloc_space", "alloc_objects", "delay",
		"contentions"},
	"ps format":   {"text", "json"},
	"tune format": {"text", "json"},
}

var completionExamples = map[string]string{
	"bash":       "source <(workbench completion bash)",
	"zsh":        "source <(workbench completion zsh)",
	"fish":       "workbench completion fish | source",
	"powershell": "workbench completion powershell | Out-String | Invoke-Expression",
}

// addCompletion adds the completion command, and registers completions for every argument and flag. Completion
// never sends a request.
func addCompletion(root *cobra.Command) {
	completeFlags(root, "")
	for _, cmd := range root.Commands() {
		completeFlags(cmd, cmd.Name())
		completeArguments(cmd)
		for _, subcommand := range cmd.Commands() {
			completeFlags(subcommand, cmd.Name())
			completeArguments(subcommand)
		}
	}
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // It has just been added.
	var examples []string
	for _, shell := range completion.Commands() {
		shell.Example = "  " + completionExamples[shell.Name()]
		examples = append(examples, shell.Example)
	}
	completion.Short, completion.Example = "Print a script that completes commands and flags in your shell",
		strings.Join(examples, "\n")
}

// completeFlags registers each flag's completion, based on the value name in its usage string.
func completeFlags(cmd *cobra.Command, commandName string) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		completeInput := cobra.FixedCompletions(flagValueChoices[commandName+" "+flag.Name],
			cobra.ShellCompDirectiveNoFileComp)
		switch value, _ := pflag.UnquoteUsage(flag); value {
		case "", "file":
			return
		case "directory":
			completeInput = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		}
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, completeInput) // It fails if the flag already has one.
	})
}

// completeArguments registers argument completion, based on the command's usage line.
func completeArguments(cmd *cobra.Command) {
	if cmd.ValidArgs != nil || cmd.HasSubCommands() {
		return
	}
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]cobra.Completion,
		cobra.ShellCompDirective) {
		knobs := []string{agent.GOGC, agent.GOMEMLIMIT, agent.GOMAXPROCS}
		switch {
		case len(args) > 0 && strings.Contains(cmd.Use, "KNOB="):
			for i := range knobs {
				knobs[i] += "="
			}
			return knobs, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
		case len(args) == 1 && strings.Contains(cmd.Use, "KNOB"):
			return knobs, cobra.ShellCompDirectiveNoFileComp
		case strings.Contains(cmd.Use, "FILE...") || strings.Contains(cmd.Use, "[FILE]"):
			return nil, cobra.ShellCompDirectiveDefault
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

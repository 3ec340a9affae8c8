// Command manpages writes a man page for each workbench command into the directory that its argument names.
// SOURCE_DATE_EPOCH sets the pages' date.
package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/workbench/workbench/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: manpages DIRECTORY")
		os.Exit(2)
	}
	if err := writePages(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "manpages:", err)
		os.Exit(1)
	}
}

func writePages(directory string) error {
	if err := os.MkdirAll(directory, 0o755); err != nil {
		return err
	}
	root := cli.NewRootCommand(io.Discard)
	convertToMarkdown(root)
	header := &doc.GenManHeader{Section: "1", Source: "workbench", Manual: "workbench manual"}
	return doc.GenManTree(root, header, directory)
}

// escapeMarkdown protects the characters of plain text that Markdown would interpret.
var escapeMarkdown = strings.NewReplacer(`\`, `\\`, "_", `\_`, "*", `\*`, "<", `\<`, "[", `\[`, "]", `\]`).Replace

// indentedBlockPattern matches consecutive indented lines.
var indentedBlockPattern = regexp.MustCompile(`(?m)(^[ \t]+\S.*(\n|\z))+`)

// convertToMarkdown rewrites the help of cmd and its subcommands, which is plain text, as the Markdown that cobra/doc
// expects. It also lists the flags, since cobra/doc omits their value names and does not indent their descriptions.
func convertToMarkdown(cmd *cobra.Command) {
	cmd.Long = formatDescription(cmp.Or(cmd.Long, cmd.Short)) + "\n\n# OPTIONS\n"
	cmd.DisableAutoGenTag = true
	cmd.InitDefaultHelpFlag()
	for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		flags.VisitAll(func(flag *pflag.Flag) {
			cmd.Long += formatFlag(flag)
			flag.Hidden = true
		})
	}
	cmd.Use += " [flags]"
	for _, subcommand := range cmd.Commands() {
		convertToMarkdown(subcommand)
	}
}

func formatDescription(text string) string {
	var description strings.Builder
	offset := 0
	for _, block := range indentedBlockPattern.FindAllStringIndex(text, -1) {
		fmt.Fprintf(&description, "%s\n```\n%s\n```\n\n", escapeMarkdown(text[offset:block[0]]),
			strings.TrimRight(text[block[0]:block[1]], "\n"))
		offset = block[1]
	}
	return description.String() + escapeMarkdown(text[offset:])
}

// formatFlag returns an item of a definition list.
func formatFlag(flag *pflag.Flag) string {
	term := "**--" + flag.Name + "**"
	if flag.Shorthand != "" {
		term = "**-" + flag.Shorthand + "**, " + term
	}
	valueName, usage := pflag.UnquoteUsage(flag)
	if valueName != "" {
		term += " *" + valueName + "*"
	}
	if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
		usage += " (default " + flag.DefValue + ")"
	}
	return "\n" + term + "\n: " + escapeMarkdown(usage) + "\n"
}

package cli

import (
	"regexp"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/files"
)

// addFileFlags declares the flags that newFileOptions reads.
func addFileFlags(cmd *cobra.Command) {
	addBinaryFlag(cmd)
	cmd.Flags().Var(&regexpValue{}, "entries",
		"read only the files of a directory or archive whose path matches `regexp`")
}

// regexpValue is a flag that holds a regular expression, or nil.
type regexpValue struct{ pattern *regexp.Regexp }

func (v *regexpValue) Set(text string) (err error) {
	v.pattern, err = regexp.Compile(text)
	return err
}

func (v *regexpValue) String() string {
	if v.pattern == nil {
		return ""
	}
	return v.pattern.String()
}

func (*regexpValue) Type() string { return "regexp" }

// newFileOptions returns options that read "-" from the command's stdin. Each warning is printed to its stderr and
// appended to warnings.
func newFileOptions(cmd *cobra.Command, access *accessFlags, warnings *[]string) files.Options {
	binary, _ := cmd.Flags().GetString("binary") // it is empty in a command without the flag
	var entryPattern *regexp.Regexp
	entriesFlag := cmd.Flags().Lookup("entries")
	if entriesFlag != nil {
		entryPattern = entriesFlag.Value.(*regexpValue).pattern
	}
	return files.Options{
		Binary:       binary,
		EntryPattern: entryPattern,
		Stdin:        cmd.InOrStdin(),
		Fetch:        access.fetchURL,
		Warn: func(message string) {
			*warnings = append(*warnings, message)
			printWarning(cmd, message)
		},
	}
}

func printWarning(cmd *cobra.Command, message string) {
	printLine(cmd.ErrOrStderr(), "workbench: warning: %s", message)
}

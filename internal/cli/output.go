package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/outfile"
	"github.com/workbench/workbench/internal/recording"
	"github.com/workbench/workbench/internal/report"
)

// checkOutput returns an error if path cannot be written, or is a file that the command reads.
func checkOutput(cmd *cobra.Command, path string, args []string) error {
	if _, err := os.Stat(filepath.Dir(path) + string(filepath.Separator) + "."); err != nil {
		return fmt.Errorf("-o: cannot write into %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	output, _ := os.Stat(path) // nil for a new file
	switch {
	case output == nil:
	case output.IsDir():
		return fmt.Errorf("-o: %s is a directory", path)
	case output.Mode().IsRegular() && isInputFile(cmd, output, args):
		return fmt.Errorf("-o: %s is also an input and would be overwritten", path)
	}
	return nil
}

// isInputFile reports whether file is an argument, the value of a file flag, the config file or standard input.
func isInputFile(cmd *cobra.Command, file fs.FileInfo, args []string) bool {
	paths := append(slices.Clone(args), getConfig(cmd).Path)
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if valueName, _ := pflag.UnquoteUsage(flag); valueName != "file" || flag.Name == "output" {
			return
		}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			paths = append(paths, list.GetSlice()...)
		} else {
			paths = append(paths, flag.Value.String())
		}
	})
	return slices.ContainsFunc(paths, func(path string) bool {
		input, _ := os.Stat(path)
		if stdin, ok := cmd.InOrStdin().(*os.File); ok && path == "-" {
			input, _ = stdin.Stat()
		}
		return os.SameFile(input, file)
	})
}

// saveReport writes the report to path. If a recording has appeared there since the command started, the report goes
// to a numbered file beside it.
func saveReport(cmd *cobra.Command, path string, result *incident.Incident, options report.Options) error {
	var content bytes.Buffer
	err := report.Write(&content, result, options)
	if err != nil {
		return err
	}
	conflict := recording.CheckReplaceable(path)
	if conflict != nil {
		printWarning(cmd, conflict.Error())
		path, err = outfile.WriteUnique(path, content.Bytes())
	} else {
		err = os.WriteFile(path, content.Bytes(), outfile.Mode)
	}
	if err == nil {
		printLine(cmd.ErrOrStderr(), "Wrote %s. Verdict: %s.", path, result.Verdict)
	}
	return err
}

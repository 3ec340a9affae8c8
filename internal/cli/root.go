// Package cli implements the commands. They parse flags and wire the other packages together.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/sanitize"
)

var commandConstructors = []func() *cobra.Command{
	// Live targets.
	newAttachCommand,
	newCheckCommand,
	newWatchCommand,
	newDemoCommand,
	newHeapCommand,
	newKubectlCommand,
	newPSCommand,

	// Files.
	newTopCommand,

	// Recordings.
	newRecordCommand,
	newOpenCommand,

	// Changes.
	newTuneCommand,
}

// The exit codes.
const (
	exitOK       = 0
	exitFindings = 1 // a warning or a failure
	exitError    = 2 // a usage error, or insufficient evidence
)

// errFindings is returned by a command whose printed result has a warning or a failure.
var errFindings = errors.New("a warning or failure was found")

// Main runs the command that the process's arguments name, and returns its exit code.
func Main() int {
	ctx, stop := newSignalContext()
	defer stop()
	return run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := NewRootCommand(stdout)
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra reads the process's arguments.
	root.SetIn(stdin)
	root.SetErr(stderr)
	var cleanups []func()
	defer func() {
		for _, cleanup := range cleanups {
			cleanup()
		}
	}()
	err := root.ExecuteContext(context.WithValue(ctx, cleanupsKey{}, &cleanups))
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errFindings):
		return exitFindings
	default:
		fmt.Fprintln(stderr, "workbench:", sanitize.Text(err.Error()))
		return exitError
	}
}

type cleanupsKey struct{}

// registerCleanup schedules cleanup to run after the command returns, which may be long after a signal.
func registerCleanup(cmd *cobra.Command, cleanup func()) {
	cleanups := cmd.Context().Value(cleanupsKey{}).(*[]func())
	*cleanups = append(*cleanups, cleanup)
}

// NewRootCommand returns the command tree, which prints to stdout.
func NewRootCommand(stdout io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:   "workbench TARGET...",
		Short: "Find out what is wrong with a running Go service",
		Long: `workbench attaches to a Go service through its pprof endpoints, shows what the runtime is
doing, identifies the root cause, and tries a fix safely.

A flag can also come from the environment (--token-file is WORKBENCH_TOKEN_FILE) or the config file.
Exit codes: 0 no warning or failure, 1 warning or failure, 2 usage error or insufficient evidence.`,
		Example: `  workbench demo                  watch a built-in faulty service
  workbench :6060                 watch your own
  workbench check :6060 -o r.md   observe for 15 s and write a report`,
		Args:                       cobra.ArbitraryArgs,
		SuggestionsMinimumDistance: 2,
		Version:                    formatVersion(),
		SilenceUsage:               true,
		SilenceErrors:              true,
		PersistentPreRunE:          applyDefaults,
	}
	root.SetOut(stdout)
	root.PersistentFlags().String("config", "", "`file` of thresholds, waivers and flag defaults")
	configureAttach(root)
	root.SetFlagErrorFunc(newUsageError)
	for _, command := range commandConstructors {
		root.AddCommand(command())
	}
	addCompletion(root)
	return root
}

// newUsageError wraps err with a reference to the command's help.
func newUsageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nSee '%s --help'", err, cmd.CommandPath())
}

// requireArguments returns a validator that rejects an empty argument list. description names what is expected.
func requireArguments(description string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return newUsageError(cmd, errors.New("missing argument: specify "+description))
		}
		return nil
	}
}

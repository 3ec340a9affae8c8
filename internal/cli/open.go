package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/app"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/files"
	"github.com/workbench/workbench/internal/recording"
	"github.com/workbench/workbench/internal/sanitize"
)

type openFlags struct {
	*accessFlags
	app  *app.Options
	base string
}

func newOpenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "open FILE...",
		Short: "Browse a recording, profile, dump or trace in the terminal",
		Long: `Open the terminal app on a recording, or on profiles, goroutine dumps and execution traces.
FILE is a path, a URL or - for standard input. Several recordings are shown as one incident,
and so is a directory, zip or tar archive of such files, with a target for each process in it.

In a recording, [ and ] move through time. Notes and answers are added to it on quitting.`,
		Example: `  workbench open incident.tar.gz
  workbench open after.tar.gz --base before.tar.gz
  workbench open cpu.pprof heap.pprof goroutines.txt
  workbench open debug.zip
  kubectl logs checkout --previous | workbench open -`,
		Args: requireArguments("a recording, profile, dump or trace"),
	}
	f := openFlags{accessFlags: addAccessFlags(cmd), app: addAppFlags(cmd)}
	cmd.Flags().StringVar(&f.base, "base", "", "`file` to compare with")
	addFileFlags(cmd)
	cmd.RunE = f.run
	return cmd
}

func (f *openFlags) run(cmd *cobra.Command, names []string) error {
	if err := files.CheckNames(append(slices.Clip(names), f.base)); err != nil {
		return newUsageError(cmd, err)
	}
	if err := requireTerminal(cmd,
		"Use 'workbench check FILE' for a report, or 'workbench top FILE' for the top functions."); err != nil {
		return err
	}
	var annotations []event.Event
	m, replay, err := loadInputs(cmd, names, f.accessFlags, nil, func(e event.Event) {
		annotations = append(annotations, e)
	})
	if err != nil {
		return err
	}
	options := *f.app
	options.Monitor, options.Stderr = m, cmd.ErrOrStderr()
	if replay != nil {
		options.Recorded = replay.ReadRange
	}
	if f.base != "" {
		base, err := loadFiles(cmd, []string{f.base}, f.accessFlags, nil)
		if err != nil {
			return fmt.Errorf("--base: %w", err)
		}
		options.Base = base.Now()
		m.SetBaseline(options.Base)
	}
	err = app.Run(cmd.Context(), options)
	if len(annotations) == 0 {
		return err
	}
	return errors.Join(err, saveAnnotations(cmd, replay, annotations))
}

func saveAnnotations(cmd *cobra.Command, replay *recording.Replay, annotations []event.Event) error {
	path, isSeparateFile, err := replay.Annotate(annotations, ".")
	switch {
	case err != nil:
		return fmt.Errorf("save notes and answers: %w", err)
	case isSeparateFile:
		fmt.Fprintf(cmd.ErrOrStderr(),
			"Cannot append to the recording, so your notes and answers are in %s\nPass both files to open or check\n",
			sanitize.Line(path))
	default:
		fmt.Fprintln(cmd.ErrOrStderr(), "Added your notes and answers to", sanitize.Line(path))
	}
	return nil
}

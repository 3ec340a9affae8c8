package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/monitor"
	"github.com/workbench/workbench/internal/recording"
	"github.com/workbench/workbench/internal/report"
	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/internal/tuning/rollout"
)

type recordFlags struct {
	*targetFlags
	duration time.Duration
	output   string
}

func newRecordCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "record TARGET... -o FILE",
		Short: "Record live services without a terminal",
		Long: `Record live services until --for elapses or a signal arrives. Every safe profile is captured first,
so --for 10s saves the evidence before a restart.

The file can be read at any time with open, check and top, and tar extracts it to standard profiles.
A recording that is already at FILE is renamed to include its date.`,
		Example: `  workbench record :6060 -o incident.tar.gz --for 10s
  workbench check incident.tar.gz -o report.html`,
	}
	f := recordFlags{targetFlags: addTargetFlags(cmd)}
	cmd.Flags().DurationVar(&f.duration, "for", 0, "how long to record (default: until a signal)")
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "the `file` to write, such as incident.tar.gz")
	cmd.RunE = f.run
	return cmd
}

func (f *recordFlags) run(cmd *cobra.Command, targets []string) error {
	if err := f.validateFlags(cmd, targets); err != nil {
		return err
	}
	// The file is opened only after the targets and flags are validated. Until then, sink buffers the events.
	var sink bufferedSink
	m, err := f.createMonitor(cmd, targets, monitor.Options{Thorough: true, Sink: sink.addEvent})
	if err != nil {
		return err
	}
	recorder, err := f.createRecorder(cmd)
	if err != nil {
		return fmt.Errorf("-o: %w", err)
	}
	sink.attachRecorder(recorder)
	stopReporting := reportWriteErrors(cmd, recorder)
	err = observeTargets(cmd, m, f.duration, 0, newFindingPrinter(cmd))
	stopReporting()
	err = cmp.Or(err, checkAnyResponded(m.Now()))
	closeErr := recorder.Close()
	if closeErr != nil || recorder.Status().DroppedCount > 0 {
		return errors.Join(err, errors.New(recorder.Status().String()))
	}
	if err != nil {
		return err
	}
	fmt.Fprint(cmd.ErrOrStderr(), report.FormatSummary(m.Now(), report.Options{}),
		sanitize.Text(recorder.Status().String()),
		"\n")
	return nil
}

// newFindingPrinter returns a function that prints each warning and failure when it is raised and when it clears.
func newFindingPrinter(cmd *cobra.Command) func(*incident.Incident) {
	var printedUntil time.Time
	return func(current *incident.Incident) {
		since := printedUntil
		for _, entry := range current.Timeline {
			f := entry.Finding
			if f == nil || f.Severity == diagnosis.Info || !entry.At.After(since) {
				continue
			}
			text := entry.Text
			if entry.Kind == incident.Raised {
				text = strings.TrimSpace(fmt.Sprintf("%s %s: %s  %s", f.Severity, f.Kind, text, f.Culprit.ShortName()))
			}
			progressBar{out: cmd.ErrOrStderr()}.eraseLine()
			printLine(cmd.ErrOrStderr(), "%s UTC  %s  %s", entry.At.UTC().Format(time.TimeOnly), entry.Target, text)
			printedUntil = entry.At
		}
	}
}

// bufferedSink buffers events until a recorder is attached.
type bufferedSink struct {
	mu       sync.Mutex
	pending  []event.Event
	recorder *recording.Recorder
}

func (s *bufferedSink) addEvent(e event.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recorder == nil {
		s.pending = append(s.pending, e)
	} else {
		s.recorder.Add(e)
	}
}

func (s *bufferedSink) attachRecorder(recorder *recording.Recorder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.pending {
		recorder.Add(e)
	}
	s.pending, s.recorder = nil, recorder
}

func (f *recordFlags) createRecorder(cmd *cobra.Command) (*recording.Recorder, error) {
	backupPath, err := recording.RenameToBackup(f.output)
	if err != nil {
		return nil, err
	}
	if backupPath != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "Kept the earlier recording as", sanitize.Line(backupPath))
	}
	return recording.Create(f.output)
}

func (f *recordFlags) validateFlags(cmd *cobra.Command, targets []string) error {
	for _, target := range targets {
		if _, err := os.Stat(target); err == nil && isFile(target) {
			return newInvalidTargetError(cmd, target)
		}
	}
	switch {
	case len(targets)+len(f.files) == 0:
		return newUsageError(cmd, errors.New("missing argument: specify a target, such as :6060"))
	case f.output == "" || f.output == "-":
		return newUsageError(cmd,
			errors.New("missing flag: specify the output file with -o, such as -o incident.tar.gz"))
	case f.duration < 0:
		return newUsageError(cmd, fmt.Errorf("--for cannot be negative, got %v", f.duration))
	}
	return checkOutput(cmd, f.output, nil)
}

// reportWriteErrors prints a message when writes start and stop failing, until stop is called.
func reportWriteErrors(cmd *cobra.Command, recorder *recording.Recorder) (stop func()) {
	var reporter sync.WaitGroup
	done := make(chan struct{})
	reporter.Go(func() {
		for isFailing := false; ; {
			select {
			case <-done:
				return
			case <-time.After(time.Second / 2):
			}
			err := recorder.Status().Err
			if err != nil && !isFailing {
				fmt.Fprintf(cmd.ErrOrStderr(),
					"workbench: cannot write the recording: %s; monitoring continues and the write will be retried\n",
					sanitize.Line(err.Error()))
			} else if err == nil && isFailing {
				fmt.Fprintln(cmd.ErrOrStderr(), "workbench: recording resumed")
			}
			isFailing = err != nil
		}
	})
	return func() {
		close(done)
		reporter.Wait()
	}
}

// checkAnyResponded returns an error if the recording has no evidence: no target responded or has a finding. A stopped
// process accepts connections, so a short recording can end before any request to it has timed out.
func checkAnyResponded(recordedIncident *incident.Incident) error {
	var names []string
	for _, target := range recordedIncident.Targets {
		if !target.Status().LastSeen.IsZero() || len(target.Findings) > 0 {
			return nil
		}
		names = append(names, target.Target)
	}
	return fmt.Errorf("no response from %s before the recording ended\n"+
		"The process may be stopped, deadlocked or starved of CPU", rollout.FormatTargets(names))
}

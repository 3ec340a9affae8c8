package cli

import (
	"context"
	"errors"
	"io"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/files"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/monitor"
	"github.com/workbench/workbench/internal/recording"
)

// loadFiles returns a monitor without probes that has loaded the named recordings or other files.
func loadFiles(
	cmd *cobra.Command, names []string, access *accessFlags, settings []event.Event,
) (*monitor.Monitor, error) {
	m, _, err := loadInputs(cmd, names, access, settings, nil)
	return m, err
}

// loadInputs is like loadFiles, and for recordings also returns the replay. sink receives events added later.
func loadInputs(
	cmd *cobra.Command, names []string, access *accessFlags, settings []event.Event, sink func(event.Event),
) (*monitor.Monitor, *recording.Replay, error) {
	log := incident.NewLog()
	options := newFileOptions(cmd, access, &log.Notices)
	replay, events, err := readFiles(cmd.Context(), names, options, slices.Concat(getConfig(cmd).Events, settings))
	if err != nil {
		return nil, nil, err
	}
	if replay == nil {
		m := monitor.New(monitor.Options{Log: log})
		m.AddEvents(slices.Values(events))
		return m, nil, nil
	}
	for _, notice := range replay.Notices {
		printWarning(cmd, notice)
	}
	return monitor.New(monitor.Options{Log: replay.Log, Sink: sink}), replay, nil
}

// readFiles returns a replay for recordings. For other files it returns settings, followed by their events.
func readFiles(
	ctx context.Context, names []string, options files.Options, settings []event.Event,
) (replay *recording.Replay, events []event.Event, err error) {
	if !slices.ContainsFunc(names, func(name string) bool { return !recording.IsRecording(name) }) {
		// Replay allocates much short-lived garbage on a small heap. A higher GOGC saves 20% of its time.
		defer debug.SetGCPercent(debug.SetGCPercent(200))
		replay, err = recording.Load(ctx, names, settings...)
		return replay, nil, err
	}
	options.Recording = func(r io.Reader) (err error) {
		if len(names) > 1 {
			return errors.New("a recording can be combined only with other recording files; " +
				"to compare it with another file, use --base")
		}
		replay, err = recording.Read(ctx, r, settings...)
		return err
	}
	events, err = files.Read(ctx, names, options)
	return replay, slices.Concat(settings, events), err
}

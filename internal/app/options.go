package app

import (
	"io"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/monitor"
	"github.com/workbench/workbench/internal/operator"
	"github.com/workbench/workbench/internal/recording"
)

// Options says what the app shows and what it may do.
type Options struct {
	// Monitor holds the incident. If it has live targets, Run runs it.
	Monitor *monitor.Monitor
	// Recorder is the monitor's sink, or nil. The caller closes it.
	Recorder *recording.Recorder
	// Recorded rereads an opened recording, for profiles that were downsampled in memory. It may be nil.
	Recorded history.EventReader
	// Targets names the live targets, for the frames before they respond.
	Targets []string
	// Base is another incident to compare with, or nil.
	Base *incident.Incident
	// SourceDirs is where to look for the target's source files.
	SourceDirs []string
	// Access reports whether changes may be made, and as whom.
	Access operator.Access
	// Demo reports that the target is the built-in demo service.
	Demo bool
	// ASCII avoids every other character, whatever the locale says.
	ASCII bool
	// Stderr receives the messages printed on exit.
	Stderr io.Writer
}

package command

import (
	"context"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/source"
	"github.com/workbench/workbench/profiles"
)

// Seek asks for the incident as it was at a moment. The zero time is the newest.
type Seek struct {
	At time.Time
}

// Execute implements Command.
func (c Seek) Execute(ctx context.Context, b Backend) (*incident.Incident, error) {
	return b.Seek(ctx, c)
}

// RequestProbes replaces the evidence that the screen would like sooner.
type RequestProbes struct {
	Requests []event.ProbeRequest
}

// Execute implements Command.
func (c RequestProbes) Execute(ctx context.Context, b Backend) (Nothing, error) {
	return b.RequestProbes(ctx, c)
}

// GetTraceRisk asks what turning on traces could do to a target. The reply is empty if they are on or cannot be.
type GetTraceRisk struct {
	Target string
}

// Execute implements Command.
func (c GetTraceRisk) Execute(ctx context.Context, b Backend) (string, error) {
	return b.GetTraceRisk(ctx, c)
}

// EnableTraces turns on a target's execution traces.
type EnableTraces struct {
	Target string
}

// Execute implements Command.
func (c EnableTraces) Execute(ctx context.Context, b Backend) (Nothing, error) {
	return b.EnableTraces(ctx, c)
}

// Pause closes every request, so that the process can be suspended.
type Pause struct{}

// Execute implements Command.
func (c Pause) Execute(ctx context.Context, b Backend) (Nothing, error) { return b.Pause(ctx, c) }

// Resume ends a Pause.
type Resume struct{}

// Execute implements Command.
func (c Resume) Execute(ctx context.Context, b Backend) (Nothing, error) { return b.Resume(ctx, c) }

// SaveRecording keeps the recording permanently, and returns its path.
type SaveRecording struct{}

// Execute implements Command.
func (c SaveRecording) Execute(ctx context.Context, b Backend) (string, error) {
	return b.SaveRecording(ctx, c)
}

// Export writes a report to a new file, and returns its path.
type Export struct {
	Incident *incident.Incident
	// Format is as --format formats it.
	Format string
	Redact bool
}

// Execute implements Command.
func (c Export) Execute(ctx context.Context, b Backend) (string, error) { return b.Export(ctx, c) }

// Summarize asks for an incident's short summary for chat.
type Summarize struct {
	Incident *incident.Incident
}

// Execute implements Command.
func (c Summarize) Execute(ctx context.Context, b Backend) (string, error) {
	return b.Summarize(ctx, c)
}

// Submit adds an answer, a note, a setting or a change to the incident. Its time is set for it.
type Submit struct {
	Event event.Event
}

// Execute implements Command.
func (c Submit) Execute(ctx context.Context, b Backend) (Nothing, error) { return b.Submit(ctx, c) }

// SaveFile writes a new private file in the working directory, and returns its path. Where Name is taken, it
// is numbered: nothing is overwritten.
type SaveFile struct {
	Name string
	Data []byte
}

// Execute implements Command.
func (c SaveFile) Execute(ctx context.Context, b Backend) (string, error) { return b.SaveFile(ctx, c) }

// Predict asks what an on-request probe would cost a target.
type Predict struct {
	Target string
	Probe  event.Probe
}

// Execute implements Command.
func (c Predict) Execute(ctx context.Context, b Backend) (Cost, error) { return b.Predict(ctx, c) }

// Capture takes an on-request probe. What it brings arrives with a later incident.
type Capture struct {
	Target string
	Probe  event.Probe
}

// Execute implements Command.
func (c Capture) Execute(ctx context.Context, b Backend) (Nothing, error) { return b.Capture(ctx, c) }

// Restore returns Target with the profiles that memory has downsampled read back from the recording: those of
// Probe, from From up to its moment. Without a recording it returns Target as it is.
type Restore struct {
	Target *history.Snapshot
	Probe  event.Probe
	From   time.Time
}

// Execute implements Command.
func (c Restore) Execute(ctx context.Context, b Backend) (*history.Snapshot, error) {
	return b.Restore(ctx, c)
}

// ReadSource asks for the text of the function that holds the frames.
type ReadSource struct {
	Frames []profiles.Frame
}

// Execute implements Command.
func (c ReadSource) Execute(ctx context.Context, b Backend) (source.Listing, error) {
	return b.ReadSource(ctx, c)
}

// Cost is what a probe is predicted to take from a target.
type Cost struct {
	CPU, Pause time.Duration
	// Memory is in bytes. Warning names a further risk, if there is one.
	Memory  float64
	Warning string
}

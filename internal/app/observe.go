package app

import (
	"context"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/views/command"
)

// Seek implements command.Backend.
func (a *App) Seek(_ context.Context, cmd command.Seek) (*incident.Incident, error) {
	if cmd.At.IsZero() {
		return a.Monitor.Now(), nil
	}
	return a.Monitor.At(cmd.At), nil
}

// Restore implements command.Backend.
func (a *App) Restore(_ context.Context, cmd command.Restore) (*history.Snapshot, error) {
	a.writeLock.RLock()
	defer a.writeLock.RUnlock()
	newEventReader := a.Options.Recorded
	if a.Options.Recorder != nil {
		newEventReader = a.Options.Recorder.ReadRange
	}
	if newEventReader == nil {
		return cmd.Target, nil
	}
	return cmd.Target.RestoreProfiles(newEventReader, cmd.Probe, cmd.From)
}

// Submit implements command.Backend.
func (a *App) Submit(_ context.Context, cmd command.Submit) (command.Nothing, error) {
	a.writeLock.RLock()
	defer a.writeLock.RUnlock()
	a.Monitor.SubmitEvent(cmd.Event)
	return command.Nothing{}, nil
}

// RequestProbes implements command.Backend.
func (a *App) RequestProbes(_ context.Context, cmd command.RequestProbes) (command.Nothing, error) {
	a.Monitor.SetRequests(cmd.Requests)
	return command.Nothing{}, nil
}

// Predict implements command.Backend.
func (a *App) Predict(_ context.Context, cmd command.Predict) (command.Cost, error) {
	estimate := a.Monitor.EstimateCost(cmd.Target, cmd.Probe)
	return command.Cost{CPU: estimate.CPU, Pause: estimate.Pause, Memory: estimate.Memory, Warning: estimate.Warning},
		nil
}

// Capture implements command.Backend.
func (a *App) Capture(_ context.Context, cmd command.Capture) (command.Nothing, error) {
	return command.Nothing{}, a.Monitor.RequestProbe(cmd.Target, cmd.Probe)
}

// GetTraceRisk implements command.Backend.
func (a *App) GetTraceRisk(_ context.Context, cmd command.GetTraceRisk) (string, error) {
	return a.Monitor.TraceRisk(cmd.Target), nil
}

// EnableTraces implements command.Backend.
func (a *App) EnableTraces(_ context.Context, cmd command.EnableTraces) (command.Nothing, error) {
	a.Monitor.EnableTraces(cmd.Target)
	return command.Nothing{}, nil
}

// Pause implements command.Backend.
func (a *App) Pause(context.Context, command.Pause) (command.Nothing, error) {
	a.Monitor.Pause()
	return command.Nothing{}, nil
}

// Resume implements command.Backend.
func (a *App) Resume(context.Context, command.Resume) (command.Nothing, error) {
	a.Monitor.Resume()
	return command.Nothing{}, nil
}

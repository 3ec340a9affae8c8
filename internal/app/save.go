package app

import (
	"context"
	"path/filepath"

	"github.com/workbench/workbench/internal/outfile"
	"github.com/workbench/workbench/internal/report"
	"github.com/workbench/workbench/internal/source"
	"github.com/workbench/workbench/views/command"
)

// SaveFile implements command.Backend.
func (a *App) SaveFile(_ context.Context, cmd command.SaveFile) (string, error) {
	a.writeLock.RLock()
	defer a.writeLock.RUnlock()
	return outfile.WriteUnique(filepath.Base(cmd.Name), cmd.Data)
}

// SaveRecording implements command.Backend.
func (a *App) SaveRecording(context.Context, command.SaveRecording) (string, error) {
	a.writeLock.RLock()
	defer a.writeLock.RUnlock()
	return a.Options.Recorder.Save(".")
}

// Export implements command.Backend.
func (a *App) Export(_ context.Context, cmd command.Export) (string, error) {
	a.writeLock.RLock()
	defer a.writeLock.RUnlock()
	format, err := report.ParseFormat(cmd.Format)
	if err != nil {
		return "", err
	}
	return report.Export(".", cmd.Incident, report.Options{Format: format, Redact: cmd.Redact})
}

// Summarize implements command.Backend.
func (a *App) Summarize(_ context.Context, cmd command.Summarize) (string, error) {
	return report.FormatSummary(cmd.Incident, report.Options{}), nil
}

// ReadSource implements command.Backend.
func (a *App) ReadSource(_ context.Context, cmd command.ReadSource) (source.Listing, error) {
	return a.sourceFinder.Find(cmd.Frames)
}

// Package app runs the terminal app. It sends the monitor's incidents to the views and executes their commands.
package app

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/monitor"
	"github.com/workbench/workbench/internal/source"
	"github.com/workbench/workbench/views"
	"github.com/workbench/workbench/views/ui"
)

// App implements command.Backend.
type App struct {
	Monitor *monitor.Monitor
	Options Options

	// writeLock is held for reading by each command that writes, so that Run can wait for it before returning.
	writeLock    sync.RWMutex
	sourceFinder *source.Finder
}

// frameRate bounds the latency from a key to its frame. redrawInterval sets how often new data is drawn.
const frameRate = 120

// Run shows the app until the user quits or ctx ends. It returns with the terminal restored and every
// request closed.
func Run(ctx context.Context, options Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go watchTerminalClose(ctx, cancel)
	a := &App{Monitor: options.Monitor, Options: options, sourceFinder: source.NewFinder(options.SourceDirs)}
	workCtx, stop := context.WithCancel(ctx)
	defer stop()
	newestIncident := a.Monitor.Now()
	var initialIncident *incident.Incident
	if worstTime := newestIncident.FindWorstMoment(); worstTime.Before(newestIncident.At) {
		initialIncident = a.Monitor.At(worstTime)
	}
	model := views.New(workCtx, views.Config{
		Incident: newestIncident, InitialIncident: initialIncident, Base: options.Base, Targets: options.Targets,
		IsAttached: a.Monitor.IsLive(), IsDemo: options.Demo, Theme: detectTheme(os.Getenv, options.ASCII), Backend: a,
	})
	program := tea.NewProgram(model, tea.WithoutSignalHandler(), tea.WithFPS(frameRate))
	defer context.AfterFunc(ctx, program.Quit)()

	var waitGroup sync.WaitGroup
	if a.Monitor.IsLive() {
		waitGroup.Go(func() { a.Monitor.Run(workCtx) })
		waitGroup.Go(func() { a.forwardUpdates(workCtx, program) })
	}
	_, err := program.Run()
	stop()
	waitGroup.Wait()
	a.writeLock.Lock()
	defer a.writeLock.Unlock()
	if a.Monitor.IsLive() && options.Stderr != nil {
		fmt.Fprint(options.Stderr, formatActiveTrials(a.Monitor.Now(), time.Now()))
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("run terminal app: %w", err)
	}
	return nil
}

// Metrics change once a second, so redraws are limited to redrawInterval, except during startupDuration.
const (
	redrawInterval  = time.Second
	startupDuration = 3 * time.Second
)

func (a *App) forwardUpdates(ctx context.Context, program *tea.Program) {
	startTime := time.Now()
	ticker := time.NewTicker(redrawInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case newestIncident := <-a.Monitor.Updates():
			program.Send(views.Update{Incident: newestIncident, Recording: a.getRecordingStatus()})
		}
		if time.Since(startTime) > startupDuration {
			select {
			case <-ctx.Done():
			case <-ticker.C:
			}
		}
	}
}

func (a *App) getRecordingStatus() views.Recording {
	if a.Options.Recorder == nil {
		return views.Recording{}
	}
	status := a.Options.Recorder.Status()
	return views.Recording{IsEnabled: true, IsSaved: status.Saved, Err: status.Err,
		EvictedCount: len(status.EvictedPaths)}
}

// detectTheme reads the environment. The terminal's later response to the background color query overrides it.
func detectTheme(getenv func(string) string, isASCII bool) ui.Theme {
	// Containers often set no locale although the terminal supports UTF-8.
	locale := strings.ToLower(cmp.Or(getenv("LC_ALL"), getenv("LC_CTYPE"), getenv("LANG"), "utf8"))
	backgroundColors := getenv("COLORFGBG")
	return ui.Theme{
		IsMonochrome: getenv("NO_COLOR") != "",
		ASCII:        isASCII || !strings.Contains(locale, "utf") || getenv("TERM") == "linux",
		IsLight:      strings.HasSuffix(backgroundColors, ";15") || strings.HasSuffix(backgroundColors, ";7"),
	}
}

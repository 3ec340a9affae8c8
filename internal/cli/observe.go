package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/monitor"
	"github.com/workbench/workbench/internal/units"
)

// observeTargets runs m for duration, or until a signal if duration is 0. It returns early if every target has
// failed permanently, and runs up to gracePeriod longer while a target has too few samples for a verdict.
// It calls onUpdate whenever the incident changes.
func observeTargets(
	cmd *cobra.Command, m *monitor.Monitor, duration, gracePeriod time.Duration, onUpdate ...func(*incident.Incident),
) error {
	ctx, cancel := context.WithCancel(cmd.Context())
	var deadline <-chan time.Time
	if duration > 0 {
		deadline = time.After(duration)
		defer time.AfterFunc(duration+gracePeriod, cancel).Stop()
	}
	var goroutines sync.WaitGroup
	defer goroutines.Wait()
	defer cancel()
	goroutines.Go(func() { m.Run(ctx) })
	goroutines.Go(func() { pauseWhileSuspended(ctx, m) })

	bar := progressBar{out: cmd.ErrOrStderr(), startTime: time.Now(), duration: duration}
	defer bar.eraseLine()
	for inGracePeriod := false; ; {
		if inGracePeriod && !m.Now().IsAwaitingSamples() {
			cancel()
		}
		select {
		case <-deadline:
			inGracePeriod = true
		case <-ctx.Done():
			return checkTargetsReached(m.Now(), hasNoFindings)
		case now := <-m.Updates():
			if err := checkTargetsReached(now, isPermanentFailure); err != nil {
				return err
			}
			for _, handle := range onUpdate {
				handle(now)
			}
			bar.drawProgress(now)
		}
	}
}

// hasNoFindings is false for a pod in a crash loop, which has a finding although it never responded.
func hasNoFindings(t incident.Target) bool { return len(t.Findings) == 0 }

// isPermanentFailure reports whether retrying t is pointless. It is false after a timeout, before the goroutine
// profile and /metrics have been tried (either is enough to observe), and for a container that has restarted before.
func isPermanentFailure(t incident.Target) bool {
	return t.Status().Failure.Kind != event.TimedOut && !t.Probe(event.Goroutines).LastAttempt.IsZero() &&
		!t.Probe(event.Metrics).LastAttempt.IsZero() && t.Setting(event.LastExit) == ""
}

// checkTargetsReached returns the connection errors if no target has responded and isFinal holds for all.
func checkTargetsReached(now *incident.Incident, isFinal func(incident.Target) bool) error {
	const maxErrors = 3
	var errs []error
	for _, t := range now.Targets {
		status := t.Status()
		if status.State != history.Refused || !isFinal(t) {
			return nil
		}
		errs = append(errs, status.Failure)
	}
	if len(errs) > maxErrors {
		errs = append(errs[:maxErrors], fmt.Errorf("and %d more", len(errs)-maxErrors))
	}
	return errors.Join(errs...)
}

// progressBar draws progress if out is a terminal, and otherwise writes nothing.
type progressBar struct {
	out       io.Writer
	startTime time.Time
	duration  time.Duration
}

const eraseLine = "\r\x1b[K"

func (p progressBar) drawProgress(now *incident.Incident) {
	const barWidth = 20
	if !isTerminal(p.out) {
		return
	}
	elapsed := time.Since(p.startTime)
	line := "Observing  " + elapsed.Round(time.Second).String()
	if p.duration > 0 {
		done := min(barWidth, int(barWidth*elapsed/p.duration))
		line = fmt.Sprintf("Observing  [%-*s]  %v of %v", barWidth, strings.Repeat("=", done),
			elapsed.Round(time.Second), p.duration)
	}
	if len(now.Findings) > 0 {
		line += "  " + units.FormatCount(len(now.Findings), "finding")
	}
	fmt.Fprint(p.out, eraseLine+line)
}

func (p progressBar) eraseLine() {
	if isTerminal(p.out) {
		fmt.Fprint(p.out, eraseLine)
	}
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(file.Fd())
}

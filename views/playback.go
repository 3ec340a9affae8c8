package views

import (
	"slices"
	"time"

	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// playback is the displayed position in time.
type playback struct {
	// isFrozen reports that the screens show a fixed time instead of the newest incident.
	isFrozen bool
	// isRewound reports that the time was set by a seek, not by freezing.
	isRewound bool
	at        time.Time
	// isSeeking reports that a Seek is in flight, and isSeekPending that another must follow it.
	isSeeking, isSeekPending bool
	// window is the time that charts cover. It is 0 until the user sets it.
	window time.Duration
}

func (m *Model) handleUpdate(update Update) {
	if update.Recording.Err != nil && m.recording.Err == nil {
		m.viewContext.ShowError(wrapRecordingError(update.Recording.Err))
	}
	if count := update.Recording.EvictedCount - m.recording.EvictedCount; count > 0 {
		m.viewContext.ShowNotice("Recording cache full: deleted " + units.FormatCount(count, "old recording") +
			". Names are printed on exit")
	}
	m.recording = update.Recording
	m.setNewest(update.Incident)
}

func (m *Model) setNewest(newestIncident *incident.Incident) {
	if newestIncident.End.Before(m.viewContext.NewestIncident.End) {
		return
	}
	m.viewContext.NewestIncident = newestIncident
	if !m.playback.isFrozen {
		m.showIncident(newestIncident)
	}
}

// showIncident puts a moment on screen.
func (m *Model) showIncident(displayedIncident *incident.Incident) {
	s := m.viewContext
	s.Incident = displayedIncident
	target, found := displayedIncident.Target(m.selectedTarget)
	if !found && len(displayedIncident.Targets) > 0 {
		target = displayedIncident.Targets[0]
		m.selectedTarget = target.Target
	}
	s.Target, s.Window = target, m.getChartWindow(displayedIncident.At)
	m.resolveBaseline()
}

// refreshIncident reads the incident again, after something was added to it.
func (m *Model) refreshIncident() {
	ui.Execute(m.viewContext, command.Seek{}, m.setNewest)
	if m.playback.isFrozen {
		m.seekTo()
	}
}

func (m *Model) goToTime(at time.Time) {
	newestIncident := m.viewContext.NewestIncident
	if !at.Before(newestIncident.End) {
		m.resumeLive()
		return
	}
	if at.Before(newestIncident.Start) {
		at = newestIncident.Start
	}
	m.playback.isFrozen, m.playback.isRewound, m.playback.at = true, true, at
	m.seekTo()
}

// seekTo keeps one Seek in flight, so that a held-down key cannot queue work.
func (m *Model) seekTo() {
	t := &m.playback
	t.isSeekPending = t.isSeeking
	if t.isSeekPending {
		return
	}
	t.isSeeking = true
	ui.ExecuteWithError(m.viewContext, command.Seek{At: t.at}, func(displayedIncident *incident.Incident, err error) {
		t.isSeeking = false
		switch {
		case err != nil:
			m.viewContext.ShowError(err)
		case t.isFrozen:
			m.showIncident(displayedIncident)
			if t.isSeekPending {
				m.seekTo()
			}
		}
	})
}

func (m *Model) resumeLive() {
	m.playback.isFrozen, m.playback.isRewound = false, false
	m.showIncident(m.viewContext.NewestIncident)
}

func (m *Model) getDisplayedTime() time.Time {
	if m.playback.isFrozen {
		return m.playback.at
	}
	return m.viewContext.Incident.At
}

// stepsPerWindow makes a step a few columns of a chart.
const stepsPerWindow = 30

func (m *Model) stepTime(delta time.Duration) {
	m.goToTime(m.getDisplayedTime().Add(delta * max(time.Second,
		m.getChartWindow(m.viewContext.NewestIncident.End)/stepsPerWindow)))
}

func (m *Model) goToPreviousEvent() {
	for _, entry := range slices.Backward(m.viewContext.NewestIncident.Timeline) {
		if entry.At.Before(m.getDisplayedTime()) {
			m.goToEntry(entry)
			return
		}
	}
	m.goToTime(m.viewContext.NewestIncident.Start)
}

func (m *Model) goToNextEvent() {
	for _, entry := range m.viewContext.NewestIncident.Timeline {
		if entry.At.After(m.getDisplayedTime()) {
			m.goToEntry(entry)
			return
		}
	}
	m.resumeLive()
}

func (m *Model) goToEntry(entry incident.Entry) {
	m.Select(entry.Target)
	m.goToTime(entry.At)
	m.viewContext.Notice = formatEntry(entry, len(m.viewContext.NewestIncident.Targets) > 1)
}

var chartWindows = []time.Duration{
	15 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute,
	15 * time.Minute,
	30 * time.Minute, time.Hour, 2 * time.Hour, 4 * time.Hour, 8 * time.Hour, 24 * time.Hour,
}

// maxLiveWindow keeps the last minutes legible in a long session, unless the user asks for more.
const maxLiveWindow = 5 * time.Minute

// getChartWindow grows with the incident up to a moment, so that a chart is never mostly empty.
func (m *Model) getChartWindow(at time.Time) time.Duration {
	if m.playback.window > 0 {
		return m.playback.window
	}
	duration := max(at.Sub(m.viewContext.Incident.Start), chartWindows[1])
	if m.viewContext.IsAttached {
		duration = min(duration, maxLiveWindow)
	}
	i, _ := slices.BinarySearch(chartWindows[:len(chartWindows)-1], duration)
	return chartWindows[i]
}

func (m *Model) zoomChartWindow(delta int) {
	m.playback.window = chartWindows[max(0,
		min(len(chartWindows)-1, slices.Index(chartWindows, m.viewContext.Window)+delta))]
	m.viewContext.Window = m.playback.window
}

func (m *Model) bindPlaybackKeys() []ui.Binding {
	if m.viewContext.Target.FromFiles() {
		return nil
	}
	freezeBinding := ui.Bind("space", "freeze", "freeze the screen; recording continues", func() {
		m.playback.isFrozen, m.playback.at = true, m.viewContext.Incident.At
	})
	labels := map[string]string{"[": "rewind"}
	switch {
	case m.playback.isFrozen && m.viewContext.IsAttached:
		freezeBinding, labels["]"] = ui.Bind("space", "live", "go back to the present", m.resumeLive), "forward"
	case m.playback.isFrozen:
		freezeBinding, labels["]"] = ui.Bind("space", "end", "go to the end", m.resumeLive), "forward"
	case !m.viewContext.IsAttached:
		freezeBinding = ui.Bind("space", "start", "go to the start", func() {
			m.goToTime(m.viewContext.NewestIncident.Start)
		})
	}
	var keys []ui.Binding
	if item, found := format.FindEarlierViolation(m.viewContext.Target); found {
		keys = append(keys, ui.Bind(format.RewindKey, "earlier", "rewind to the worst earlier result", func() {
			m.goToTime(item.Earlier.Until)
		}))
	}
	return append(keys,
		freezeBinding,
		ui.Bind("[", labels["["], "a step back in time", func() { m.stepTime(-1) }),
		ui.Bind("]", labels["]"], "a step forward", func() { m.stepTime(1) }),
		ui.Bind("{", "", "to the previous event", m.goToPreviousEvent),
		ui.Bind("}", "", "to the next event", m.goToNextEvent),
		ui.Bind("H", "events", "list findings, restarts, changes and notes", m.openEventMenu),
		ui.Bind("P", "", "pin a note to this moment", m.pinNote),
		ui.Bind("+ =", "", "chart a shorter time", func() { m.zoomChartWindow(-1) }),
		ui.Bind("-", "", "chart a longer time", func() { m.zoomChartWindow(1) }),
		m.bindBaselineKey(),
	)
}

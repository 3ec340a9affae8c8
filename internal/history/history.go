// Package history derives series and samples from events, and provides an immutable snapshot of any time. It never
// reads the clock, so the same events always give the same snapshots. Package decode parses event bodies, and
// package timeseries stores the samples.
package history

import (
	"maps"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history/timeseries"
	"github.com/workbench/workbench/profiles/stacks"
)

// History holds the data of a set of targets. It is not safe for concurrent use; its snapshots are.
type History struct {
	targets map[string]*target
	names   []string
	// broadcastEvents holds the events that apply to every target, for replay to targets that appear later.
	broadcastEvents []Decoded
	stacks          stacks.Index
}

// target holds one target's data, and the baselines for its next rates.
type target struct {
	targetData
	history *History
	now     Stamp

	baselines map[event.Probe]*baseline
	heap      heapBaseline
	processes processTracker
	costs     []Point
	// firstReportTime is the time of the agent's first report, on the target's clock.
	firstReportTime time.Time
}

// New returns an empty history.
func New() *History {
	return &History{targets: map[string]*target{}}
}

// Targets lists the targets in the order of their first event.
func (h *History) Targets() []string { return slices.Clip(h.names) }

// Add applies an event, and returns it with its Run set. An event older than its predecessor gets the predecessor's
// time.
func (h *History) Add(d Decoded) event.Event {
	if d.Event.Target == "" {
		h.broadcastEvents = append(h.broadcastEvents, d)
		for _, t := range h.targets {
			t.addEvent(d)
		}
		return d.Event
	}
	t := h.targets[d.Event.Target]
	if t == nil {
		t = &target{targetData: newTargetData(d.Event.Target), history: h, now: Stamp{Run: 1},
			baselines: map[event.Probe]*baseline{}}
		t.processes.byProbe = map[event.Probe]*probeProcesses{}
		h.targets[t.name], h.names = t, append(h.names, t.name)
		for _, earlier := range h.broadcastEvents {
			t.addEvent(earlier)
		}
	}
	t.addEvent(d)
	d.Event.Run = t.now.Run
	return d.Event
}

// RemoveTarget discards a target's data. Existing snapshots keep it.
func (h *History) RemoveTarget(name string) {
	delete(h.targets, name)
	h.names = slices.DeleteFunc(slices.Clone(h.names), func(other string) bool { return other == name })
}

// Snapshot returns the named target's data as of at, or nil if the target has had no event.
func (h *History) Snapshot(name string, at time.Time) *Snapshot {
	t := h.targets[name]
	if t == nil {
		return nil
	}
	s := &Snapshot{Target: name, At: at, targetData: t.targetData}
	s.series, s.attempts = maps.Clone(t.series), maps.Clone(t.attempts)
	s.latencies, s.profiles = maps.Clone(t.latencies), maps.Clone(t.profiles)
	s.Run = len(s.Restarts()) + 1
	return s
}

func (t *target) addEvent(d Decoded) {
	e := d.Event
	if e.Time.After(t.now.At) {
		// Round drops the monotonic reading, which a replay would not have.
		t.now.At = e.Time.Round(0)
	}
	switch {
	case e.Capture != nil:
		t.addCapture(d)
	case e.Setting != nil:
		t.addSetting(*e.Setting)
	case e.Answer != nil:
		t.answers = append(t.answers, Answer{t.now, *e.Answer})
	case e.Note != nil:
		t.notes = append(t.notes, *e.Note)
	case e.Change != nil:
		t.addChange(*e.Change)
	}
}

// scaleRetention reduces a retention as the fleet grows, so that memory grows sublinearly.
func (t *target) scaleRetention(recentCount, downsampledCount int) timeseries.Retention {
	switch targetCount := len(t.history.targets); {
	case targetCount > largeFleetSize:
		return timeseries.Retention{RecentCount: (recentCount + 11) / 12,
			DownsampledCount: (downsampledCount + 29) / 30}
	case targetCount > 30:
		return timeseries.Retention{RecentCount: (recentCount + 3) / 4, DownsampledCount: (downsampledCount + 7) / 8}
	case targetCount > 5:
		return timeseries.Retention{RecentCount: (recentCount + 1) / 2, DownsampledCount: (downsampledCount + 3) / 4}
	}
	return timeseries.Retention{RecentCount: recentCount, DownsampledCount: downsampledCount}
}

const largeFleetSize = 100

// scaleProfileRetention is scaleRetention for profiles and traces. A large fleet keeps old ones only in the
// recording.
func (t *target) scaleProfileRetention(recentCount, downsampledCount int) timeseries.Retention {
	if len(t.history.targets) > largeFleetSize {
		return timeseries.Retention{RecentCount: (recentCount + 19) / 20}
	}
	return t.scaleRetention(recentCount, downsampledCount)
}

package history

import (
	"math"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history/timeseries"
	"github.com/workbench/workbench/profiles/metrics"
)

const (
	// restartConfirmationDelay is how long a process change with no outage waits for evidence of concurrent
	// processes before it counts as a restart.
	restartConfirmationDelay = 4 * time.Second
	// Stock pprof cannot identify a process before its first GC cycle. Until minIdentifiedSamples samples have
	// identified one, the wait extends up to maxConfirmationDelay.
	minIdentifiedSamples = 6
	maxConfirmationDelay = 20 * time.Second
	// A load-balanced period ends after singleProcessTimeout with no process change, or concurrencyEvidenceTimeout
	// with no proof that the processes are concurrent.
	singleProcessTimeout       = time.Minute
	concurrencyEvidenceTimeout = 5 * time.Minute
	// maxFingerprints is the number of earlier processes that each probe can recognize.
	maxFingerprints = 32
	// startTimeJitter, in seconds, allows for start times that exporters derive from a drifting boot time.
	startTimeJitter = 1.5
)

// monotonicCounters decrease only when the process changes.
var monotonicCounters = []metrics.Key{metrics.HeapStacksTotal, metrics.AllocBytesTotal, metrics.GCCyclesTotal}

// Restart marks the first sample from a process that replaced another.
type Restart struct {
	Stamp
	// LastSeen is approximately when the previous process last responded.
	LastSeen time.Time
}

// processCountChange records when an address started or stopped being served by several processes.
type processCountChange struct {
	Stamp
	isLoadBalanced bool
}

// processTracker distinguishes a process that restarts from several processes behind one address.
type processTracker struct {
	byProbe map[event.Probe]*probeProcesses
	// identifiedCount is the number of samples that had an instance, a start time or a GC time.
	identifiedCount int
	// pendingRestarts are process changes that are not yet confirmed as restarts. Their Run is unset.
	pendingRestarts []Restart
	// lastChange is the last process change, lastConcurrency the last proof of concurrent processes, and
	// lastDisconnect the last time that any probe's connection failed.
	lastChange, lastConcurrency, lastDisconnect time.Time
}

// probeProcesses is what one probe's samples show of process identity.
type probeProcesses struct {
	previous   *metrics.MetricSet
	previousAt time.Time
	// earlier identifies the processes before the previous sample's.
	earlier []fingerprint
}

// fingerprint identifies a process by its agent instance, or by the pauses of its latest GC cycles.
type fingerprint struct {
	instance   string
	cycleCount float64
	pauses     []time.Duration
}

func newFingerprint(set *metrics.MetricSet) fingerprint {
	const pauseCount = 4
	pauses := slices.Clone(set.RecentPauses[:min(len(set.RecentPauses), pauseCount)])
	return fingerprint{set.Instance, set.Values[metrics.GCCyclesTotal], pauses}
}

// matchProcess reports whether a later sample is from the same process, and whether that can be determined.
func (f fingerprint) matchProcess(later *metrics.MetricSet) (isSame, isKnown bool) {
	if f.instance != "" && later.Instance != "" {
		return f.instance == later.Instance, true
	}
	newCycles := later.Values[metrics.GCCyclesTotal] - f.cycleCount
	if len(f.pauses) == 0 || slices.Min(f.pauses) == 0 || newCycles < 0 ||
		newCycles+float64(len(f.pauses)) > float64(len(later.RecentPauses)) {
		return false, false
	}
	return slices.Equal(f.pauses, later.RecentPauses[int(newCycles):][:len(f.pauses)]), true
}

// isDifferentProcess reports whether two consecutive samples cannot be from one process.
func isDifferentProcess(before, after *metrics.MetricSet) bool {
	isSame, isKnown := newFingerprint(before).matchProcess(after)
	startDelta, hasStart := subtractValues(before, after, metrics.StartTime)
	return isKnown && !isSame || hasStart && math.Abs(startDelta) > startTimeJitter ||
		slices.ContainsFunc(monotonicCounters, func(counter metrics.Key) bool {
			return hasDecreased(before, after, counter)
		})
}

func hasDecreased(before, after *metrics.MetricSet, key metrics.Key) bool {
	delta, found := subtractValues(before, after, key)
	return found && delta < 0
}

// provesConcurrency reports whether set is from a process that cannot be a successor of the previous sample's: it
// is older, or it was sampled before. It compares only timestamps of the target's clock.
func (p *probeProcesses) provesConcurrency(set *metrics.MetricSet, isDifferent bool) bool {
	if hasDecreased(p.previous, set, metrics.StartTime) || hasDecreased(p.previous, set, metrics.LastGC) {
		return true
	}
	values := p.previous.Values
	previousAliveAt := max(values[metrics.LastGC], values[metrics.StartTime]+values[metrics.ReadAt])
	startTime, hasStart := set.Values[metrics.StartTime]
	if isDifferent && hasStart && startTime+startTimeJitter < previousAliveAt {
		return true
	}
	return isDifferent && slices.ContainsFunc(p.earlier, func(earlier fingerprint) bool {
		isSame, _ := earlier.matchProcess(set)
		return isSame
	})
}

// trackProcess updates the restarts and the load-balanced state, and discards baselines from another process.
func (t *target) trackProcess(probe event.Probe, decoded Decoded) {
	now, tracker := t.now.At, &t.processes
	if decoded.failure != nil && decoded.failure.Kind == event.Unreachable {
		tracker.lastDisconnect = now
	}
	if decoded.content.Metrics != nil {
		t.compareWithPreviousSample(probe, decoded.content.Metrics)
	}
	isLoadBalanced := now.Sub(tracker.lastConcurrency) < concurrencyEvidenceTimeout &&
		now.Sub(tracker.lastChange) < singleProcessTimeout
	previous, _ := timeseries.GetLast(t.processCountChanges)
	if isLoadBalanced != previous.isLoadBalanced {
		t.processCountChanges = append(t.processCountChanges, processCountChange{t.now, isLoadBalanced})
	}
	if isLoadBalanced {
		if !previous.isLoadBalanced {
			t.discardRates(now.Add(-singleProcessTimeout))
		}
		tracker.pendingRestarts = nil
		t.discardBaselines()
	}
	for len(tracker.pendingRestarts) > 0 && tracker.isRestartDue(now) {
		t.confirmRestart()
	}
}

// isRestartDue reports whether concurrent processes would have been proved by now, had they caused the oldest
// pending restart.
func (p *processTracker) isRestartDue(now time.Time) bool {
	age := now.Sub(p.pendingRestarts[0].At)
	if p.identifiedCount >= minIdentifiedSamples {
		return age >= restartConfirmationDelay
	}
	return now.Sub(p.lastChange) >= 2*restartConfirmationDelay || age >= maxConfirmationDelay
}

func (t *target) compareWithPreviousSample(probe event.Probe, set *metrics.MetricSet) {
	now, tracker := t.now.At, &t.processes
	if set.Instance != "" || set.Values[metrics.StartTime] > 0 || set.Values[metrics.LastGC] > 0 {
		tracker.identifiedCount++
	}
	state := tracker.byProbe[probe]
	if state == nil {
		tracker.byProbe[probe] = &probeProcesses{previous: set, previousAt: now}
		return
	}
	isDifferent := isDifferentProcess(state.previous, set)
	isRecentChange := isDifferent || now.Sub(tracker.lastChange) < singleProcessTimeout
	switch {
	case isRecentChange && state.provesConcurrency(set, isDifferent):
		tracker.lastChange, tracker.lastConcurrency = now, now
	case isDifferent && t.baselines[probe] != nil:
		// A probe without a baseline has not been sampled since another probe reported this change.
		t.addProcessChange(set, state.previousAt)
	case isDifferent:
		tracker.lastChange = now
	}
	if isDifferent {
		state.earlier = append(state.earlier[max(0, len(state.earlier)-maxFingerprints+1):],
			newFingerprint(state.previous))
	}
	state.previous, state.previousAt = set, now
}

// addProcessChange records a possible restart. An outage or a start time after previousAt confirms it at once.
func (t *target) addProcessChange(set *metrics.MetricSet, previousAt time.Time) {
	now, tracker := t.now.At, &t.processes
	var lastSeen time.Time
	for _, b := range t.baselines {
		if b.at.After(lastSeen) && (b.interrupted || b.at.Before(t.lastOutage)) {
			lastSeen = b.at
		}
	}
	if lastSeen.IsZero() {
		lastSeen = now
	}
	tracker.lastChange = now
	tracker.pendingRestarts = append(tracker.pendingRestarts, Restart{Stamp{At: now}, lastSeen})
	t.discardBaselines()
	hadOutage := tracker.lastDisconnect.After(previousAt) || t.lastOutage.After(previousAt)
	if hadOutage || set.Values[metrics.StartTime] > float64(previousAt.UnixMilli())/1e3 {
		for len(tracker.pendingRestarts) > 0 {
			t.confirmRestart()
		}
	}
}

// confirmRestart starts a run at the oldest pending restart.
func (t *target) confirmRestart() {
	restart := t.processes.pendingRestarts[0]
	t.processes.pendingRestarts = t.processes.pendingRestarts[1:]
	t.now.Run++
	restart.Run = t.now.Run
	t.restarts = append(t.restarts, restart)
}

func (t *target) discardBaselines() {
	clear(t.baselines)
	t.heap = heapBaseline{}
}

// discardRates removes the points after start that are differences between two samples, which may have come from
// different processes.
func (t *target) discardRates(start time.Time) {
	for key, points := range t.series {
		if key.source.isCumulative() && key.metric.isDelta() {
			t.series[key] = timeseries.SliceUntil(points, start)
		}
	}
	for key, latencies := range t.latencies {
		if key.source.isCumulative() {
			t.latencies[key] = timeseries.SliceUntil(latencies, start)
		}
	}
	t.heaps, t.poolStats = timeseries.SliceUntil(t.heaps, start), timeseries.SliceUntil(t.poolStats, start)
}

// Restarts lists the restarts so far.
func (s *Snapshot) Restarts() []Restart { return timeseries.SliceUntil(s.restarts, s.At) }

// The text for a target whose IsLoadBalanced is true.
const (
	LoadBalancedMessage = "Several processes serve this address, so rates and trends cannot be measured"
	LoadBalancedHint    = "Give each replica's own address, or discover the replicas with k8s://, dns:// or --targets."
)

// IsLoadBalanced reports whether several concurrent processes serve the target's address. The snapshot then has no
// rates, and each window holds only its newest sample.
func (s *Snapshot) IsLoadBalanced() bool {
	change, _ := timeseries.GetLast(timeseries.SliceUntil(s.processCountChanges, s.At))
	return change.isLoadBalanced
}

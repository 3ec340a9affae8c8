package incident

import (
	"slices"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/stats"
)

// Episode is the course of the incident's most severe fault, timed by its evidence and not by when its rule fired.
type Episode struct {
	// Finding is from when the fault was most severe.
	Finding diagnosis.Finding
	// End is zero while the fault is active.
	Start, End time.Time
	// IsStartUnknown reports that the fault was already present in the first sample, which Start then is.
	IsStartUnknown bool
	// Waiters has the goroutines that the fault blocked in each sample. It is empty if it is not about a resource.
	Waiters []history.Point
	// Peak is the highest of Waiters, and PeakAt its time. Without Waiters, PeakAt is when the fault was most severe.
	Peak   int
	PeakAt time.Time
}

// FindEpisode returns the episode of the most severe root cause up to At, and reports whether there was one. An active
// fault takes precedence over an equally severe past one.
func (i *Incident) FindEpisode(isIncluded func(diagnosis.Finding) bool) (Episode, bool) {
	var worstEpisode Episode
	considerCandidate := func(f diagnosis.Finding, at time.Time) {
		if f.CausedBy == "" && f.Severity.Rank() > max(diagnosis.Info.Rank(), worstEpisode.Finding.Severity.Rank()) &&
			isIncluded(f) {
			worstEpisode = Episode{Finding: f, Start: f.Since, PeakAt: at}
		}
	}
	for _, f := range i.Findings {
		considerCandidate(f, f.LastSeen)
	}
	entries := slices.DeleteFunc(slices.Clone(i.Timeline), func(e Entry) bool {
		return e.Finding == nil || e.At.After(i.At)
	})
	for _, e := range entries {
		considerCandidate(*e.Finding, e.At)
	}
	target, found := i.Target(worstEpisode.Finding.Target)
	if !found || worstEpisode.Finding.Severity == "" {
		return Episode{}, false
	}
	isSame := func(f diagnosis.Finding) bool { return f.Key() == worstEpisode.Finding.Key() }
	for _, e := range entries {
		if e.Kind == Cleared && isSame(*e.Finding) && !slices.ContainsFunc(target.Findings, isSame) {
			worstEpisode.End = e.Finding.LastSeen
		}
	}
	if worstEpisode.Finding.Resource != nil && len(worstEpisode.Finding.Resource.Waiters) > 0 && !target.FromFiles() {
		worstEpisode.measureWaiters(target.Snapshot, i.At.Sub(i.Start))
	}
	return worstEpisode, true
}

// measureWaiters moves Start and End to the samples in which the queue formed and drained.
func (e *Episode) measureWaiters(s *history.Snapshot, period time.Duration) {
	// A recurring queue is reported at its second appearance, which may be this long after its first.
	const maxDetectionDelay = 45 * time.Second
	if !e.End.IsZero() && len(s.Restarts()) > 0 {
		s = s.Rewind(e.End)
	}
	var points []stats.Point
	for _, sample := range s.GoroutineSamples(period) {
		count := sample.CountIf(e.Finding.Resource.IsWaiter)
		point := history.Point{At: sample.At, Value: float64(count)}
		if len(points) > 0 {
			point.Span = sample.At.Sub(points[len(points)-1].At)
		}
		points, e.Waiters = append(points, stats.Point{At: sample.At, Value: point.Value}), append(e.Waiters, point)
		if count > e.Peak && sample.At.After(e.Start.Add(-maxDetectionDelay)) &&
			(e.End.IsZero() || !sample.At.After(e.End)) {
			e.Peak, e.PeakAt = count, sample.At
		}
	}
	// A healthy resource has a waiter or two at times.
	runs := slices.DeleteFunc(stats.FindEpisodes(points, min(3, float64(max(1, e.Peak)))),
		func(run stats.Episode) bool {
			return run.End.Before(e.Start.Add(-maxDetectionDelay)) || 4*run.Peak < float64(e.Peak) ||
				!e.End.IsZero() && run.Start.After(e.End)
		})
	if len(runs) == 0 {
		return
	}
	first, last := runs[0], runs[len(runs)-1]
	e.Start, e.IsStartUnknown = first.Start, first.First == 0
	if !e.End.IsZero() {
		e.End = last.End
	}
}

// FindWorstMoment returns when the worst fault was at its peak, if that fault has since ended, and otherwise At.
func (i *Incident) FindWorstMoment() time.Time {
	episode, found := i.FindEpisode(func(diagnosis.Finding) bool { return true })
	if !found || episode.End.IsZero() {
		return i.At
	}
	// The finding must be on screen, and is raised only after its first samples.
	index := slices.IndexFunc(i.Timeline, func(e Entry) bool {
		return e.Kind == Raised && e.Finding.Key() == episode.Finding.Key()
	})
	if index >= 0 && i.Timeline[index].At.After(episode.PeakAt) {
		return i.Timeline[index].At
	}
	return episode.PeakAt
}

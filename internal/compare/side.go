package compare

import (
	"cmp"
	"time"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/stats"
)

// side is the replicas of the baseline, or of what is compared with it.
type side []replica

// replica is the newest run of one target, divided into consecutive intervals.
type replica struct {
	*history.Snapshot
	// intervals has the snapshot at the end of each one. It is empty if the run is too short.
	intervals []*history.Snapshot
	width     time.Duration
}

const (
	maxIntervals     = 8
	minIntervalWidth = 3 * time.Second
	// startupPhase has a higher probe budget, which would count as the service's cost. It is omitted from a long run.
	startupPhase = 10 * time.Second
	// minRequests is the fewest requests on which a value per request is based.
	minRequests = 100
)

func newSide(snapshots []*history.Snapshot) (s side) {
	for _, snapshot := range snapshots {
		// A recording may continue after its process was stopped.
		s = append(s, newReplica(snapshot.Rewind(cmp.Or(snapshot.Status().LastSeen, snapshot.At))))
	}
	return s
}

func newReplica(snapshot *history.Snapshot) replica {
	r, start := replica{Snapshot: snapshot}, snapshot.StartTime()
	if restarts := snapshot.Restarts(); len(restarts) > 0 {
		start = restarts[len(restarts)-1].At
	}
	duration := snapshot.At.Sub(start)
	if duration >= 3*startupPhase {
		duration -= startupPhase
	}
	count := min(maxIntervals, duration/minIntervalWidth)
	if count == 0 || snapshot.FromFiles() || snapshot.IsLoadBalanced() {
		return r
	}
	r.width = duration / count
	for i := range count {
		r.intervals = append(r.intervals, snapshot.Rewind(snapshot.At.Add(-i*r.width)))
	}
	return r
}

// estimateRatio sums what read returns for each interval over the replicas, and returns the ratio of the totals.
func (s side) estimateRatio(
	minDenominator float64, read func(*history.Snapshot, time.Duration) stats.Batch,
) (stats.Estimate, bool) {
	var sums [maxIntervals]stats.Batch
	for _, r := range s {
		for i, interval := range r.intervals {
			batch := read(interval, r.width)
			sums[i].Numerator, sums[i].Denominator = sums[i].Numerator+batch.Numerator,
				sums[i].Denominator+batch.Denominator
		}
	}
	var batches []stats.Batch
	var denominator float64
	for _, sum := range sums {
		if sum.Denominator > 0 {
			batches, denominator = append(batches, sum), denominator+sum.Denominator
		}
	}
	estimate, isEstimated := stats.EstimateRatio(batches)
	return estimate, isEstimated && denominator >= minDenominator
}

// readInterval returns a metric's value over the last width, and reports whether it was measured in that time.
func readInterval(s *history.Snapshot, metric history.Metric, width time.Duration) (float64, bool) {
	reading, isKnown := s.AggregateWindow(metric, width)
	return reading.Value, isKnown && s.At.Sub(reading.At) < width
}

// estimateMean returns the mean of a metric for one replica.
func (s side) estimateMean(metric history.Metric) (stats.Estimate, bool) {
	return s.estimateRatio(0, func(interval *history.Snapshot, width time.Duration) stats.Batch {
		if value, isMeasured := readInterval(interval, metric, width); isMeasured {
			return stats.Batch{Numerator: value, Denominator: 1}
		}
		return stats.Batch{}
	})
}

// estimatePerRequest divides a rate by the request rate.
func (s side) estimatePerRequest(rate history.Metric) (stats.Estimate, bool) {
	return s.estimateRatio(minRequests, func(interval *history.Snapshot, width time.Duration) stats.Batch {
		value, hasValue := readInterval(interval, rate, width)
		throughput, hasThroughput := readInterval(interval, history.Throughput, width)
		if !hasValue || !hasThroughput {
			return stats.Batch{}
		}
		return stats.Batch{Numerator: value * width.Seconds(), Denominator: throughput * width.Seconds()}
	})
}

package history

import (
	"math"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/profiles/metrics"
)

// baseline is a probe's previous sample.
type baseline struct {
	timedMetricSet
	// rateStart is the sample that the next rates start from. After a delayed response it is an earlier sample.
	rateStart   timedMetricSet
	interrupted bool
}

// timedMetricSet is a response's metrics, with its arrival time and request duration.
type timedMetricSet struct {
	*metrics.MetricSet
	at       time.Time
	duration time.Duration
}

// measureInterval returns the interval to a later sample, and reports whether its length is precise enough for
// rates. The target reads its counters at an unknown time during a request, so unequal request durations make the
// length uncertain.
func (r timedMetricSet) measureInterval(later timedMetricSet) (period interval, isTimed bool) {
	period = interval{r.MetricSet, later.MetricSet, later.at.Sub(r.at)}
	if elapsed, ok := period.getIncrease(metrics.ReadAt); ok {
		period.elapsed = time.Duration(elapsed * float64(time.Second))
		return period, true
	}
	if uncertainty := (later.duration - r.duration).Abs(); uncertainty > period.elapsed/4 {
		return interval{}, false
	}
	return period, true
}

// unreachableGoal exceeds any real heap. With GOGC off and no limit, the runtime reports such a goal.
const unreachableGoal = 1 << 50

func (t *target) addMetricSet(c *event.Capture, set *metrics.MetricSet) {
	source := Source(c.Probe)
	if set.GoVersion != "" {
		t.addSetting(event.Setting{Name: goVersion, Value: set.GoVersion, Origin: string(source)})
	}
	if c.Probe == event.Metrics {
		t.requestSource = set.RequestSource
	}
	t.addGauges(source, set, c.Goroutines)
	t.addRoutes(source, set)
	var period interval
	newestMetricSet := timedMetricSet{set, t.now.At, c.Duration}
	from := newestMetricSet
	if before := t.baselines[c.Probe]; before != nil && !before.interrupted {
		var isTimed bool
		period, isTimed = before.rateStart.measureInterval(newestMetricSet)
		if !isTimed {
			from = before.rateStart
		}
	}
	if period.elapsed > 0 {
		t.addRates(source, period)
		t.addPauses(source, period)
		t.addSchedLatency(source, period)
		t.addRequests(source, period)
	}
	t.addPoolStats(source, set.Pools, period)
	t.baselines[c.Probe] = &baseline{timedMetricSet: newestMetricSet, rateStart: from}
}

func (t *target) addGauges(source Source, set *metrics.MetricSet, observerCount int) {
	for _, d := range descriptors {
		if d.gauge == nil {
			continue
		}
		metric := d.name
		value, found := set.Values[*d.gauge]
		switch {
		case metric == GOMEMLIMIT && value >= unreachableGoal:
			t.addPoint(metric, source, Point{})
		case metric == GOGC && value < 0:
			t.addPoint(metric, source, Point{Value: -1})
		case !found, math.IsNaN(value), value >= unreachableGoal:
		case metric == HeapLive && value == 0: // no GC cycle has ended yet
		default:
			t.addPoint(metric, source, Point{Value: value})
		}
	}
	if n, ok := set.Values[metrics.Goroutines]; ok {
		t.addPoint(Goroutines, source, Point{Value: max(1, n-float64(observerCount))})
	}
	if releasedBytes, ok := set.Values[metrics.HeapReleased]; ok {
		for key, metric := range map[metrics.Key]Metric{metrics.SysBytes: RuntimeBytes, metrics.HeapIdle: HeapFree} {
			if total, ok := set.Values[key]; ok {
				t.addPoint(metric, source, Point{Value: max(0, total-releasedBytes)})
			}
		}
	}
	if set.Requests != nil && set.Requests.InFlight != nil {
		t.addPoint(InFlight, source, Point{Value: *set.Requests.InFlight})
	}
}

// interval is two samples from one probe and one process.
type interval struct {
	before, after *metrics.MetricSet
	elapsed       time.Duration
}

func subtractValues(before, after *metrics.MetricSet, key metrics.Key) (float64, bool) {
	from, hasBefore := before.Values[key]
	to, found := after.Values[key]
	return to - from, hasBefore && found
}

func (i interval) getIncrease(counter metrics.Key) (float64, bool) {
	delta, ok := subtractValues(i.before, i.after, counter)
	return delta, ok && delta >= 0 && !math.IsInf(delta, 0)
}

func (i interval) newRatePoint(delta float64) Point {
	return Point{Value: delta / i.elapsed.Seconds(), Span: i.elapsed}
}

func (t *target) addRates(source Source, period interval) {
	for _, d := range descriptors {
		if d.counter == nil {
			continue
		}
		if delta, ok := period.getIncrease(*d.counter); ok {
			t.addPoint(d.name, source, period.newRatePoint(delta))
		}
	}
	if allocatedBytes, ok := period.getIncrease(metrics.AllocBytesTotal); ok {
		point := period.newRatePoint(allocatedBytes * (1 - t.heap.observerShare))
		if t.heap.observerShare > 0.02 {
			point.Certainty = Inferred
		}
		t.addPoint(AllocRate, source, point)
	}
	if periods, _ := period.getIncrease(metrics.ThrottlePeriodsTotal); periods > 0 {
		if throttledPeriods, ok := period.getIncrease(metrics.ThrottledPeriodsTotal); ok {
			t.addPoint(Throttled, source,
				Point{Value: throttledPeriods / periods, Span: period.elapsed, Samples: int32(periods)})
		}
	}
	t.addGCShare(source, period)
}

// addGCShare divides by the CPU classes' own total, since they advance only when a GC cycle ends.
func (t *target) addGCShare(source Source, period interval) {
	total, hasTotal := period.getIncrease(metrics.ClassCPUSecondsTotal)
	gcSeconds, hasGC := period.getIncrease(metrics.ClassGCSecondsTotal)
	idleValue, hasIdle := period.getIncrease(metrics.ClassGCIdleSecondsTotal)
	if hasTotal && hasGC && hasIdle && total > 0 {
		share := max(0, gcSeconds-idleValue) / total
		// The classes count wall time, which exceeds the process's CPU time on an overloaded host.
		if used, ok := period.getIncrease(metrics.CPUSecondsTotal); ok && period.after.Values[metrics.GOMAXPROCS] > 0 {
			availableShare := period.newRatePoint(used).Value / period.after.Values[metrics.GOMAXPROCS]
			busyShare := share
			if idleSeconds, ok := period.getIncrease(metrics.ClassIdleSecondsTotal); ok {
				busyShare = max(busyShare, 1-idleSeconds/total)
			}
			if availableShare < busyShare {
				share *= availableShare / busyShare
			}
		}
		t.addPoint(GCShare, source, Point{Value: share})
	}
}

func (t *target) addPauses(source Source, period interval) {
	if period.after.GCPauses != nil {
		delta, _ := period.after.GCPauses.Since(period.before.GCPauses)
		if longestPoint, ok := newQuantilePoint(delta, 1); ok {
			longestPoint.Span = period.elapsed
			t.addPoint(GCPauseMax, source, longestPoint)
		}
		return
	}
	cycles, ok := period.getIncrease(metrics.GCCyclesTotal)
	if !ok || len(period.after.RecentPauses) == 0 {
		return
	}
	pauses := period.after.RecentPauses[:int(min(cycles, float64(len(period.after.RecentPauses))))]
	share := period.newRatePoint(0)
	if len(pauses) > 0 {
		t.addPoint(GCPauseMax, source,
			Point{Value: slices.Max(pauses).Seconds(), Span: period.elapsed, Samples: int32(len(pauses))})
		share = period.newRatePoint(sumDurations(pauses).Seconds() * cycles / float64(len(pauses)))
	}
	if int(cycles) > len(pauses) {
		share.Certainty = Inferred
	}
	if _, hasPauseTotal := period.getIncrease(metrics.GCPauseSecondsTotal); !hasPauseTotal {
		t.addPoint(GCPauseShare, source, share)
	}
}

func sumDurations(durations []time.Duration) (total time.Duration) {
	for _, d := range durations {
		total += d
	}
	return total
}

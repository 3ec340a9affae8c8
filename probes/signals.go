package probes

import (
	"math"
	"time"

	"github.com/workbench/workbench/internal/event"
)

// signal is a cheap metric whose increase triggers a burst of the probes that can explain it.
type signal struct {
	// read returns the metric, or 0 if it is unknown.
	read func(targetState) float64
	// An increase counts only if it is at least minIncrease and at least minRatio of the mean.
	minIncrease, minRatio float64
	probes                []event.Probe
}

var signals = [...]signal{
	{
		read:        func(s targetState) float64 { return float64(s.serviceGoroutineCount) },
		minIncrease: 8,
		probes:      []event.Probe{event.Goroutines},
	},
	{
		read:        func(s targetState) float64 { return s.RoundTrip.Seconds() },
		minIncrease: 0.020, minRatio: 1,
		probes: []event.Probe{event.Goroutines, event.CPU, event.Trace},
	},
	{
		read:        func(s targetState) float64 { return s.RequestLatency.Seconds() },
		minIncrease: 0.010, minRatio: 1,
		probes: []event.Probe{event.Goroutines, event.Requests},
	},
	{
		read:        func(s targetState) float64 { return s.LiveHeap },
		minIncrease: 16 * mebibyte, minRatio: 0.1,
		probes: []event.Probe{event.Heap},
	},
	{
		read:        func(s targetState) float64 { return s.CPU },
		minIncrease: 0.25, minRatio: 0.5,
		probes: []event.Probe{event.CPU},
	},
}

// changeDetector tracks a signal's exponentially weighted mean and mean absolute deviation.
type changeDetector struct {
	mean, deviation float64
	sampleCount     int
}

const (
	// detectorWindow is about the number of samples that the mean and the deviation cover.
	detectorWindow = 10
	// minDeviations keeps a noisy signal from draining the reserve.
	minDeviations = 4
)

// addSample reports whether value is a significant increase. A lasting step or ramp is reported for a few samples only.
func (level *changeDetector) addSample(value float64, s signal) (increased bool) {
	if value == 0 {
		return false
	}
	level.sampleCount++
	if level.sampleCount == 1 {
		level.mean = value
		return false
	}
	difference := value - level.mean
	increased = difference >= max(s.minIncrease, s.minRatio*level.mean, minDeviations*level.deviation)
	level.mean += difference / float64(min(level.sampleCount, detectorWindow))
	level.deviation += (math.Abs(difference) - level.deviation) / detectorWindow
	return increased
}

// sampleSignals feeds each signal to its detector, and triggers the probes of those that increased.
func (s *scheduler) sampleSignals(now time.Time) {
	state := s.getState(now)
	for i, signal := range signals {
		if !s.detectors[i].addSample(signal.read(state), signal) {
			continue
		}
		for _, name := range signal.probes {
			t := s.findTask(name)
			t.startBurst(now)
			t.followUpUntil = now.Add(followUpDuration)
		}
	}
}

package history

import (
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history/timeseries"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// ProfileSample is a whole profile, without the observer's own stacks. Heap, mutex and block profiles
// count from the start of their run.
type ProfileSample struct {
	Stamp
	*profiles.Profile
	// File names the file that it came from, if it came from one.
	File string
}

func (t *target) addProfile(c *event.Capture, p *profiles.Profile) {
	probe := c.Probe
	switch probe {
	case event.Goroutines:
		t.addGoroutineProfile(c, p)
	case event.Requests:
		t.addRequestSample(t.groupGoroutines(p).buildSample(t.now, c.Connections).Groups)
		return
	case event.CPU:
		t.addCPUProfile(p)
	case event.Heap, event.HeapAfterGC:
		probe = event.Heap
		t.addHeap(p)
	default:
	}
	t.storeProfile(probe, c.File, p)
}

// maxRetainedSamples bounds the retained goroutine, heap or contention profiles of a target to about 12 MiB each, or to
// three profiles.
const maxRetainedSamples = 35_000

func (t *target) storeProfile(probe event.Probe, file string, p *profiles.Profile) {
	// CPU and wall-clock profiles are small and additive. The others are large and cumulative.
	retention := t.scaleProfileRetention(4, 12).LimitBySize(len(p.Samples), maxRetainedSamples)
	switch {
	case file != "":
		retention = timeseries.Retention{RecentCount: len(t.profiles[probe]) + 1}
	case probe == event.CPU || probe == event.Wall:
		retention = t.scaleProfileRetention(60, 60)
	}
	if file == "" {
		p = p.WithoutObservers()
	}
	t.profiles[probe] = timeseries.Append(t.profiles[probe], ProfileSample{t.now, p, file}, retention,
		timeseries.KeepLater)
}

// Profiles lists the profiles kept from one probe, oldest first. A dump is under event.GoroutineDump.
func (s *Snapshot) Profiles(probe event.Probe) []ProfileSample {
	return timeseries.SliceUntil(s.profiles[probe], s.At)
}

// CPUSample is the CPU time of each stack in one CPU profile.
type CPUSample struct {
	Stamp
	Duration time.Duration
	// Stacks holds seconds of CPU, without the observer's.
	Stacks []stacks.Weighted
}

// ticksPerSecond is the CPU profiler's fixed rate.
const ticksPerSecond = 100

func (t *target) addCPUProfile(p *profiles.Profile) {
	column := p.TypeIndex("cpu")
	if column < 0 || p.Duration <= 0 {
		return
	}
	sample := CPUSample{Stamp: t.now, Duration: p.Duration}
	var total, gcSeconds float64
	resolver := t.history.stacks.NewResolver(p, "")
	for _, s := range p.Samples {
		stack := resolver.Resolve(s)
		if stack.Observer {
			continue
		}
		seconds := time.Duration(s.Values[column]).Seconds()
		sample.Stacks, total = append(sample.Stacks, stacks.Weighted{Stack: stack, Value: seconds}), total+seconds
		if stack.IsGC() {
			gcSeconds += seconds
		}
	}
	t.cpuSamples = timeseries.Append(t.cpuSamples, sample,
		timeseries.Retention{RecentCount: max(2, t.scaleRetention(6, 0).RecentCount)}, timeseries.KeepLater)
	for metric, seconds := range map[Metric]float64{CPU: total, GCCores: gcSeconds} {
		point := Point{Value: seconds / p.Duration.Seconds(), Span: p.Duration, Samples: int32(total * ticksPerSecond)}
		if seconds == 0 {
			point.Value, point.Certainty = 1.0/ticksPerSecond/p.Duration.Seconds(), Between
		}
		t.addPoint(metric, Source(event.CPU), point)
	}
	if capacity, ok := t.currentSnapshot().Capacity(); ok {
		share := gcSeconds / p.Duration.Seconds() / capacity.Value
		t.addPoint(GCShare, Source(event.CPU),
			Point{Value: share, Span: p.Duration, Samples: int32(total * ticksPerSecond)})
	}
}

// currentSnapshot returns a snapshot that is valid only until the next event.
func (t *target) currentSnapshot() *Snapshot {
	return &Snapshot{t.name, t.now.At, t.now.Run, t.targetData}
}

// CPUSamples lists the analyzed CPU profiles of the last window. Only the newest few are kept in this form.
func (s *Snapshot) CPUSamples(window time.Duration) []CPUSample {
	return selectWindow(s, s.cpuSamples, window)
}

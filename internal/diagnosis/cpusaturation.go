package diagnosis

import (
	"math"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// CPUSaturation is too little CPU for the work, or one function that consumes most of a core.
const CPUSaturation Kind = "cpu-saturation"

var cpuSaturationRule = &Rule{
	Kind:  CPUSaturation,
	Doc:   "CPU near capacity, goroutines queueing to run, or one function that takes most of a core",
	Items: []string{"sched-latency", "cpu-work-bounded", "cpu-headroom"},
	Requires: []*Requirement{{
		Probe: event.CPU, Description: cpuProfile.Description,
		isPresent: func(p *Pass) bool {
			return p.hasGoroutines() && p.hasCPU() ||
				p.FromFiles() && (p.hasGoroutines() || p.hasCPU() || len(p.Traces()) > 0)
		},
		isConclusive: cpuProfile.isConclusive,
	}},
	Advice: []Suggestion{
		{Text: "Bound the heavy work, such as hashing or compression, so that light requests do not queue behind it.",
			Code: "var slots = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)-1))\n\nslots <- struct{}{}\n" +
				"defer func() { <-slots }()"},
		optimizeFunctionAdvice,
		{Text: "Add cores or replicas. Raising GOMAXPROCS helps only if the machine has free cores."},
	},
	Evaluate: func(p *Pass) []Finding {
		if findings := evaluateRunQueue(p); findings != nil {
			return findings
		}
		return evaluateHotFunction(p)
	},
}

var optimizeFunctionAdvice = Suggestion{
	Text: "Make the top function cheaper, cache its results, or move it to workers or a service of its own.",
}

var starvationAdvice = Suggestion{
	Text: "Check the host's load, CPU steal time and the container's CPU quota. Move the service or its neighbour.",
}

// runQueueName is the subject of a finding in which goroutines wait for a processor.
const runQueueName = "run queue"

// HasRunQueue reports whether a CPU finding delays other goroutines, and is not only a cost.
func (f Finding) HasRunQueue() bool { return f.Kind != CPUSaturation || f.Subject.Name == runQueueName }

// RunQueue is the evidence that goroutines wait for a processor.
type RunQueue struct {
	// Runnable includes the running goroutines. Used is in cores.
	Runnable, Used float64
	// Capacity is 0 if unknown.
	Capacity float64
	// Measured reports that Used is known.
	Measured bool
}

// MeasureRunQueue takes the highest count of any source, because a goroutine profile misses goroutines just woken.
func MeasureRunQueue(s *history.Snapshot) RunQueue {
	const maxPoints = 7
	var q RunQueue
	for _, source := range []event.Probe{event.Agent, event.Trace, event.Goroutines, event.GoroutineDump} {
		points := s.SeriesFrom(history.Runnable, history.Source(source)).Points
		var counts resources.Counts
		for _, point := range points[max(0, len(points)-maxPoints):] {
			if s.FromFiles() || int(point.Run) == s.Run && s.At.Sub(point.At) < max(profileWindow, 3*point.Span) {
				counts = append(counts, roundToInt(point.Value))
			}
		}
		q.Runnable = max(q.Runnable, float64(counts.Typical()))
	}
	usedReading, isMeasured := s.AggregateWindow(history.CPU, rateWindow)
	capacity, _ := s.Capacity()
	q.Used, q.Capacity, q.Measured = usedReading.Value, capacity.Value, isMeasured
	return q
}

// IsLong reports whether more than two goroutines compete for each core that the service gets. A short queue in a
// service that hardly computes is a burst. A long one is a small quota or a starved host.
func (q RunQueue) IsLong() bool {
	isBusy := q.Used >= max(0.5, 0.3*q.Capacity) || q.Runnable >= 10 && q.Used >= 0.1 || q.Runnable >= 16 && !q.Measured
	return isBusy && q.Runnable >= 2*max(1, q.Used)+2
}

// isStarved reports whether goroutines queue although the service gets little of its capacity, and no function
// dominates what it gets. topShare is the top function's fraction of the CPU used.
func (q RunQueue) isStarved(topShare float64) bool {
	const maxCapacityShare = 0.3
	return q.Measured && q.Used < maxCapacityShare*q.Capacity && topShare < minHotShare
}

// isAtCapacity takes a whole number of cores as the ceiling where capacity is unknown.
func (q RunQueue) isAtCapacity() bool {
	if q.Capacity > 0 {
		return q.Used >= 0.88*q.Capacity
	}
	return q.Used >= 0.9*math.Max(1, math.Ceil(q.Used-0.05))
}

// MeasureRoundTrips returns the median and the second longest of the recent round trips, in seconds.
func MeasureRoundTrips(s *history.Snapshot) (median, high float64, ok bool) {
	var durations []float64
	for _, point := range s.RecentPoints(history.RoundTrip, rateWindow) {
		durations = append(durations, point.Value)
	}
	if len(durations) < 3 {
		return 0, 0, false
	}
	slices.Sort(durations)
	return durations[len(durations)/2], durations[min(len(durations)-2, len(durations)*99/100)], true
}

func evaluateRunQueue(p *Pass) []Finding {
	q, delay := MeasureRunQueue(p.Snapshot), p.getValue(history.SchedP99)
	median, high, _ := MeasureRoundTrips(p.Snapshot)
	isSlow := max(delay, median) >= SchedTarget.GetValue(p.Snapshot)
	isFull := q.isAtCapacity() && isSlow && (q.Capacity > 0 || q.Runnable >= q.Used-1)
	if !isFull && !q.IsLong() {
		return nil
	}
	top := stacks.FindTopFunction(p.cpu, p.Graph.SelectStacks(matchStates(stacks.Running)))
	f := Finding{
		Severity: Warn, Subject: Subject{resources.CPU, runQueueName}, Culprit: top.Frame(), Stacks: top.Stacks(),
		Caveat: p.getSingleSampleDoubt(), weight: 0.7,
		Evidence: slices.Concat(p.listCPUEvidence(stacks.FindTopFunction(p.cpu)),
			p.listMetricEvidence(OnScheduler, history.Runnable, history.SchedP99, history.RoundTrip, history.CPU)),
	}
	if q.IsLong() {
		f.appendSummary("{runnable} queue to run", newCount("runnable", roundToInt(q.Runnable), "goroutine"))
	} else {
		f.appendSummary("New work waits for a processor")
	}
	if q.Measured {
		f.appendSummary(" while the service uses ")
		p.appendCPUUse(&f, q.Capacity)
	}
	switch {
	case q.isStarved(top.ShareOf(p.cpu)):
		f.Culprit, f.Stacks, f.Suggestions = profiles.Frame{}, nil, []Suggestion{starvationAdvice}
		f.appendSummary(", so something outside the process takes its CPU")
	case q.Used > 0 && q.Used < 0.75*max(1, q.Capacity):
		f.Caveat = "It gets less CPU than its capacity: a quota or a busy neighbour may take the rest. The agent " +
			"reports throttling."
	case q.Capacity == 0 && !q.IsLong():
		f.Caveat = "Capacity is unknown, and a slow link also lengthens the round trip. --cpus or a trace would settle it."
	}
	if max(delay, high) >= SchedFail.GetValue(p.Snapshot) || q.Runnable >= 8*max(1, q.Used) {
		f.Severity = Fail
	}
	return []Finding{f}
}

// appendCPUUse adds the value that the CPU chart shows.
func (p *Pass) appendCPUUse(f *Finding, capacity float64) {
	usedReading, _ := p.Last(history.CPU)
	if capacity == 0 {
		f.appendSummary("{cpu_cores}", newMetricMeasurement("cpu_cores", usedReading))
		return
	}
	f.appendSummary("{capacity_share} of {capacity}",
		newMeasurement("capacity_share", units.Ratio, usedReading.Value/capacity),
		newMeasurement("capacity", units.Cores, capacity))
}

const (
	// A function is hot from minHotCores, or from minStarvedHotCores if it is runnable in every sample, and from
	// minHotShare of the CPU used.
	minHotCores        = 0.6
	minStarvedHotCores = 0.25
	minHotShare        = 0.6
	// minHotSpan is longer than the burst of a periodic job.
	minHotSpan = 6 * time.Second
	// minHotSamples rules out that a number of requests is constant by chance.
	minHotSamples = 8
	// minExpensiveRequest is the CPU seconds for each request from which a handler is itself the fault.
	minExpensiveRequest = 0.05
)

// evaluateHotFunction names the function that consumes the CPU of a service that has no run queue.
func evaluateHotFunction(p *Pass) []Finding {
	top := stacks.FindTopFunction(p.cpu)
	if top.Stack == nil {
		return nil
	}
	entry := top.Stack.Root()
	if top.Stack.Serving {
		entry = top.Stack.Handler()
	}
	work, runningCounts := p.cpu.Where(stacks.MatchFunction(entry)), p.Graph.CountGoroutines(matchRunning(entry))
	isContinuous := runningCounts.ShareAtLeast(1) >= 0.8 && p.Graph.Span >= minHotSpan
	isHot := work.ShareOf(p.cpu) >= minHotShare &&
		(work.Rate() >= minHotCores || work.Rate() >= minStarvedHotCores && isContinuous)
	usedReading, _ := p.AggregateWindow(history.CPU, 2*rateWindow)
	capacity, hasCapacity := p.Capacity()
	lacksHeadroom := hasCapacity && usedReading.Value >= CPUWarn.GetValue(p.Snapshot)*capacity.Value &&
		usedReading.Span >= 2*time.Second
	if !isHot && !lacksHeadroom {
		return nil
	}
	f := Finding{
		Severity: Info, Subject: Subject{Type: resources.CPU}, Culprit: top.Frame(), Stacks: top.Stacks(),
		Evidence:    slices.Concat(p.listCPUEvidence(top), p.listMetricEvidence(OnScheduler, history.CPU)),
		Suggestions: []Suggestion{optimizeFunctionAdvice}, weight: 0.3,
	}
	f.appendSummary(top.Frame().ShortName()+" takes {function_share} of the CPU used, which is ",
		newMeasurement("function_share", units.Ratio, top.ShareOf(p.cpu)))
	p.appendCPUUse(&f, capacity.Value)
	// Many short requests vary in number. A constant number are long, or never end.
	throughput := p.getValue(history.Throughput)
	isExpensive := !top.Stack.Serving || runningCounts.IsConstant() && len(runningCounts) >= minHotSamples ||
		divideOrZero(work.Rate(), throughput) >= minExpensiveRequest
	if lacksHeadroom || isContinuous && isExpensive {
		f.Severity = Warn
	}
	if !lacksHeadroom {
		f.Caveat = "No goroutine queues for a processor, so this is a cost and may be the work that the service is for."
	}
	return []Finding{f}
}

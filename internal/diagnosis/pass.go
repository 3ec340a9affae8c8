package diagnosis

import (
	"fmt"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/endpoints"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/stats"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/exectrace"
	"github.com/workbench/workbench/profiles/stacks"
)

// Pass is a snapshot with the evidence that rules share, computed once.
type Pass struct {
	*history.Snapshot
	Graph     *resources.Graph
	Endpoints endpoints.Set
	// earlierEndpoints is nil until a rule needs it.
	earlierEndpoints *endpoints.Set
	// cpu is in seconds, and allocations in bytes.
	cpu, allocations stacks.Weights
	probes           []event.Probe
}

const (
	// rateWindow is what rates and shares are averaged over.
	rateWindow = 15 * time.Second
	// profileWindow holds two or three CPU profiles at the usual interval.
	profileWindow = 25 * time.Second
	// maxEvidenceAge bounds how far back a rule looks when the budget makes samples rare.
	maxEvidenceAge = 5 * time.Minute
	// expensiveGoroutineCount is the number of goroutines from which the budget allows very few profiles.
	expensiveGoroutineCount = 20_000
)

func newPass(s *history.Snapshot) *Pass {
	p := &Pass{Snapshot: s, Graph: BuildGraph(s), cpu: sumCPU(s), allocations: sumAllocations(s)}
	p.probes, p.Endpoints = slices.Clone(p.Graph.Probes), endpoints.Build(s)
	return p
}

// BuildGraph returns the wait-for graph of a snapshot, classified by the thresholds in force.
func BuildGraph(s *history.Snapshot) *resources.Graph {
	return resources.Build(s, resources.Thresholds{
		LockWaiters:       max(1, roundToInt(LockWaiters.GetValue(s))),
		PoolWaiters:       max(1, roundToInt(PoolWaiters.GetValue(s))),
		SyscallGoroutines: max(1, roundToInt(SyscallWarn.GetValue(s))),
		LeakAfter:         getLeakAfter(s),
	})
}

func getLeakAfter(s *history.Snapshot) time.Duration {
	return time.Duration(LeakAfter.GetValue(s) * float64(time.Second))
}

func takeNewest[T history.GoroutineSample | history.CPUSample | history.HeapSample | history.TraceSample](
	samples []T, count int,
) []T {
	return samples[max(0, len(samples)-count):]
}

func sumCPU(s *history.Snapshot) (cpu stacks.Weights) {
	samples := takeNewest(s.CPUSamples(profileWindow), 3)
	if len(samples) == 0 {
		samples = takeNewest(s.CPUSamples(maxEvidenceAge), 1)
	}
	// A profile from before a knob changed describes other settings, and is used only until there is a later one.
	changedAt := s.LastKnobChange()
	for len(samples) > 1 && samples[0].At.Before(changedAt) {
		samples = samples[1:]
	}
	for _, sample := range samples {
		cpu.Items = append(cpu.Items, sample.Stacks...)
		cpu.Exposure += sample.Duration.Seconds()
	}
	return cpu
}

// sumAllocations falls back on everything that the process has allocated, with no Exposure, until two profiles differ.
func sumAllocations(s *history.Snapshot) (allocations stacks.Weights) {
	heaps := s.HeapSamples(profileWindow)
	if len(heaps) == 0 {
		heaps = takeNewest(s.HeapSamples(maxEvidenceAge), 1)
	}
	if len(heaps) > 1 && heaps[0].Span == 0 {
		heaps = heaps[1:]
	}
	for _, heap := range heaps {
		allocations.Exposure += heap.Span.Seconds()
		for _, site := range heap.Sites {
			allocations.Items = append(allocations.Items,
				stacks.Weighted{Stack: site.Stack, Value: site.AllocatedBytes})
		}
	}
	return allocations
}

func sumInUse(sites []history.Site) (inUse stacks.Weights) {
	for _, site := range sites {
		inUse.Items = append(inUse.Items, stacks.Weighted{Stack: site.Stack, Value: site.InUse})
	}
	return inUse
}

// sumTraceEvents adds up the event counts in one of the profiles of the recent traces.
func (p *Pass) sumTraceEvents(getProfile func(*exectrace.Summary) *profiles.Profile) (events stacks.Weights) {
	for _, trace := range takeNewest(p.RecentTraces(rateWindow), 3) {
		events.Exposure += trace.Duration.Seconds()
		profile := getProfile(trace.Summary)
		if profile == nil {
			continue
		}
		for _, sample := range profile.Samples {
			stack := stacks.New(profile.Stack(sample), "")
			events.Items = append(events.Items, stacks.Weighted{Stack: stack, Value: float64(sample.Values[0])})
		}
	}
	return events
}

func getCreatedProfile(trace *exectrace.Summary) *profiles.Profile { return trace.Created }

// countTicks returns the number of CPU samples behind cpu. Shares of fewer than about ten are noise.
func countTicks(cpu stacks.Weights) float64 { return cpu.Total() * resources.TicksPerSecond }

func (p *Pass) requestProbe(probe event.Probe) {
	if !slices.Contains(p.probes, probe) {
		p.probes = append(p.probes, probe)
	}
}

func (p *Pass) hasGoroutines() bool {
	newestSample, isSampled := p.Goroutines()
	switch {
	case !isSampled || p.Graph.Samples == 0:
		return false
	case p.FromFiles():
		return true
	case newestSample.Total >= expensiveGoroutineCount:
		return p.Graph.Samples >= 3 || p.At.Sub(p.StartTime()) >= resources.RecentWindow
	}
	// A burst can fill two or three samples, unless the budget has spread them out.
	return p.Graph.Samples >= 4 && p.Graph.Span >= 1500*time.Millisecond ||
		p.Graph.Samples >= 3 && p.Graph.Span >= 2500*time.Millisecond
}

// isSingleSample reports whether there is only one moment to judge, as with one dump.
func (p *Pass) isSingleSample() bool { return p.Graph.Samples < 2 }

func (p *Pass) hasCPU() bool { return p.cpu.Exposure > 0 }

func (p *Pass) hasHeap() bool {
	_, found := p.Heap()
	return found
}

// getValue returns a lower bound on a metric over the rate window, which is 0 if the metric is unknown.
func (p *Pass) getValue(metric history.Metric) float64 {
	if sample, isKnown := p.AggregateWindow(metric, rateWindow); isKnown {
		return sample.LowerBound()
	}
	return 0
}

// getMetricSeries has a point for each time that the metric changed.
func (p *Pass) getMetricSeries(metric history.Metric) resources.Series {
	return func(window time.Duration) []stats.Point {
		var points []stats.Point
		for _, point := range p.RecentPoints(metric, window) {
			if len(points) == 0 || points[len(points)-1].Value != point.Value {
				points = append(points, stats.Point{At: point.At, Value: point.Value})
			}
		}
		return points
	}
}

func (p *Pass) detectTrend(
	series resources.Series, getMinDelta func(initialValue float64) float64,
) (resources.Trend, bool) {
	return resources.DetectTrend(p.Snapshot, getLeakAfter(p.Snapshot), series, getMinDelta)
}

func matchStates(states ...stacks.State) stacks.Predicate {
	return func(s *stacks.Stack) bool { return slices.Contains(states, s.State) }
}

func matchPart(part stacks.Part) stacks.Predicate {
	return func(s *stacks.Stack) bool { return s.Role.Part == part }
}

func matchCaller(frame profiles.Frame) stacks.Predicate {
	return func(s *stacks.Stack) bool { return s.Caller.Function == frame.Function }
}

// matchRunning selects the goroutines that are running, or runnable, in the frame's function or below it.
func matchRunning(frame profiles.Frame) stacks.Predicate {
	return func(s *stacks.Stack) bool { return s.State == stacks.Running && s.FindFunction(frame.Function) >= 0 }
}

func isServing(s *stacks.Stack) bool { return s.Serving }

// newGoroutineEvidence opens on a goroutine group.
func (p *Pass) newGoroutineEvidence(stack *stacks.Stack, text string) Evidence {
	return Evidence{Text: text, Source: p.Series(history.ActiveConns).Source, Screen: OnGoroutines, Stack: stack}
}

// newCountEvidence states the range of counts over the recent samples. predicate follows "N goroutines".
func (p *Pass) newCountEvidence(counts resources.Counts, stack *stacks.Stack, predicate string) Evidence {
	text := formatGoroutines(counts.Max()) + " " + predicate
	if !counts.IsConstant() {
		text = formatCount(slices.Min(counts)) + " to " + text
	}
	switch {
	case p.isSingleSample():
	case p.FromFiles(): // Their times are nominal.
		text += fmt.Sprintf(", in %d files", len(counts))
	default:
		text += fmt.Sprintf(", in %d samples over %s", len(counts), units.FormatDuration(p.Graph.Span))
	}
	return p.newGoroutineEvidence(stack, text)
}

func newCPUEvidence(stack *stacks.Stack, text string) Evidence {
	return Evidence{Text: text, Source: history.Source(event.CPU), Screen: OnFlame, Profile: event.CPU, Stack: stack}
}

func newHeapEvidence(stack *stacks.Stack, text string) Evidence {
	return Evidence{Text: text, Source: history.Source(event.Heap), Screen: OnMemory, Profile: event.Heap, Stack: stack}
}

// listCPUEvidence states a function's share of the CPU profile. It is empty for the zero Function.
func (p *Pass) listCPUEvidence(function stacks.Function) []Evidence {
	if function.Stack == nil {
		return nil
	}
	text := fmt.Sprintf("%s takes %s of the CPU used, in %s of %s samples", formatFrame(function.Frame()),
		formatPercent(function.ShareOf(p.cpu)), formatCount(roundToInt(countTicks(function.Weights))),
		formatCount(roundToInt(countTicks(p.cpu))))
	return []Evidence{newCPUEvidence(function.Stack, text)}
}

// listAllocationEvidence states a function's share of allocation. It is empty for the zero Function.
func (p *Pass) listAllocationEvidence(function stacks.Function) []Evidence {
	if function.Stack == nil {
		return nil
	}
	amount := "has allocated ~" + formatBytes(function.Total()) + " since the start"
	if function.Exposure > 0 {
		// The profile is sampled and covers another window, so it can exceed the exact total that is listed with it.
		rate := function.Rate()
		if total, isKnown := p.Current(history.AllocRate); isKnown && total.Certainty == history.Exact {
			rate = min(rate, total.Value)
		}
		amount = "allocates ~" + units.BytesPerSecond.Format(rate)
	}
	text := fmt.Sprintf("%s %s, %s of the top sites", formatFrame(function.Frame()), amount,
		formatPercent(function.ShareOf(p.allocations)))
	return []Evidence{newHeapEvidence(function.Stack, text)}
}

// listMetricEvidence states the current value, as charts show it, of each of the metrics that is measured.
func (p *Pass) listMetricEvidence(screen Screen, metrics ...history.Metric) []Evidence {
	var evidence []Evidence
	for _, metric := range metrics {
		if sample, isKnown := p.Current(metric); isKnown {
			text := metric.Label() + ": " + sample.String()
			evidence = append(evidence, Evidence{Text: text, Source: sample.Source, Screen: screen})
		}
	}
	return evidence
}

// getSingleSampleDoubt is the doubt for anything that is read from one dump.
func (p *Pass) getSingleSampleDoubt() string {
	if p.isSingleSample() {
		return "One dump cannot distinguish a sustained state from a transient one. A second, a minute later, would."
	}
	return ""
}

// markUnconfirmed lowers a finding whose growth may still be a warm-up to a suspicion.
func (f *Finding) markUnconfirmed() {
	f.Severity, f.Summary = Info, f.Summary+": growing, unconfirmed"
	f.Caveat = "A warm-up looks the same at first. It is a leak if it has not levelled off in two minutes."
}

var noTuningAdvice = Suggestion{Text: "Tuning will not help: a restart or a higher limit only delays the failure."}

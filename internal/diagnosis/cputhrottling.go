package diagnosis

import (
	"math"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/stacks"
)

// CPUThrottling is the kernel pausing the process at its CPU quota.
const CPUThrottling Kind = "cpu-throttling"

var throttledWarn = defineThreshold("throttled-warn", units.Ratio, 0.25,
	"Scheduling periods throttled that warn; twice that fails")

var cpuThrottlingRule = &Rule{
	Kind:  CPUThrottling,
	Doc:   "The kernel pausing the process at its CPU quota, or GOMAXPROCS above that quota",
	Items: []string{"sched-latency", "cpu-headroom"},
	Requires: []*Requirement{{
		Probe: event.Agent, Description: "the agent",
		isPresent: func(*Pass) bool { return true },
		isConclusive: func(p *Pass) bool {
			return p.Probe(event.Agent).IsSucceeding() || p.Probe(event.Process).IsSucceeding()
		},
	}},
	Effects:  []Kind{CPUSaturation},
	Evaluate: evaluateThrottling,
}

// minThrottledPeriods is the fewest scheduling periods that a share is judged on.
const minThrottledPeriods = 15

func evaluateThrottling(p *Pass) []Finding {
	quota, isLimited := p.Last(history.CPUQuota)
	if !isLimited {
		return nil
	}
	procs, _ := p.Last(history.GOMAXPROCS)
	// The runtime itself never goes below two.
	exceedsQuota := procs.Value > max(2, math.Ceil(quota.Value))
	throttledReading, _ := p.AggregateWindow(history.Throttled, resources.RecentWindow)
	f := Finding{
		Severity: Info, Subject: Subject{resources.CPU, "quota"}, weight: throttledReading.Value,
		Evidence: p.listMetricEvidence(OnScheduler, history.Throttled, history.CPUQuota, history.GOMAXPROCS,
			history.CPU),
	}
	switch warn := throttledWarn.GetValue(p.Snapshot); {
	case throttledReading.Value >= warn && throttledReading.Samples >= minThrottledPeriods:
		top := stacks.FindTopFunction(p.cpu)
		f.Severity, f.Culprit = Warn, top.Frame()
		if throttledReading.Value >= 2*warn {
			f.Severity = Fail
		}
		f.appendSummary("The kernel throttles the service in {throttled_share} of periods, at its quota of {quota}",
			newMetricMeasurement("throttled_share", throttledReading), newMetricMeasurement("quota", quota))
		f.Evidence = append(f.Evidence, p.listCPUEvidence(top)...)
	case exceedsQuota:
		f.appendSummary("GOMAXPROCS is {gomaxprocs} under a quota of {quota}",
			newMetricMeasurement("gomaxprocs", procs), newMetricMeasurement("quota", quota))
	default:
		return nil
	}
	switch {
	case exceedsQuota && p.IsGoBefore("go1.25"):
		f.Suggestions = []Suggestion{{Text: "Before Go 1.25 the runtime ignores the quota. Set GOMAXPROCS to it, or upgrade."}}
	case exceedsQuota:
		f.Suggestions = []Suggestion{{Text: "Go 1.25 and later follow the quota if go.mod says go 1.25 or later and " +
			"nothing sets GOMAXPROCS."}}
	}
	f.Suggestions = append(f.Suggestions,
		Suggestion{Text: "Raise the CPU limit, or set only the request: a throttled " +
			"process is paused for the rest of each 100 ms period."})
	return []Finding{f}
}

package diagnosis

import (
	"slices"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// UnboundedFanout is a very large number of short-lived goroutines with one entry function.
const UnboundedFanout Kind = "unbounded-fanout"

var unboundedFanoutRule = &Rule{
	Kind:     UnboundedFanout,
	Doc:      "A thousand or more short-lived goroutines with one entry function",
	Items:    []string{"bounded-concurrency"},
	Requires: []*Requirement{goroutineProfiles},
	Advice: []Suggestion{
		{Text: "Limit how many run at once.", Code: "g, ctx := errgroup.WithContext(ctx)\ng.SetLimit(64)\n" +
			"for _, item := range items {\n\tg.Go(func() error { return process(ctx, item) })\n}\nreturn g.Wait()"},
		{Text: "Or batch the items, so that one call serves many."},
	},
	Effects: []Kind{
		ConnectionChurn, ConnectionLeak, GCThrash, CPUSaturation, TimerStorm, MemoryLimit, SlowDNS, HeapLeak,
	},
	Evaluate: evaluateFanout,
}

const (
	// minTurnover is the fraction of its peak by which a group must shrink to show that its goroutines end.
	minTurnover = 0.05
	// fanoutFailFactor times the warning threshold fails.
	fanoutFailFactor = 5
)

func evaluateFanout(p *Pass) (findings []Finding) {
	// A burst can fall between the last few samples, so this looks further back than the graph's recent ones.
	for _, group := range p.Graph.GroupByEntryFunction(rateWindow,
		max(1, roundToInt(FanoutWarn.GetValue(p.Snapshot)))) {
		samples := takeNewest(p.GoroutineSamples(maxEvidenceAge), len(group.Counts))
		peak := samples[slices.Index(group.Counts, group.Counts.Max())]
		parent := findParent(peak, group.Entry)
		startRate := p.sumTraceEvents(getCreatedProfile).Where(stacks.MatchFunction(group.Entry)).Rate()
		if hasTurnover(group.Counts, peak) || parent != nil && parent.Serving ||
			startRate >= float64(group.Counts.Max())/10 {
			children := peak.FilterGroups(func(s *stacks.Stack) bool {
				return !s.Serving && s.Root().Function == group.Entry.Function
			})
			findings = append(findings, p.describeFanout(group.Counts, children, parent))
		}
	}
	return findings
}

// hasTurnover reports whether the group both shrinks and grows. A fixed pool does neither, and a leak or a warm-up
// never shrinks. Goroutines that belong to inbound connections come and go with them.
func hasTurnover(counts resources.Counts, peak history.GoroutineSample) bool {
	decreaseCount, increaseCount := 0, 0
	for i := 1; i < len(counts); i++ {
		decreaseCount, increaseCount = decreaseCount+max(0, counts[i-1]-counts[i]),
			increaseCount+max(0, counts[i]-counts[i-1])
	}
	inbound := peak.CountIf(func(s *stacks.Stack) bool {
		return s.Serving || s.Role.Part == stacks.Accepted || s.Wait == stacks.OnSocket && s.HasCaller()
	})
	return float64(decreaseCount) >= minTurnover*float64(counts.Max()) && increaseCount > 0 && 2*inbound < counts.Max()
}

// findParent returns the goroutine that waits for those with this root: by the closure's name, or else a request that
// waits on a WaitGroup in the same file. It is nil if there is none.
func findParent(sample history.GoroutineSample, root profiles.Frame) *stacks.Stack {
	for _, isParent := range []stacks.Predicate{
		func(s *stacks.Stack) bool {
			isWaiting := s.State == stacks.WaitGroup || s.State == stacks.ChanReceive && s.Serving
			return isWaiting && stacks.IsClosureOf(root, s.Caller) && s.Caller.Function != "main.main"
		},
		func(s *stacks.Stack) bool {
			return s.State == stacks.WaitGroup && s.Serving && s.Caller.File == root.File
		},
	} {
		if parents := sample.FilterGroups(isParent); len(parents) > 0 {
			return parents[0].Stack
		}
	}
	return nil
}

func (p *Pass) describeFanout(counts resources.Counts, children []history.Group, parent *stacks.Stack) Finding {
	child := children[0].Stack
	root := child.Root()
	f := Finding{Severity: Warn, Subject: Subject{resources.Goroutines, root.ShortName()}, Culprit: root, weight: 1}
	f.appendSummary("Up to {peak_goroutines} run at once, all started in "+root.ShortName(),
		newCount("peak_goroutines", counts.Max(), "short-lived goroutine"))
	f.Evidence = []Evidence{p.newGoroutineEvidence(child, "From "+formatCount(slices.Min(counts))+" to "+
		formatCount(counts.Max())+" were seen; most are "+describeActivity(child)+" in "+formatFrame(child.Subject()))}
	for _, group := range children {
		f.Stacks = append(f.Stacks, group.Stack)
	}
	if parent != nil {
		f.Culprit = parent.Caller
		f.Stacks = append(f.Stacks, parent)
		f.Evidence = append(f.Evidence,
			p.newGoroutineEvidence(parent, formatFrame(parent.Caller)+" waits for them all"))
	}
	if float64(counts.Max()) >= fanoutFailFactor*FanoutWarn.GetValue(p.Snapshot) {
		f.Severity = Fail
	}
	return f
}
